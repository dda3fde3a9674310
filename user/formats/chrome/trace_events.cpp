#include "formats/chrome/trace_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.hpp"

namespace waitscope::chrome {
namespace {

bool is_exact_number(std::int64_t number) { return number >= -largest_exact_number && number <= largest_exact_number; }

bool needs_escapes(std::string_view bytes) {
  bool found = false;
  for (const char byte : bytes) found |= byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
  return found;
}

}  // namespace

TextBuffer& TraceEvents::open(std::string_view phase, std::uint64_t time_ns) {
  if (!std::exchange(is_first_, false)) out_.text(",");
  out_.text("\n{\"ph\":\"").text(phase).text(R"(","ts":)");
  return microseconds(elapsed_ns(origin_ns_, time_ns));
}

TextBuffer& TraceEvents::microseconds(std::uint64_t ns) {
  return out_.number(ns / 1000).text(".").padded(ns % 1000, 3, '0');
}

TextBuffer& TraceEvents::place(Lane lane) {
  return out_.text(R"(,"pid":)").number(lane.pid).text(R"(,"tid":)").number(lane.tid);
}

TextBuffer& TraceEvents::string(std::string_view bytes) {
  if (!needs_escapes(bytes)) return out_.text("\"").text(bytes).text("\"");
  escaped_.clear();
  append_json_string(escaped_, bytes);
  return out_.text(escaped_);
}

/// Outside `args`, Perfetto refuses a \u escape.
TextBuffer& TraceEvents::label(std::string_view bytes) {
  return needs_escapes(bytes) ? string(terminal_safe(bytes)) : out_.text("\"").text(bytes).text("\"");
}

void TraceEvents::thread_name(Lane lane, std::uint64_t time_ns, std::string_view name) {
  open("M", time_ns);
  place(lane).text(R"(,"name":"thread_name","args":{"name":)");
  string(name).text("}}");
}

void TraceEvents::process_name(Lane lane, std::uint64_t time_ns, std::string_view name) {
  open("M", time_ns);
  place(lane).text(R"(,"name":"process_name","args":{"name":)");
  string(name).text("}}");
}

void TraceEvents::slice(Lane lane, const ShownSlice& slice, bool is_timed) {
  const bool is_typed = slice.kind == SliceKind::typed;
  const auto describe = [&]() -> TextBuffer& {
    place(lane).text(R"(,"cat":)");
    label(is_typed ? slice.category : slice_categories[static_cast<std::size_t>(slice.kind)]).text(R"(,"name":)");
    return label(slice.name);
  };
  // On its thread's own lane it might overlap a call or a wait in part, which no viewer can draw.
  const bool has_own_lane = is_typed && slice.start_ns < slice.end_ns;
  const auto open_own_lane = [&](std::string_view phase, std::uint64_t time_ns) {
    open(phase, time_ns).text(R"(,"id2":{"local":")").number(lane.tid).text("\"}");
  };
  if (slice.kind == SliceKind::loss) {
    open("i", slice.start_ns).text(R"(,"s":"g")");
  } else if (has_own_lane) {
    open_own_lane("b", slice.start_ns);
  } else if (is_typed || !is_timed || (slice.kind == SliceKind::function && slice.start_ns == slice.end_ns)) {
    open("i", slice.start_ns).text(R"(,"s":"t")");
  } else {
    open("X", slice.start_ns).text(R"(,"dur":)");
    microseconds(slice.end_ns - slice.start_ns);
  }
  describe().text(R"(,"args":{)");
  const std::span<const std::string_view> keys = slice_keys();
  for (const SliceField& field : slice.fields) {
    if (&field != slice.fields.data()) out_.text(",");
    string(field.key == SliceKey::named ? field.name : keys[static_cast<std::size_t>(field.key)]).text(":");
    if (field.type == SliceField::Type::text) {
      string(field.text);
    } else if (field.type == SliceField::Type::flag) {
      out_.text(field.number != 0 ? "true" : "false");
    } else if (field.type == SliceField::Type::real) {
      out_.text(fmt::to_string(std::bit_cast<double>(field.number)));
    } else if (is_exact_number(field.number)) {
      out_.number(field.number);
    } else {
      out_.text("\"").number(field.number).text("\"");
    }
  }
  out_.text("}}");
  if (!has_own_lane) return;
  open_own_lane("e", slice.end_ns);
  describe().text("}");
}

void TraceEvents::counter(std::int32_t pid, std::string_view name, std::uint64_t time_ns, double value) {
  open("C", time_ns).text(R"(,"pid":)").number(pid).text(R"(,"name":)");
  label(name).text(R"(,"args":{"value":)").text(fmt::to_string(value)).text("}}");
}

void TraceEvents::run_queue(std::uint32_t cpu, std::uint64_t time_ns, std::uint32_t waiting) {
  open("C", time_ns).text(R"(,"pid":)").number(machine_pid).text(R"(,"name":"CPU )").number(cpu);
  out_.text(R"(","args":{"waiting":)").number(waiting).text("}}");
}

}  // namespace waitscope::chrome
