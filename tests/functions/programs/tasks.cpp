// Calls in threads, in children and in a library that comes late, calls that wait, and USDT probes.
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#include "probed.hpp"

#define SEMAPHORE(name) __attribute__((section(".probes"), used)) volatile unsigned short name##_semaphore
SEMAPHORE(tasks_tick);
SEMAPHORE(tasks_begin);
SEMAPHORE(tasks_end);

// A thousand functions, from many_0 on.
asm(R"(
  .pushsection .text
  .macro one_of_many
  .type many_\@, %function
many_\@:
  .cfi_startproc
  nop
  ret
  .cfi_endproc
  .size many_\@, . - many_\@
  .endm
  .rept 1000
  one_of_many
  .endr
  .popsection)");

namespace tasks {

constexpr long wait_ns = 20'000'000;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

PROBED void work(long who, long* result) { *result = opaque(who) * 3; }

PROBED pid_t split() { return opaque(fork()); }

PROBED void linger() {
  pause_at("inside");
  use(0);
}

PROBED void sleeps() { use(usleep(wait_ns / 1000)); }

PROBED void locks() {
  pthread_mutex_lock(&lock);
  use(pthread_mutex_unlock(&lock));
}

PROBED void spins() {
  const long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + wait_ns;
  while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
  }
}

}  // namespace tasks

void work_once(long who) {
  long result = -1;
  tasks::work(who, &result);
  require(result == who * 3, "work gives its result");
}

void work_as(long who, long calls) {
  for (long i = 0; i < calls; ++i) work_once(who);
  printf("%ld tasks::work who=%ld\n", calls, who);
}

bool has_input() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) != 0;
}

