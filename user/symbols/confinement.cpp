#include "symbols/confinement.hpp"

#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/file_io.hpp"
#include "symbols/line_follower.hpp"

namespace waitscope {
namespace {

constexpr rlim_t confined_growth_bytes = rlim_t{512} << 20;
constexpr rlim_t search_extra_bytes = rlim_t{3584} << 20;
constexpr time_t confined_cpu_s = 3;
constexpr time_t search_cpu_s = 45;
constexpr unsigned nobody_id = 65534;

void limit_growth() {
  const std::string status = read_small_file("/proc/self/status").value_or("");
  const std::size_t field = status.find("VmData:");
  const rlim_t used = field == std::string::npos ? 0 : std::strtoull(&status[field + 7], nullptr, 10) * 1024;
  const rlimit limit{used + confined_growth_bytes, used + confined_growth_bytes + search_extra_bytes};
  setrlimit(RLIMIT_DATA, &limit);
}

/// The parent has mapped the probes' rings and tables, some of them for writing.
void unmap_shared_memory() {
  for_each_line("/proc/self/maps", [](std::string_view line) {
    void* start = nullptr;
    void* end = nullptr;
    char sharing = 0;
    if (std::sscanf(std::string(line).c_str(), "%p-%p %*3c%c", &start, &end, &sharing) == 3 && sharing == 's') {
      munmap(start, static_cast<std::size_t>(static_cast<char*>(end) - static_cast<char*>(start)));
    }
  });
}

bool give_up_privileges() {
  if (geteuid() == 0) {
    setgroups(0, nullptr);
    // A user namespace may have no such id, and a container's root no right to take it.
    const bool changed =
        setresgid(nobody_id, nobody_id, nobody_id) == 0 && setresuid(nobody_id, nobody_id, nobody_id) == 0;
    if (!changed && errno != EINVAL && errno != EPERM) return false;
  }
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3]{};
  return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_DUMPABLE, 0) == 0;
}

/// A root that may not become `nobody`, as in a container or after `serve` has dropped its capabilities, still owns
/// most files and processes.
void bar_other_calls() {
#if defined(__aarch64__)
  constexpr unsigned own_calls = AUDIT_ARCH_AARCH64;
#else
  constexpr unsigned own_calls = AUDIT_ARCH_X86_64;
#endif
  constexpr sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, own_calls, 1, 0), refuse,
                                  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  // A sanitizer asks for the signal stack at each `longjmp`.
  for (const int call : {SYS_recvmsg, SYS_sendto, SYS_close, SYS_fstat, SYS_newfstatat, SYS_pread64, SYS_mmap,
                         SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk, SYS_setitimer, SYS_futex,
                         SYS_sigaltstack, SYS_exit_group, SYS_getrlimit, SYS_setrlimit}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(call), 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filter.push_back(refuse);
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

}  // namespace

bool confine_process(int kept) {
  // Ctrl-C reaches the whole process group, and the parent still has questions after it.
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fatal : {SIGPROF, SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL}) {
    signal(fatal, SIG_DFL);
    sigdelset(&blocked, fatal);
  }
  sigprocmask(SIG_SETMASK, &blocked, nullptr);

  const auto number = static_cast<unsigned>(kept);
  if ((number > 0 && close_range(0, number - 1, 0) != 0) || close_range(number + 1, ~0U, 0) != 0) return false;
  unmap_shared_memory();
  limit_growth();
  if (chdir("/") != 0 || !give_up_privileges()) return false;
  bar_other_calls();
  return true;
}

void renew_allowance(ConfinedTask task) {
  const bool searches = task == ConfinedTask::search;
  const itimerval allowance{.it_value = {.tv_sec = searches ? search_cpu_s : confined_cpu_s}};
  setitimer(ITIMER_PROF, &allowance, nullptr);
  // The C library would use `prlimit`, which is barred since it reaches other processes too.
  rlimit limit{};
  if (syscall(SYS_getrlimit, RLIMIT_DATA, &limit) != 0 || limit.rlim_max <= search_extra_bytes) return;
  limit.rlim_cur = limit.rlim_max - (searches ? 0 : search_extra_bytes);
  syscall(SYS_setrlimit, RLIMIT_DATA, &limit);
}

}  // namespace waitscope
