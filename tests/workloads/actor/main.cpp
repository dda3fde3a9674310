// usage: actor NAME ROLE [WORD...]
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "role.hpp"

namespace actor {
namespace {

/// No load outlives a scene by much, whatever became of the scene.
constexpr unsigned lifetime_s = 900;

double read_ms(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
}

// Inlined, so that samples land in the caller.
[[gnu::always_inline]] inline void burn(clockid_t clock, long ms) {
  for (const double end = read_ms(clock) + static_cast<double>(ms); read_ms(clock) < end;) {
    for (int i = 0; i < 50'000; ++i) asm volatile("");
  }
}

std::vector<std::size_t> allowed_cpus() noexcept {
  cpu_set_t set;
  must(sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
  std::vector<std::size_t> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

const std::vector<std::size_t> cpus_at_start = allowed_cpus();

}  // namespace

long must(long result, const char* action) {
  if (result >= 0) return result;
  std::perror(action);
  _exit(1);
}

int must_open(const std::string& path, int flags) {
  return static_cast<int>(must(open(path.c_str(), flags, 0644), path.c_str()));
}

void say_ready() { dprintf(STDERR_FILENO, "ready\n"); }

void name_thread(const std::string& name) { must(prctl(PR_SET_NAME, name.c_str()), "prctl"); }

void start_thread(const std::string& name, const std::function<void()>& body) {
  std::thread([name, body] {
    name_thread(name);
    body();
  }).detach();
}

void rest() {
  for (;;) pause();
}

double clock_ms() { return read_ms(CLOCK_MONOTONIC); }

void nap_ms(long ms) {
  const timespec time{.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1'000'000};
  nanosleep(&time, nullptr);
}

void spin_ms(long ms) { burn(CLOCK_MONOTONIC, ms); }

void compute_ms(long ms) { burn(CLOCK_THREAD_CPUTIME_ID, ms); }

int move_to(Cpu cpu) {
  const std::size_t number = cpu == Cpu::first ? cpus_at_start.front() : cpus_at_start.back();
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(number, &set);
  must(sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
  return static_cast<int>(number);
}

}  // namespace actor

int main(int argc, char** argv) {
  using namespace actor;
  Roles roles;
  for (Roles some : {lock_roles(), stream_roles(), resource_roles(), idle_roles(), request_roles()}) roles.merge(some);
  if (argc < 3 || !roles.contains(argv[2])) {
    dprintf(STDERR_FILENO, "usage: actor NAME ROLE [WORD...]\nThe roles are:");
    for (const auto& [name, play] : roles) dprintf(STDERR_FILENO, " %s", name.c_str());
    dprintf(STDERR_FILENO, "\n");
    return 2;
  }
  alarm(lifetime_s);
  name_thread(argv[1]);
  roles.at(argv[2])({argv + 3, argv + argc});
}
