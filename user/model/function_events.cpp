#include "model/function_events.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/text.hpp"
#include "base/units.hpp"
#include "bpf/rules/sites.h"
#include "model/row.hpp"

namespace waitscope {
namespace {

constexpr std::string_view call_event_prefix = "function_";
constexpr std::string_view marker_event_prefix = "function_marker_";
constexpr std::size_t call_kind_bits = 4;
static_assert(MAX_FIELDS <= FunctionEncoder::max_fields && FunctionEncoder::max_fields * call_kind_bits <= 64);

/// The places of an event's fields. Each field of the call then has a label, a value and a text.
enum CallSlot : std::uint8_t {
  function_slot,
  outcome_slot,
  length_slot,
  ago_slot,
  object_slot,
  strand_slot,
  exited_slot,
  states_slot,
  reasons_slot,
  kinds_slot,
  first_label_slot
};
constexpr std::size_t slots_per_field = 3;

DeclaredType declare_call_type(const FunctionEncoder::Declare& declare, std::size_t field_count, bool is_marker) {
  using enum FieldValue::Kind;
  std::vector<DeclaredType::Field> fields{
      {"function", string}, {"outcome", string}, {"ns"},   {"ago_ns"}, {"object"}, {"strand"}, {"exited_tid"},
      {"states", string},   {"reasons", string}, {"kinds"}};
  std::array<std::array<std::string, slots_per_field>, FunctionEncoder::max_fields> names;
  for (std::size_t index = 0; index < field_count; ++index) {
    const std::string number = std::to_string(index);
    const auto& [label, value, text] = names.at(index) = {"label" + number, "value" + number, "text" + number};
    fields.insert(fields.end(), {{label, string}, {value, signed_number}, {text, string}});
  }
  return declare(std::string(is_marker ? marker_event_prefix : call_event_prefix) + std::to_string(field_count),
                 fields);
}

constexpr auto call_reason_keys = [] {
  std::array<std::string_view, REASON_COUNT> keys;
  std::ranges::transform(reason_table, keys.begin(), &ReasonEntry::key);
  return keys;
}();

/// `running:300,asleep:1200`, or nothing if all of the time is running.
void spell_call_times(std::string& out, std::span<const std::uint64_t> times, std::span<const std::string_view> names,
                      std::size_t running, std::uint64_t whole_ns) {
  out.clear();
  for (std::size_t index = 0; index < times.size(); ++index) {
    if (index != running && times[index] != 0)
      out.append(",").append(names[index]) += ':' + std::to_string(times[index]);
  }
  if (!out.empty() || times[running] != whole_ns) out.insert(0, "running:" + std::to_string(times[running]));
}

/// A name from a later version counts as `unknown`.
bool parse_call_times(std::string_view text, std::span<std::uint64_t> times, std::span<const std::string_view> names,
                      std::size_t running, std::size_t unknown, std::uint64_t whole_ns) {
  std::ranges::fill(times, 0);
  if (text.empty()) times[running] = whole_ns;
  for (const std::string_view part : split(text, ",")) {
    const std::size_t colon = part.find(':');
    const auto ns = to_number(part.substr(colon + 1));
    if (colon == std::string_view::npos || !ns) return false;
    const auto index = static_cast<std::size_t>(std::ranges::find(names, part.substr(0, colon)) - names.begin());
    times[index < times.size() ? index : unknown] += *ns;
  }
  return true;
}

/// A record's string ends at a zero, but one of Go or Rust may hold some.
std::string_view without_zeros(std::string_view text, std::string& room) {
  if (std::ranges::none_of(text, [](char c) { return c == '\0' || c == '\\'; })) return text;
  room.clear();
  for (const char c : text) {
    if (c == '\0' || c == '\\') room += '\\';
    room += c == '\0' ? '0' : c;
  }
  return room;
}

void restore_zeros(std::string& out, std::string_view text) {
  out = text;
  for (std::size_t at = out.find('\\'); at < out.size() - 1 && !out.empty(); at = out.find('\\', at + 1)) {
    out.replace(at, 2, 1, out[at + 1] == '0' ? '\0' : out[at + 1]);
  }
}

}  // namespace

struct FunctionEncoder::State {
  Declare declare;
  std::array<std::optional<DeclaredType>, 2 * (max_fields + 1)> types;
  std::array<DeclaredType::Value, first_label_slot + max_fields * slots_per_field> values;
  // What the values point to.
  std::string name, states, reasons;
  std::array<std::string, max_fields> texts;
};

FunctionEncoder::FunctionEncoder(Declare declare) : state_(std::make_unique<State>(std::move(declare))) {}
FunctionEncoder::~FunctionEncoder() = default;

TypedEvent FunctionEncoder::encode(const FunctionCall& call, std::uint64_t now_ns) {
  auto& [declare, types, values, name, states, reasons, texts] = *state_;
  const std::size_t count = call.fields.size();
  if (count > max_fields) throw std::logic_error("a call of " + call.function + " has too many fields");
  std::optional<DeclaredType>& type = types.at(2 * count + (call.is_marker ? 1 : 0));
  if (!type) type = declare_call_type(declare, count, call.is_marker);

  const bool is_cut = call.function.size() > max_name_bytes;
  if (is_cut) name = call.function.substr(0, max_name_bytes - 3) + "...";
  spell_call_times(states, call.time_ns, state_names, STATE_RUNNING, call.ns());
  spell_call_times(reasons, call.reasons_ns, call_reason_keys, index_of(Reason::running), call.ns());
  values[function_slot] = std::string_view(is_cut ? name : call.function);
  values[outcome_slot] = call_outcome_names.at(static_cast<std::size_t>(call.outcome));
  values[length_slot] = call.ns();
  values[ago_slot] = static_cast<std::uint64_t>(elapsed_ns(call.end_ns, now_ns));
  values[object_slot] = call.object;
  values[strand_slot] = call.strand;
  values[exited_slot] = static_cast<std::uint64_t>(call.exited_tid);
  values[states_slot] = std::string_view(states);
  values[reasons_slot] = std::string_view(reasons);
  std::uint64_t kinds = 0;
  std::size_t slot = first_label_slot;
  for (std::size_t index = 0; index < count; ++index) {
    const auto& [label, reading] = call.fields[index];
    kinds |= static_cast<std::uint64_t>(reading.kind) << (index * call_kind_bits);
    values[slot++] = std::string_view(label);
    values[slot++] = static_cast<std::int64_t>(reading.bits);
    values[slot++] = without_zeros(reading.text, texts[index]);
  }
  values[kinds_slot] = kinds;
  return type->make(std::span(values).first(slot));
}

bool holds_function_calls(const EventType& type) {
  return type.name.starts_with(call_event_prefix) && type.system == "waitscope" && !type.text.empty();
}

const FunctionCall* FunctionDecoder::decode(const Event& event) {
  if (!is_function_event(event)) return nullptr;
  const auto& typed = std::get<TypedEvent>(event.payload);
  const std::span<const FieldValue> slots = reader_.fields(typed);
  if (slots.size() < first_label_slot || slots.size() != reader_.layout_of(*typed.type).fields.size()) return nullptr;
  const std::size_t count = (slots.size() - first_label_slot) / slots_per_field;
  const auto* outcome = std::ranges::find(call_outcome_names, slots[outcome_slot].text);
  const std::uint64_t ns = slots[length_slot].number;
  const std::uint64_t ago_ns = slots[ago_slot].number;
  if (count > FunctionEncoder::max_fields || outcome == call_outcome_names.end() || ago_ns > event.time_ns ||
      ns > event.time_ns - ago_ns ||
      !parse_call_times(slots[states_slot].text, call_.time_ns, state_names, STATE_RUNNING, STATE_UNKNOWN, ns) ||
      !parse_call_times(slots[reasons_slot].text, call_.reasons_ns, call_reason_keys, index_of(Reason::running),
                        index_of(Reason::unexplained), ns)) {
    return nullptr;
  }
  call_.function = slots[function_slot].text;
  call_.outcome = static_cast<FunctionCall::Outcome>(outcome - call_outcome_names.begin());
  call_.end_ns = event.time_ns - ago_ns;
  call_.start_ns = call_.end_ns - ns;
  call_.object = slots[object_slot].number;
  call_.strand = slots[strand_slot].number;
  call_.exited_tid = static_cast<std::int32_t>(slots[exited_slot].number);
  call_.is_marker = typed.type->name.starts_with(marker_event_prefix);
  call_.fields.resize(count);
  std::uint64_t kinds = slots[kinds_slot].number;
  std::size_t slot = first_label_slot;
  for (auto& [label, reading] : call_.fields) {
    reading.kind = static_cast<FieldReading::Kind>(kinds % (1U << call_kind_bits));
    if (reading.kind > FieldReading::Kind::enumerator) return nullptr;
    kinds >>= call_kind_bits;
    label = slots[slot++].text;
    reading.bits = slots[slot++].number;
    restore_zeros(reading.text, slots[slot++].text);
  }
  return &call_;
}

FunctionRewriter::FunctionRewriter()
    : encoder_([declared = 0U](std::string name, const std::vector<DeclaredType::Field>& fields) mutable {
        return DeclaredType(declared++, std::move(name), fields);
      }) {}

std::optional<TypedEvent> FunctionRewriter::rewrite(const TypedEvent& original, const FunctionCall& call,
                                                    std::uint64_t now_ns) {
  const TypedEvent made = encoder_.encode(call, now_ns);
  const EventType& theirs = *original.type;
  if (theirs.big_endian || their_layouts_.layout_of(theirs).fields != our_layouts_.layout_of(*made.type).fields) {
    return std::nullopt;
  }
  return TypedEvent{.type = original.type, .record = made.record};
}

}  // namespace waitscope
