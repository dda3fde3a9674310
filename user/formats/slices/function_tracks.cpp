#include "formats/slices/function_tracks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "formats/import/markers.hpp"
#include "model/call_fields.hpp"

namespace waitscope {
namespace {

/// Past this many, a goroutine takes the track that has been unused for longest.
constexpr std::size_t unshared_strand_tracks = 128;
constexpr std::size_t max_held_open_calls = 1U << 17U;

bool is_real_thread(TaskId task) { return task != idle_task && task != no_task; }

}  // namespace

bool FunctionTracks::event(const Event& event) {
  if (const FunctionCall* call = decoder_.decode(event)) {
    const bool is_timed = has_length(*call) || call->outcome == FunctionCall::Outcome::instant;
    if (call->is_marker && !call->fields.empty()) {
      count(event.task, *call, call->fields.front());
      return true;
    }
    if (slower_ns_ && is_timed && call->ns() <= *slower_ns_) return true;
    if (call->outcome == FunctionCall::Outcome::under_way) {
      under_way_.emplace(call->start_ns, Told{event.task, event.cpu, *call});
      if (under_way_.size() >= max_held_open_calls) show_under_way(0);
    } else {
      show(event.task, event.cpu, *call);
    }
    return true;
  }
  if (import::marker_text(event, reader_)) return true;
  if (const auto* update = std::get_if<TaskUpdate>(&event.payload)) {
    Thread& thread = threads_[event.task];
    // An exec has given it the track of another.
    if (thread.tid != 0 && thread.tid != update->task->tid) thread.own.occupy(0, event.time_ns);
    thread.tid = update->task->tid;
  } else if (std::holds_alternative<CallEnter>(event.payload)) {
    threads_[event.task].in_syscall_since_ns = event.time_ns;
  } else if (std::holds_alternative<CallExit>(event.payload)) {
    const auto since_ns = std::exchange(threads_[event.task].in_syscall_since_ns, std::nullopt);
    if (since_ns) occupy(event.task, *since_ns, event.time_ns);
  }
  return false;
}

void FunctionTracks::occupy(TaskId task, std::uint64_t start_ns, std::uint64_t end_ns) {
  threads_[task].own.occupy(start_ns, end_ns);
}

FunctionTracks::Group& FunctionTracks::group_of(TaskId task) {
  const std::int32_t pid = is_real_thread(task) ? viewed_pid(timeline_.task(task)) : 0;
  if (const auto found = groups_.find(pid); found != groups_.end()) return found->second;
  const auto home = pid != 0 ? SideTrack::Home::process : SideTrack::Home::machine;
  return groups_
      .emplace(pid, Group{{home, pid != 0 ? "goroutines" : "calls", unshared_strand_tracks}, {home, "async", 1}})
      .first->second;
}

void FunctionTracks::show(TaskId task, std::uint32_t cpu, const FunctionCall& call) {
  TrackPool* pool = nullptr;
  std::optional<TrackPool::Place> place;
  if (call.strand != 0 || !is_real_thread(task)) {
    pool = call.is_marker ? &group_of(task).async : &group_of(task).strands;
    place = pool->place(call.strand != 0 ? call.strand : cpu, call.start_ns, call.end_ns);
  } else {
    Thread& thread = threads_[task];
    pool = &thread.overlapping;
    // A syscall that never returns has no slice.
    const bool ends_in_syscall = thread.in_syscall_since_ns >= call.start_ns && call.ns() > 0 &&
                                 call.outcome != FunctionCall::Outcome::under_way;
    const auto start_ns = ends_in_syscall ? std::nullopt : thread.own.fit(call.start_ns, call.end_ns);
    place = start_ns ? TrackPool::Place{nullptr, *start_ns} : pool->place(0, call.start_ns, call.end_ns);
  }
  ShownSlice slice = slices_.of_function(call, timeline_.header().facts, !place);
  if (!place) {
    ++crowded_calls_;
    place = pool->place(0, call.start_ns, call.start_ns);
  }
  slice.start_ns = place->start_ns;
  sink_.nested(task, place->track, slice);
  for (const CallField& field : call.fields) count(task, call, field);
}

void FunctionTracks::count(TaskId task, const FunctionCall& call, const CallField& field) {
  const std::optional<long double> amount = amount_of(field.value);
  if (!amount) return;
  const bool is_objects = belongs_to_object(call, field.label);
  if (is_objects) {
    counter_name_ = without_moment(field.label);
  } else if (call.is_marker) {
    counter_name_ = call.function;
  } else {
    counter_name_.assign(call.function).append(": ").append(without_moment(field.label));
  }
  if (is_kernel_call(call) && is_objects) task = no_task;
  auto& all = group_of(task).counters;
  auto named = all.find(counter_name_);
  if (named == all.end() && counter_count_ < max_counters) named = all.try_emplace(counter_name_).first;
  if (named == all.end()) return void(++uncounted_values_);

  Counters& counters = named->second;
  const bool has_room = counters.size() < objects_per_field && counter_count_ < max_counters;
  const std::uint64_t object = is_objects && (has_room || counters.contains(call.object)) ? call.object : 0;
  const auto [counter, is_new] = counters.try_emplace(object);
  if (is_new) {
    ++counter_count_;
    if (is_objects) counter_name_ += object != 0 ? fmt::format(" of {:#x}", object) : " of other objects";
    counter->second = {is_real_thread(task) ? SideTrack::Home::process : SideTrack::Home::machine, counter_name_};
  }
  sink_.counter(task, counter->second, is_read_at_exit(field.label) ? call.end_ns : call.start_ns,
                static_cast<double>(*amount));
}

void FunctionTracks::show_under_way(std::uint64_t until_ns) {
  for (auto& [start_ns, told] : under_way_) {
    auto& [task, cpu, call] = told;
    // What else is under way on its track lasts until then.
    call.end_ns = std::max(call.end_ns, until_ns);
    show(task, cpu, call);
  }
  under_way_.clear();
}

void FunctionTracks::task_gone(const Task& task) {
  show_under_way(0);
  threads_.erase(task.id);
  if (task.tid != 0 && task.tid == viewed_pid(task)) groups_.erase(task.tid);
}

void FunctionTracks::end(std::uint64_t end_ns) { show_under_way(end_ns); }

std::vector<std::string> FunctionTracks::notes() const {
  std::vector<std::string> notes;
  if (crowded_calls_ > 0) {
    notes.push_back(fmt::format("marks stand for {} of functions, as over {} overlapped; each has its length in `ns`",
                                counted(crowded_calls_, "call"), format_count(TrackPool::max_tracks)));
  }
  if (uncounted_values_ > 0) {
    notes.push_back(fmt::format("past {} counters, {} of fields are only in their slices", format_count(max_counters),
                                counted(uncounted_values_, "value")));
  }
  return notes;
}

}  // namespace waitscope
