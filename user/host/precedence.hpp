#pragma once

#include <chrono>
#include <csignal>
#include <ctime>
#include <memory>
#include <optional>

#include "base/fd.hpp"

namespace waitscope {

/// Gets the calling thread the CPU that it needs to keep up with the probes, as far as its privileges allow.
///
/// It asks for short turns, so that it runs soon after it wakes, also in a crowd that arrived while it slept. Once it
/// is kept waiting, or has much to do in a crowd, it takes the lowest real-time priority, until the machine has a CPU
/// to spare: a real-time thread would displace what we measure even beside an idle CPU. It is real-time for at most
/// three quarters of the time and 400 ms on end. A timer in the kernel sees to that, whatever the thread is doing. If
/// other real-time tasks leave it nothing, it goes back to the share that the kernel keeps for ordinary ones.
///
/// If the waiting puts it behind, it also takes nice -20 for as long. That is the last resort, since the kernel divides
/// the weight of a cgroup or autogroup among CPUs by its load on each: at nice -20 we starve the rest of ours on every
/// other CPU.
///
/// A thread that was started with a positive nice value, or is given another policy, is left as it is.
class Precedence {
 public:
  /// No thread or process ever inherits the real-time priority.
  explicit Precedence(bool may_be_real_time = true);
  Precedence(const Precedence&) = delete;
  Precedence& operator=(const Precedence&) = delete;
  ~Precedence();

  /// Call it, from the same thread, before each piece of work, with the share of its buffer that is in use. Most calls
  /// only read the clock.
  void review(double backlog = 0);

 private:
  class Rescuer;
  struct Usage {
    std::chrono::steady_clock::time_point at;
    std::chrono::nanoseconds ran{};
    std::chrono::nanoseconds waited{};
  };

  Usage usage() const;
  bool is_crowded() const;
  void set_heavy(bool is_heavy);
  bool start_rescuer();
  void allow_real_time(std::chrono::nanoseconds cpu_time);

  std::optional<int> first_nice_;  // if we may change its priority
  std::optional<timer_t> timer_;   // ends the real-time priority; without it we never take that
  struct sigaction first_action_{};
  Fd schedstat_;
  Fd loadavg_;
  Usage reviewed_;
  std::chrono::nanoseconds credit_{};  // of CPU time at real-time priority
  bool starved_ = false;
  bool is_heavy_ = false;  // at nice -20
  bool wants_real_time_ = false;
  std::unique_ptr<Rescuer> rescuer_;  // from the first time that it is starved
  std::chrono::steady_clock::time_point outranked_until_;
};

}  // namespace waitscope
