#include "timeline/slice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <unordered_set>

#include "base/error.hpp"
#include "base/units.hpp"
#include "timeline/sliced_functions.hpp"
#include "timeline/sliced_reasons.hpp"
#include "timeline/stream_state.hpp"

namespace waitscope {
namespace {

class Slicer final : public Slice {
 public:
  Slicer(EventSink& sink, std::uint64_t from_ns, std::uint64_t to_ns) : sink_(sink), from_ns_(from_ns), to_ns_(to_ns) {}

  void begin(const StreamHeader& header) override {
    header_ = header;
    before_.begin(header);
    if (from_ns_ == 0) open();
  }

  void event(const Event& event) override {
    const std::uint64_t at_ns = since_start(event.time_ns);
    if (at_ns < from_ns_) return before_.apply(event);
    if (!is_open_) open();
    if (at_ns >= to_ns_) return look_past_the_end(event);
    if (std::holds_alternative<TaskUpdate>(event.payload)) {
      present_.insert(event.task);
    } else if (const auto* change = std::get_if<Switch>(&event.payload)) {
      if (switch_is_exit(change->prev_state)) present_.erase(event.task);
    } else if (std::holds_alternative<CallEnter>(event.payload)) {
      without_entry_.erase(event.task);
    } else if (std::holds_alternative<CallExit>(event.payload) && without_entry_.contains(event.task)) {
      return leave_out_call(event);
    }
    pass_on(event);
  }

  void end(std::uint64_t end_ns) override {
    const std::uint64_t length_ns = since_start(end_ns);
    if (!is_open_ && length_ns <= from_ns_) {
      throw Error("--from " + format_duration(from_ns_) + " is past the end of the recording, which lasts " +
                      format_duration(length_ns),
                  "--from and --to count from the start of the recording");
    }
    if (!is_open_) open();
    sink_.end(header_.start_ns + std::min(length_ns, to_ns_));
  }

  std::vector<std::string> notes() const override {
    if (left_out_calls_ == 0) return {};
    return {fmt::format("calls under way at --from are in no row: {}. The last, {}, returned {} later",
                        format_count(left_out_calls_), syscall_name(last_left_out_), format_duration(left_out_ns_))};
  }

  std::optional<std::string> function_note() const override { return functions_ ? functions_->note() : std::nullopt; }

  bool awaits(std::uint64_t time_ns, bool wants_reasons) const override {
    // Nothing tells which calls are open until each ends.
    if (header_.facts.functions) return true;
    if (!wants_reasons) return false;
    return is_open_ ? reasons_ && reasons_->awaits(time_ns) : header_.facts.reasons;
  }

 private:
  void pass_on(const Event& event) {
    if (tasks_) tasks_->take(event);
    if (functions_ && functions_->take(event)) return;
    if (!reasons_ || !reasons_->take(event)) sink_.event(event);
  }

  /// It is passed on as made up: a file must not hold it, but it ends the call in which its thread was found.
  void leave_out_call(Event exit) {
    ++left_out_calls_;
    last_left_out_ = std::get<CallExit>(exit.payload).call;
    left_out_ns_ = since_start(exit.time_ns) - from_ns_;
    exit.synthetic = true;
    sink_.event(exit);
  }

  /// Throttling is told as a wait ends. If it took most of the time from our end to then, it was under way at our end.
  void tell_if_throttled(const Event& event, TaskId waiter, std::uint64_t throttled_ns) {
    if (present_.erase(waiter) == 0 || throttled_ns <= (since_start(event.time_ns) - to_ns_) / 2) return;
    const Limit unknown;
    sink_.event({header_.start_ns + to_ns_ - 1, no_cpu, waiter, Throttle{&unknown}});
  }

