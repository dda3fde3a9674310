#include <array>

#include "abi/syscall_table.hpp"

namespace waitscope {
namespace {

// Calls that take a path.
constexpr std::string_view file_class =
    "access acct chdir chmod chown chown32 chroot creat execve execveat faccessat faccessat2 fanotify_mark fchmodat "
    "fchmodat2 fchownat file_getattr file_setattr fsconfig fspick fstatat64 futimesat getcwd getxattr getxattrat "
    "inotify_add_watch lchown lchown32 lgetxattr link linkat listxattr listxattrat llistxattr lremovexattr lsetxattr "
    "lstat lstat64 mkdir mkdirat mknod mknodat mount mount_setattr move_mount name_to_handle_at newfstatat oldlstat "
    "oldstat open open_tree open_tree_attr openat openat2 pivot_root quotactl readlink readlinkat removexattr "
    "removexattrat rename renameat renameat2 rmdir setxattr setxattrat stat stat64 statfs statfs64 statx swapoff "
    "swapon symlink symlinkat truncate truncate64 umount umount2 unlink unlinkat uselib utime utimensat "
    "utimensat_time64 utimes";

// Calls that take or return a descriptor, other than those that work on sockets alone.
constexpr std::string_view descriptor_class =
    "_llseek _newselect arm_fadvise64_64 arm_sync_file_range sync_file_range2 "
    "bpf cachestat close close_range copy_file_range creat dup dup2 dup3 epoll_* eventfd eventfd2 "
    "execveat faccessat faccessat2 fadvise64 fadvise64_64 fallocate fanotify_* fchdir fchmod* fchown* fchroot fcntl "
    "fcntl64 fdatasync fgetxattr file_getattr file_setattr finit_module flistxattr flock fremovexattr fsconfig "
    "fsetxattr fsmount fsopen fspick fstat* fsync ftruncate ftruncate64 futimesat getdents getdents64 getxattrat "
    "inotify_* io_uring_* ioctl kexec_file_load landlock_* linkat listxattrat lseek memfd_* mkdirat mknodat mmap mmap2 "
    "mount_setattr move_mount mq_getsetattr mq_notify mq_open mq_timed* name_to_handle_at newfstatat oldfstat open "
    "open_by_handle_at open_tree open_tree_attr openat openat2 perf_event_open pidfd_* pipe pipe2 poll ppoll* pread* "
    "process_madvise process_mrelease pselect6* pwrite* quotactl_fd read readahead readdir readlinkat readv "
    "removexattrat renameat renameat2 select sendfile sendfile64 setns setxattrat signalfd signalfd4 splice statx "
    "symlinkat sync_file_range syncfs tee timerfd_* unlinkat userfaultfd utimensat* vmsplice write writev";

constexpr std::string_view network_class =
    "accept accept4 bind connect getpeername getsockname getsockopt listen recv recvfrom recvmmsg* recvmsg send "
    "sendfile sendfile64 sendmmsg sendmsg sendto setsockopt shutdown socket socketcall socketpair";

constexpr std::string_view process_class =
    "clone clone3 execve execveat exit exit_group fork kill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo tgkill "
    "tkill vfork wait4 waitid waitpid";

constexpr std::string_view signal_class =
    "kill pause pidfd_send_signal rt_sig* rt_tgsigqueueinfo sgetmask sig* ssetmask tgkill tkill";

constexpr std::string_view memory_class =
    "brk get_mempolicy io_destroy io_setup io_uring_register madvise map_shadow_stack mbind migrate_pages mincore "
    "mlock* mmap mmap2 move_pages mprotect mremap mseal msync munlock* munmap pkey_mprotect process_madvise "
    "remap_file_pages set_mempolicy* shmat shmdt";

constexpr auto all_classes = std::to_array<SyscallClass>({
    {"%file", file_class},
    {"%desc", descriptor_class},
    {"%net", network_class},
    {"%network", network_class},
    {"%process", process_class},
    {"%signal", signal_class},
    {"%memory", memory_class},
    {"%ipc", "ipc msg* sem* shm*"},
    {"%creds",
     "capget capset getegid* geteuid* getgid* getgroups* getres* getuid* prctl setfs* setgid* setgroups* setre* "
     "setuid*"},
    {"%clock",
     "adjtimex clock_adjtime* clock_getres* clock_gettime* clock_settime* gettimeofday settimeofday stime time"},
    {"%stat", "fstat fstat64 fstatat64 lstat lstat64 newfstatat oldfstat oldlstat oldstat stat stat64 statx"},
    {"%sync", "arm_sync_file_range fdatasync fsync msync sync sync_file_range* syncfs"},
    {"%futex", "futex*"},
    {"%poll", "_newselect epoll_pwait* epoll_wait poll ppoll* pselect6* select"},
});

}  // namespace

std::span<const SyscallClass> syscall_classes() { return all_classes; }

}  // namespace waitscope
