// record, judged by SchedViz's rules and by what the workload did.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "support/archive_rules.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

std::int64_t count_getppid(const Archive& archive, const std::string& event_name) {
  return std::ranges::count_if(archive.events, [&](const ArchiveEvent& event) {
    return event.name == event_name && event.number("id") == SYS_getppid;
  });
}

std::int64_t count_arrivals(const Archive& archive, const std::string& comm) {
  return std::ranges::count_if(archive.events, [&](const ArchiveEvent& event) {
    return event.name == "sched_switch" && event.text("next_comm") == comm;
  });
}

class Recording : public testing::Test {
 protected:
  Outcome record(const Args& args) const {
    Outcome outcome = run_program(waitscope_command({"record", "-o", file}) + args);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  ScratchDir folder;
  std::filesystem::path file = folder / "trace.tar.gz";
};

using GuestRecording = Recording;
using HostRecording = Recording;

TEST_F(Recording, HoldsTheCommandsCallsAndSwitches) {
  const Outcome outcome = record(Args{"-e", "sched,syscalls", "--"} +
                                 workload_command("calls 1000 + nap 50 1000 + forks 5 + threads 5 + thread-execs 5"));
  const Archive archive = check_archive(file);

  EXPECT_THAT(archive.violations, IsEmpty());
  EXPECT_EQ(count_getppid(archive, "sys_enter"), 1000);
  EXPECT_EQ(count_getppid(archive, "sys_exit"), 1000);
  EXPECT_GE(count_arrivals(archive, "nap"), 45);
  EXPECT_GE(archive.count("sched_wakeup_new"), 15U);
  EXPECT_THAT(outcome.err, testing::HasSubstr(file.string()));
  EXPECT_EQ(status(file).permissions(), std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

TEST_F(Recording, WithTooSmallARingIsBridgedAndSaysSo) {
  const std::string cpus = std::to_string(first_cpu()) + " " + std::to_string(last_cpu());
  Child tracer(waitscope_command({"record", "-o", file, "-b", "16K", "--"}) +
               workload_command("ping-pong 1000 " + cpus + " + forks 20 + thread-execs 3"));
  tracer.read_line();
  tracer.signal(SIGSTOP);
  tracer.write_line();
  tracer.read_line();
  tracer.signal(SIGCONT);
  tracer.close_input();
  const Outcome outcome = tracer.wait();

  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::HasSubstr("ring_full"));
  EXPECT_THAT(check_archive(file).violations, IsEmpty());
}

TEST(HostWscope, ACommandThatOutlivesItsRecordingIsNotSaidToHaveEnded) {
  const ScratchDir folder;
  const std::string file = folder / "trace.wscope";
  ASSERT_EQ(run_program(waitscope_command({"record", "-d", "50ms", "-o", file, "--", "sleep", "0.5"})).status, 0);
  EXPECT_THAT(run_program(waitscope_command({"report", file})).out, testing::StartsWith("sleep was traced for"));
}

TEST(HostWscope, AKilledRecorderLeavesAFileWithWhatItHadSeen) {
  const ScratchDir folder;
  const std::string file = folder / "trace.wscope";
  Workload workload("calls 1000");
  Child tracer(waitscope_command({"record", "-e", "sched,syscalls", "-p", workload.pid_text(), "-o", file}));
  await("the file", [&] { return std::filesystem::exists(file); });
  workload.run();
  const auto read = [&] { return run_program(waitscope_command({"syscalls", "-r", file, "-f", "csv"})); };
  await("the calls to be flushed", [&] { return read().out.find("getppid") != std::string::npos; });
  tracer.signal(SIGKILL);
  tracer.wait();

  const Outcome outcome = read();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::HasSubstr("getppid"));
  EXPECT_THAT(outcome.err, testing::HasSubstr("truncated"));
  EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms{0600});
}

