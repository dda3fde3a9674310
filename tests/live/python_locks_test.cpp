#include "symbols/python_locks.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <sstream>

#include "base/file_io.hpp"
#include "support/child.hpp"

namespace waitscope::test {
namespace {

// Each thread tells what it is about to wait for. On x86-64 its ident is its thread pointer, and on arm64 just below.
constexpr const char* waiting_python_threads = R"(
import concurrent.futures, os, platform, queue, threading
def tell(name, is_lock):
    pointer = threading.get_ident() + (0 if platform.machine() == 'x86_64' else 1792)
    os.write(1, f'{name} {is_lock:d} {threading.get_native_id()} {pointer}\n'.encode())
def start(name, is_lock, call):
    def run():
        tell(name, is_lock)
        call()
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
def enter(held):
    def wait():
        with held: pass
    return wait
def get_after_locking():
    with threading.Lock(): pass
    queue.SimpleQueue().get()
lock, rlock, condition = threading.Lock(), threading.RLock(), threading.Condition()
for held in lock, rlock, condition: held.acquire()
exec(compile('def 取(): lock.acquire()', '/home/josé/app.py', 'exec'))
stuck = start('acquire', True, lock.acquire)
start('timeout', True, lambda: lock.acquire(timeout=600))
start('with', True, enter(lock))
start('RLock', True, enter(rlock))
start('Condition', True, enter(condition))
start('unicode', True, 取)
start('Event', False, threading.Event().wait)
start('Queue', False, lambda: queue.Queue().get(timeout=600))
start('SimpleQueue', False, get_after_locking)
start('join', False, stuck.join)
pool = concurrent.futures.ThreadPoolExecutor()
pool.submit(tell, 'executor', False).result()
tell('main', True)
exec(compile('def wait(): lock.acquire()', '/家/app.py', 'exec'))
wait()
)";
constexpr int waiting_python_thread_count = 12;

/// The first argument of the call that it sleeps in, or 0.
std::uint64_t futex_slept_on(pid_t tid) {
  std::istringstream call(read_small_file("/proc/" + std::to_string(tid) + "/syscall").value_or(""));
  std::string number;
  std::uint64_t address = 0;
  call >> number >> std::hex >> address;
  return address;
}

TEST(HostPythonLocks, TellsLocksFromWaitsForWork) {
  const char* other_python = std::getenv("WAITSCOPE_TEST_PYTHON");
  Child python({other_python != nullptr ? other_python : "/usr/bin/python3", "-c", waiting_python_threads});
  std::vector<std::string> lines(waiting_python_thread_count);
  for (std::string& line : lines) line = python.read_line();
  for (const std::string& line : lines) {
    std::string name;
    bool is_lock = false;
    pid_t tid = 0;
    std::uint64_t pointer = 0;
    std::istringstream(line) >> name >> is_lock >> tid >> pointer;
    std::optional<bool> answer;
    await("an answer for " + name, [&] {
      answer = waits_for_python_lock(tid, pointer, futex_slept_on(tid));
      return answer.has_value();
    });
    EXPECT_EQ(answer, is_lock) << name;
    EXPECT_EQ(waits_for_python_lock(tid, pointer, 8), std::nullopt) << name;
    if (is_lock) {
      EXPECT_EQ(waits_for_python_lock(tid, ~0ULL, futex_slept_on(tid)), std::nullopt) << name;
    }
  }
}

TEST(HostPythonLocks, CannotTellForOtherPrograms) {
  const Child cat({"cat"});
  await("a read", [&] { return read_small_file("/proc/" + std::to_string(cat.pid()) + "/syscall") != "running\n"; });
  EXPECT_EQ(waits_for_python_lock(cat.pid(), 0x10000, futex_slept_on(cat.pid())), std::nullopt);
  EXPECT_EQ(waits_for_python_lock(INT32_MAX, 0x10000, 0x10000), std::nullopt);
}

}  // namespace
}  // namespace waitscope::test
