// Programs that nothing holds up.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>

#include "role.hpp"

namespace actor {
namespace {

void run_event_loop(const Words& /*words*/) {
  const int events = static_cast<int>(must(epoll_create1(0), "epoll_create1"));
  epoll_event event{.events = EPOLLIN, .data = {}};
  must(epoll_ctl(events, EPOLL_CTL_ADD, eventfd(0, 0), &event), "epoll_ctl");
  say_ready();
  for (;;) epoll_wait(events, &event, 1, 300);
}

void tick(const Words& /*words*/) {
  say_ready();
  for (;;) nap_ms(20);
}

void run_pool(const Words& /*words*/) {
  std::mutex mutex;
  std::condition_variable has_job;
  int jobs = 0;
  for (int worker = 0; worker < 8; ++worker) {
    start_thread("worker", [&] {
      for (;; compute_ms(1)) {
        std::unique_lock lock(mutex);
        has_job.wait(lock, [&] { return jobs > 0; });
        --jobs;
      }
    });
  }
  say_ready();
  for (;; has_job.notify_one()) {
    nap_ms(100);
    const std::lock_guard lock(mutex);
    ++jobs;
  }
}

void await_idle_children(const Words& /*words*/) {
  for (int child = 0; child < 3; ++child) {
    if (must(fork(), "fork") > 0) continue;
    nap_ms(900'000);
    return;
  }
  say_ready();
  while (wait(nullptr) > 0) {
  }
}

}  // namespace

Roles idle_roles() {
  return {{"event-loop", run_event_loop}, {"tick", tick}, {"pool", run_pool}, {"parent", await_idle_children}};
}

}  // namespace actor
