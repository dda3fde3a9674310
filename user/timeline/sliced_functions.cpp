#include "timeline/sliced_functions.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/call_fields.hpp"
#include "model/function_plan.hpp"
#include "model/function_rows.hpp"

namespace waitscope {
namespace {

/// How its time up to then was split is not known, unless it only ran.
void cut_function_call(FunctionCall& call, std::uint64_t end_ns) {
  const bool only_ran = call.time_ns[STATE_RUNNING] == call.ns();
  call.outcome = FunctionCall::Outcome::under_way;
  call.end_ns = end_ns;
  call.time_ns = {};
  call.reasons_ns = {};
  call.time_ns[only_ran ? STATE_RUNNING : STATE_UNKNOWN] = call.ns();
  call.reasons_ns[index_of(only_ran ? Reason::running : Reason::unexplained)] = call.ns();
  for (CallField& field : call.fields) {
    if (is_read_at_exit(field.label) && applies_to_its_function(field))
      field.value = read_field({}, FIELD_UNREAD, 0, {});
  }
}

}  // namespace

void SlicedFunctions::leave_out(const FunctionCall& call) {
  if (call.end_ns < first_ns_) return;
  ++left_out_;
  if (call.ns() > longest_left_out_.ns()) longest_left_out_ = call;
}

bool SlicedFunctions::take(Event event) {
  const FunctionCall* call = decoder_.decode(event);
  if (call == nullptr || call->start_ns >= first_ns_) return false;
  leave_out(*call);
  event.synthetic = true;
  if (may_reach_into_slice(*call)) sink_.event(event);
  return true;
}

void SlicedFunctions::take_later(const Event& event) {
  const FunctionCall* told = decoder_.decode(event);
  if (told == nullptr || told->start_ns > last_ns_) return;
  const bool is_early = told->start_ns < first_ns_;
  if (is_early) leave_out(*told);
  if (!may_reach_into_slice(*told)) return;
  FunctionCall call = *told;
  if (call.end_ns > last_ns_) cut_function_call(call, last_ns_);
  if (const auto moved = rewriter_.rewrite(std::get<TypedEvent>(event.payload), call, last_ns_)) {
    sink_.event({last_ns_, event.cpu, tasks_.admit(event.task) ? event.task : no_task, *moved, is_early, event.stack});
  }
}

bool SlicedFunctions::may_reach_into_slice(const FunctionCall& call) const {
  using enum FunctionCall::Outcome;
  return call.end_ns >= first_ns_ || call.outcome == never_returned || call.outcome == untimed;
}

std::optional<std::string> SlicedFunctions::note() const {
  if (left_out_ == 0) return std::nullopt;
  return fmt::format("calls of functions under way at --from are left out: {}. The longest, {}, began {} earlier",
                     format_count(left_out_), cut_to_width(terminal_safe(longest_left_out_.function), 60),
                     format_duration(first_ns_ - longest_left_out_.start_ns));
}

}  // namespace waitscope
