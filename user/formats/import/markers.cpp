#include "formats/import/markers.hpp"

#include <algorithm>
#include <charconv>

#include "abi/tracepoint_layout.hpp"
#include "base/text.hpp"

namespace waitscope::import {
namespace {

std::string_view take_marker_field(std::string_view& rest) {
  const std::string_view field = rest.substr(0, rest.find('|'));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

std::string_view without_line_ending(std::string_view text) {
  text = up_to_nul(text);
  return text.substr(0, text.find_last_not_of('\n') + 1);
}

bool read_marker_number(std::string_view text, std::int64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

}  // namespace

std::optional<Marker> parse_marker(std::string_view text) {
  using enum Marker::Kind;
  text = without_line_ending(text);
  const std::string_view phase = take_marker_field(text);
  if (phase == "E") return Marker{end};
  Marker marker{.pid = take_marker_field(text)};
  if (std::int64_t pid = 0; phase.size() != 1 || !read_marker_number(marker.pid, pid)) return std::nullopt;
  if (phase == "B") return Marker{begin, marker.pid, text.empty() ? "(unnamed)" : text};
  marker.name = marker.key = take_marker_field(text);
  // These name a track first. H may leave its span's name out.
  if (phase == "N" || phase == "G" || (phase == "H" && text.find('|') != std::string_view::npos))
    marker.name = take_marker_field(text);
  constexpr std::string_view phases = "CINSGFH";
  constexpr std::array kinds{counter, instant, instant, async_begin, async_begin, async_end, async_end};
  const std::size_t place = phases.find(phase);
  if (place == std::string_view::npos || marker.key.empty()) return std::nullopt;
  marker.kind = kinds.at(place);
  if (marker.kind != instant && !read_marker_number(take_marker_field(text), marker.number)) return std::nullopt;
  return marker;
}

std::string_view printed_text(std::string_view record, std::size_t long_bytes) {
  // After the address of the caller.
  return record.substr(std::min(record.size(), common_field_bytes + long_bytes));
}

std::optional<std::string_view> marker_text(const Event& event, FieldReader& reader) {
  const auto* typed = std::get_if<TypedEvent>(&event.payload);
  if (typed == nullptr) return std::nullopt;
  // Text shows the function that wrote it: 0 on the oldest kernels, and behind the event's name in trace-cmd's.
  const std::string& name = typed->type->name;
  if (name != marker_event_name && name != "print" && name != "0") return std::nullopt;
  std::string_view text = typed->text;
  if (!typed->record.empty()) {
    // A .dat file of ours has only that text.
    const std::span<const FieldValue> fields = reader.fields(*typed);
    const std::string_view record(reinterpret_cast<const char*>(typed->record.data()), typed->record.size());
    text =
        fields.size() == 1 && fields[0].name == "text" ? fields[0].text : printed_text(record, typed->type->long_bytes);
  }
  if (name == "print" && text.find(": ") < text.find('|')) text.remove_prefix(text.find(": ") + 2);
  text = without_line_ending(text);
  return parse_marker(text) ? std::optional(text) : std::nullopt;
}

}  // namespace waitscope::import
