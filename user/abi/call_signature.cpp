#include "abi/call_signature.hpp"

#include <unordered_map>
#include <vector>

#include "abi/syscall_table.hpp"
#include "abi/unnumbered_calls.hpp"
#include "base/text.hpp"

namespace waitscope {
namespace {

// An entry is the names that share it, then each parameter behind the mark of its ArgKind. ">@" says that the result
// is a descriptor, and ">*" an address.
constexpr std::string_view common_signatures =
    "read,write @fd *buf +count; open /path #flags %mode >@; close,fsync,fdatasync,fchdir,syncfs @fd; "
    "stat,lstat,stat64,lstat64,oldstat,oldlstat,statfs /path *buf; fstat,fstat64,oldfstat,fstatfs @fd *buf; "
    "poll *fds -nfds -timeout; lseek @fd ~offset -whence; mmap,mmap2 *addr +length #prot #flags @fd =offset >*; "
    "mprotect *addr +length #prot; munmap,mlock,munlock *addr +length; brk *addr >*; "
    "rt_sigaction -sig *act *oldact +size; rt_sigprocmask -how *set *oldset +size; "
    "rt_sigreturn,sigreturn,sched_yield,pause,getpid,fork,vfork,getuid,getgid,geteuid,getegid,getppid,getpgrp,setsid; "
    "munlockall,vhangup,sync,gettid,restart_syscall,getuid32,getgid32,geteuid32,getegid32,uretprobe,uprobe; "
    "ioctl @fd #request =arg; pread64,pwrite64 @fd *buf +count ~offset; readv,writev @fd *iov -iovcnt; "
    "access /path #mode; pipe *fds; select,_newselect -nfds *readfds *writefds *exceptfds *timeout; "
    "mremap *addr +old_size +new_size #flags *new_addr >*; msync,mlock2,mseal *addr +length #flags; "
    "mincore *addr +length *vec; madvise *addr +length -advice; shmget #key +size #flags; shmat -id *addr #flags >*; "
    "shmctl,msgctl -id -cmd *buf; dup @fd >@; dup2 @oldfd -newfd >@; dup3 @oldfd -newfd #flags >@; "
    "nanosleep *duration *remaining; getitimer -which *value; alarm -seconds; setitimer -which *value *old; "
    "sendfile,sendfile64 @out_fd @in_fd *offset +count; socket -domain #type -protocol >@; "
    "connect,bind @fd *addr -addrlen; accept @fd *addr *addrlen >@; accept4 @fd *addr *addrlen #flags >@; "
    "sendto @fd *buf +length #flags *addr -addrlen; recvfrom @fd *buf +length #flags *addr *addrlen; "
    "sendmsg,recvmsg @fd *msg #flags; shutdown @fd -how; listen @fd -backlog; "
    "getsockname,getpeername @fd *addr *addrlen; socketpair -domain #type -protocol *fds; "
    "setsockopt @fd -level -name *value -length; getsockopt @fd -level -name *value *length; "
    "clone =flags *stack *parent_tid *tls *child_tid; execve /path *argv *envp; exit,exit_group -status; "
    "wait4 -pid *status #options *rusage; waitpid -pid *status #options; kill -pid -sig; tkill -tid -sig; "
    "uname,sysinfo,times,adjtimex,time *buf; semget #key -nsems #flags; semop -id *ops -nops; "
    "semctl -id -semnum -cmd =arg; shmdt *addr; msgget #key #flags; msgsnd -id *msg +size #flags; "
    "msgrcv -id *msg +size ~type #flags; fcntl,fcntl64 @fd -cmd =arg; flock @fd #operation; truncate /path ~length; "
    "ftruncate @fd ~length; getdents,getdents64,readdir @fd *buf -count; getcwd *buf +size; "
    "chdir,rmdir,unlink,chroot,acct,swapoff,uselib,umount /path; rename,link /oldpath /newpath; "
    "mkdir,chmod /path %mode; creat /path %mode >@; symlink /target /path; readlink /path *buf +size; "
    "fchmod @fd %mode; chown,lchown,chown32,lchown32 /path -uid -gid; fchown,fchown32 @fd -uid -gid; umask %mask; "
    "gettimeofday,settimeofday *tv *tz; getrlimit,setrlimit,ugetrlimit -resource *limit; getrusage -who *usage; "
    "ptrace ~request -pid *addr =data; syslog -type *buf -length; setuid,setfsuid,setuid32,setfsuid32 -uid; "
    "setgid,setfsgid,setgid32,setfsgid32 -gid; setpgid -pid -pgid; "
    "setreuid,setregid,setreuid32,setregid32 -real -effective; "
    "getgroups,setgroups,getgroups32,setgroups32 -size *list; "
    "setresuid,setresgid,setresuid32,setresgid32 -real -effective -saved; "
    "getresuid,getresgid,getresuid32,getresgid32 *real *effective *saved; getpgid,getsid,sched_getscheduler -pid; "
    "capget,capset *header *data; rt_sigpending,rt_sigsuspend *set +size; rt_sigtimedwait *set *info *timeout +size; "
    "rt_sigqueueinfo -pid -sig *info; sigaltstack *stack *old; utime,utimes /path *times; mknod /path %mode #dev; "
    "personality #persona; getpriority,ioprio_get -which -who; setpriority,ioprio_set -which -who -prio; "
    "sched_setparam,sched_getparam -pid *param; sched_setscheduler -pid -policy *param; "
    "sched_get_priority_max,sched_get_priority_min -policy; sched_rr_get_interval -pid *interval; "
    "mlockall,unshare #flags; pivot_root /new_root /put_old; prctl -option =arg2 =arg3 =arg4 =arg5; "
    "arch_prctl #code =addr; mount /source /target *type =flags *data; umount2,swapon /path #flags; "
    "reboot #magic #magic2 #cmd *arg; sethostname,setdomainname *name +length; init_module *image +length *params; "
    "delete_module *name #flags; quotactl #cmd /path -id *addr; readahead @fd ~offset +count; "
    "setxattr,lsetxattr /path *name *value +size #flags; fsetxattr @fd *name *value +size #flags; "
    "getxattr,lgetxattr /path *name *value +size; fgetxattr @fd *name *value +size; "
    "listxattr,llistxattr /path *list +size; flistxattr @fd *list +size; removexattr,lremovexattr /path *name; "
    "fremovexattr @fd *name; futex *addr #op -value *timeout *addr2 #value3; "
    "sched_setaffinity,sched_getaffinity -pid -size *mask; set_thread_area,get_thread_area,set_tid_address *addr; "
    "io_setup -events *context; io_destroy =context; io_getevents =context ~min ~max *events *timeout; "
    "io_pgetevents =context ~min ~max *events *timeout *sigmask; io_submit =context ~count *iocbs; "
    "io_cancel =context *iocb *result; epoll_create -size >@; semtimedop -id *ops -nops *timeout; "
    "fadvise64 @fd ~offset +length -advice; timer_create -clock *event *timer; "
    "timer_settime -timer #flags *value *old; timer_gettime -timer *value; timer_getoverrun,timer_delete -timer; "
    "clock_settime,clock_gettime,clock_getres,clock_adjtime -clock *time; "
    "clock_nanosleep -clock #flags *time *remaining; epoll_wait @epfd *events -maxevents -timeout; "
    "epoll_ctl @epfd -op @fd *event; tgkill -pid -tid -sig; mbind *addr +length -mode *nodes +maxnode #flags; "
    "set_mempolicy -mode *nodes +maxnode; get_mempolicy *mode *nodes +maxnode *addr #flags; "
    "mq_open /name #flags %mode *attr >@; mq_unlink /name; mq_timedsend @fd *msg +length -prio *timeout; "
    "mq_timedreceive @fd *msg +length *prio *timeout; mq_notify @fd *event; mq_getsetattr @fd *attr *old; "
    "waitid -type -id *info #options *rusage; add_key *type *description *payload +length -keyring; "
    "request_key *type *description *callout -keyring; keyctl -op =arg2 =arg3 =arg4 =arg5; inotify_init >@; "
    "inotify_add_watch @fd /path #mask; inotify_rm_watch @fd -wd; migrate_pages -pid +maxnode *old_nodes *new_nodes; "
    "openat @dirfd /path #flags %mode >@; mkdirat,fchmodat @dirfd /path %mode; mknodat @dirfd /path %mode #dev; "
    "fchownat @dirfd /path -uid -gid #flags; futimesat @dirfd /path *times; "
    "newfstatat,fstatat64 @dirfd /path *buf #flags; unlinkat @dirfd /path #flags; "
    "renameat @olddirfd /oldpath @newdirfd /newpath; "
    "linkat,renameat2,move_mount @olddirfd /oldpath @newdirfd /newpath #flags; symlinkat /target @dirfd /path; "
    "readlinkat @dirfd /path *buf +size; faccessat @dirfd /path #mode; faccessat2 @dirfd /path #mode #flags; "
    "fchmodat2 @dirfd /path %mode #flags; pselect6 -nfds *readfds *writefds *exceptfds *timeout *sigmask; "
    "ppoll *fds -nfds *timeout *sigmask +size; set_robust_list *head +length; get_robust_list -pid *head *length; "
    "splice,copy_file_range @in_fd *in_offset @out_fd *out_offset +length #flags; tee @in_fd @out_fd +length #flags; "
    "sync_file_range @fd ~offset ~length #flags; vmsplice @fd *iov +iovcnt #flags; "
    "move_pages -pid +count *pages *nodes *status #flags; utimensat @dirfd /path *times #flags; "
    "epoll_pwait @epfd *events -maxevents -timeout *sigmask +size; "
    "epoll_pwait2 @epfd *events -maxevents *timeout *sigmask +size; signalfd @fd *mask +size >@; "
    "signalfd4 @fd *mask +size #flags >@; timerfd_create -clock #flags >@; eventfd -value >@; "
    "eventfd2 -value #flags >@; fallocate @fd #mode ~offset ~length; timerfd_settime @fd #flags *value *old; "
    "timerfd_gettime @fd *value; epoll_create1,inotify_init1,userfaultfd,memfd_secret #flags >@; pipe2 *fds #flags; "
    "preadv,pwritev @fd *iov -iovcnt ~offset; preadv2,pwritev2 @fd *iov -iovcnt ~offset =offset_high #flags; "
    "rt_tgsigqueueinfo -pid -tid -sig *info; perf_event_open *attr -pid -cpu @group_fd #flags >@; "
    "recvmmsg @fd *msgs -count #flags *timeout; sendmmsg @fd *msgs -count #flags; "
    "fanotify_init #flags #event_flags >@; fanotify_mark @fd #flags =mask @dirfd /path; "
    "prlimit64 -pid -resource *limit *old; name_to_handle_at @dirfd /path *handle *mount_id #flags; "
    "open_by_handle_at @mount_fd *handle #flags >@; setns @fd #type; getcpu *cpu *node; "
    "process_vm_readv,process_vm_writev -pid *local +local_count *remote +remote_count #flags; "
    "kcmp -pid1 -pid2 -type =index1 =index2; finit_module @fd *params #flags; sched_setattr -pid *attr #flags; "
    "sched_getattr -pid *attr -size #flags; seccomp -op #flags *args; getrandom *buf +length #flags; "
    "memfd_create,fsopen /name #flags >@; kexec_file_load @kernel_fd @initrd_fd +length *cmdline #flags; "
    "bpf -cmd *attr -size; execveat @dirfd /path *argv *envp #flags; membarrier -cmd #flags -cpu; "
    "pkey_mprotect *addr +length #prot -pkey; pkey_alloc #flags #rights; pkey_free -pkey; "
    "statx @dirfd /path #flags #mask *buf; rseq *rseq -length #flags #signature; "
    "pidfd_send_signal @pidfd -sig *info #flags; io_uring_setup -entries *params >@; "
    "io_uring_enter @fd -to_submit -min_complete #flags *arg +size; io_uring_register @fd #opcode *arg -count; "
    "open_tree,fspick @dirfd /path #flags >@; fsconfig @fd -cmd *key *value -aux; fsmount @fd #flags #attrs >@; "
    "pidfd_open -pid #flags >@; clone3 *args +size; close_range -first -last #flags; "
    "openat2 @dirfd /path *how +size >@; pidfd_getfd @pidfd -target_fd #flags >@; "
    "process_madvise @pidfd *iov +iovcnt -advice #flags; mount_setattr @dirfd /path #flags *attr +size; "
    "open_tree_attr @dirfd /path #flags *attr +size >@; quotactl_fd @fd #cmd -id *addr; "
    "landlock_create_ruleset *attr +size #flags; landlock_add_rule @fd -type *attr #flags; "
    "landlock_restrict_self,process_mrelease @fd #flags; futex_waitv *waiters -count #flags *timeout -clock; "
    "cachestat @fd *range *stat #flags; futex_wake *addr =mask -count #flags; "
    "futex_wait *addr +value =mask #flags *timeout -clock; futex_requeue *waiters #flags -wake -requeue; "
    "statmount,listmount *request *buf +size #flags; setxattrat,getxattrat @dirfd /path #flags *name *args +size; "
    "listxattrat @dirfd /path #flags *list +size; removexattrat @dirfd /path #flags *name; "
    "file_getattr,file_setattr @dirfd /path *attr +size #flags; ioperm +from +count -on; iopl -level; "
    "kexec_load *entry +count *segments #flags; modify_ldt -func *ptr +count; ustat #dev *buf; "
    "remap_file_pages *addr +size #prot +page #flags; map_shadow_stack *addr +size #flags >*; "
    "set_mempolicy_home_node *addr +length +node #flags; lsm_get_self_attr -attr *context *size #flags; "
    "lsm_set_self_attr -attr *context -size #flags; lsm_list_modules *ids *size #flags; ";

// i386 splits a 64-bit value over two registers, and its oldest calls take their arguments in memory.
constexpr std::string_view i386_signatures =
    "mmap *args >*; select *args; socketcall -call *args; ipc #call -first =second =third *ptr =fifth; "
    "pread64,pwrite64 @fd *buf +count +offset_low +offset_high; "
    "preadv,pwritev @fd *iov -iovcnt +offset_low +offset_high; _llseek @fd +offset_high +offset_low *result -whence; "
    "truncate64 /path +length_low +length_high; ftruncate64 @fd +length_low +length_high; "
    "readahead @fd +offset_low +offset_high +count; fadvise64 @fd +offset_low +offset_high +length -advice; "
    "fadvise64_64 @fd +offset_low +offset_high +length_low +length_high -advice; "
    "sync_file_range @fd +offset_low +offset_high +length_low +length_high #flags; "
    "fallocate @fd #mode +offset_low +offset_high +length_low +length_high; "
    "fanotify_mark @fd #flags #mask_low #mask_high @dirfd /path; statfs64 /path +size *buf; fstatfs64 @fd +size *buf; "
    "signal -sig *handler; sigaction -sig *act *oldact; sigprocmask -how *set *oldset; nice -increment; ";

constexpr std::string_view x86_64_signatures = "clone =flags *stack *parent_tid *child_tid *tls";

constexpr Signature unknown_signature{
    .parameters =
        {{{.name = "arg0"}, {.name = "arg1"}, {.name = "arg2"}, {.name = "arg3"}, {.name = "arg4"}, {.name = "arg5"}}},
    .count = 6};

using SignaturesByName = std::unordered_map<std::string_view, Signature>;

void add_signatures(std::string_view entries, SignaturesByName& signatures) {
  for (const std::string_view entry : split(entries, ";")) {
    const std::vector<std::string_view> words = split(entry, " ");
    if (words.empty()) continue;
    Signature signature{.is_known = true};
    for (const std::string_view word : std::span(words).subspan(1)) {
      if (word.front() == '>') {
        signature.result = word == ">@" ? ResultKind::descriptor : ResultKind::address;
      } else {
        signature.parameters.at(signature.count++) = {static_cast<ArgKind>(word.front()), word.substr(1)};
      }
    }
    for (const std::string_view name : split(words.front(), ",")) signatures[name] = signature;
  }
}

std::vector<Signature> signatures_by_number(Abi abi, std::string_view own_entries) {
  SignaturesByName by_name;
  add_signatures(common_signatures, by_name);
  add_signatures(own_entries, by_name);
  std::vector<Signature> signatures;
  for (const std::string_view name : syscall_table(abi)) {
    auto found = by_name.find(name);
    // The forms with a 64-bit time differ only in what their pointers point to.
    for (const std::string_view ending : {"_time64", "64"}) {
      if (found == by_name.end() && name.ends_with(ending))
        found = by_name.find(name.substr(0, name.size() - ending.size()));
    }
    signatures.push_back(found == by_name.end() ? unknown_signature : found->second);
  }
  return signatures;
}

const Signature& signature_by_name(std::string_view name) {
  static const SignaturesByName by_name = [] {
    SignaturesByName signatures;
    add_signatures("send,recv @fd *buf +length #flags", signatures);
    return signatures;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? unknown_signature : found->second;
}

}  // namespace

const Signature& signature_of(Syscall call) {
  if (is_unnumbered(call)) return signature_by_name(unnumbered_name(call));
  static const std::array tables{signatures_by_number(Abi::x86_64, x86_64_signatures),
                                 signatures_by_number(Abi::i386, i386_signatures),
                                 signatures_by_number(Abi::arm64, "")};
  const auto abi = static_cast<std::size_t>(call.abi);
  const auto number = static_cast<std::size_t>(call.number);
  return abi < tables.size() && number < tables[abi].size() ? tables[abi][number] : unknown_signature;
}

}  // namespace waitscope
