#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "role.hpp"

namespace actor {
namespace {

std::mutex ledger_mutex;
std::mutex index_mutex;

/// The thread `victim` wants a mutex that the caller holds nearly always, while it does `work`.
[[noreturn]] void keep_mutex_from(const std::string& victim, const std::function<void()>& work) {
  std::atomic<long> turns = 0;
  start_thread(victim, [&] {
    move_to(Cpu::first);
    for (;; nap_ms(1)) {
      const std::lock_guard lock(ledger_mutex);
      if (++turns == 2) say_ready();
    }
  });
  for (;;) {
    ledger_mutex.lock();
    work();
    const long seen = turns;
    ledger_mutex.unlock();
    // The mutex is not fair, and the holder could take it again at once.
    while (turns == seen) nap_ms(1);
  }
}

// VICTIM
void hold_mutex_asleep(const Words& words) {
  keep_mutex_from(words.at(0), [] { nap_ms(100); });
}

// VICTIM FILE
void hold_mutex_writing(const Words& words) {
  const int file = must_open(words.at(1), O_WRONLY | O_CREAT);
  const std::string block(128 << 10, 'x');
  keep_mutex_from(words.at(0), [&] {
    must(pwrite(file, block.data(), block.size(), 0), "pwrite");
    must(fdatasync(file), "fdatasync");
  });
}

// VICTIM. Beside a hog on the last CPU, the holder gets a tenth of it.
void hold_mutex_meekly(const Words& words) {
  keep_mutex_from(words.at(0), [] {
    move_to(Cpu::last);
    must(setpriority(PRIO_PROCESS, 0, 10), "setpriority");
    compute_ms(20);
  });
}

// NAME NAME
void deadlock(const Words& words) {
  std::atomic<int> holders = 0;
  const auto take_both = [&](std::mutex& first, std::mutex& second) {
    const std::lock_guard held(first);
    for (++holders; holders < 2;) nap_ms(1);
    const std::lock_guard wanted(second);
  };
  start_thread(words.at(0), [&] { take_both(ledger_mutex, index_mutex); });
  start_thread(words.at(1), [&] { take_both(index_mutex, ledger_mutex); });
  while (holders < 2) nap_ms(1);
  say_ready();
  rest();
}

// FILE HOLD_MS
void take_flock(const Words& words) {
  const int file = must_open(words.at(0), O_RDWR | O_CREAT);
  say_ready();
  for (;; nap_ms(5)) {
    must(flock(file, LOCK_EX), "flock");
    nap_ms(std::stol(words.at(1)));
    must(flock(file, LOCK_UN), "flock");
  }
}

// FILE CUE HOLD_MS: lets go that long after the file CUE appears.
void hold_flock_past(const Words& words) {
  must(flock(must_open(words.at(0), O_RDWR | O_CREAT), LOCK_EX), "flock");
  say_ready();
  while (access(words.at(1).c_str(), F_OK) != 0) nap_ms(10);
  nap_ms(std::stol(words.at(2)));
}

char* map_pages(std::size_t size, int protection) {
  void* pages = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  must(pages == MAP_FAILED ? -1 : 0, "mmap");
  return static_cast<char*>(pages);
}

// VICTIM. mprotect holds mmap_lock while it walks the page tables. These map only the zero page.
void hold_mmap_lock(const Words& words) {
  constexpr std::size_t step = 32UL << 20;
  constexpr std::size_t most = 16UL << 30;
  constexpr double hold_ms = 4;
  move_to(Cpu::last);
  must(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), "prctl");
  char* const area = map_pages(most, PROT_READ);
  std::size_t size = 0;
  const auto walk_twice = [&] {
    must(mprotect(area, size, PROT_NONE), "mprotect");
    must(mprotect(area, size, PROT_READ), "mprotect");
  };
  for (double took_ms = 0; took_ms < 2 * hold_ms && size < most;) {
    size = std::max(step, 2 * size);
    must(madvise(area, size, MADV_POPULATE_READ), "madvise");
    const double start = clock_ms();
    walk_twice();
    took_ms = clock_ms() - start;
  }
  start_thread(words.at(0), [] {
    move_to(Cpu::first);
    say_ready();
    for (;; nap_ms(1)) munmap(map_pages(4096, PROT_READ | PROT_WRITE), 4096);
  });
  for (;;) walk_twice();
}

// FILE BYTES PAUSE_MS first|last. A buffered write holds the inode's lock throughout.
void overwrite(const Words& words) {
  const int file = must_open(words.at(0), O_WRONLY | O_CREAT);
  const std::string block(std::stoul(words.at(1)), 'x');
  const long pause_ms = std::stol(words.at(2));
  move_to(words.at(3) == "first" ? Cpu::first : Cpu::last);
  for (long turn = 0;; ++turn) {
    must(pwrite(file, block.data(), block.size(), 0), "pwrite");
    if (turn == 0) say_ready();
    if (pause_ms > 0) nap_ms(pause_ms);
  }
}

}  // namespace

Roles lock_roles() {
  return {{"hold-mutex-asleep", hold_mutex_asleep},
          {"hold-mutex-writing", hold_mutex_writing},
          {"hold-mutex-meekly", hold_mutex_meekly},
          {"deadlock", deadlock},
          {"take-flock", take_flock},
          {"hold-flock-past", hold_flock_past},
          {"hold-mmap-lock", hold_mmap_lock},
          {"overwrite", overwrite}};
}

}  // namespace actor