TEST_F(GuestRecording, OfAnIdleMachineIntoAPipeDoesNotFeedOnItself) {
  const Outcome outcome =
      run_program(waitscope_command({"record", "-e", "sched,syscalls", "-d", "2", "-o", "-", "-f", "schedviz"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  write_text(file, outcome.out);
  const Archive archive = check_archive(file);

  EXPECT_THAT(archive.violations, IsEmpty());
  ASSERT_THAT(archive.events, testing::Not(IsEmpty()));
  const std::uint64_t halfway_ns = archive.events.front().time_ns + 1000 * ms;
  const auto early =
      std::ranges::count_if(archive.events, [&](const auto& event) { return event.time_ns < halfway_ns; });
  EXPECT_LT(std::ssize(archive.events) - early, 2 * early + 500);
  EXPECT_LT(archive.events.size(), 5000U);
}

Outcome read_calls(const std::filesystem::path& recording) {
  return run_program(
      waitscope_command({"syscalls", "-r", recording, "--syscall", "getppid,process_vm_readv", "-f", "json"}));
}

TEST_F(HostRecording, GivesEachOutputTheSameEvents) {
  const auto own = folder / "a.wscope";
  record(Args{"-e", "sched,syscalls", "-o", own, "-o", folder / "a.txt", "--"} + workload_command("calls 1000"));
  run_program(waitscope_command({"convert", own, "-o", folder / "b.txt"}));

  EXPECT_EQ(count_getppid(check_archive(file), "sys_exit"), 1000);
  EXPECT_THAT(read_calls(own).out, HasSubstr(R"("count": 1000,)"));
  EXPECT_TRUE(read_text(folder / "a.txt") == read_text(folder / "b.txt"));
}

TEST_F(HostRecording, IsOnDiskUnderItsDefaultNameWhileItRuns) {
  const auto enter_folder = [&] { current_path(folder.path()); };
  const auto replay = [&] { return run_program(waitscope_command({"replay", "--filter", "getppid()"}), enter_folder); };
  Child tracer(waitscope_command({"record", "-e", "syscalls", "--"}) + workload_command("calls 3"), enter_folder);
  tracer.read_line();
  tracer.write_line();
  await("the calls to reach the disk", [&] { return std::ranges::count(replay().out, '\n') == 4; });
  tracer.signal(SIGKILL);
  tracer.close_input();
  tracer.wait();

  const Outcome outcome = replay();
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 4);
  EXPECT_THAT(outcome.err, HasSubstr("truncated"));
}

TEST_F(HostRecording, StopsCleanlyAtItsMaximumSize) {
  const auto own = folder / "a.wscope";
  const Outcome outcome =
      run_program(waitscope_command({"record", "-e", "syscalls", "--max-size", "64K", "-o", own, "--"}) +
                  workload_command("calls 10 + marked-calls 500000"));

  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("stopped at --max-size"));
  EXPECT_LT(file_size(own), 512U << 10U);
  EXPECT_THAT(read_calls(own).out, testing::AllOf(HasSubstr("getppid"), testing::Not(HasSubstr("truncated"))));
}

TEST_F(HostRecording, OnAFullDiskKeepsWhatFitsAndTheOtherOutputs) {
  const ScratchDir small;
  enter_private_mounts();
  // The steadier a machine, the better its times compress: all these calls can take as little as 500 kB.
  checked(mount("none", small.path().c_str(), "tmpfs", 0, "size=64k"), "mount a small disk");
  const auto own = small / "a.wscope";
  const Outcome outcome = run_program(
      waitscope_command({"record", "-e", "syscalls", "-b", "128M", "-o", own, "-o", folder / "b.wscope", "--"}) +
      workload_command("calls 1000 + nap 15 100000 + marked-calls 600000"));
  const Outcome kept = read_calls(own);
  umount2(small.path().c_str(), MNT_DETACH);

  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("o space left"), HasSubstr("cut short, but readable")));
  EXPECT_THAT(kept.out, testing::AllOf(HasSubstr("getppid"), HasSubstr("truncated")));
  EXPECT_THAT(read_calls(folder / "b.wscope").out,
              testing::AllOf(HasSubstr(R"("count": 1000,)"), HasSubstr(R"("count": 600000,)")));
}

TEST_F(GuestRecording, ByTheCollectorsScriptLeavesFtraceAlone) {
  const ScratchDir tracefs;
  enter_private_mounts();
  checked(mount("none", tracefs.path().c_str(), "tracefs", 0, nullptr), "mount tracefs");
  const auto settings = [&] {
    std::string text;
    for (const char* name :
         {"tracing_on", "current_tracer", "set_event", "buffer_size_kb", "trace_clock", "trace_options"}) {
      text += read_text(tracefs / name);
    }
    return text;
  };
  const std::string before = settings();
  const Outcome outcome = run_program({"env", "WAITSCOPE_PROGRAM=" + (build_dir() / "waitscope").string(),
                                       source_dir() / "scripts/trace.sh", "-out", folder / "new", "-cs", "1",
                                       "-buffer_size", "512", "-ct", "5"});
  const std::string after = settings();
  umount2(tracefs.path().c_str(), MNT_DETACH);

  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(after, before);
  const auto archive = folder / "new/trace.tar.gz";
  EXPECT_THAT(check_archive(archive).violations, IsEmpty());
  EXPECT_EQ(status(archive).permissions(), std::filesystem::perms(0644));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "new"), {}), 1);
}

}  // namespace
}  // namespace waitscope::test