  /// A loss is told after the time that it covers. If its CPU has had no event since our end, some of that is ours.
  void look_past_the_end(Event event) {
    if (std::holds_alternative<OwnerUpdate>(event.payload)) {
      event.time_ns = header_.start_ns + to_ns_ - 1;
      return sink_.event(event);
    }
    if (tasks_) tasks_->take_later(event);
    if (functions_) functions_->take_later(event);
    if (reasons_) reasons_->take_later(event);
    // It may come from a thread's visitor, and not from the ring of its CPU.
    if (is_reason_event(event) || is_function_event(event)) return;
    if (const auto* change = std::get_if<Switch>(&event.payload)) {
      present_.erase(event.task);
      tell_if_throttled(event, change->next, change->throttled_ns);
    } else if (const auto* migrate = std::get_if<Migrate>(&event.payload)) {
      tell_if_throttled(event, migrate->target, migrate->throttled_ns);
    }
    const bool is_gap = std::holds_alternative<Gap>(event.payload);
    if (!is_gap && !std::holds_alternative<Loss>(event.payload)) {
      if (event.cpu < max_cpus) has_resumed_.set(event.cpu);
      return;
    }
    if (is_gap && event.task != no_task && event.task != idle_task) return;  // that task may be younger than our end
    if (event.cpu < max_cpus ? has_resumed_.test(event.cpu) : has_resumed_.any()) return;
    event.time_ns = header_.start_ns + to_ns_ - 1;
    sink_.event(event);
  }

  std::uint64_t since_start(std::uint64_t time_ns) const { return time_ns - std::min(time_ns, header_.start_ns); }

  void open() {
    is_open_ = true;
    StreamHeader sliced = header_;
    sliced.start_ns += from_ns_;
    sliced.scope.may_be_part = !sliced.scope.command.empty();
    sliced.start_unix_ns = header_.unix_ns(sliced.start_ns);
    sink_.begin(sliced);
    if (header_.facts.reasons || header_.facts.functions) {
      const std::uint64_t last_ns = header_.start_ns + std::min(to_ns_ - 1, UINT64_MAX - header_.start_ns);
      SlicedTasks& tasks = tasks_.emplace(sink_, last_ns);
      if (header_.facts.reasons) reasons_.emplace(sink_, tasks, sliced.start_ns, last_ns);
      if (header_.facts.functions) functions_.emplace(sink_, tasks, sliced.start_ns, last_ns);
    }
    for (const OwnerTable::Entry& named : before_.owners().entries()) {
      sink_.event({sliced.start_ns, no_cpu, no_task, OwnerUpdate{named.get()}});
    }
    for (const KnownThread* thread : before_.named_threads()) {
      const TaskId id = thread->task.id;
      pass_on({sliced.start_ns, no_cpu, id, TaskUpdate{&thread->task}});
      sink_.event({sliced.start_ns, thread->cpu, id, before_.as_found(*thread), false, thread->stack.get()});
      without_entry_.insert(id);
      present_.insert(id);
    }
  }

  EventSink& sink_;
  std::uint64_t from_ns_;
  std::uint64_t to_ns_;
  StreamHeader header_;
  StreamState before_;
  bool is_open_ = false;
  // Once it is open, if the stream has reasons or functions.
  std::optional<SlicedTasks> tasks_;
  std::optional<SlicedReasons> reasons_;
  std::optional<SlicedFunctions> functions_;
  std::unordered_set<TaskId> without_entry_;  // older than the slice, and yet to enter a call in it
  std::unordered_set<TaskId> present_;        // in the slice, and not on a CPU since its end
  std::bitset<max_cpus> has_resumed_;
  std::uint64_t left_out_calls_ = 0;
  Syscall last_left_out_;
  std::uint64_t left_out_ns_ = 0;
};

}  // namespace

std::unique_ptr<Slice> make_slice(EventSink& sink, std::optional<std::uint64_t> from_ns,
                                  std::optional<std::uint64_t> to_ns) {
  if (to_ns && *to_ns <= from_ns.value_or(0)) {
    throw UsageError("the slice is empty: --to is not after --from", "both count from the start of the recording");
  }
  return std::make_unique<Slicer>(sink, from_ns.value_or(0), to_ns.value_or(UINT64_MAX));
}

}  // namespace waitscope
