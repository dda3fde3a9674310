// Steps that make a known number of system calls. Each uses calls that nothing else in the program makes.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

#include "step.hpp"

namespace waitscope::workload {
namespace {

/// The kernel ignores these arguments, so no recording may hold them.
void marked_getppid(std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) syscall(SYS_getppid, i, i + 1, i + 2, i + 3, i + 4, i + 5);
}

/// calls COUNT: getppid.
void calls(const Operands& operands) { marked_getppid(operands.number(0)); }

/// Runs `body` in threads that are all alive at once.
void in_team(std::int64_t size, const std::function<void()>& body) {
  // A latch would take time that grows with the square of their number.
  std::array<int, 2> gate{};
  checked(pipe(gate.data()), "pipe");
  std::vector<std::jthread> threads;
  for (std::int64_t left = size; left > 0; --left) {
    threads.emplace_back([&] {
      char none = 0;
      checked(read(gate[0], &none, 1), "read");
      body();
    });
  }
  close(gate[1]);
  threads.clear();
  close(gate[0]);
}

/// team-calls THREADS COUNT: COUNT getppid in each thread.
void team_calls(const Operands& operands) {
  in_team(operands.number(0), [&] { marked_getppid(operands.number(1)); });
}

/// team-pairs THREADS COUNT: in each thread, COUNT times a getppid and then an fchdir that fails.
void team_pairs(const Operands& operands) {
  in_team(operands.number(0), [&] {
    for (std::int64_t left = operands.number(1); left > 0; --left) {
      marked_getppid(1);
      syscall(SYS_fchdir, -1);
    }
  });
}

/// It fails at once for its flags. Its six arguments differ from call to call, so they let a test tell a whole record
/// from a damaged one, and take room in a file.
void marked_call(std::int64_t i) { syscall(SYS_process_vm_readv, i, i + 1, i + 2, i + 3, i + 4, i + 5); }

/// marked-calls COUNT: process_vm_readv.
void marked_calls(const Operands& operands) {
  const std::int64_t count = operands.number(0);
  for (std::int64_t i = 0; i < count; ++i) marked_call(i);
}

/// timer-storm COUNT US NAPS: marked calls, while timer interrupts keep waking four other threads. However fast the
/// machine is, the calls are spread over at least NAPS of their naps.
void timer_storm(const Operands& operands) {
  checked(prctl(PR_SET_TIMERSLACK, 1), "prctl");
  const std::int64_t count = operands.number(0);
  const std::int64_t least_naps = operands.number(2);
  std::atomic<std::int64_t> naps = 0;
  std::array<std::jthread, 4> sleepers;
  for (std::jthread& sleeper : sleepers) {
    sleeper = std::jthread([&, nap_ns = operands.number(1) * us](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++naps) sleep_for(nap_ns);
    });
  }
  for (std::int64_t i = 0; i < count; ++i) {
    while (naps * count < (i + 1) * least_naps) {
    }
    marked_call(i);
  }
}

/// stale-registers: calls that leave "ACME" in each register that they do not use.
void stale_registers(const Operands& /*operands*/) {
  constexpr long stale = 0x454d4341;
  int word = 0;
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, stale, stale, stale);
  syscall(SYS_fcntl, 0, F_GETFL, stale, stale, stale, stale);
  syscall(1000, stale, stale, stale, stale, stale, stale);
}

/// errors COUNT: chdir succeeds COUNT times, and fails 2 COUNT times with ENOENT and 3 COUNT times with ENOTDIR.
void errors(const Operands& operands) {
  for (std::int64_t left = operands.number(0); left > 0; --left) {
    for (const char* path : {".", "", "", "/dev/null", "/dev/null", "/dev/null"}) syscall(SYS_chdir, path);
  }
}

/// numbers NUMBER...: each of these calls once, with invalid arguments.
void numbers(const Operands& operands) {
  for (const std::string& number : operands.words) syscall(std::stol(number), -1L, -1L, -1L, -1L, -1L, -1L);
}

/// signals COUNT: each is handled.
void signals(const Operands& operands) {
  catch_signal(SIGUSR1);
  for (std::int64_t left = operands.number(0); left > 0; --left) checked(raise(SIGUSR1), "raise");
}

