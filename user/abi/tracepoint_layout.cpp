#include "abi/tracepoint_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/text.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_layout_fields = 256;

std::optional<std::uint16_t> number_after(std::string_view line, std::string_view key) {
  const std::size_t at = line.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view digits = trim(line.substr(at + key.size()));
  std::uint16_t value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc{}) return std::nullopt;
  return value;
}

/// Takes what follows "field:", such as "char comm[16]; offset:8; size:16; signed:0;".
std::optional<TracepointField> parse_field_line(std::string_view line) {
  const std::string_view declaration = trim(line.substr(0, line.find(';')));
  const auto offset = number_after(line, "offset:");
  const auto size = number_after(line, "size:");
  if (!offset || !size || *offset < common_field_bytes) return std::nullopt;

  const bool is_array = declaration.ends_with(']');
  const std::string_view head = trim(is_array ? declaration.substr(0, declaration.find('[')) : declaration);
  std::size_t name_start = head.size();
  while (name_start > 0 && is_name_character(head[name_start - 1])) --name_start;
  if (name_start == 0 || name_start == head.size()) return std::nullopt;

  TracepointField field{.name = std::string(head.substr(name_start)),
                        .declaration = std::string(declaration),
                        .offset = *offset,
                        .size = *size,
                        .is_signed = number_after(line, "signed:").value_or(0) != 0};
  if (head.starts_with("__data_loc")) field.place = TracepointField::Place::data_loc;
  if (head.starts_with("__rel_loc")) field.place = TracepointField::Place::rel_loc;
  const bool is_fixed = field.place == TracepointField::Place::fixed;
  if (!is_fixed && field.size != 4) return std::nullopt;
  field.is_number = is_fixed && !is_array && field.size <= 8 && std::has_single_bit(field.size);
  const std::vector<std::string_view> type = split(head.substr(0, name_start), " []");
  field.is_string =
      !field.is_number && std::ranges::count(type, "char") > 0 && std::ranges::count(type, "unsigned") == 0;
  return field;
}

}  // namespace

TracepointLayout parse_tracepoint_layout(std::string_view text) {
  constexpr std::string_view field_key = "field:";
  constexpr std::string_view print_key = "\nprint fmt:";
  TracepointLayout layout;
  const std::size_t print_at = text.find(print_key);
  if (print_at != std::string_view::npos) layout.print = trim(text.substr(print_at + print_key.size()));
  for (std::string_view line : split(text.substr(0, print_at), "\n")) {
    line = trim(line);
    if (line.starts_with("ID:")) layout.id = number_after(line, "ID:").value_or(0);
    if (!line.starts_with(field_key) || layout.fields.size() == max_layout_fields) continue;
    if (auto field = parse_field_line(line.substr(field_key.size()))) {
      layout.fixed_bytes = std::max(layout.fixed_bytes, field->offset + field->size);
      layout.fields.push_back(std::move(*field));
    }
  }
  return layout;
}

std::string field_line(std::string_view declaration, std::size_t offset, std::size_t size, bool is_signed) {
  return fmt::format("\tfield:{};\toffset:{};\tsize:{};\tsigned:{:d};\n", declaration, offset, size, is_signed);
}

void append_dynamic_string(std::string& record, std::size_t field_offset, std::string_view text) {
  const auto place = static_cast<std::uint32_t>((text.size() + 1) << 16U | record.size());
  std::memcpy(&record[field_offset], &place, sizeof(place));
  record.append(text).push_back('\0');
}

bool is_modelled_event(std::string_view name) {
  constexpr auto names =
      std::to_array<std::string_view>({"sched_switch", "sched_waking", "sched_wakeup", "sched_wakeup_new",
                                       "sched_migrate_task", "sys_enter", "sys_exit"});
  return std::ranges::count(names, name) > 0;
}

}  // namespace waitscope
