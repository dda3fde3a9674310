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
/// It takes nice -20, which counts only within its own cgroup or autogroup. If it is kept waiting all the same, it
/// takes the lowest real-time priority, until the machine has a CPU to spare: a real-time thread would displace what we
/// measure even beside an idle CPU. It is real-time for at most three quarters of the time and 400 ms on end. A timer
/// in the kernel sees to that, whatever the thread is doing. If other real-time tasks leave it nothing, it goes back to
/// the share that the kernel keeps for ordinary ones.
///
/// A thread that was started with a positive nice value, or is given another policy, is left as it is.
class Precedence {
 public:
  /// Threads and processes that are started between this and the first `review` inherit the nice value. None ever
  /// inherits the real-time priority.
  explicit Precedence(bool may_be_real_time = true);
  Precedence(const Precedence&) = delete;
  Precedence& operator=(const Precedence&) = delete;
  ~Precedence();

  /// Call it, from the same thread, before each piece of work. Most calls only read the clock.
  void review();

 private:
  class Rescuer;
  struct Usage {
    std::chrono::steady_clock::time_point at;
    std::chrono::nanoseconds ran{};
    std::chrono::nanoseconds waited{};
  };

  Usage usage() const;
  bool is_crowded() const;
  bool start_rescuer();
  void allow_real_time(std::chrono::nanoseconds cpu_time);

  std::optional<int> first_nice_;  // if we changed it
  std::optional<timer_t> timer_;   // ends the real-time priority; without it we never take that
  struct sigaction first_action_{};
  Fd schedstat_;
  Fd loadavg_;
  Usage reviewed_;
  std::chrono::nanoseconds credit_{};  // of CPU time at real-time priority
  bool starved_ = false;
  std::unique_ptr<Rescuer> rescuer_;  // from the first time that it is starved
  std::chrono::steady_clock::time_point outranked_until_;
};

}  // namespace waitscope
