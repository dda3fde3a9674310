#include "formats/slices/slice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "abi/call_text.hpp"
#include "formats/slices/absences.hpp"
#include "model/call_fields.hpp"
#include "model/function_rows.hpp"
#include "model/row.hpp"

namespace waitscope {

std::span<const std::string_view> slice_keys() {
  static constexpr std::array before{"args",
                                     "result",
                                     "errno",
                                     "interrupted",
                                     "file",
                                     "abi",
                                     "waiting_ns",
                                     "blocked_ns",
                                     "asleep_ns",
                                     "cause",
                                     "culprit",
                                     "culprit_pid",
                                     "culprit_cgroup",
                                     "culprit_cgroup_name",
                                     "culprit_ns",
                                     "throttled_by",
                                     "throttled_by_name",
                                     "cgroup_name"};
  static constexpr std::array after{"cpu", "stack", "cut", "count"};
  static_assert(before.size() == static_cast<std::size_t>(SliceKey::first_cause_ns) &&
                before.size() + CAUSE_COUNT + after.size() == static_cast<std::size_t>(SliceKey::named));
  static std::array<std::string, CAUSE_COUNT> of_causes;
  static const std::vector<std::string_view> keys = [] {
    std::vector<std::string_view> all(before.begin(), before.end());
    for (std::size_t cause = 0; cause < CAUSE_COUNT; ++cause) {
      all.emplace_back(of_causes[cause] = fmt::format("{}_ns", cause_table[cause].key));
    }
    all.insert(all.end(), after.begin(), after.end());
    return all;
  }();
  return keys;
}

template <typename Times>
void SliceMaker::add_times(SliceKey first, const Times& times_ns) {
  auto key = static_cast<std::uint8_t>(first);
  for (const std::uint64_t ns : times_ns) {
    if (ns != 0) add(SliceKey{key}, ns);
    ++key;
  }
}

ShownSlice SliceMaker::of_call(const Call& call) {
  const CallView view{call.entry.call, call.entry.args, call.entry.detail, call.result};
  name_.clear();
  args_.clear();
  fields_.clear();
  append_call_name(name_, view.call);
  append_args(args_, view);
  if (!args_.empty()) add(SliceKey::args, args_);
  add(SliceKey::result, static_cast<std::uint64_t>(call.result));
  if (call.error_code != 0) {
    errno_name_ = errno_name(call.error_code);
    add(SliceKey::errno_name, errno_name_);
    if (was_interrupted(call.result)) fields_.push_back({SliceKey::interrupted, SliceField::Type::flag, 1, {}});
  }
  if (const std::string_view file = main_file(view); !file.empty()) add(SliceKey::file, file);
  if (view.call.abi == Abi::i386 || view.call.abi == Abi::arm) add(SliceKey::abi, abi_name(view.call.abi));
  add_times(SliceKey::waiting_ns, std::span(call.time_ns).subspan<STATE_WAITING, STATE_UNKNOWN - STATE_WAITING>());
  return {SliceKind::syscall, call.start_ns, call.end_ns, name_, fields_};
}

bool SliceMaker::add_culprit(const Wait& wait, const Timeline& timeline) {
  const std::span shares(wait.breakdown.culprits, wait.breakdown.culprit_count);
  if (shares.empty()) return false;
  culprit_ = timeline.culprit(*std::ranges::max_element(shares, {}, &culprit_share::ns), wait.cpu);
  add(SliceKey::culprit, culprit_.comm);
  if (culprit_.pid) add(SliceKey::culprit_pid, static_cast<std::uint64_t>(*culprit_.pid));
  if (culprit_.cgroup) add(SliceKey::culprit_cgroup, *culprit_.cgroup);
  culprits_name_ = timeline.owners().name_of(culprit_.cgroup.value_or(""));
  if (!culprits_name_.empty()) add(SliceKey::culprit_cgroup_name, culprits_name_);
  add(SliceKey::culprit_ns, culprit_.ns);
  return true;
}

ShownSlice SliceMaker::of_wait(const Wait& wait, const Timeline& timeline) {
  const auto& cause_ns = wait.breakdown.cause_ns;
  const auto cause = static_cast<wait_cause>(wait.cause);
  fields_.clear();
  add(SliceKey::cause, cause_table[cause].key);
  const bool has_culprit = add_culprit(wait, timeline);
  const bool has_limit =
      wait.throttled_by != nullptr && !wait.throttled_by->cgroup.empty() && cause_ns[CAUSE_THROTTLED] != 0;
  if (has_limit) add(SliceKey::throttled_by, wait.throttled_by->cgroup);
  limits_name_ = has_limit ? timeline.owners().name_of(wait.throttled_by->cgroup) : "";
  if (!limits_name_.empty()) add(SliceKey::throttled_by_name, limits_name_);
  add_times(SliceKey::first_cause_ns, cause_ns);
  add(SliceKey::cpu, wait.cpu);
  victims_name_ = timeline.owners().name_of(wait.task.cgroup);
  if (!victims_name_.empty()) add(SliceKey::cgroup_name, victims_name_);

  name_ = cause_table[cause].slice;
  if (cause == CAUSE_THROTTLED && has_limit)
    name_ += " by " + timeline.owners().label(wait.throttled_by->cgroup, SIZE_MAX);
  if (cause_has_culprit(cause) && has_culprit) name_ += " for " + culprit_.comm;
  return {SliceKind::wait, wait.start_ns, wait.end_ns, name_, fields_};
}

void SliceMaker::add_stack(const Stack& stack) {
  args_.clear();
  for_each_shown_frame(stack,
                       [&](const Frame& frame) { args_.append(args_.empty() ? "" : ";") += frame_label(frame); });
  add(SliceKey::stack, args_);
  if (stack.cut != StackCut::none) add(SliceKey::cut, stack_cut_remedy(stack.cut));
}

ShownSlice SliceMaker::of_absence(const Absence& absence) {
  const Stack& stack = *absence.stack;
  // Nearly every sleep ends in libc, so a frame outside it says more.
  const auto rank = [](const Frame& frame) {
    if (frame.in_kernel || frame.name.empty()) return 0;
    return frame.module.find("/libc.so") != std::string::npos ? 1 : 2;
  };
  const auto best = std::ranges::max_element(stack.frames.rbegin(), stack.frames.rend(), {}, rank);
  name_ = best != stack.frames.rend() && rank(*best) > 0 ? "off CPU in " + best->name : "off CPU";
  fields_.clear();
  add_stack(stack);
  return {SliceKind::off_cpu, absence.start_ns, absence.start_ns + absence.ns, name_, fields_};
}

ShownSlice SliceMaker::of_typed(const Event& event, const TypedEvent& typed) {
  using Kind = FieldValue::Kind;
  fields_.clear();
  texts_.clear();
  const std::span<const FieldValue> values = reader_.fields(typed);
  for (const FieldValue& value : values) {
    if (value.kind == Kind::unsigned_number && value.number > largest_exact_number) {
      add(SliceKey::named, texts_.emplace_back(fmt::format("{:#x}", value.number)));
    } else if (value.is_number()) {
      add(SliceKey::named, value.number);
    } else {
      add(SliceKey::named, value.kind == Kind::string ? value.text : texts_.emplace_back(value.to_string()));
    }
    fields_.back().name = value.name;
  }
  if (values.empty() && !typed.text.empty()) {
    fields_.push_back({SliceKey::named, SliceField::Type::text, 0, typed.text, "details"});
  }
  if (event.stack != nullptr) add_stack(*event.stack);
  const std::uint64_t start_ns = event.time_ns - std::min(span_ns_of(values).value_or(0), event.time_ns);
  const std::string_view category = typed.type->system.empty() ? std::string_view("tracepoint") : typed.type->system;
  return {SliceKind::typed, start_ns, event.time_ns, typed.type->name, fields_, category};
}

void SliceMaker::add_reading(std::string_view name, const FieldReading& reading) {
  using enum FieldReading::Kind;
  const auto number = static_cast<std::int64_t>(reading.bits);
  if (reading.kind == signed_number || (reading.kind == unsigned_number && number >= 0)) {
    add(SliceKey::named, reading.bits);
  } else if (reading.kind == boolean || (reading.kind == real && amount_of(reading))) {
    fields_.push_back(
        {SliceKey::named, reading.kind == real ? SliceField::Type::real : SliceField::Type::flag, number});
  } else {
    const bool is_raw = reading.kind == text || reading.kind == enumerator;
    add(SliceKey::named, texts_.emplace_back(is_raw ? reading.text : reading_text(reading)));
  }
  fields_.back().name = name;
}

ShownSlice SliceMaker::of_function(const FunctionCall& call, const Facts& facts, bool as_mark) {
  using enum FieldReading::Kind;
  fields_.clear();
  texts_.clear();
  for (const CallField& field : call.fields) {
    if (applies_to_its_function(field)) add_reading(field.label, field.value);
  }
  const auto add_own = [&](std::string name, FieldReading::Kind kind, std::uint64_t value) {
    if (value == 0) return;
    // The program may have a field of that name.
    if (std::ranges::count(fields_, name, &SliceField::name) > 0) name += " of the call";
    add_reading(texts_.emplace_back(std::move(name)), {kind, value});
  };
  add_own("object", pointer, call.object);
  if (!call.is_marker) add_own("goroutine", pointer, call.strand);
  if (as_mark) add_own("ns", unsigned_number, call.ns());
  if (call.time_ns[STATE_RUNNING] != call.ns()) {
    for (std::size_t state = 0; state < STATE_COUNT; ++state) {
      add_own(fmt::format("{}_ns", state_names[state]), unsigned_number, call.time_ns[state]);
    }
    for (const ReasonEntry& entry : reason_table) {
      const std::uint64_t ns =
          facts.reasons && entry.reason != Reason::running ? call.reasons_ns[index_of(entry.reason)] : 0;
      if (ns != 0) add_own(fmt::format("{}_ns", entry.key), unsigned_number, ns);
    }
  }
  name_ = call.function;
  if (const std::string_view fate = unfinished_text(call.outcome); !fate.empty())
    name_.append(" (").append(fate) += ')';
  return {SliceKind::function, call.start_ns, as_mark ? call.start_ns : call.end_ns, name_, fields_};
}

ShownSlice SliceMaker::of_loss(const Event& event, const Loss& loss) {
  fields_.clear();
  name_.assign("lost: ").append(loss_names[static_cast<std::size_t>(loss.reason)]);
  add(SliceKey::count, loss.count);
  if (event.cpu != no_cpu) add(SliceKey::cpu, event.cpu);
  return {SliceKind::loss, event.time_ns, event.time_ns, name_, fields_};
}

}  // namespace waitscope
