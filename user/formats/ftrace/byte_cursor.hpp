#pragma once

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace waitscope::ftrace {

/// The caller has checked that the bytes are there.
template <typename Number>
Number load_number(const char* bytes, bool big_endian) {
  Number value;
  std::memcpy(&value, bytes, sizeof(value));
  return big_endian ? boost::endian::endian_reverse(value) : value;
}

/// Reads untrusted bytes in order. Once a read would pass the end, it and all later ones give 0 or nothing.
class ByteCursor {
 public:
  ByteCursor() = default;
  ByteCursor(std::string_view bytes, bool big_endian) : rest_(bytes), big_endian_(big_endian) {}

  std::string_view bytes(std::uint64_t count) {
    if (count > rest_.size()) [[unlikely]] {
      has_overrun_ = true;
      return rest_ = {};
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename Number>
  Number number() {
    const std::string_view taken = bytes(sizeof(Number));
    return taken.empty() ? 0 : load_number<Number>(&taken.front(), big_endian_);
  }

  /// Moves past the NUL too.
  std::string_view c_string() {
    const std::string_view text = bytes(rest_.find('\0'));
    bytes(1);
    return text;
  }

  std::size_t left() const { return rest_.size(); }
  bool has_overrun() const { return has_overrun_; }

 private:
  std::string_view rest_;
  bool big_endian_ = false;
  bool has_overrun_ = false;
};

}  // namespace waitscope::ftrace
