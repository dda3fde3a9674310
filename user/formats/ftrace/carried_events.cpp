#include "formats/ftrace/carried_events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace waitscope::ftrace {
namespace {

constexpr std::uint32_t text_event_bytes = common_field_bytes + 4;

/// Names become paths in an archive and tokens in a format.
std::string as_identifier(std::string_view name, std::string_view if_empty) {
  std::string identifier(name.empty() ? if_empty : name.substr(0, 100));
  std::ranges::replace_if(identifier, [](char c) { return !is_name_character(c); }, '_');
  return identifier;
}

bool is_plain_field(const TracepointField& field) {
  return field.is_number || (field.is_string && field.place == TracepointField::Place::fixed && field.size > 1);
}

/// With a type of one word, whatever the kernel calls it.
TracepointField plain_field_at(TracepointField field, std::uint32_t offset) {
  field.offset = offset;
  field.declaration = field.is_number ? fmt::format("{}{} {}", field.is_signed ? 's' : 'u', field.size * 8, field.name)
                                      : fmt::format("char {}[{}]", field.name, field.size);
  return field;
}

std::string_view length_modifier(std::uint32_t bytes) {
  if (bytes == 1) return "hh";
  if (bytes == 2) return "h";
  return bytes == 8 ? "ll" : "";
}

/// A `print fmt` that shows each number and string as `name=value`.
std::string plain_print(std::span<const TracepointField> fields) {
  std::string text;
  std::string arguments;
  for (const TracepointField& field : fields) {
    if (!field.is_number && !field.is_string) continue;
    text += fmt::format("{}{}=%", text.empty() ? "" : " ", field.name);
    text += field.is_string ? "s" : fmt::format("{}{}", length_modifier(field.size), field.is_signed ? 'd' : 'u');
    if (field.place == TracepointField::Place::fixed) {
      arguments += ", REC->" + field.name;
    } else {
      const bool is_relative = field.place == TracepointField::Place::rel_loc;
      arguments += fmt::format(", {}({})", is_relative ? "__get_rel_str" : "__get_str", field.name);
    }
  }
  return fmt::format("\"{}\"{}", text, arguments);
}

}  // namespace

CarriedEvents::Kind CarriedEvents::describe(const EventType& format) {
  const std::string system = as_identifier(format.system, "unknown");
  const std::string name = as_identifier(format.name, "unknown");
  Kind kind{.label = system + ":" + name, .source = parse_tracepoint_layout(format.text)};
  const std::size_t number = static_cast<std::size_t>(EventId::first_carried) + labels_.size();
  // Viewers know events by name, and would take these for the ones that the encoder writes.
  if (is_modelled_event(name) || number > UINT16_MAX || !labels_.insert(kind.label).second) return kind;
  const auto id = static_cast<EventId>(number);

  if (style_ == Style::plain) {
    if (format.text.empty()) kind.missing_fields = "its text";
    std::uint32_t offset = common_field_bytes;
    for (const TracepointField& field : kind.source.fields) {
      if (is_plain_field(field) && offset + field.size <= max_payload_size) {
        kind.kept.push_back(plain_field_at(field, offset));
        offset += field.size;
      } else {
        kind.missing_fields += (kind.missing_fields.empty() ? "" : ", ") + field.name;
      }
    }
    kind.format = make_format(id, system, name, kind.kept, plain_print(kind.kept));
    return kind;
  }
  // Readers give the `ftrace` system's events meanings of their own, which rest on tables that we do not carry.
  kind.as_text = format.text.empty() || format.big_endian || format.long_bytes != 8 || system == "ftrace";
  if (kind.as_text) {
    const TracepointField text{.declaration = "__data_loc char[] text", .offset = common_field_bytes, .size = 4};
    kind.format = make_format(id, system, name, {&text, 1}, R"x("%s", __get_str(text))x");
  } else {
    kind.format = make_format(id, system, name, kind.source.fields,
                              decoder_.can_print(format) ? kind.source.print : plain_print(kind.source.fields));
  }
  return kind;
}

bool CarriedEvents::lay_out_whole(const Kind& kind, const TypedEvent& tracepoint) {
  if (kind.as_text) {
    record_.assign(text_event_bytes, '\0');
    append_dynamic_string(record_, common_field_bytes, decoder_.details(tracepoint));
  } else {
    if (tracepoint.record.size() < kind.source.fixed_bytes) return false;
    if (decoder_.fields(tracepoint).size() != kind.source.fields.size()) return false;
    record_.assign(reinterpret_cast<const char*>(tracepoint.record.data()), tracepoint.record.size());
  }
  return record_.size() <= max_record_size;
}

bool CarriedEvents::lay_out_plain(const Kind& kind, const TypedEvent& tracepoint) {
  record_.assign(common_field_bytes, '\0');
  const std::span<const FieldValue> values = decoder_.fields(tracepoint);
  for (const TracepointField& field : kind.kept) {
    const auto value = std::ranges::find(values, field.name, &FieldValue::name);
    if (value == values.end()) return false;
    if (field.is_number) {
      record_.append(reinterpret_cast<const char*>(&value->number), field.size);
    } else {
      // SchedViz's strings must be UTF-8.
      const std::size_t start = record_.size();
      record_.append(value->text).resize(start + field.size);
      mask_broken_utf8({&record_[start], field.size});
    }
  }
  return true;
}

void CarriedEvents::put(Encoder& encoder, const Event& event, const TypedEvent& tracepoint) {
  const std::uint32_t index = tracepoint.type->index;
  if (index >= kinds_.size()) kinds_.resize(std::size_t{index} + 1);
  std::optional<Kind>& slot = kinds_[index];
  Kind& kind = slot ? *slot : slot.emplace(describe(*tracepoint.type));
  if (kind.format && (style_ == Style::whole ? lay_out_whole(kind, tracepoint) : lay_out_plain(kind, tracepoint))) {
    encoder.put_record(event, kind.format->id, record_);
  } else {
    ++kind.left_out;
  }
}

void CarriedEvents::add_formats(std::vector<EventFormat>& formats) const {
  for (const auto& kind : kinds_) {
    if (kind && kind->format) formats.push_back(*kind->format);
  }
}

std::vector<std::string> CarriedEvents::notes() const {
  std::vector<std::string> lines;
  for (const auto& kind : kinds_) {
    if (!kind) continue;
    if (!kind->missing_fields.empty()) {
      lines.push_back(fmt::format("{} is without {}, which SchedViz cannot read; a .dat file holds more", kind->label,
                                  kind->missing_fields));
    }
    if (kind->left_out > 0) {
      lines.push_back(fmt::format("left out {} of {}: {}", kind->left_out, kind->label,
                                  kind->format ? "damaged, or longer than a page" : "the name is taken"));
    }
  }
  return lines;
}

}  // namespace waitscope::ftrace
