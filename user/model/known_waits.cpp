#include "model/known_waits.hpp"

#include <array>

#include "model/frame_pattern.hpp"

namespace waitscope {
namespace {

/// What the patterns of many rows start and end with, and the stacks that they are for.
struct WaitPlace {
  bool for_sleeps;
  bool for_samples;
  std::string_view before;
  std::string_view after;
};

constexpr WaitPlace asleep_under{true, false, ".."};
constexpr WaitPlace asleep_right_in{true, false, "~"};
constexpr WaitPlace working_under{false, true, ".."};
constexpr WaitPlace anyhow_under{true, true, ".."};
/// The slow path both spins and sleeps. Only its caller tells which lock it is.
constexpr WaitPlace rwsem_taken_by{true, true, ".. rwsem_down_*|rwbase_* ~"};
/// The stack of a thread that was already asleep lacks the kernel's functions for sleeping, that slow path among them.
constexpr WaitPlace found_right_in{true, false, ""};
/// Under `local_bh_enable` alone, a softirq mostly delivers what the thread itself has just sent.
constexpr WaitPlace softirq_for_others{
    false, true, "..",
    ".. irq_exit*|run_ksoftirqd|run_ktimerd|flush_smp_call_function_*|do_idle|irq_thread|irq_forced_thread_fn"};
/// A program's frames say nothing about a page fault or a read that it makes there.
constexpr WaitPlace program_waits_in{
    true, false, ".. ?|*futex*|ep_poll|*epoll_*wait*|*_poll|*sys_ppoll|*select*|*nanosleep*|*semtimedop .. / ~"};
constexpr WaitPlace futex_called_by{true, false, ".. futex_wait*|futex_do_wait .. / ~"};
constexpr WaitPlace futex_made_in{true, false, ".. futex_wait*|futex_do_wait .. /"};
constexpr WaitPlace program_spins_in{false, true, "? /"};

struct KnownWaitRow {
  const WaitPlace* place;
  std::string_view pattern;
  KnownWait wait;
};

constexpr KnownWait idle_sleep{};
/// Keeps the rows after it from matching.
constexpr KnownWait as_its_call_says{Reason::unexplained};
constexpr KnownWait unsure_sleep(std::string_view kind, std::string_view unseen) {
  return {.kind = kind, .unseen = unseen};
}
constexpr KnownWait jvm_safepoint{Reason::lock, "JVM safepoint", HolderSource::named_thread, "VM Thread"};
constexpr KnownWait unknown_futex = unsure_sleep(
    unknown_futex_kind, "waits for locks that a program builds from futexes, which waitscope stacks shows");
constexpr KnownWait python_lock_sleep =
    unsure_sleep(python_lock_kind, "waits for Python's locks, which py-spy dump shows");

constexpr std::string_view mmap_lock_takers =
    "*mmap_*lock*|lock_mm_and_find_vma|do_user_addr_fault|do_page_fault|vm_mmap_pgoff|vm_munmap|vm_brk_flags|"
    "do_mprotect_pkey|do_mremap|do_madvise|madvise_lock|do_mlock|do_mbind|*sys_brk|*sys_mremap|*sys_madvise|"
    "*sys_munmap|*sys_m*lock*|*sys_msync|*sys_mincore|mm_populate|dup_mm*|exit_mm*|acct_collect|access_remote_vm|"
    "process_vm_rw*|*get_user_pages*|gup_*|m_start|task_numa_work";

constexpr std::string_view inode_lock_takers =
    "*_write_iter|*_read_iter|*_file_write*|*_buffered_write|*_fallocate|*_llseek|xfs_ilock*|*inode_lock*|"
    "do_truncate|iterate_dir|lookup_slow|lookup_open|walk_component|open_last_lookups|path_openat|filename_*|"
    "start_dirop|do_unlinkat|do_rmdir|lock_rename*|lock_two_*|vfs_*link|vfs_rmdir|vfs_rename|vfs_*xattr|vfs_utimes|"
    "chmod_common|chown_common";

/// The first row that matches counts. frame_pattern.hpp defines the patterns.
constexpr auto known_wait_table = std::to_array<KnownWaitRow>({
    // Softirqs, which run on top of whatever they interrupt.
    {&softirq_for_others, "net_rx_action", {Reason::interrupts, "NET_RX"}},
    {&softirq_for_others, "net_tx_action", {Reason::interrupts, "NET_TX"}},
    {&softirq_for_others, "blk_done_softirq|blk_complete_reqs", {Reason::interrupts, "BLOCK"}},
    {&softirq_for_others, "irq_poll_softirq", {Reason::interrupts, "IRQ_POLL"}},
    {&softirq_for_others, "run_timer_softirq|run_timer_base|run_timers", {Reason::interrupts, "TIMER"}},
    {&softirq_for_others, "hrtimer_run_softirq", {Reason::interrupts, "HRTIMER"}},
    {&softirq_for_others, "rcu_core*", {Reason::interrupts, "RCU"}},
    {&softirq_for_others, "tasklet_hi_action", {Reason::interrupts, "HI"}},
    {&softirq_for_others, "tasklet_action*", {Reason::interrupts, "TASKLET"}},
    {&softirq_for_others,
     "run_rebalance_domains|rebalance_domains|sched_balance_softirq|sched_balance_domains|nohz_idle_balance",
     {Reason::interrupts, "SCHED"}},
    {&softirq_for_others, "handle_softirqs|do_softirq", {Reason::interrupts, "softirq"}},
    {&working_under, "napi_threaded_poll*|run_backlog_napi", {Reason::interrupts, "NET_RX"}},

    // Stops.
    {&asleep_under, "do_freezer_trap|refrigerator", {Reason::stopped, "freezer"}},
    {&asleep_under, "ptrace_stop", {Reason::stopped, "ptrace"}},
    {&asleep_right_in, "do_signal_stop", {Reason::stopped, "signal"}},
    // GCC inlines do_freezer_trap.
    {&asleep_right_in, "get_signal", {Reason::stopped, "freezer"}},

    // Memory, with any lock or I/O that it takes.
    {&anyhow_under, "mem_cgroup_handle_over_high|reclaim_high", {Reason::memory, "memory.high"}},
    {&anyhow_under, "mem_cgroup_oom*|*out_of_memory|alloc_pages_may_oom", {Reason::memory, "out of memory"}},
    {&anyhow_under, "try_to_free_mem_cgroup_pages", {Reason::memory, "cgroup reclaim"}},
    {&anyhow_under, "try_to_compact_pages|alloc_pages_direct_compact", {Reason::memory, "compaction"}},
    {&anyhow_under, "try_to_free_pages|alloc_pages_direct_reclaim|node_reclaim", {Reason::memory, "reclaim"}},
    {&asleep_right_in, "alloc_pages_slowpath|reclaim_throttle", {Reason::memory, "reclaim"}},
    {&asleep_under, "*migration_entry_wait*|softleaf_entry_wait*", {Reason::memory, "page migration"}},
    {&anyhow_under, "do_swap_page|shmem_swapin*", {Reason::memory, "swap-in"}},
    {&working_under, "workingset_refault", {Reason::memory, "refault"}},

    // Readers of what may never come. Some queue up on a mutex, and some of the files pass for regular ones.
    {&asleep_right_in,
     "n_tty_read|n_tty_wait_for_input|inotify_read|fanotify_read|devkmsg_read|syslog_print|do_syslog|fuse_dev_do_read|"
     "evdev_read|tracing_*_pipe|ring_buffer_wait",
     idle_sleep},
    {&asleep_right_in, "n_tty_write|tty_write_lock", {Reason::backpressure, "terminal"}},
    {&asleep_right_in, "pipe_wait_writable|wait_for_space|sk_stream_wait_memory", {Reason::backpressure}},
    {&asleep_right_in, "wait_for_partner|fifo_open",
     unsure_sleep("FIFO open", "waits for the other end of a FIFO, which waitscope syscalls shows as a slow open")},
    // It counts as waiting for I/O while any request is pending, even a read from an idle socket.
    {&asleep_under, "io_cqring_wait*",
     unsure_sleep("io_uring", "waits for io_uring's requests, which the io_uring tracepoints show")},

    // Storage, with the file system's own locks.
    {&asleep_under, "*sys_flock", {Reason::lock, "flock", HolderSource::file_lock}},
    {&asleep_under, "fcntl_setlk*|do_lock_file_wait", {Reason::lock, "fcntl lock", HolderSource::file_lock}},
    {&asleep_under, "break_lease", {Reason::lock, "file lease"}},
    {&asleep_under, "balance_dirty_pages*", {Reason::disk, "dirty-page pause"}},
    {&asleep_under, "blkcg_maybe_throttle_*", {Reason::disk, "I/O limit"}},
    {&asleep_under,
     "request_wait_answer|fuse_simple_request|fuse_get_req",
     {.reason = Reason::disk, .kind = "FUSE", .is_remote = true}},
    {&asleep_under, "rpc_wait_bit_killable|nfs_wait_*", {.reason = Reason::disk, .kind = "NFS", .is_remote = true}},
    {&asleep_under,
     "p9_client_*|wait_for_response|ceph_mdsc_wait_request",
     {.reason = Reason::disk, .kind = "network file system", .is_remote = true}},
    {&asleep_under, "vfs_fsync*|do_fsync|*sys_fsync|*sys_fdatasync", {Reason::disk}},
    {&asleep_under,
     "jbd2_log_wait_*|wait_transaction_*|add_transaction_credits|jbd2_journal_commit_transaction|xlog_*wait*|"
     "xfs_log_force*|wait_current_trans|btrfs_commit_transaction",
     {Reason::disk, "journal commit"}},
    {&asleep_under,
     "folio_wait_writeback*|wait_on_page_writeback*|wb_wait_for_completion|inode_wait_for_writeback",
     {Reason::disk, "writeback"}},
    {&asleep_right_in, "xfs_buf_lock|xfs_buf_iowait|inode_dio_wait*", {Reason::disk}},

    // The kernel's locks.
    {&asleep_right_in, "vma_start_*|vma_enter_locked", {Reason::lock, "VMA lock"}},
    {&rwsem_taken_by, "vma_start_*", {Reason::lock, "VMA lock"}},
    {&rwsem_taken_by, mmap_lock_takers, {Reason::lock, "mmap_lock", HolderSource::mmap_lock}},
    {&found_right_in, mmap_lock_takers, {Reason::lock, "mmap_lock", HolderSource::mmap_lock}},
    {&rwsem_taken_by, inode_lock_takers, {Reason::lock, "inode lock", HolderSource::inode_lock}},
    {&found_right_in, inode_lock_takers, {Reason::lock, "inode lock", HolderSource::inode_lock}},
    {&anyhow_under, "rwsem_down_*|rwbase_*|percpu_rwsem_wait", {Reason::lock, "kernel rwsem"}},
    {&working_under, "mutex_spin_on_owner|osq_lock ~ fdget_pos", {Reason::lock, "file position"}},
    {&asleep_right_in, "fdget_pos", {Reason::lock, "file position"}},
    {&working_under, "mutex_spin_on_owner|mutex_optimistic_spin|osq_lock", {Reason::lock, "kernel mutex"}},
    // A PI futex sleeps in rt_mutex_slowlock_block, without these.
    {&asleep_right_in, "mutex_lock*|rt_mutex_lock*|rt_mutex_slowlock|rtlock_slowlock*", {Reason::lock, "kernel mutex"}},
    {&asleep_right_in, "lock_sock*", {Reason::lock, "socket lock"}},

    // A page stays locked while it is read in.
    {&asleep_under, "filemap_fault", {.reason = Reason::disk, .kind = "major fault", .reads_pages = true}},
    {&asleep_under,
     "filemap_read|filemap_get_pages|filemap_splice_read|do_read_cache_*",
     {.reason = Reason::disk, .reads_pages = true}},
    {&asleep_under, "folio_lock*|lock_page*", {Reason::lock, "page lock"}},

    // Uninterruptible sleeps that hold nobody up.
    {&asleep_right_in, "wait_for_vfork_done|kernel_clone", {Reason::child, "vfork"}},
    {&asleep_right_in, "msleep*|usleep_range*", {Reason::timer, "msleep"}},
    {&asleep_right_in, "* kthread", idle_sleep},
    {&asleep_right_in,
     "kthreadd|io_wq*_worker|io_sq_thread|vhost_task_fn|kswapd_try_to_sleep|khugepaged_wait_work|rcu_gp_fqs_loop|"
     "rcu_tasks_one_gp|nocb_*_wait|irq_wait_for_interrupt|napi_thread_wait|svc_recv|svc_get_next_xprt",
     idle_sleep},

    // Redis parks its I/O threads on a mutex.
    {&program_waits_in, "pthread_mutex_lock IOThreadMain", idle_sleep},
    {&program_waits_in, "ngx_shmtx_lock", {Reason::lock, "nginx shared memory"}},

    // PostgreSQL.
    {&program_waits_in, "LWLockAcquireOrWait XLogFlush", {Reason::lock, "PostgreSQL WAL write lock"}},
    {&program_waits_in, "PGSemaphoreLock|LWLock*", {Reason::lock, "PostgreSQL lightweight lock"}},
    {&program_waits_in, "ProcSleep|ProcWaitForSignal", {Reason::lock, "PostgreSQL lock"}},
    {&program_waits_in, "perform_spin_delay|s_lock", {Reason::lock, "PostgreSQL spinlock"}},
    {&program_spins_in, "perform_spin_delay|s_lock", {Reason::lock, "PostgreSQL spinlock"}},
    {&program_waits_in, "SyncRepWaitForLSN", {Reason::peer, "synchronous replication"}},
    {&program_waits_in, "ConditionVariable*Sleep .. *ReadBuffer*", {Reason::disk, "PostgreSQL buffer I/O"}},
    {&program_waits_in, "pg_sleep|pg_usleep|vacuum_delay_point|CheckpointWriteDelay", {Reason::timer}},
    // A standby sends reports on the connection that it then waits on, which looks like a request.
    {&program_waits_in, "WaitLatchOrSocket WalReceiverMain|LogicalRepApplyLoop", {.knows_sockets = true}},
    {&program_waits_in, "WaitLatchOrSocket ?postgres ApplyWorkerMain|start_apply", {.knows_sockets = true}},
    {&program_waits_in, "WaitLatch", idle_sleep},

    // The JVM. Its own threads stop for a safepoint too, but no request waits for them.
    {&program_waits_in,
     ".. SafepointSynchronize::block .. CompileBroker::compiler_thread_loop|*Thread::*_thread_entry|*::sweeper_loop",
     idle_sleep},
    {&program_waits_in, ".. SafepointSynchronize::block", jvm_safepoint},
    {&program_waits_in,
     "*Semaphore::wait .. WorkGang::run_task|WorkerThreads::run_task",
     {Reason::child, "GC workers"}},
    {&program_waits_in, "*Monitor::wait|*PlatformEvent::park .. VMThread::wait_until_executed|VMThread::execute",
     jvm_safepoint},
    {&program_waits_in, "*PlatformEvent::park* ObjectMonitor::*nter*", {Reason::lock, "Java monitor"}},
    {&program_waits_in,
     "*PlatformEvent::park* JavaThread::sleep*|os::sleep|JVM_Sleep*",
     {Reason::timer, "Thread.sleep"}},
    {&program_waits_in, "Parker::park|Unsafe_Park",
     unsure_sleep("LockSupport.park", "waits for java.util.concurrent's locks, which jstack -l shows")},

    // CPython has no condition variables but the GIL's. Its other locks are semaphores.
    {&program_waits_in,
     "pthread_cond_*wait take_gil*|drop_gil*|PyEval_*|PyThreadState_*|Py_HandlePending|?python*|?libpython*",
     {Reason::lock, "Python GIL"}},
    {&program_waits_in, "PyThread_acquire_lock*|PySemaphore_*|PyParkingLot_Park*", python_lock_sleep},
    {&program_waits_in, "?python*|?libpython* PySemaphore_*|PyParkingLot_Park", python_lock_sleep},
    // An idle pool's workers queue up on these too.
    {&futex_called_by, "?_multiprocessing*|*SemLock_acquire*|semlock_acquire",
     unsure_sleep("multiprocessing lock", "waits for the locks of Python's multiprocessing, which py-spy dump shows")},
    {&program_waits_in, "time_sleep*|pysleep*", {Reason::timer, "time.sleep"}},

    // Go parks goroutines, not threads. Its poller is left to the sockets that it watches.
    {&program_waits_in, "runtime.futex*",
     unsure_sleep("Go scheduler", "waits for Go's mutexes, which its block profile shows")},
    {&program_waits_in, "runtime.usleep*", idle_sleep},

    // Rust.
    {&program_waits_in, "*std::sys*Mutex*::lock_contended|*RawMutex*::lock_slow*", {Reason::lock, "Rust Mutex"}},
    {&program_waits_in,
     "*std::sys*RwLock*::*_contended|*RawRwLock*::*_slow*|*RawRwLock*::wait_for_readers*",
     {Reason::lock, "Rust RwLock"}},
    {&program_waits_in, "*std::sys*Once*::call|*parking_lot::once::*", {Reason::lock, "Rust Once"}},
    {&program_waits_in, "*Condvar*::wait*|*std::*::park|*std::*::park_timeout|*std::sync::mp*c::*", idle_sleep},

    // The C and C++ libraries. Only glibc's mutex records its owner.
    {&program_waits_in, "?ld-musl*|timedwait* pthread_mutex_*lock", {Reason::lock, "pthread mutex"}},
    {&program_waits_in, "pthread_mutex_*lock*", {Reason::lock, "pthread mutex", HolderSource::mutex_word}},
    {&program_waits_in, "pthread_rwlock_*lock*", {Reason::lock, "pthread rwlock", HolderSource::rwlock_words}},
    {&program_spins_in, "pthread_spin_lock", {Reason::lock, "pthread spinlock"}},
    {&futex_called_by,
     "malloc|calloc|realloc|free|cfree|int_free*|int_malloc|*memalign|arena_get*",
     {Reason::lock, "malloc"}},
    {&futex_called_by, "lll_lock_wait_private", {Reason::lock, "C library lock"}},
    {&futex_called_by, "std::thread::join*", idle_sleep},
    {&futex_called_by, "pthread_once*|cxa_guard_acquire", {Reason::lock, "one-time initialization"}},
    {&futex_called_by, "std::__atomic_futex_unsigned_base::*", idle_sleep},
    // Outside glibc, a futex that holds 2 need not be a lock: musl's condition variables and joins wait on that value.
    {&futex_called_by, "?ld-musl*|timedwait* pthread_cond_*|pthread_*join*|sem_*wait", idle_sleep},
    {&futex_called_by, "syscall|?ld-musl*", unknown_futex},
    // A stripped program that makes the call itself, as Go does.
    {&futex_made_in, "?libc*|?libpthread*", as_its_call_says},
    {&futex_made_in, "?*", unknown_futex},

    // After a stop, a call with a timeout goes on as restart_syscall.
    {&asleep_under, "*nanosleep_restart|*nsleep_restart", {Reason::timer, "nanosleep"}},
    {&asleep_under, "futex_wait_restart", {Reason::no_work, "futex"}},
    {&asleep_under, "do_restart_poll", {Reason::no_work, "poll"}},
});

const KnownWait* first_known_wait(const Stack& stack, bool WaitPlace::* applies) {
  const PatternFrames frames(stack);
  for (const KnownWaitRow& row : known_wait_table) {
    if (row.place->*applies && frames.match(std::array{row.place->before, row.pattern, row.place->after})) {
      return row.wait.reason != as_its_call_says.reason ? &row.wait : nullptr;
    }
  }
  return nullptr;
}

}  // namespace

const KnownWait* known_sleep(const Stack& stack) { return first_known_wait(stack, &WaitPlace::for_sleeps); }
const KnownWait* known_detour(const Stack& stack) { return first_known_wait(stack, &WaitPlace::for_samples); }

bool is_known_kind(std::string_view kind) {
  return std::ranges::any_of(known_wait_table, [&](const KnownWaitRow& row) { return row.wait.kind == kind; });
}

std::string_view unseen_behind(std::string_view kind) {
  for (const KnownWaitRow& row : known_wait_table) {
    if (row.wait.kind == kind && !row.wait.unseen.empty()) return row.wait.unseen;
  }
  return "";
}

std::string_view sleeping_function(const Stack& stack) { return PatternFrames(stack).first_telling_kernel_function(); }

}  // namespace waitscope
