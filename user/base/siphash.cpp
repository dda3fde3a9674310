#include "base/siphash.hpp"

#include <sodium/crypto_shorthash_siphash24.h>

#include <bit>

namespace waitscope {

static_assert(std::endian::native == std::endian::little, "SipHash's key and result are little-endian numbers");

std::uint64_t siphash(const SipKey& key, std::string_view bytes) {
  std::uint64_t hash = 0;
  crypto_shorthash_siphash24(reinterpret_cast<unsigned char*>(&hash),
                             reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                             reinterpret_cast<const unsigned char*>(key.data()));
  return hash;
}

}  // namespace waitscope
