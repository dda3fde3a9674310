#include "capture/sources/reasons/call_habits.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "abi/syscall.hpp"
#include "base/text.hpp"

namespace waitscope {
namespace {

constexpr auto calls_by_habit = std::to_array<std::pair<call_habit, std::string_view>>({
    {CALL_IDLES,
     "accept accept4 pause rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 sigsuspend msgrcv mq_timedreceive "
     "mq_timedreceive_time64 futex_waitv futex_wait restart_syscall ioctl syslog splice tee vmsplice socketcall ipc"},
    {CALL_SLEEPS, "nanosleep clock_nanosleep clock_nanosleep_time64"},
    {CALL_WAITS_FOR_CHILD, "wait4 waitid waitpid vfork"},
    {CALL_FUTEX, "futex futex_time64"},
    {CALL_SEMAPHORE, "semop semtimedop semtimedop_time64"},
    {CALL_POLLS, "poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64"},
    {CALL_AWAITS_IO, "io_getevents io_pgetevents io_pgetevents_time64 io_uring_enter"},
    {CALL_SYNCS_ALL, "sync msync"},
    {CALL_EPOLL, "epoll_wait epoll_pwait epoll_pwait2"},
    {CALL_LOCKS_FILE, "flock fcntl fcntl64"},
    {CALL_SYNCS, "fsync fdatasync syncfs sync_file_range fallocate ftruncate ftruncate64 readahead getdents64"},
    {CALL_CONNECTS, "connect"},
    {CALL_READS, "read readv pread64 preadv preadv2 recvfrom recvmsg recvmmsg recvmmsg_time64 close shutdown"},
    {CALL_WRITES, "write writev pwrite64 pwritev pwritev2 sendto sendmsg sendmmsg sendfile sendfile64"},
});

}  // namespace

reason_settings make_reason_settings() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  reason_settings values{.jiffy_ns = static_cast<__u64>(tick.tv_nsec)};
  values.unasked_jiffies = std::max<__u64>(TOLD_SPAN_NS / values.jiffy_ns, 1);
  for (const auto& [habit, names] : calls_by_habit) {
    for (const std::string_view name : split(names, " ")) {
      for (std::size_t abi = 0; abi < ABI_COUNT; ++abi) {
        const std::optional<Syscall> call = find_syscall(static_cast<Abi>(abi), name);
        if (call && call->number < MAX_SHAPED_CALLS) values.habits[abi][call->number] = static_cast<__u8>(habit);
      }
    }
  }
  return values;
}

}  // namespace waitscope
