// The flight recorder of `serve`, on real events and real disks.
#include <gmock/gmock.h>
#include <sys/mount.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "support/archive_rules.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/served.hpp"
#include "support/trace_processor.hpp"
#include "support/tracer.hpp"
#include "support/tyrant.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;

class FlightRecording : public testing::Test {
 protected:
  static void await_recordings(const Served& served, const std::string& outcome, double count) {
    await("a recording",
          [&] { return metric_sum(served.metrics(), "waitscope_flight_recordings_" + outcome + "total") >= count; });
  }

  std::filesystem::path only_file() const {
    const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(flights.path()), {});
    EXPECT_EQ(files.size(), 1U);
    return files.at(0);
  }

  /// Saves a window that has wrapped many times, with one CPU far busier than the other.
  std::filesystem::path save_wrapped_window(const Args& scope) {
    Workload busy("crowd 8 600000", {.cpu = last_cpu(), .cgroup = &cgroup});
    Workload calm("nap 600000 2000", {.cpu = first_cpu(), .cgroup = &cgroup});
    Served served(Args{"--flight-dir", flights.path(), "--flight-window", "300ms"} + scope);
    busy.start();
    calm.start();
    const std::int64_t started_ns = now_ns();
    await("the window to wrap", [&] { return now_ns() - started_ns > 2000 * ms; });
    served.process().signal(SIGUSR1);
    await_recordings(served, "", 1);
    served.stop();
    return only_file();
  }

  static void run_well(const Args& command) {
    const Outcome outcome = run_program(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }

  ScratchDir flights;
  ScratchDir copies;
  ScratchCgroup cgroup;
};

using GuestFlightRecording = FlightRecording;
using HostFlightRecording = FlightRecording;

TEST_F(GuestFlightRecording, OfABusyMachineStartsFromAKnownStateOnEveryCpu) {
  const std::filesystem::path file = save_wrapped_window({});
  run_well(waitscope_command({"convert", file, "-o", copies / "a.tar.gz"}));
  const Archive archive = check_archive(copies / "a.tar.gz");
  EXPECT_THAT(archive.violations, testing::IsEmpty());
  EXPECT_GT(archive.count("sched_switch"), 100U);
  EXPECT_EQ(std::ranges::count(archive.events, true, &ArchiveEvent::is_bridge), 0);
}

TEST_F(HostFlightRecording, OpensInTheReportAndInEveryViewer) {
  if (!has_trace_processor()) GTEST_SKIP() << trace_processor_missing;
  const std::filesystem::path file = save_wrapped_window({"--cgroup", cgroup.path()});
  run_well(waitscope_command({"report", file, "-o", copies / "a.html"}));
  run_well(waitscope_command(
      {"convert", file, "-o", copies / "a.tar.gz", "-o", copies / "a.dat", "-o", copies / "a.pftrace"}));
  const Archive archive = check_archive(copies / "a.tar.gz");
  EXPECT_THAT(archive.violations, testing::IsEmpty());
  const auto switches = static_cast<std::int64_t>(archive.count("sched_switch"));
  EXPECT_GT(switches, 100);
  const std::string printed = run_program({"trace-cmd", "report", "-R", "-t", "-i", copies / "a.dat"}).out;
  EXPECT_EQ(totals_of(judged_events(printed), WaitsFrom::wakeup).switches, switches);
  EXPECT_EQ(open_in_perfetto(copies / "a.pftrace").totals.switches, switches);
}

TEST_F(FlightRecording, AThreadThatStillWaitsTriggersOne) {
  Workload victim("nap 1 1", {.name = "api", .cpu = last_cpu()});
  Workload hog("spin 20000", {.name = "hog", .cpu = last_cpu()});
  Served served({"-p", victim.pid_text(), "--flight-dir", flights.path(), "--trigger", "500ms"},
                [] { pin(0, first_cpu()); });
  make_realtime(victim.pid(), 1);
  start_tyrant(hog);
  victim.start();
  await_recordings(served, "", 1);
  EXPECT_THAT(only_file().string(), testing::EndsWith("-pending.wscope"));
  hog.process().signal(SIGKILL);

  EXPECT_THAT(served.stop().err, testing::ContainsRegex("saved .*-pending.wscope .*has been waiting .* hog "));
}

TEST_F(HostFlightRecording, AFullDiskCostsThatRecordingAlone) {
  enter_private_mounts();
  checked(mount("none", flights.path().c_str(), "tmpfs", 0, "size=8m"), "mount a small disk");
  std::ofstream(flights / "ballast") << std::string(std::size_t{9} << 20U, 'x');
  Workload napper("nap 20 1000");
  Served served({"-p", napper.pid_text(), "--flight-dir", flights.path(), "--flight-window", "200ms"});
  served.process().signal(SIGUSR1);
  await_recordings(served, "failed_", 1);
  EXPECT_EQ(only_file().filename(), "ballast");

  napper.run();
  await("the waits", [&] { return metric_sum(served.metrics(), "waitscope_runqueue_wait_seconds_count") >= 10; });
  std::filesystem::remove(flights / "ballast");
  served.process().signal(SIGUSR1);
  await_recordings(served, "", 1);
  EXPECT_THAT(served.stop().err, testing::AllOf(HasSubstr("not saved"), HasSubstr("o space left")));
  EXPECT_THAT(only_file().string(), testing::EndsWith("-signal.wscope"));
  umount2(flights.path().c_str(), MNT_DETACH);
}

}  // namespace
}  // namespace waitscope::test
