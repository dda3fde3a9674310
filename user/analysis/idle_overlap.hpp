#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "model/report.hpp"
#include "timeline/observer.hpp"

namespace waitscope {

/// Measures the time for which threads queued on a busy CPU while another was idle. What is in doubt is left out, so
/// the result is a lower bound.
///
/// Whether a wait was throttled is known only at its end. So this keeps an "idle clock", which runs only while some CPU
/// is idle, and reads each finished wait off its recent history.
class IdleOverlap : public TimelineObserver {
 public:
  void on_begin(const Timeline& timeline) override { timeline_ = &timeline; }
  void on_event(const Event& event) override;
  void on_wait(const Wait& wait) override;
  void on_task_gone(const Task& task) override { moved_.erase(task.id); }

  const IdleBesideWaits& total() const { return total_; }

 private:
  struct Cpu {
    bool is_idle = false;
    std::uint64_t busy_since_ns = 0;
  };
  /// The idle clock started or stopped.
  struct Tick {
    std::uint64_t time_ns = 0;
    std::uint64_t reading_ns = 0;
    bool runs = false;
  };
  /// The part of a wait that was spent on one CPU's queue.
  struct Leg {
    std::uint64_t earliest_ns = 0;  // before this the CPU was idle, or the thread's quota had not been refilled
    std::uint64_t end_ns = 0;
    std::uint64_t throttled_ns = 0;
  };

  void add(const Event& event, const Switch& change);
  void add(const Event& event, const Migrate& migrate);
  void add(const Event& event, const Gap& gap);
  void add(const Event& /*event*/, const Throttle& throttle) { refilled_ns_ = throttle.refilled_ns; }
  void add(
      const Event& /*event*/,
      const OneOf<TaskUpdate, TaskFound, Wake, CallEnter, CallExit, TypedEvent, Loss, OwnerUpdate> auto& /*other*/) {}
  Cpu& cpu_at(std::uint32_t number);
  void set_idle(std::uint32_t number, bool is_idle, std::uint64_t time_ns);
  Leg end_leg(std::uint32_t cpu, std::uint64_t time_ns, std::uint64_t throttled_ns);
  std::uint64_t reading_at(std::uint64_t time_ns) const;
  void count(const Leg& leg, std::uint64_t start_ns);
  void cover(std::uint64_t from, std::uint64_t to);

  const Timeline* timeline_ = nullptr;
  std::vector<Cpu> cpus_;
  std::uint32_t idle_count_ = 0;
  std::deque<Tick> ticks_;
  std::uint64_t refilled_ns_ = 0;                       // of the latest Throttle
  Leg last_leg_;                                        // that which the latest switch ended
  std::unordered_map<TaskId, std::vector<Leg>> moved_;  // those which migrations ended
  std::map<std::uint64_t, std::uint64_t> covered_;      // windows of the idle clock that `wall_ns` has, end to start
  std::uint64_t forgotten_until_ = 0;
  IdleBesideWaits total_;
};

}  // namespace waitscope