void play_threads() {
  pthread_t threads[4];
  for (long i = 0; i < 4; ++i) {
    const auto run = [](void* who) -> void* {
      work_as(reinterpret_cast<long>(who), 200 + reinterpret_cast<long>(who));
      return nullptr;
    };
    pthread_create(&threads[i], nullptr, run, reinterpret_cast<void*>(i));
  }
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

void play_twice() {
  play_threads();
  pause_at("halfway");
  work_as(9, 50);
}

void* work_as_newborn(void*) {
  work_once(3);
  return nullptr;
}

/// A real-time thread, and new ones that it starts, keep cutting in on one that is nearly always in the probes.
void play_preempted() {
  cpu_set_t here{};
  CPU_SET(sched_getcpu(), &here);
  require(sched_setaffinity(0, sizeof here, &here) == 0, "it keeps to one CPU");
  const auto cut_in = [](void*) -> void* {
    const sched_param priority{1};
    require(sched_setscheduler(0, SCHED_FIFO, &priority) == 0, "a thread may be real-time");
    for (long i = 0; i < 1000; ++i) {
      usleep(700);
      work_once(2);
      pthread_t newborn{};
      require(pthread_create(&newborn, nullptr, work_as_newborn, nullptr) == 0, "a thread starts");
      pthread_join(newborn, nullptr);
    }
    return nullptr;
  };
  pthread_t other{};
  pthread_create(&other, nullptr, cut_in, nullptr);
  long calls = 0;
  for (; pthread_tryjoin_np(other, nullptr) != 0; ++calls) work_once(1);
  printf("%ld tasks::work who=1\n1000 tasks::work who=2\n1000 tasks::work who=3\n", calls);
}

void play_fork() {
  work_as(1, 10);
  fflush(stdout);
  const pid_t child = tasks::split();
  if (child == 0) {
    work_as(2, 30);
    exit(0);
  }
  int status = 0;
  require(waitpid(child, &status, 0) == child && status == 0, "the child ends well");
  work_as(1, 5);
  puts("1 tasks::split");
}

/// Calls the library with 0 until there is input, and then with 1.
void play_plugin() {
  void* library = dlopen(scene_argument, RTLD_NOW);
  require(library != nullptr, "the library loads");
  const auto call = reinterpret_cast<int (*)(int)>(dlsym(library, "plugin_work"));
  long early = 0;
  do {
    call(0);
    ++early;
    usleep(2000);
  } while (!has_input());
  for (int i = 0; i < 40; ++i) call(1);
  printf("%ld plugin_work phase=0\n40 plugin_work phase=1\n", early);
}

void play_waits() {
  for (int i = 0; i < 5; ++i) {
    tasks::sleeps();
    tasks::spins();
    pthread_mutex_lock(&tasks::lock);
    pthread_t waiter{};
    const auto run = [](void*) -> void* {
      tasks::locks();
      return nullptr;
    };
    pthread_create(&waiter, nullptr, run, nullptr);
    // glibc's mark of a mutex that is waited for.
    while (__atomic_load_n(&tasks::lock.__data.__lock, __ATOMIC_RELAXED) != 2) usleep(100);
    usleep(tasks::wait_ns / 1000);
    pthread_mutex_unlock(&tasks::lock);
    pthread_join(waiter, nullptr);
  }
  printf("5 tasks::sleeps\n5 tasks::spins\n5 tasks::locks\neach_ns=%ld\n", 5 * tasks::wait_ns);
}

void play_hot() {
  while (!has_input()) {
    for (long i = 0; i < 10'000; ++i) work_once(i);
  }
}

/// Whether the code of `tasks::work` differs from that in the file.
bool is_probed() {
  // A mapping of the file would get the probes too.
  static char image[4 << 20];
  static const auto size = static_cast<size_t>(read(open("/proc/self/exe", O_RDONLY), image, sizeof image));
  return memmem(image, size, reinterpret_cast<const void*>(&tasks::work), 32) == nullptr;
}

void play_hot_while_probed() {
  require(is_probed(), "it has probes at first");
  while (is_probed()) {
    for (long i = 0; i < 1000; ++i) work_once(i);
  }
  pause_at("free");
}

void play_without_probes() {
  require(!is_probed(), "it has no probes");
  pause_at("free");
  work_as(1, 10);
}

/// Its main thread exits.
void play_headless() {
  static const pthread_t first = pthread_self();
  const auto run = [](void*) -> void* {
    pthread_join(first, nullptr);
    pause_at("alone");
    work_as(1, 10);
    exit(0);
  };
  pthread_t other{};
  pthread_create(&other, nullptr, run, nullptr);
  pthread_exit(nullptr);
}

/// With `breaks_off`, the innermost pair has no end.
PROBED void nest_pairs(int depth, bool breaks_off) {
  STAP_PROBE1(tasks, begin, depth);
  if (depth > 0) nest_pairs(depth - 1, breaks_off);
  if (depth > 0 || !breaks_off) STAP_PROBE(tasks, end);
}

void play_nested_pairs() {
  for (int i = 0; i < 10; ++i) nest_pairs(opaque(2), i % 2 == 0);
  puts("10 usdt:tasks:begin..end arg0=2\n10 usdt:tasks:begin..end arg0=1\n5 usdt:tasks:begin..end arg0=0");
  puts("5 usdt:tasks:begin..end arg0=0 never_returned");
}

void play_usdt() {
  for (int i = opaque(-2); i < 3; ++i) {
    if (tasks_tick_semaphore != 0) STAP_PROBE2(tasks, tick, i, i * (1L << 40));
    if (tasks_begin_semaphore != 0) STAP_PROBE1(tasks, begin, i);
    tasks::sleeps();
    if (tasks_end_semaphore != 0) STAP_PROBE(tasks, end);
    printf("1 usdt:tasks:tick arg0=%d arg1=%ld\n1 usdt:tasks:begin..end arg0=%d\n", i, i * (1L << 40), i);
  }
  pause_at("halfway");
  printf("semaphores=%d\n", tasks_tick_semaphore + tasks_begin_semaphore + tasks_end_semaphore);
}

int main(int argc, char** argv) {
  return play_scene(argc, argv,
                    {{"threads", play_threads},
                     {"twice", play_twice},
                     {"preempted", play_preempted},
                     {"fork", play_fork},
                     {"plugin", play_plugin},
                     {"linger", tasks::linger},
                     {"waits", play_waits},
                     {"hot", play_hot},
                     {"hot_while_probed", play_hot_while_probed},
                     {"without_probes", play_without_probes},
                     {"headless", play_headless},
                     {"nested_pairs", play_nested_pairs},
                     {"usdt", play_usdt}});
}