/// seccomp COUNT: getsid, which works, and getpgid, which a filter refuses before it is entered, by turns.
void seccomp(const Operands& operands) {
  reap(spawn([&] {
    auto filter = std::to_array<sock_filter>({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                              BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
                                              BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                              BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
    const sock_fprog program{filter.size(), filter.data()};
    checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "seccomp");
    for (std::int64_t left = operands.number(0); left > 0; --left) {
      syscall(SYS_getsid, 0);
      syscall(SYS_getpgid, 0);
    }
  }));
}

#ifdef __x86_64__
/// int80 COUNT: call number 20 through both gates by turns. It is getpid for i386 and writev for x86-64.
void int80(const Operands& operands) {
  for (std::int64_t left = operands.number(0); left > 0; --left) {
    long number = 20;
    asm volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
    syscall(20, -1, nullptr, 0);
  }
}
#endif

/// A process that sleeps in readv until a byte is written to `ends[1]`.
pid_t spawn_reader(std::array<int, 2>& ends) {
  checked(pipe(ends.data()), "pipe");
  const pid_t reader = spawn([&] {
    char byte = 0;
    const iovec buffer{&byte, 1};
    checked(readv(ends[0], &buffer, 1), "readv");
  });
  await_call(reader, SYS_readv);
  return reader;
}

/// restarted COUNT: one readv is interrupted that often by a handler with SA_RESTART, and then succeeds.
void restarted(const Operands& operands) {
  // Signals merge while they are pending, so the handler acknowledges each on the pipe that it names.
  struct sigaction action{};
  action.sa_sigaction = [](int, siginfo_t* info, void*) { static_cast<void>(write(info->si_int, "x", 1)); };
  action.sa_flags = SA_RESTART | SA_SIGINFO;
  checked(sigaction(SIGUSR1, &action, nullptr), "sigaction");
  std::array<int, 2> handled{};
  checked(pipe(handled.data()), "pipe");
  std::array<int, 2> ends{};
  const pid_t reader = spawn_reader(ends);
  for (std::int64_t left = operands.number(0); left > 0; --left) {
    char byte = 0;
    checked(sigqueue(reader, SIGUSR1, {.sival_int = handled[1]}), "sigqueue");
    checked(read(handled[0], &byte, 1), "read");
    await_call(reader, SYS_readv);
  }
  checked(write(ends[1], "x", 1), "write");
  reap(reader);
}

/// killed: a process is killed in readv, and one in epoll_pwait. Reports an upper bound on the length of the first
/// call.
void killed(const Operands& /*operands*/) {
  const std::int64_t start_ns = now_ns();
  std::array<int, 2> ends{};
  const pid_t reader = spawn_reader(ends);
  checked(kill(reader, SIGKILL), "kill");
  reap(reader);
  report("killed_ns", now_ns() - start_ns);
  const pid_t poller = spawn([] {
    epoll_event event{};
    epoll_pwait(epoll_create1(0), &event, 1, -1, nullptr);
  });
  await_call(poller, SYS_epoll_pwait);
  checked(kill(poller, SIGKILL), "kill");
  reap(poller);
}

/// stopped: a process is stopped and continued in clock_nanosleep.
void stopped(const Operands& /*operands*/) {
  const pid_t sleeper = spawn([] { sleep_for(600'000 * ms); });
  await_call(sleeper, SYS_clock_nanosleep);
  checked(kill(sleeper, SIGSTOP), "kill");
  checked(waitpid(sleeper, nullptr, WUNTRACED), "waitpid");
  checked(kill(sleeper, SIGCONT), "kill");
  await_call(sleeper, SYS_restart_syscall);
  checked(kill(sleeper, SIGKILL), "kill");
  reap(sleeper);
}

/// copy COUNT KIB: read from /dev/zero and write to /dev/null, with a sleep after each.
void copy(const Operands& operands) {
  const auto zero = static_cast<int>(checked(open("/dev/zero", O_RDONLY), "open"));
  const auto null = static_cast<int>(checked(open("/dev/null", O_WRONLY), "open"));
  std::vector<char> block(static_cast<std::size_t>(operands.number(1)) * 1024, 1);
  for (std::int64_t left = operands.number(0); left > 0; --left) {
    checked(read(zero, block.data(), block.size()), "read");
    sleep_for(ms);
    checked(write(null, block.data(), block.size()), "write");
    sleep_for(ms);
  }
}

}  // namespace

Steps call_steps() {
  return {
#ifdef __x86_64__
      {"int80", int80},
#endif
      {"calls", calls},
      {"team-calls", team_calls},
      {"team-pairs", team_pairs},
      {"marked-calls", marked_calls},
      {"timer-storm", timer_storm},
      {"stale-registers", stale_registers},
      {"errors", errors},
      {"numbers", numbers},
      {"signals", signals},
      {"seccomp", seccomp},
      {"restarted", restarted},
      {"killed", killed},
      {"stopped", stopped},
      {"copy", copy}};
}

}  // namespace waitscope::workload
