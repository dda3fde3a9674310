#include "model/known_waits.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

namespace waitscope {
namespace {

/// From the innermost frame out. `/` ends the kernel's, `?FILE` has no name, and `NAME@FILE` is in that file.
StackRef stack_spelled(const std::string& text) {
  std::vector<Frame> frames;
  std::istringstream words(text);
  bool in_kernel = true;
  for (std::string word; words >> word;) {
    const std::size_t at = word.find('@');
    if (word == "/") {
      in_kernel = false;
    } else if (word[0] == '?') {
      frames.push_back({"", "/lib/" + word.substr(1), 0x10, in_kernel});
    } else {
      frames.push_back(
          {word.substr(0, at), at == std::string::npos ? "/app" : "/lib/" + word.substr(at + 1), 0, in_kernel});
    }
  }
  std::ranges::reverse(frames);
  return StackTable().intern(frames);
}

std::string known_wait_text(const KnownWait* wait) {
  if (wait == nullptr) return "";
  return std::string(entry_of(wait->reason).key) + (wait->kind.empty() ? "" : ": ") + std::string(wait->kind);
}

const KnownWait* sleep_spelled(const std::string& text) {
  return known_sleep(
      *stack_spelled("bpf_prog_1_on_switch bpf_trace_run4 __bpf_trace_sched_switch __schedule schedule " + text));
}

using SpelledWaits = std::vector<std::pair<std::string, std::string>>;

void expect_known_sleeps(const std::string& start, const SpelledWaits& cases) {
  for (const auto& [frames, wanted] : cases)
    EXPECT_EQ(known_wait_text(sleep_spelled(start + frames)), wanted) << frames;
}

constexpr const char* in_futex_wait = "futex_do_wait __futex_wait futex_wait do_futex __se_sys_futex / ";

TEST(KnownWaits, TellsTheKernelsLocksByTheirCallers) {
  expect_known_sleeps(
      "schedule_preempt_disabled ",
      {
          {"rwsem_down_write_slowpath down_write_killable vm_mmap_pgoff / mmap", "lock: mmap_lock"},
          {"rwsem_down_write_slowpath down_write ext4_buffered_write_iter vfs_write", "lock: inode lock"},
          {"rwsem_down_read_slowpath down_read do_page_fault el1_abort ext4_buffered_write_iter", "lock: mmap_lock"},
          {"rwsem_down_write_slowpath down_write ext4_map_blocks ext4_buffered_write_iter", "lock: kernel rwsem"},
          {"rwsem_down_write_slowpath down_write vma_link_file mmap_region vm_mmap_pgoff", "lock: kernel rwsem"},
          {"rt_mutex_slowlock.constprop.0 rwbase_write_lock do_unlinkat", "lock: inode lock"},
          {"__vma_start_exclude_readers __vma_start_write mprotect_fixup", "lock: VMA lock"},
          {"__mutex_lock.constprop.0 fdget_pos ksys_write", "lock: file position"},
          {"__mutex_lock.isra.0 rtnl_lock", "lock: kernel mutex"},
          {"__mutex_lock n_tty_read tty_read", "no_work"},
          {"rt_mutex_slowlock_block rt_mutex_wait_proxy_lock futex_lock_pi do_futex / main", ""},
          {"locks_lock_inode_wait __se_sys_flock", "lock: flock"},
          {"folio_wait_bit_common __folio_lock truncate_inode_pages_range", "lock: page lock"},
      });
  EXPECT_EQ(sleep_spelled("rwsem_down_read_slowpath down_read __mm_populate")->holder, HolderSource::mmap_lock);
}

TEST(KnownWaits, TellsDiskMemoryStopsAndIdleness) {
  expect_known_sleeps(
      "", {
              {"io_schedule_timeout balance_dirty_pages generic_perform_write", "disk: dirty-page pause"},
              {"jbd2_log_wait_commit ext4_sync_file __arm64_sys_fdatasync", "disk"},
              {"wait_transaction_locked start_this_handle ext4_dirty_inode", "disk: journal commit"},
              {"io_schedule folio_wait_bit_common __folio_lock filemap_fault __do_fault", "disk: major fault"},
              {"folio_wait_writeback shrink_node try_to_free_mem_cgroup_pages filemap_fault", "memory: cgroup reclaim"},
              {"try_to_free_mem_cgroup_pages __mem_cgroup_handle_over_high", "memory: memory.high"},
              {"__folio_lock_or_retry do_swap_page", "memory: swap-in"},
              {"do_signal_stop get_signal / pthread_mutex_lock", "stopped: signal"},
              {"ptrace_stop get_signal", "stopped: ptrace"},
              {"__refrigerator get_signal", "stopped: freezer"},
              {"get_signal arch_do_signal_or_restart", "stopped: freezer"},
              {"io_wqe_worker ret_from_fork", "no_work"},
              {"schedule_timeout wait_for_common wait_for_completion_state kernel_clone", "child: vfork"},
              {"do_nanosleep hrtimer_nanosleep_restart", "timer: nanosleep"},
              {"kjournald2 kthread ret_from_fork", "no_work"},
              {"jbd2_journal_commit_transaction kjournald2 kthread", "disk: journal commit"},
              {"wait_for_completion flush_work some_work process_one_work worker_thread kthread", ""},
              {"anon_pipe_read vfs_read / read node_reclaim", ""},
          });
  EXPECT_TRUE(sleep_spelled("folio_wait_bit_common filemap_get_pages filemap_read")->reads_pages);
}

TEST(KnownWaits, TellsLibrariesLocksFromTheirIdleWaits) {
  expect_known_sleeps(
      in_futex_wait,
      {
          {"?libc.so.6 pthread_mutex_lock@libc.so.6 main", "lock: pthread mutex"},
          {"__futex_abstimed_wait_common pthread_rwlock_wrlock main", "lock: pthread rwlock"},
          {"__lll_lock_wait_private ?libc.so.6 malloc@libc.so.6 main", "lock: malloc"},
          {"__pthread_once_slow main", "lock: one-time initialization"},
          {"?libc.so.6 pthread_cond_wait@libc.so.6 initialize __pthread_once_slow", ""},
          {"?ld-musl-x86_64.so.1 pthread_cond_timedwait main", "no_work"},
          {"syscall <std::sys::sync::mutex::futex::Mutex>::lock_contended", "lock: Rust Mutex"},
          {"syscall std::sys::unix::futex::futex_wait std::sys::unix::locks::futex_rwlock::RwLock::read_contended",
           "lock: Rust RwLock"},
          {"syscall parking_lot::raw_mutex::RawMutex::lock_slow", "lock: Rust Mutex"},
          {"syscall <std::sys::sync::condvar::futex::Condvar>::wait", "no_work"},
          {"syscall std::thread::functions::park <std::sys::sync::once::futex::Once>::call", "no_work"},
          {"syscall ?app", "no_work: unknown futex"},
          {"?libc.so.6 pthread_mutex_lock IOThreadMain", "no_work"},
          {"runtime.futex.abi0 runtime.futexsleep runtime.notesleep", "no_work: Go scheduler"},
      });
  const std::string futex = in_futex_wait;
  EXPECT_EQ(sleep_spelled(futex + "__lll_lock_wait pthread_mutex_lock")->holder, HolderSource::mutex_word);
  EXPECT_EQ(sleep_spelled(futex + "?ld-musl-aarch64.so.1 pthread_mutex_timedlock")->holder, HolderSource::none);
}

TEST(KnownWaits, TellsTheWaitsOfJavaAndPython) {
  const std::string parked = "?libc.so.6 pthread_cond_timedwait os::PlatformEvent::park ";
  const std::string at_safepoint =
      "syscall LinuxWaitBarrier::wait SafepointSynchronize::block SafepointMechanism::process ";
  expect_known_sleeps(
      in_futex_wait,
      {
          {parked + "ObjectMonitor::EnterI ObjectMonitor::enter", "lock: Java monitor"},
          {parked + "ObjectMonitor::ReenterI ObjectMonitor::wait", "lock: Java monitor"},
          {parked + "ObjectMonitor::wait ObjectSynchronizer::wait", ""},
          {parked + "JavaThread::sleep JVM_Sleep", "timer: Thread.sleep"},
          {at_safepoint + "JavaThread::sleep JVM_Sleep", "lock: JVM safepoint"},
          {at_safepoint + "Monitor::wait CompileQueue::get CompileBroker::compiler_thread_loop", "no_work"},
          {"pthread_cond_wait os::PlatformMonitor::wait Monitor::wait VMThread::wait_until_executed",
           "lock: JVM safepoint"},
          {"pthread_cond_wait os::PlatformMonitor::wait VMThread::wait_for_operation VMThread::run", ""},
          {"?libc.so.6 PosixSemaphore::wait WorkGang::run_task", "child: GC workers"},
          {"pthread_cond_wait Parker::park Unsafe_Park", "no_work: LockSupport.park"},
          {"?libc.so.6 pthread_cond_timedwait ?python3.11 PyEval_RestoreThread", "lock: Python GIL"},
          {"pthread_cond_timedwait ?libtorch.so ?python3.11", ""},
          {"?libc.so.6 ?libc.so.6 PyThread_acquire_lock_timed ?python3.11", "no_work: Python lock"},
          {"?libc.so.6 ?python3.13 _PySemaphore_Wait _PyParkingLot_Park", "no_work: Python lock"},
      });
  EXPECT_EQ(sleep_spelled(in_futex_wait + at_safepoint)->holder_name, "VM Thread");
}

TEST(KnownWaits, TellsTheWaitsOfPostgres) {
  expect_known_sleeps("ep_poll __x64_sys_epoll_wait / epoll_wait WaitEventSetWait ",
                      {
                          {"WaitLatch ProcSleep ?postgres LockAcquireExtended", "lock: PostgreSQL lock"},
                          {"WaitLatch SyncRepWaitForLSN", "peer: synchronous replication"},
                          {"WaitLatch pg_sleep", "timer"},
                          {"WaitLatch ?postgres StartAutoVacLauncher", "no_work"},
                          {"WaitLatchOrSocket WalReceiverMain", "no_work"},
                          {"secure_read ?postgres pq_getbyte PostgresMain", ""},
                      });
  expect_known_sleeps(
      "", {
              {std::string(in_futex_wait) + "?libc.so.6 PGSemaphoreLock LWLockAcquire ProcSleep",
               "lock: PostgreSQL lightweight lock"},
              {"do_select __se_sys_pselect6 / select pg_usleep perform_spin_delay", "lock: PostgreSQL spinlock"},
              {"handle_userfault handle_mm_fault / ProcSleep", ""},
          });
}

TEST(KnownWaits, KnowsAProgramsWaitWithoutTheKernelsNames) {
  EXPECT_EQ(known_wait_text(known_sleep(*stack_spelled("?k ?k / epoll_wait WaitLatch ProcSleep"))),
            "lock: PostgreSQL lock");
  EXPECT_EQ(known_sleep(*stack_spelled("?k / syscall main")), nullptr);
  EXPECT_EQ(known_sleep(*stack_spelled("")), nullptr);
}

TEST(KnownWaits, TellsASamplesDetoursFromItsOwnWork) {
  const std::string receiving = "udp_rcv process_backlog __napi_poll net_rx_action handle_softirqs ";
  const SpelledWaits cases = {
      {receiving + "__irq_exit_rcu sysvec_call_function_single / main", "interrupts: NET_RX"},
      {receiving + "____do_softirq call_on_irq_stack irq_exit_rcu el1_interrupt try_to_free_pages",
       "interrupts: NET_RX"},
      {receiving + "run_ksoftirqd smpboot_thread_fn kthread", "interrupts: NET_RX"},
      {receiving + "do_softirq flush_smp_call_function_queue do_idle", "interrupts: NET_RX"},
      {receiving + "do_softirq __local_bh_enable_ip __dev_queue_xmit udp_sendmsg / sendto", ""},
      {"__napi_poll napi_threaded_poll_loop kthread", "interrupts: NET_RX"},
      {"rcu_do_batch rcu_core __do_softirq irq_exit_rcu", "interrupts: RCU"},
      {"handle_softirqs __irq_exit_rcu", "interrupts: softirq"},
      {"osq_lock rwsem_down_write_slowpath down_write ext4_buffered_write_iter", "lock: inode lock"},
      {"down_write ext4_buffered_write_iter", ""},
      {"mutex_spin_on_owner __mutex_lock anon_pipe_write", "lock: kernel mutex"},
      {"mutex_lock anon_pipe_write", ""},
      {"shrink_node try_to_free_mem_cgroup_pages try_charge_memcg", "memory: cgroup reclaim"},
      {"shrink_node balance_pgdat kswapd kthread", ""},
      {"copy_page_to_iter filemap_read", ""},
      {"/ pthread_spin_lock main", "lock: pthread spinlock"},
      {"/ pthread_mutex_lock main", ""},
  };
  for (const auto& [frames, wanted] : cases) {
    EXPECT_EQ(known_wait_text(known_detour(*stack_spelled(frames))), wanted) << frames;
  }
}

TEST(KnownWaits, NamesTheToolForWhatItCannotSee) {
  EXPECT_EQ(unseen_behind("Go scheduler"), "waits for Go's mutexes, which its block profile shows");
  EXPECT_NE(unseen_behind(python_lock_kind), "");
  EXPECT_EQ(unseen_behind("pthread mutex"), "");
  EXPECT_EQ(unseen_behind(""), "");
}

TEST(KnownWaits, NamesTheFunctionThatWentToSleep) {
  const StackRef stack =
      stack_spelled("bpf_trace_run4 __schedule schedule_timeout wait_for_completion __flush_work.isra.0 f / main");
  EXPECT_EQ(sleeping_function(*stack), "__flush_work");
  EXPECT_EQ(sleeping_function(*stack_spelled("schedule / main")), "");
}

}  // namespace
}  // namespace waitscope
