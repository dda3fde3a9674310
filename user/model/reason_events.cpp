#include "model/reason_events.hpp"

#include <algorithm>

#include "model/row.hpp"

namespace waitscope {
namespace {

constexpr auto reason_event_names = std::to_array<std::string_view>({"brief", "sample", "reason"});
/// In the order of ReasonSpan::Form.
constexpr auto form_names =
    std::to_array<std::string_view>({"whole", "under_way", "brief", "sample", "birth", "exec", "io"});
enum ReasonFlag : std::uint8_t { inherited_flag = 1, unsure_flag = 2, retry_flag = 4, loop_flag = 8 };

/// Each type has the first so many of these.
std::vector<DeclaredType::Field> reason_fields(std::size_t count) {
  constexpr auto text = FieldValue::Kind::string;
  std::vector<DeclaredType::Field> fields{
      {"reason", text}, {"state", text},      {"ago_ns"},        {"within_ns"},       {"ns"},
      {"count"},        {"on_cpu"},           {"kind", text},    {"name", text},      {"object"},
      {"by_pid"},       {"by_tid"},           {"form", text},    {"flags"},           {"device", text},
      {"limit", text},  {"limit_file", text}, {"by_comm", text}, {"by_cgroup", text}, {"by_ran_ns"}};
  fields.resize(count);
  return fields;
}
constexpr std::array<std::size_t, 3> reason_field_counts{7, 12, 20};

template <typename Enum>
std::optional<Enum> place_among(const auto& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found != names.end() ? std::optional(static_cast<Enum>(found - names.begin())) : std::nullopt;
}

}  // namespace

ReasonEncoder::ReasonEncoder(const Declare& declare)
    : brief_(declare(std::string(reason_event_names[0]), reason_fields(reason_field_counts[0]))),
      sample_(declare(std::string(reason_event_names[1]), reason_fields(reason_field_counts[1]))),
      span_(declare(std::string(reason_event_names[2]), reason_fields(reason_field_counts[2]))) {}

TypedEvent ReasonEncoder::encode(const ReasonSpan& span, std::uint64_t now_ns) {
  using Form = ReasonSpan::Form;
  const auto number = [](auto value) { return static_cast<std::uint64_t>(value); };
  const std::array<DeclaredType::Value, reason_field_counts.back()> values{
      entry_of(span.reason).key,
      state_names.at(span.state),
      number(elapsed_ns(span.end_ns, now_ns)),
      span.end_ns - span.start_ns,
      span.ns,
      span.count,
      number(span.cpu),
      span.on.kind,
      span.on.name,
      span.object,
      number(span.behind.pid),
      number(span.behind.tid),
      form_names.at(static_cast<std::size_t>(span.form)),
      number((span.is_inherited ? inherited_flag : 0) | (span.is_unsure ? unsure_flag : 0) |
             (span.is_retry ? retry_flag : 0) | (span.is_in_loop ? loop_flag : 0)),
      span.on.device,
      span.on.limit,
      span.on.limit_file,
      span.behind.comm,
      span.behind.cgroup,
      span.behind.ran_ns};
  if (span.form == Form::brief) return brief_.make(std::span(values).first(reason_field_counts[0]));
  const bool is_plain_sample = span.form == Form::sample && span.on.limit.empty();
  return is_plain_sample ? sample_.make(std::span(values).first(reason_field_counts[1])) : span_.make(values);
}

bool holds_reasons(const EventType& type) {
  return type.system == "waitscope" && std::ranges::count(reason_event_names, type.name) > 0;
}

const ReasonSpan* ReasonDecoder::decode(const Event& event) {
  using Form = ReasonSpan::Form;
  const auto* typed = std::get_if<TypedEvent>(&event.payload);
  if (typed == nullptr || !holds_reasons(*typed->type)) return nullptr;
  const std::span<const FieldValue> fields = reader_.fields(*typed);
  if (std::ranges::count(reason_field_counts, fields.size()) == 0) return nullptr;
  const auto text = [&](std::size_t index) { return index < fields.size() ? fields[index].text : ""; };
  const auto number = [&](std::size_t index) { return index < fields.size() ? fields[index].number : 0; };

  const auto reason = reason_named(text(0));
  const auto state = place_among<thread_state>(state_names, text(1));
  const auto form = fields.size() == reason_field_counts[0]   ? Form::brief
                    : fields.size() == reason_field_counts[1] ? Form::sample
                                                              : place_among<Form>(form_names, text(12));
  if (!reason || !state || !form || number(2) > event.time_ns || number(3) > event.time_ns - number(2)) return nullptr;
  if (*form == Form::sample && is_wait_for_cpu(*reason)) return nullptr;
  span_.form = *form;
  span_.reason = *reason;
  span_.state = *state;
  span_.end_ns = event.time_ns - number(2);
  span_.start_ns = span_.end_ns - number(3);
  span_.ns = *form == Form::io ? number(4) : std::min(number(4), number(3));
  span_.count = number(5);
  span_.cpu = static_cast<std::uint32_t>(number(6));
  span_.on.kind = text(7);
  span_.on.name = text(8);
  span_.object = number(9);
  span_.behind.pid = static_cast<std::int32_t>(number(10));
  span_.behind.tid = static_cast<std::int32_t>(number(11));
  span_.is_inherited = (number(13) & inherited_flag) != 0;
  span_.is_unsure = (number(13) & unsure_flag) != 0;
  span_.is_in_loop = (number(13) & loop_flag) != 0;
  span_.is_retry = (number(13) & retry_flag) != 0;
  span_.on.device = text(14);
  span_.on.limit = text(15);
  span_.on.limit_file = text(16);
  span_.behind.comm = text(17);
  span_.behind.cgroup = text(18);
  span_.behind.ran_ns = number(19);
  span_.stack = keep(event.stack);
  return &span_;
}

}  // namespace waitscope
