#include "formats/carried_tracepoints.hpp"
#include "formats/write_trace.hpp"
#include "fuzz/fuzz.hpp"

namespace waitscope::test {

void write_seeds(const std::filesystem::path& folder) {
  using namespace std::chrono_literals;
  const EventType format = disk_format();
  const std::string record = disk_record("/data/log");
  const CallDetail detail{.texts = {{.index = 1, .text = "/etc/passwd"}}, .written_args = "AT_FDCWD"};
  const Limit limit{.cgroup = "/api"};
  const Syscall call = *find_syscall(Abi::x86_64, "openat");

  TraceBuilder trace = random_schedule({.cpus = 2, .threads = 4, .steps = 60, .execs = true, .stacks = true});
  const TaskId task = trace.thread(9000, "api worker", 9000, "/api").id_of(9000);
  trace.on(0).wake(9000, 10s).add(11s, task, Throttle{&limit}).run(9000, 11s, SWITCH_PREEMPTED, 1000);
  trace.add(12s, task, CallEnter{.call = call, .detail = &detail}).add(13s, task, CallExit{call, 3, &detail});
  trace.add(14s, task, carried(format, record));
  trace.add(15s, no_task, Loss{LossReason::ring_full, 2}).add(15s, task, Gap{});
  for (const char* name : {"own.wscope", "own.tar.gz", "own.dat", "own.txt", "own.pftrace", "own.json"})
    write_trace(trace, folder / name);
}

}  // namespace waitscope::test
