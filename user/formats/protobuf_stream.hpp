// A protobuf message that is a whole file, and too large for memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <protozero/varint.hpp>
#include <string_view>

namespace waitscope {

/// The start of a field that holds a number or bytes.
struct FieldHead {
  static constexpr std::size_t longest = 2 * std::size_t{protozero::max_varint_length};

  std::uint64_t tag = 0;
  bool has_bytes = false;
  std::uint64_t number = 0;  // or how many bytes follow
  std::size_t size = 0;

  std::uint64_t field_size() const { return size + (has_bytes ? std::min<std::uint64_t>(number, INT64_MAX) : 0); }
};

/// Null if the bytes do not start with one.
inline std::optional<FieldHead> field_head(std::string_view bytes) {
  const char* at = bytes.begin();
  try {
    const std::uint64_t key = protozero::decode_varint(&at, bytes.end());
    if (key % 8 != 0 && key % 8 != 2) return std::nullopt;
    const std::uint64_t number = protozero::decode_varint(&at, bytes.end());
    return FieldHead{key / 8, key % 8 == 2, number, static_cast<std::size_t>(at - bytes.begin())};
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

/// Text can pass for protobuf, but has none of the small numbers that fill it.
inline bool has_small_bytes(std::string_view bytes) {
  return std::ranges::any_of(bytes, [](char byte) { return byte > 0 && byte < '\t'; });
}

}  // namespace waitscope
