// Parts that want, or take away, a CPU, a disk or memory.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "role.hpp"

namespace actor {
namespace {

constexpr std::size_t page_bytes = 4096;

void hog(const Words& /*words*/) {
  dprintf(STDERR_FILENO, "cpu=%d\n", move_to(Cpu::last));
  say_ready();
  for (;;) spin_ms(1000);
}

// BUSY_MS PAUSE_MS NICE
void work_in_bursts(const Words& words) {
  move_to(Cpu::last);
  must(setpriority(PRIO_PROCESS, 0, std::stoi(words.at(2))), "setpriority");
  say_ready();
  for (;; nap_ms(std::stol(words.at(1)))) spin_ms(std::stol(words.at(0)));
}

struct Counters {
  long waiting_ns = 0;
  long irq_ns = 0;
  long softirq_ns = 0;
};

Counters read_counters(int cpu) {
  Counters counters;
  long running_ns = 0;
  std::ifstream("/proc/self/schedstat") >> running_ns >> counters.waiting_ns;
  std::ifstream stat("/proc/stat");
  for (std::string word; stat >> word && word != "cpu" + std::to_string(cpu);) {
  }
  std::array<long, 7> ticks{};
  for (long& column : ticks) stat >> column;
  const long tick_ns = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  counters.irq_ns = ticks[5] * tick_ns;
  counters.softirq_ns = ticks[6] * tick_ns;
  return counters;
}

// MS: spins on the last CPU, and prints what the kernel has counted: its own waits, and that CPU's interrupts.
void spin_and_count(const Words& words) {
  const int cpu = move_to(Cpu::last);
  const Counters before = read_counters(cpu);
  spin_ms(std::stol(words.at(0)));
  const Counters after = read_counters(cpu);
  dprintf(STDERR_FILENO, "waiting_ns=%ld\nirq_ns=%ld\nsoftirq_ns=%ld\n", after.waiting_ns, after.irq_ns - before.irq_ns,
          after.softirq_ns - before.softirq_ns);
}

// PID STOP_MS PAUSE_MS
void stop_and_continue(const Words& words) {
  const pid_t pid = std::stoi(words.at(0));
  say_ready();
  for (;; nap_ms(std::stol(words.at(2)))) {
    must(kill(pid, SIGSTOP), "kill");
    nap_ms(std::stol(words.at(1)));
    must(kill(pid, SIGCONT), "kill");
  }
}

// FILE
void write_direct(const Words& words) {
  const int file = must_open(words.at(0), O_WRONLY | O_CREAT | O_DIRECT);
  alignas(page_bytes) static const std::array<char, 64 << 10> block{};
  for (long turn = 0;; ++turn) {
    must(pwrite(file, block.data(), block.size(), 0), "pwrite");
    if (turn == 0) say_ready();
  }
}

// FILE. From the second pass on, every page that it misses is one that it has had.
void scan(const Words& words) {
  const int file = must_open(words.at(0), O_RDONLY);
  const auto size = static_cast<std::size_t>(must(lseek(file, 0, SEEK_END), "lseek"));
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
  must(mapped == MAP_FAILED ? -1 : 0, "mmap");
  for (long pass = 0;; ++pass) {
    for (std::size_t at = 0; at < size; at += page_bytes) static_cast<volatile const char*>(mapped)[at];
    if (pass == 0) say_ready();
  }
}

// MEGABYTES
void allocate(const Words& words) {
  const std::size_t size = std::stoul(words.at(0)) << 20;
  say_ready();
  for (;;) {
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(mapped == MAP_FAILED ? -1 : 0, "mmap");
    std::memset(mapped, 1, size);
    munmap(mapped, size);
  }
}

}  // namespace

Roles resource_roles() {
  return {{"hog", hog},
          {"work-in-bursts", work_in_bursts},
          {"spin-and-count", spin_and_count},
          {"stop-and-continue", stop_and_continue},
          {"write-direct", write_direct},
          {"scan", scan},
          {"allocate", allocate}};
}

}  // namespace actor
