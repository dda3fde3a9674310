#include "abi/call_args.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <linux/futex.h>
#include <linux/keyctl.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/sem.h>

#include <algorithm>
#include <string>
#include <vector>

namespace waitscope {
namespace {

/// Stands for whatever a register held.
constexpr std::uint64_t stale = 0x636e492d454d4341;

struct UsedWords {
  std::string name;
  CallArgs args;  // with `stale` wherever the call has nothing to say
  Abi abi = Abi::x86_64;
};

TEST(CallArgs, KeepWhatTheOperationUsesAndNothingElse) {
  constexpr std::uint64_t x = stale;
  constexpr std::uint64_t at = 0x7f00'0000'1000;
  const std::vector<UsedWords> calls = {
      {"getpid", {x, x, x, x, x, x}},
      {"read", {3, at, 9, x, x, x}},
      {"openat", {static_cast<std::uint64_t>(AT_FDCWD), at, O_RDONLY, x, x, x}},
      {"openat", {4, at, O_CREAT, 0644, x, x}},
      {"mq_open", {at, O_RDONLY, x, x, x, x}},
      {"futex", {at, FUTEX_WAKE_PRIVATE, 1, x, x, x}},
      {"futex", {at, FUTEX_WAIT, 2, at, x, x}},
      {"futex", {at, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 2, at, x, FUTEX_BITSET_MATCH_ANY}},
      {"futex", {at, FUTEX_WAKE_BITSET, 2, x, x, 1}},
      {"futex", {at, FUTEX_LOCK_PI, x, at, x, x}},
      {"futex", {at, FUTEX_UNLOCK_PI, x, x, x, x}},
      {"futex", {at, FUTEX_CMP_REQUEUE, 1, 2, at, 3}},
      {"futex", {at, 77, x, x, x, x}},
      {"futex_time64", {0x1000, FUTEX_WAKE, 1, x, x, x}, Abi::i386},
      {"fcntl", {3, F_GETFL, x, x, x, x}},
      {"fcntl", {3, F_SETLKW, at, x, x, x}},
      {"ioctl", {3, FIOCLEX, x, x, x, x}},
      {"ioctl", {3, TIOCGWINSZ, at, x, x, x}},
      {"ioctl", {3, SIOCGIFADDR, at, x, x, x}},
      {"ioctl", {3, _IOR('x', 1, int), at, x, x, x}},
      {"ioctl", {3, _IO('x', 1), x, x, x, x}},
      {"prctl", {PR_SET_NAME, at, x, x, x, x}},
      {"prctl", {PR_GET_DUMPABLE, x, x, x, x, x}},
      {"prctl", {PR_SET_SECCOMP, 2, at, x, x, x}},
      {"ptrace", {PTRACE_CONT, 7, x, 9, x, x}},
      {"keyctl", {KEYCTL_REVOKE, 7, x, x, x, x}},
      {"semctl", {1, 2, GETVAL, x, x, x}},
      {"semctl", {1, 2, SETVAL, 5, x, x}},
      {"mremap", {at, 1, 2, MREMAP_MAYMOVE, x, x}},
      {"mremap", {at, 1, 2, MREMAP_FIXED, at, x}},
      {"membarrier", {MEMBARRIER_CMD_GLOBAL, 0, x, x, x, x}},
      {"epoll_ctl", {3, EPOLL_CTL_DEL, 4, x, x, x}},
      {"clone", {CLONE_VM, at, x, x, x, x}},
      {"clone", {CLONE_SETTLS, at, x, x, at, x}},
      {"clone", {CLONE_SETTLS | CLONE_PIDFD, at, at, at, x, x}, Abi::arm64},
      {"syscall_999", {x, x, x, x, x, x}},
      {"syscall_3", {x, x, x, x, x, x}, Abi::arm},
  };
  for (const auto& [name, args, abi] : calls) {
    CallArgs expected = args;
    std::ranges::replace(expected, stale, 0U);
    EXPECT_EQ(without_spare_registers(find_syscall(abi, name).value(), args), expected) << name << " " << args[1];
  }
}

TEST(CallArgs, LoseTheStrayHalfOfAnInt) {
  EXPECT_THAT(without_spare_registers(*find_syscall(Abi::x86_64, "lseek"), {stale << 32U | 3U, stale, 1}),
              testing::ElementsAre(3, stale, 1, 0, 0, 0));
}

}  // namespace
}  // namespace waitscope
