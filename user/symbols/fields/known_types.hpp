// What the types of languages and their standard libraries stand for.
#pragma once

#include <optional>
#include <string_view>

#include "symbols/fields/type_view.hpp"

namespace waitscope {

/// Clang leaves its definition to libstdc++, so its layout is taken from that library's ABI.
inline constexpr std::string_view gnu_string_name =
    "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";

/// A text with a length. All are in bits.
struct CountedText {
  std::uint64_t pointer_offset = 0;
  std::uint64_t length_offset = 0;
  std::uint64_t length_bits = 64;
};

/// For a language's own strings; `is_forced` admits any record with one pointer to bytes and one length.
std::optional<CountedText> find_counted_text(TypeView& types, TypeRef type, bool is_forced);
/// The one thing in a smart pointer, an atomic or the like.
std::optional<TypeMember> find_wrapped_value(TypeView& types, TypeRef type);
/// Whether the language's own code would not write the dereference.
bool is_followed_unasked(TypeView& types, TypeRef type);
/// For a pointer or an array.
bool holds_characters(TypeView& types, const DataType& data);

}  // namespace waitscope
