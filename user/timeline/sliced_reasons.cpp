#include "timeline/sliced_reasons.hpp"

#include <algorithm>
#include <cmath>

namespace waitscope {
namespace {

/// Whoever is behind a stall is told a little after the stall is.
constexpr std::uint64_t chain_delay_ns = 1'000'000'000;

bool is_moment(const ReasonSpan& span) {
  using Form = ReasonSpan::Form;
  return span.form == Form::sample || span.form == Form::birth || span.form == Form::exec ||
         span.start_ns == span.end_ns;
}

}  // namespace

SlicedReasons::SlicedReasons(EventSink& sink, SlicedTasks& tasks, std::uint64_t first_ns, std::uint64_t last_ns)
    : sink_(sink),
      tasks_(tasks),
      first_ns_(first_ns),
      last_ns_(last_ns),
      encoder_([](std::string name, const auto& fields) { return DeclaredType(0, std::move(name), fields); }),
      settled_ns_(last_ns) {}

bool SlicedReasons::take(const Event& event) {
  if (const auto* update = std::get_if<TaskUpdate>(&event.payload)) {
    awaited_.erase(event.task);
    if (update->task->in_scope) awaited_.insert(event.task);
  } else if (is_exit_event(event)) {
    awaited_.erase(event.task);
  }
  const ReasonSpan* told = decoder_.decode(event);
  if (told == nullptr || told->start_ns >= first_ns_) return false;
  if (ReasonSpan span = *told; clip(span)) pass_on(event, span);
  return true;
}

void SlicedReasons::take_later(const Event& event) {
  const auto settle = [&] {
    if (awaited_.erase(event.task) > 0) settled_ns_ = event.time_ns;
  };
  if (is_exit_event(event)) settle();
  const ReasonSpan* told = decoder_.decode(event);
  if (told == nullptr) return;
  const bool is_single = told->form == ReasonSpan::Form::whole || told->form == ReasonSpan::Form::under_way;
  const bool reaches_end = told->end_ns >= last_ns_;
  if (reaches_end && (is_single || told->form == ReasonSpan::Form::brief)) settle();
  // A stall is told again and again while it lasts.
  if (told->start_ns > last_ns_ || (is_single && closed_.contains(event.task))) return;
  ReasonSpan span = *told;
  if (!clip(span) || !tasks_.admit(event.task)) return;
  if (is_single && reaches_end) closed_.insert(event.task);
  pass_on({last_ns_, event.cpu, event.task, event.payload, false, event.stack}, span);
}

bool SlicedReasons::awaits(std::uint64_t time_ns) const {
  return !awaited_.empty() || elapsed_ns(settled_ns_, time_ns) < chain_delay_ns;
}

bool SlicedReasons::clip(ReasonSpan& span) const {
  if (is_moment(span)) return span.end_ns >= first_ns_ && span.end_ns <= last_ns_;
  const std::uint64_t start_ns = std::max(span.start_ns, first_ns_);
  const std::uint64_t end_ns = std::min(span.end_ns, last_ns_);
  if (start_ns >= end_ns) return false;
  const long double share =
      static_cast<long double>(end_ns - start_ns) / static_cast<long double>(span.end_ns - span.start_ns);
  const auto part_of = [&](std::uint64_t whole) {
    return static_cast<std::uint64_t>(std::round(share * static_cast<long double>(whole)));
  };
  span.ns = part_of(span.ns);
  span.count = std::max<std::uint64_t>(part_of(span.count), 1);
  if (span.form == ReasonSpan::Form::whole && end_ns < span.end_ns) span.form = ReasonSpan::Form::under_way;
  span.behind.ran_ns = elapsed_ns(span.end_ns - end_ns, span.behind.ran_ns);
  span.is_inherited |= start_ns > span.start_ns;
  span.start_ns = start_ns;
  span.end_ns = end_ns;
  return true;
}

void SlicedReasons::pass_on(Event event, const ReasonSpan& span) {
  auto& typed = std::get<TypedEvent>(event.payload);
  const TypedEvent clipped = encoder_.encode(span, event.time_ns);
  // The stream's own type stays, so its layout must be ours.
  if (clipped.type->text != typed.type->text) return;
  typed.record = clipped.record;
  sink_.event(event);
}

}  // namespace waitscope
