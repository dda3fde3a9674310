#include "formats/ftrace/call_events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "abi/syscall_table.hpp"
#include "abi/unnumbered_calls.hpp"

namespace waitscope::ftrace {
namespace {

constexpr std::uint32_t call_values_offset = 16;
/// Leaves room in a page for the fixed fields.
constexpr std::size_t max_call_text_bytes = 3900;

/// Appends ` key="text"`, with `...` after it if the text is not whole. `room` bounds all of that.
void append_quoted(std::string& out, std::string_view key, std::string_view text, bool is_cut, std::size_t room) {
  constexpr std::size_t longest_tail = std::string_view(R"(\x00"...)").size();
  const std::size_t limit = out.size() + room;
  out.append(" ").append(key).append("=\"");
  for (const char c : text) {
    if (out.size() + longest_tail > limit) {
      is_cut = true;
      break;
    }
    if (c < ' ' || c > '~' || c == '"' || c == '\\') {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      out += c;
    }
  }
  out += is_cut ? "\"..." : "\"";
}

std::string call_text(const CallDetail& detail) {
  const auto texts = std::span(detail.texts).first(std::min<std::size_t>(detail.texts.size(), 7));
  const std::size_t room = max_call_text_bytes / std::max<std::size_t>(texts.size() + !detail.written_args.empty(), 1);
  std::string out;
  for (const ArgText& text : texts) {
    std::string key = text.kind == ArgText::Kind::path ? "path" : "fd";
    if (text.index != ArgText::result_index) key += std::to_string(text.index);
    append_quoted(out, key, text.text, text.is_cut, room);
  }
  if (!detail.written_args.empty()) append_quoted(out, "args", detail.written_args, false, room);
  return out;
}

EventFormat call_format(std::uint16_t id, std::string_view call, bool is_entry) {
  std::vector<TracepointField> fields{{.declaration = "int __syscall_nr", .offset = 8, .size = 4, .is_signed = true},
                                      {.declaration = "int abi", .offset = 12, .size = 4, .is_signed = true}};
  std::string text = call == unnamed_call ? "NR %d " : "";
  std::string arguments = call == unnamed_call ? ", REC->__syscall_nr" : "";
  std::uint32_t offset = call_values_offset;
  for (int i = 0; i < (is_entry ? 6 : 1); ++i, offset += 8) {
    const std::string name = is_entry ? fmt::format("arg{}", i) : "ret";
    fields.push_back({.declaration = (is_entry ? "unsigned long " : "long ") + name,
                      .offset = offset,
                      .size = 8,
                      .is_signed = !is_entry});
    text += fmt::format("{}{}={}", i == 0 ? "" : " ", name, is_entry ? "0x%lx" : "%ld");
    arguments += ", REC->" + name;
  }
  fields.push_back({.declaration = "__data_loc char[] text", .offset = offset, .size = 4});
  const std::string print =
      fmt::format(R"("{}%s%s%s"{}, REC->abi == {} ? " abi=i386" : "", REC->abi == {} ? " abi=arm" : "", )"
                  "__get_str(text)",
                  text, arguments, static_cast<int>(Abi::i386), static_cast<int>(Abi::arm));
  return make_format(EventId{id}, "syscalls", fmt::format("sys_{}_{}", is_entry ? "enter" : "exit", call), fields,
                     print);
}

std::string unescape_call_text(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    auto byte = static_cast<unsigned char>(text.front());
    const bool is_escape = text.size() >= 4 && text.starts_with("\\x");
    if (is_escape) std::from_chars(text.data() + 2, text.data() + 4, byte, 16);
    plain += static_cast<char>(byte);
    text.remove_prefix(is_escape ? 4 : 1);
  }
  return plain;
}

}  // namespace

CallDetail parse_call_text(std::string_view text) {
  CallDetail detail;
  while (text.starts_with(' ') && detail.texts.size() <= ArgText::result_index + 1U) {
    const std::size_t open = text.find("=\"");
    const std::size_t close = open == std::string_view::npos ? open : text.find('"', open + 2);
    if (close == std::string_view::npos || open < 2) break;
    const std::string_view key = text.substr(1, open - 1);
    std::string value = unescape_call_text(text.substr(open + 2, close - open - 2));
    text.remove_prefix(close + 1);
    const bool is_cut = text.starts_with("...");
    if (is_cut) text.remove_prefix(3);
    if (key == "args") {
      detail.written_args = std::move(value) + (is_cut ? "..." : "");
      continue;
    }
    const bool is_argument = key.back() >= '0' && key.back() < '0' + ArgText::result_index;
    detail.texts.push_back({is_argument ? static_cast<std::uint8_t>(key.back() - '0') : ArgText::result_index,
                            key.starts_with("path") ? ArgText::Kind::path : ArgText::Kind::descriptor, is_cut,
                            std::move(value)});
  }
  return detail;
}

std::uint16_t CallEvents::id_of_name(std::string_view name) {
  const std::size_t free_id = static_cast<std::size_t>(EventId::first_call) + 2 * ids_by_name_.size();
  return ids_by_name_.try_emplace(std::string(name), static_cast<std::uint16_t>(free_id)).first->second;
}

std::uint16_t CallEvents::id_of(Syscall call) {
  if (const std::string_view name = unnumbered_name(call); !name.empty()) return id_of_name(name);
  const std::span<const std::string_view> names = syscall_table(call.abi);
  const auto abi = static_cast<std::size_t>(call.abi);
  if (abi >= ids_.size()) ids_.resize(abi + 1);
  ids_[abi].resize(names.size() + 1);
  const std::size_t number = std::min<std::size_t>(static_cast<std::uint32_t>(call.number), names.size());
  std::uint16_t& id = ids_[abi][number];
  if (id == 0) id = id_of_name(number < names.size() && !names[number].empty() ? names[number] : unnamed_call);
  return id;
}

void CallEvents::lay_out(Syscall call, std::span<const std::uint64_t> values, const CallDetail* detail) {
  const std::array<std::int32_t, 2> which{call.number, static_cast<std::int32_t>(call.abi)};
  const std::size_t text_field = call_values_offset + values.size_bytes();
  record_.resize(text_field + 4);
  std::memcpy(&record_[common_field_bytes], which.data(), sizeof(which));
  std::memcpy(&record_[call_values_offset], values.data(), values.size_bytes());
  append_dynamic_string(record_, text_field, detail != nullptr ? call_text(*detail) : "");
}

void CallEvents::put(Encoder& encoder, const Event& event, const CallEnter& entry) {
  lay_out(entry.call, entry.args, entry.detail);
  encoder.put_record(event, EventId{id_of(entry.call)}, record_);
}

void CallEvents::put(Encoder& encoder, const Event& event, const CallExit& exit) {
  lay_out(exit.call, std::array{static_cast<std::uint64_t>(exit.result)}, exit.detail);
  encoder.put_record(event, static_cast<EventId>(id_of(exit.call) + 1), record_);
}

void CallEvents::add_formats(std::vector<EventFormat>& formats) const {
  for (const auto& [name, id] : ids_by_name_) {
    formats.push_back(call_format(id, name, true));
    formats.push_back(call_format(static_cast<std::uint16_t>(id + 1), name, false));
  }
}

}  // namespace waitscope::ftrace
