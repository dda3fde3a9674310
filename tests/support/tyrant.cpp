#include "support/tyrant.hpp"

#include <sched.h>

#include <filesystem>
#include <fstream>

#include "support/kernel.hpp"

namespace waitscope::test {
namespace {

/// A real-time kernel runs timers and RCU in threads of the lowest real-time priority. Unless they outrank a hog, as
/// on a tuned machine, a thread that has set a timer on the hog's CPU never wakes, and the test may be one.
void raise_kernel_housekeeping() {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    std::string name;
    std::ifstream(entry.path() / "comm") >> name;
    if (is_housekeeping(name)) make_realtime(std::stoi(entry.path().filename()), 2);
  }
}

}  // namespace

bool is_housekeeping(const std::string& name) {
  return name.starts_with("ktimers/") || name.starts_with("rcu") || name.starts_with("irq_work/");
}

void make_realtime(pid_t pid, int priority) {
  const sched_param parameters{priority};
  checked(sched_setscheduler(pid, SCHED_FIFO, &parameters), "make " + std::to_string(pid) + " real-time");
}

void start_tyrant(Workload& tyrant) {
  if (in_guest() && is_realtime_kernel()) raise_kernel_housekeeping();
  make_realtime(tyrant.pid(), 1);
  const SchedStat asleep = SchedStat::of(tyrant.pid());
  tyrant.start();
  await("the hog to run", [&] { return SchedStat::of(tyrant.pid()).waits > asleep.waits; });
}

}  // namespace waitscope::test
