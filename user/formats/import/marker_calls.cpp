#include "formats/import/marker_calls.hpp"

#include <algorithm>
#include <utility>

#include "timeline/state_machine.hpp"

namespace waitscope::import {

void MarkerCalls::begin(const StreamHeader& header) {
  timeline_.add_observer(*this);
  timeline_.follow_changes();
  timeline_.begin(header);
  sink_.begin(header);
}

void MarkerCalls::on_change(const ThreadState& thread, const Span& ended) {
  const auto marked = threads_.find(thread.task.id);
  if (marked != threads_.end()) marked->second.spent.at(ended.state) += ended.ns();
}

StateTimes MarkerCalls::spent_by(TaskId task) {
  StateTimes times = threads_[task].spent;
  const Span open = timeline_.open_span(task, now_ns_);
  times.at(open.state) += open.ns();
  return times;
}

MarkerCalls::Open MarkerCalls::opened(const Event& event, std::string_view name) {
  return {std::string(name.substr(0, FunctionEncoder::max_name_bytes + 1)), event.task, timeline_.task(event.task).tid,
          now_ns_, spent_by(event.task)};
}

void MarkerCalls::tell(const Open& open, TaskId task, std::uint32_t cpu, FunctionCall::Outcome outcome) {
  using enum FunctionCall::Outcome;
  const bool is_live = timeline_.is_live(task);
  call_.function = open.name;
  call_.outcome = outcome;
  call_.start_ns = open.start_ns;
  call_.end_ns = outcome == returned || outcome == under_way ? now_ns_ : open.start_ns;
  call_.strand = open.strand;
  call_.exited_tid = is_live ? 0 : open.tid;
  call_.time_ns = {};
  std::uint64_t left_ns = call_.ns();
  // No one thread's time stands for a span that another ends.
  if (is_live && task == open.task) {
    const StateTimes after = spent_by(task);
    for (const thread_state state : {STATE_WAITING, STATE_BLOCKED, STATE_ASLEEP, STATE_RUNNING}) {
      left_ns -= call_.time_ns.at(state) =
          std::min<std::uint64_t>(left_ns, elapsed_ns(open.before.at(state), after.at(state)));
    }
  }
  call_.time_ns[STATE_UNKNOWN] = left_ns;
  call_.reasons_ns[index_of(Reason::running)] = call_.time_ns[STATE_RUNNING];
  call_.reasons_ns[index_of(Reason::unexplained)] = call_.ns() - call_.time_ns[STATE_RUNNING];
  sink_.event({now_ns_, cpu, is_live ? task : no_task, encoder_.encode(call_, now_ns_)});
  call_.fields.clear();
}

void MarkerCalls::tell_all(Thread& thread, FunctionCall::Outcome outcome) {
  for (; !thread.open.empty(); thread.open.pop_back(), --open_count_) {
    tell(thread.open.back(), thread.open.back().task, no_cpu, outcome);
  }
  thread.unkept = 0;
}

void MarkerCalls::follow(const Event& event, const Marker& marker) {
  using enum Marker::Kind;
  constexpr auto returned = FunctionCall::Outcome::returned;
  Thread& thread = threads_[event.task];
  const auto key = [&] {
    return AsyncKey(marker.pid, marker.key.substr(0, FunctionEncoder::max_name_bytes), marker.number);
  };
  if (marker.kind == counter || marker.kind == instant) {
    if (marker.kind == counter)
      call_.fields = {{"value", {FieldReading::Kind::signed_number, static_cast<std::uint64_t>(marker.number)}}};
    tell(opened(event, marker.name), event.task, event.cpu, FunctionCall::Outcome::instant);
  } else if (marker.kind == Marker::Kind::begin && thread.unkept == 0 && thread.open.size() < max_depth &&
             open_count_ < max_open) {
    thread.open.push_back(opened(event, marker.name));
    ++open_count_;
  } else if (marker.kind == Marker::Kind::end && thread.unkept == 0 && !thread.open.empty()) {
    tell(thread.open.back(), event.task, event.cpu, returned);
    thread.open.pop_back();
    --open_count_;
  } else if (marker.kind == async_begin && async_.size() < max_open) {
    async_.emplace(key(), opened(event, marker.name))->second.strand = ++last_strand_;
  } else if (const auto begun = async_.lower_bound(key());
             marker.kind == async_end && begun != async_.end() && begun->first == key()) {
    tell(begun->second, event.task, event.cpu, returned);
    async_.erase(begun);
  } else {
    ++unpaired_;
    if (marker.kind == Marker::Kind::begin) ++thread.unkept;
    if (marker.kind == Marker::Kind::end && thread.unkept > 0) --thread.unkept;
  }
}

void MarkerCalls::event(const Event& event) {
  using enum FunctionCall::Outcome;
  now_ns_ = event.time_ns;
  const auto* gap = std::get_if<Gap>(&event.payload);
  const auto* change = std::get_if<Switch>(&event.payload);
  // Their ends may be among what is missing, and a later one would then end the wrong span.
  if (gap != nullptr && gap->calls && event.task == no_task) {
    for (auto& [task, thread] : threads_) tell_all(thread, untimed);
  } else if ((gap != nullptr && gap->calls) || (change != nullptr && ends_task(event, *change))) {
    if (const auto thread = threads_.find(event.task); thread != threads_.end()) {
      tell_all(thread->second, gap != nullptr ? untimed : never_returned);
      if (change != nullptr) threads_.erase(thread);
    }
  }
  timeline_.event(event);
  sink_.event(event);
  if (const auto marker = parse_marker(marker_text(event, reader_).value_or(""))) follow(event, *marker);
}

void MarkerCalls::end(std::uint64_t end_ns) {
  now_ns_ = end_ns;
  for (auto& [task, thread] : threads_) tell_all(thread, FunctionCall::Outcome::under_way);
  // After a loss, nothing tells one that is still under way from one whose end was lost.
  const auto fate = timeline_.lost().total() > 0 ? FunctionCall::Outcome::untimed : FunctionCall::Outcome::under_way;
  for (const auto& [key, open] : async_) tell(open, open.task, no_cpu, fate);
  sink_.end(end_ns);
}

}  // namespace waitscope::import
