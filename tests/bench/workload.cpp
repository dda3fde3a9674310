#include "bench/workload.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cstdlib>
#include <ctime>
#include <deque>
#include <thread>

#include "base/error.hpp"

namespace waitscope::bench {
namespace {

double cpu_time_ns() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

long switch_count() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

class BytePipe {
 public:
  BytePipe() {
    int ends[2];
    if (pipe(ends) != 0) throw errno_error("cannot make a pipe", errno, "");
    reader_ = Fd(ends[0]);
    writer_ = Fd(ends[1]);
  }
  void put() const {
    if (write(writer_.get(), "x", 1) != 1) std::abort();
  }
  void take() const {
    char byte = 0;
    if (read(reader_.get(), &byte, 1) != 1) std::abort();
  }

 private:
  Fd reader_, writer_;
};

/// Its threads last as long as the process, so that no burst pays for a tracer's first sight of them but the first.
class LoadRunner {
 public:
  explicit LoadRunner(Load load) : load_(load) {
    pthread_barrier_init(&barrier_, nullptr, static_cast<unsigned>(load.pairs + load.sleepers) + 1);
    for (int sleeper = 0; sleeper < load.sleepers; ++sleeper) {
      std::thread([this] {
        for (;;) pthread_barrier_wait(&barrier_);
      }).detach();
    }
    for (int pair = 0; pair < load.pairs; ++pair) {
      const BytePipe& ping = pipes_.emplace_back();
      const BytePipe& pong = pipes_.emplace_back();
      std::thread([this, &ping, &pong] { lead(ping, pong); }).detach();
      std::thread([&ping, &pong] { echo(ping, pong); }).detach();
    }
  }

  double burst() { return load_.pairs + load_.sleepers == 0 ? time_calls() : time_switches(); }

 private:
  double time_calls() const {
    const double start = cpu_time_ns();
    for (int call = 0; call < load_.repeats; ++call) load_.call();
    return (cpu_time_ns() - start) / load_.repeats;
  }

  double time_switches() {
    const long switches = switch_count();
    const double start = cpu_time_ns();
    pthread_barrier_wait(&barrier_);
    pthread_barrier_wait(&barrier_);
    const double spent = cpu_time_ns() - start;
    return spent / static_cast<double>(switch_count() - switches);
  }

  void lead(const BytePipe& ping, const BytePipe& pong) {
    for (;;) {
      pthread_barrier_wait(&barrier_);
      for (int trip = 0; trip < load_.repeats; ++trip) {
        ping.put();
        pong.take();
      }
      pthread_barrier_wait(&barrier_);
    }
  }

  static void echo(const BytePipe& ping, const BytePipe& pong) {
    for (;;) {
      ping.take();
      pong.put();
    }
  }

  Load load_;
  pthread_barrier_t barrier_{};
  std::deque<BytePipe> pipes_;
};

[[noreturn]] void serve_bursts(const std::vector<Load>& loads, int socket) {
  // A batch thread does not preempt its waker, so every switch comes with exactly one wakeup.
  const sched_param no_priority{};
  if (sched_setscheduler(0, SCHED_BATCH, &no_priority) != 0) throw errno_error("cannot use SCHED_BATCH", errno, "");
  std::deque<LoadRunner> runners(loads.begin(), loads.end());
  for (std::size_t load = 0; read(socket, &load, sizeof load) == sizeof load;) {
    const double cost_ns = runners.at(load).burst();
    if (write(socket, &cost_ns, sizeof cost_ns) != sizeof cost_ns) break;
  }
  _exit(0);
}

}  // namespace

Workload::Workload(const std::vector<Load>& loads) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    throw errno_error("cannot make a socket pair", errno, "check the limits in ulimit -a");
  }
  socket_ = Fd(ends[0]);
  Fd theirs(ends[1]);
  process_ = std::make_unique<Process>("the workload", [&] { serve_bursts(loads, theirs.get()); }, Cpus::measured);
  theirs = Fd();
  // Once it answers, all of its threads exist.
  burst(0);
}

double Workload::burst(std::size_t load) {
  double cost_ns = 0;
  if (send(socket_.get(), &load, sizeof load, MSG_NOSIGNAL) != sizeof load ||
      read(socket_.get(), &cost_ns, sizeof cost_ns) != sizeof cost_ns) {
    process_->fail("stopped answering");
  }
  return cost_ns;
}

}  // namespace waitscope::bench
