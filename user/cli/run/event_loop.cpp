#include "cli/run/event_loop.hpp"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/error.hpp"

namespace waitscope {
namespace {

using LoopDuration = EventLoop::Clock::duration;
constexpr LoopDuration never = LoopDuration::max();

LoopDuration saturating_sum(LoopDuration time, LoopDuration delay) { return time + std::min(delay, never - time); }

}  // namespace

void EventLoop::on_readable(int fd, Handler handler) { watches_.push_back({fd, POLLIN, std::move(handler)}); }

// poll reports errors and hangups unasked.
void EventLoop::on_closed(int fd, Handler handler) { watches_.push_back({fd, 0, std::move(handler)}); }

void EventLoop::forget(int fd) {
  for (Watch& watch : watches_) {
    if (watch.fd == fd) watch.fd = -1;
  }
}

void EventLoop::after(Clock::duration delay, Handler handler) { add_timer(delay, {}, std::move(handler)); }

void EventLoop::every(Clock::duration interval, Handler handler) { add_timer(interval, interval, std::move(handler)); }

void EventLoop::add_timer(Clock::duration delay, Clock::duration interval, Handler handler) {
  timers_.push_back({saturating_sum(elapsed(), delay), interval, std::move(handler)});
}

EventLoop::Clock::duration EventLoop::elapsed() const { return (running_ ? Clock::now() : end_) - start_; }

void EventLoop::run() {
  start_ = Clock::now();
  running_ = true;
  while (!stopped_) {
    serve_descriptors();
    serve_timers();
    std::erase_if(watches_, [](const Watch& watch) { return watch.fd < 0; });
    std::erase_if(timers_, [](const Timer& timer) { return timer.due == never; });
  }
  end_ = Clock::now();
  running_ = false;
}

EventLoop::Timer* EventLoop::earliest_timer() {
  const auto earliest =
      std::ranges::min_element(timers_, {}, [](const Timer& timer) { return std::pair(timer.due, timer.interval); });
  return earliest == timers_.end() ? nullptr : &*earliest;
}

void EventLoop::serve_descriptors() {
  std::vector<pollfd> fds;
  fds.reserve(watches_.size());
  for (const Watch& watch : watches_) fds.push_back({watch.fd, watch.events, 0});

  const Timer* timer = earliest_timer();
  const std::chrono::nanoseconds left = std::max((timer != nullptr ? timer->due : never) - elapsed(), {});
  const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
  if (ppoll(fds.data(), fds.size(), &timeout, nullptr) < 0) {
    if (errno == EINTR) return;
    throw errno_error("cannot wait for events", errno, "check the limit on open files (ulimit -n)");
  }

  auto watch = watches_.begin();
  for (const pollfd& polled : fds) {
    if (polled.revents != 0 && watch->fd >= 0 && !stopped_) watch->handler();
    ++watch;
  }
}

void EventLoop::serve_timers() {
  const Clock::duration now = elapsed();
  for (Timer* timer = earliest_timer(); timer != nullptr && timer->due <= now && !stopped_; timer = earliest_timer()) {
    const bool repeats = timer->interval > Clock::duration();
    timer->due = repeats ? saturating_sum(now - (now - timer->due) % timer->interval, timer->interval) : never;
    timer->handler();
  }
}

}  // namespace waitscope
