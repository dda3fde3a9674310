#include "symbols/fields/known_types.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace waitscope {
namespace {

// These hold the starts of names.
constexpr auto string_type_names = std::to_array<std::string_view>(
    {"std::__cxx11::basic_string<char,", "std::basic_string_view<char,", "std::__1::basic_string_view<char,", "&str",
     "&mut str", "alloc::string::String", "alloc::boxed::Box<str,"});
constexpr auto wrapper_type_names = std::to_array<std::string_view>(
    {"std::unique_ptr<", "std::__1::unique_ptr<", "std::atomic<", "std::__1::atomic<", "std::array<",
     "std::__1::array<", "std::reference_wrapper<", "core::sync::atomic::Atomic", "core::cell::Cell<",
     "core::ptr::non_null::NonNull<"});
constexpr auto shared_pointer_names = std::to_array<std::string_view>({"std::shared_ptr<", "std::__1::shared_ptr<"});

constexpr auto length_member_names = std::to_array<std::string_view>(
    {"len", "length", "size", "len_", "length_", "size_", "_M_len", "_M_string_length", "__size_", "__size"});

/// `std::unique_ptr<T>::deleter` is none of them.
bool is_named_as_one_of(const DataType& data, std::span<const std::string_view> starts) {
  if (data.kind != DataType::Kind::record) return false;
  return std::ranges::any_of(starts, [&](std::string_view start) {
    return data.name.starts_with(start) && (start.find('<') == start.npos || data.name.ends_with('>'));
  });
}

}  // namespace

std::optional<CountedText> find_counted_text(TypeView& types, TypeRef type, bool is_forced) {
  const DataType& data = types.bare(type);
  if (data.kind != DataType::Kind::record) return std::nullopt;
  if (data.name == gnu_string_name) return CountedText{.length_offset = 64};

  if (!is_forced && !data.is_go_string && !is_named_as_one_of(data, string_type_names)) return std::nullopt;

  CountedText text;
  int pointers = 0;
  int lengths = 0;
  for (const TypeMember& leaf : types.leaves(type)) {
    const DataType& held = types.bare(leaf.type);
    if (held.kind == DataType::Kind::pointer && types.bare(held.target).kind == DataType::Kind::integer &&
        types.bare(held.target).bytes == 1) {
      text.pointer_offset = leaf.bit_offset;
      ++pointers;
    } else if (held.kind == DataType::Kind::integer && held.bytes <= 8 &&
               std::ranges::count(length_member_names, leaf.name) > 0) {
      text.length_offset = leaf.bit_offset;
      text.length_bits = leaf.bits != 0 ? leaf.bits : 8 * held.bytes;
      ++lengths;
    }
  }
  return pointers == 1 && lengths == 1 ? std::optional(text) : std::nullopt;
}

std::optional<TypeMember> find_wrapped_value(TypeView& types, TypeRef type) {
  const bool is_shared = is_named_as_one_of(types.bare(type), shared_pointer_names);
  if (!is_shared && !is_named_as_one_of(types.bare(type), wrapper_type_names)) return std::nullopt;
  // A shared pointer's second leaf points to its counts.
  const std::vector<TypeMember> leaves = types.leaves(type);
  if (leaves.size() != (is_shared ? 2 : 1) || types.bare(leaves.front().type).kind == DataType::Kind::record) return {};
  return leaves.front();
}

bool is_followed_unasked(TypeView& types, TypeRef type) {
  const DataType& data = types.bare(type);
  if (data.kind == DataType::Kind::reference) return true;
  // Rust's references are described as pointers. One to a struct is left as it is, so that its address can be read.
  return data.kind == DataType::Kind::pointer && data.name.starts_with('&') &&
         (types.bare(data.target).kind != DataType::Kind::record || find_counted_text(types, data.target, false) ||
          find_wrapped_value(types, data.target));
}

bool holds_characters(TypeView& types, const DataType& data) {
  if (data.kind != DataType::Kind::pointer && data.kind != DataType::Kind::array) return false;
  // Rust's `char` has four bytes.
  const DataType& element = types.bare(data.target);
  if (element.bytes == 1 && (element.name == "char" || element.name == "char8_t")) return true;
  // So the kernel names files. Bytes that are no text are usually given as uint8_t or the like.
  const DataType& qualified = types.at(data.target);
  return data.kind == DataType::Kind::pointer && qualified.kind == DataType::Kind::qualifier &&
         types.at(qualified.target).name == "unsigned char";
}

}  // namespace waitscope
