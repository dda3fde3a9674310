#pragma once

#include <chrono>
#include <functional>
#include <list>

namespace waitscope {

/// Calls handlers for descriptors and timers until it is stopped. Each round serves all that are ready, so a flood on
/// one cannot starve the rest. Handlers may add and remove others.
class EventLoop {
 public:
  using Handler = std::function<void()>;
  using Clock = std::chrono::steady_clock;

  /// Called for as long as `fd` is readable, or has failed.
  void on_readable(int fd, Handler handler);
  /// Called for as long as `fd` is a pipe or terminal whose other end has gone.
  void on_closed(int fd, Handler handler);
  void forget(int fd);

  // Timers that are set before `run` all count from its start. Of those that are due, the earliest comes first, and
  // one-off timers win ties.
  void after(Clock::duration delay, Handler handler);
  /// Ticks fall on multiples of the interval, so they do not drift. Missed ones are dropped.
  void every(Clock::duration interval, Handler handler);

  void run();
  /// No handler is called after this.
  void stop() { stopped_ = true; }
  /// How long `run` has taken so far, or took.
  Clock::duration elapsed() const;

 private:
  struct Watch {
    int fd;  // -1 once forgotten
    short events;
    Handler handler;
  };
  struct Timer {
    Clock::duration due;
    Clock::duration interval;  // zero for a one-off
    Handler handler;
  };

  void add_timer(Clock::duration delay, Clock::duration interval, Handler handler);
  Timer* earliest_timer();
  void serve_descriptors();
  void serve_timers();

  // Lists, so that a handler stays in place while it adds others.
  std::list<Watch> watches_;
  std::list<Timer> timers_;
  Clock::time_point start_;
  Clock::time_point end_;
  bool running_ = false;
  bool stopped_ = false;
};

}  // namespace waitscope
