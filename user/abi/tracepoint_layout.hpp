#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

/// Every record starts with the event's id, flags and pid.
inline constexpr std::uint32_t common_field_bytes = 8;

struct TracepointField {
  enum class Place : std::uint8_t {
    fixed,
    data_loc,  // it holds the value's length in its high 16 bits, and its offset in the record in the low ones
    rel_loc,   // the same, but the offset counts from the field's own end
  };

  std::string name;
  std::string declaration;  // "unsigned long args[6]"
  std::uint32_t offset = 0;
  std::uint32_t size = 0;  // 0 for an array that runs to the end of the record
  Place place = Place::fixed;
  bool is_signed = false;
  bool is_number = false;
  bool is_string = false;

  bool operator==(const TracepointField&) const = default;
};

/// What a tracefs `format` file says.
struct TracepointLayout {
  std::uint32_t id = 0;
  std::vector<TracepointField> fields;  // without the common ones
  std::uint32_t fixed_bytes = common_field_bytes;
  std::string print;  // what follows "print fmt: "
};

/// The text may hold anything. Fields that make no sense are left out, as are any past the 256th.
TracepointLayout parse_tracepoint_layout(std::string_view text);

/// A field as a `format` file lists it.
std::string field_line(std::string_view declaration, std::size_t offset, std::size_t size, bool is_signed);
/// Appends a string and its NUL to a record, and points the `__data_loc` field at `field_offset` to it.
void append_dynamic_string(std::string& record, std::size_t field_offset, std::string_view text);

/// Whether it is one of the scheduler and syscall events that a stream has payloads of its own for.
bool is_modelled_event(std::string_view name);

/// A letter, a digit or '_', in any locale.
constexpr bool is_name_character(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

}  // namespace waitscope
