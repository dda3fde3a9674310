#include "analysis/hold_ups.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <string_view>

#include "analysis/thresholds.hpp"

namespace waitscope {
namespace {

/// Parts of the names of functions in which a thread has nothing to do until it is told.
constexpr auto idle_frames = std::to_array<std::string_view>({"ep_poll",
                                                              "epoll_wait",
                                                              "epoll_pwait",
                                                              "sys_pause",
                                                              "do_select",
                                                              "do_sys_poll",
                                                              "accept",
                                                              "cond_wait",
                                                              "cond_timedwait",
                                                              "cond_clockwait",
                                                              "condition_variable",
                                                              "Condvar::wait",
                                                              "sem_wait",
                                                              "runtime.futexsleep",
                                                              "Parker::park",
                                                              "PlatformEvent::park",
                                                              "do_wait",
                                                              "pthread_join",
                                                              "pthread_clockjoin",
                                                              "thread::join",
                                                              "sigtimedwait",
                                                              "sigsuspend",
                                                              "nanosleep",
                                                              "n_tty_read",
                                                              "io_cqring_wait",
                                                              "read_events"});
constexpr auto idle_calls = std::to_array<std::string_view>(
    {"poll", "select", "accept", "wait", "pause", "sigsuspend", "nanosleep", "getevents", "io_uring_enter"});

bool has_part(std::string_view name, std::span<const std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

/// Outer frames say little about a wait: a handler that `accept_loop` calls is not accepting.
bool waits_in(const Whereabouts& where, std::span<const std::string_view> parts) {
  if (!where.stack) return false;
  std::size_t user_frames_left = 4;
  for (auto frame = where.stack->frames.rbegin(); frame != where.stack->frames.rend(); ++frame) {
    if (!frame->in_kernel && user_frames_left-- == 0) break;
    if (has_part(frame->name, parts)) return true;
  }
  return false;
}

/// The thread has work, and needs a lock or room in a pipe or socket.
bool is_at_obstacle(const Whereabouts& where, SleepJudge& judge) {
  return where.on_lock_word || is_stall(judge.judge({.stack = where.stack.get(), .call = where.call}).reason);
}

/// glibc's semaphores and joins jump to functions that only its debug file names. Its usual locks keep a name.
bool waits_in_nameless_futex(const Whereabouts& where) {
  constexpr auto futex_frames = std::to_array<std::string_view>({"futex"});
  if (!waits_in(where, futex_frames)) return false;
  const Frames& frames = where.stack->frames;
  const auto innermost =
      std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) { return !frame.in_kernel; });
  const auto caller = std::find_if_not(innermost, frames.rend(), is_in_runtime);
  return caller != innermost && std::all_of(innermost, caller, [](const Frame& frame) { return frame.name.empty(); });
}

bool could_have_work(const Whereabouts& where) {
  // A kernel thread that has work is blocked, not asleep.
  const bool shows_program = where.stack && (where.stack->cut != StackCut::none ||
                                             (!where.stack->frames.empty() && !where.stack->frames.front().in_kernel));
  if (where.call ? has_part(syscall_name(*where.call), idle_calls) : !shows_program) return false;
  return !waits_in(where, idle_frames) && !waits_in_nameless_futex(where);
}

bool is_held_up(const Sleep& sleep, SleepJudge& judge) {
  if (sleep.wakers.front().kind != Waker::task) return false;
  if (sleep.state == STATE_BLOCKED || is_at_obstacle(sleep.where, judge)) return true;
  if (!could_have_work(sleep.where)) return false;
  // What is left, such as a pipe, can bring work or an answer. It was work if everyone up the chain was idle too.
  return std::ranges::any_of(sleep.wakers, [&](const WakeLink& link) {
    return link.mostly == STATE_ASLEEP ? is_at_obstacle(link.where, judge) : link.mostly != STATE_UNKNOWN;
  });
}

}  // namespace

void HoldUps::consider(const Sleep& sleep) {
  if (!is_held_up(sleep, judge_)) return;
  const Task& task = sleep.task;
  HoldUp& hold_up = places_[{task.process_comm.empty() ? task.comm : task.process_comm, sleep.state,
                             sleep.where.stack ? sleep.where.stack->hash : 0, sleep.where.call}];
  ++hold_up.count;
  hold_up.total_ns += sleep.ns;
  if (sleep.ns > hold_up.longest.ns) hold_up.longest = sleep;
  if (places_.size() > 2 * max_places) drop_shortest();
}

void HoldUps::drop_shortest() {
  std::vector<decltype(places_)::iterator> places;
  for (auto place = places_.begin(); place != places_.end(); ++place) places.push_back(place);
  std::ranges::sort(places, std::greater{}, [](const auto& place) { return place->second.longest.ns; });
  for (const auto& place : std::span(places).subspan(max_places)) places_.erase(place);
}

std::vector<HoldUp> HoldUps::ranked() const {
  std::multimap<std::uint64_t, const HoldUp*, std::greater<>> by_length;
  for (const auto& [place, hold_up] : places_) {
    if (hold_up.total_ns >= threshold::least_ns) by_length.emplace(hold_up.longest.ns, &hold_up);
  }
  std::vector<HoldUp> hold_ups;
  for (const auto& [ns, hold_up] : by_length) hold_ups.push_back(*hold_up);
  return hold_ups;
}

}  // namespace waitscope
