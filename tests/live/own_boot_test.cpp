// Tests for a guest of their own, with 256 possible CPUs of which three are present. The last ones lock it down, which
// cannot be undone.
#include <gmock/gmock.h>
#include <sys/mount.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "support/archive_rules.hpp"
#include "support/diagnosis.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/stranger.hpp"
#include "support/terminal.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class OwnBoot : public testing::Test {
 protected:
  void SetUp() override {
    if (!in_guest() || read_text(cpus / "possible") != "0-255\n") GTEST_SKIP() << "run: scripts/test guest 6.1";
  }

  void set_online(int cpu, bool online) const {
    write_text(cpus / ("cpu" + std::to_string(cpu)) / "online", online ? "1" : "0");
  }

  /// It leaves securityfs unmounted, as in a container.
  void lock_down(const std::string& mode) const {
    checked(mount("none", folder.path().c_str(), "securityfs", 0, nullptr), "mount securityfs");
    write_text(folder / "lockdown", mode);
    EXPECT_THAT(read_text(folder / "lockdown"), HasSubstr("[" + mode + "]"));
    checked(umount(folder.path().c_str()), "unmount securityfs");
  }

  const std::filesystem::path cpus = "/sys/devices/system/cpu";
  ScratchDir folder;
};

std::int64_t folded_time_ns(const std::string& folded, std::string_view calls) {
  std::int64_t sum_ns = 0;
  for (const std::string_view line : split(folded, "\n")) {
    if (line.find(calls) != std::string_view::npos) sum_ns += std::stoll(std::string(line.substr(line.rfind(' '))));
  }
  return sum_ns;
}

TEST_F(OwnBoot, CpusComeAndGoWhileTheyAreTraced) {
  set_online(1, false);
  ASSERT_EQ(read_text(cpus / "online"), "0,2\n");
  const Args nested_on_each_cpu{"sh", "-c",
                                R"(echo ready; while read -r cpu; do taskset -c $cpu "$0" </dev/null; done)",
                                build_dir() / "tests/workloads/nested_framed"};
  Workload on_new("nap 50 1000");
  Workload on_returned("nap 50 1000");
  Child stacks(waitscope_command({"stacks", "-o", folder / "a.folded", "--"}) + nested_on_each_cpu);
  // Its tracepoint is attached from the CPU that will go.
  Child recorder(waitscope_command({"record", "-e", "sched,sched_process_exec", "-o", folder / "a.tar.gz", "-o",
                                    folder / "a.wscope", "-a", "--"}) +
                     workload_command(""),
                 [] { pin(0, 2); });
  Tracer waits({"sched", "--by", "thread,cpu", "-i", "1s"});
  stacks.read_line();
  recorder.read_line();

  set_online(1, true);
  set_online(2, false);
  set_online(2, true);
  std::map<int, std::int64_t> kernel_waits;
  for (const auto& [cpu, workload] : {std::pair{1, &on_new}, {2, &on_returned}}) {
    pin(workload->pid(), cpu);
    const SchedStat before = SchedStat::of(workload->pid());
    workload->run();
    kernel_waits[cpu] = (SchedStat::of(workload->pid()) - before).waits;
    stacks.write_line(std::to_string(cpu));
    while (stacks.read_line() != "done") {
    }
  }
  set_online(1, false);
  for (Child* tracer : {&stacks, &recorder}) {
    tracer->close_input();
    const Outcome outcome = tracer->wait();
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }
  const Report live = waits.stop().summary;
  set_online(1, true);

  const Report recorded =
      parse_trace(
          run_program(waitscope_command({"sched", "-r", folder / "a.wscope", "--by", "thread,cpu", "-f", "json"})).out)
          .summary;
  const Archive archive = check_archive(folder / "a.tar.gz");
  EXPECT_THAT(archive.violations, testing::IsEmpty());
  for (const auto& [cpu, tid] : {std::pair{1, on_new.pid()}, {2, on_returned.pid()}}) {
    SCOPED_TRACE(cpu);
    const auto is_there = [&](const ReportKey& key) { return key.tid == tid && key.cpu == cpu; };
    EXPECT_TRUE(counts_exactly(live.sum(is_there).count, kernel_waits[cpu], live));
    EXPECT_TRUE(counts_exactly(recorded.sum(is_there).count, kernel_waits[cpu], recorded));
    EXPECT_TRUE(std::ranges::any_of(archive.events, [&](const ArchiveEvent& event) {
      return event.name == "sched_process_exec" && std::cmp_equal(event.cpu, cpu);
    }));
  }
  const std::string folded = read_text(folder / "a.folded");
  EXPECT_GE(folded_time_ns(folded, ";main;g;f;"), 580 * ms) << folded;
}

/// Each CPU that is online has one, and they are charged to no cgroup.
std::int64_t perf_ring_bytes(pid_t pid) {
  const std::string maps = read_text("/proc/" + std::to_string(pid) + "/maps");
  for (const std::string_view line : split(maps, "\n")) {
    if (!line.ends_with("[perf_event]")) continue;
    const auto ends = split(line, "- ");
    return std::stoll(std::string(ends[1]), nullptr, 16) - std::stoll(std::string(ends[0]), nullptr, 16);
  }
  return 0;
}

// The commands are told that all 256 are online, so they take the most that they ever would.
TEST_F(OwnBoot, EveryCommandStaysWithin128MegabytesOfKernelMemory) {
  const std::vector<Args> commands{{"why", "-d", "1h"},
                                   {"sched", "--slower", "1s"},
                                   {"syscalls", "--slower", "1s"},
                                   {"top", "-i", "1h"},
                                   {"stacks"},
                                   {"record", "-e", "sched,syscalls", "--stacks", "-o", folder / "a.wscope"},
                                   {"serve", "--listen", "127.0.0.1:0", "--syscalls", "--flight-dir", folder.path()}};
  const Workload idle("");
  Terminal terminal;
  write_text(folder / "online", "0-255\n");
  const std::filesystem::path cgroups = "/sys/fs/cgroup";
  write_text(cgroups / "cgroup.subtree_control", "+memory");
  for (const Args& command : commands) {
    create_directory(cgroups / command[0]);
    const Child tracer(waitscope_command(command + Args{"-p", idle.pid_text()}), [&] {
      write_text(cgroups / command[0] / "cgroup.procs", "0");
      enter_private_mounts();
      checked(mount((folder / "online").c_str(), (cpus / "online").c_str(), nullptr, MS_BIND, nullptr), "mount");
      if (command[0] == "top") terminal.attach();
    });
    const bool takes_stacks = command[0] != "sched" && command[0] != "syscalls" && command[0] != "serve";
    await("the probes of " + command[0], [&] {
      if (tracer.has_exited()) throw std::runtime_error(tracer.errors_so_far());
      return !read_descriptor_fields(tracer.pid(), "link_id:").empty() &&
             (!takes_stacks || perf_ring_bytes(tracer.pid()) > 0);
    });
    const std::int64_t bytes =
        read_fields(cgroups / command[0] / "memory.stat", "kernel").at(0) + 256 * perf_ring_bytes(tracer.pid());
    std::printf("%s takes %.1f MB\n", command[0].c_str(), static_cast<double>(bytes) / 1e6);
    EXPECT_THAT(bytes, AllOf(testing::Gt(40'000'000), testing::Le(128'000'000))) << command[0];
  }
}

TEST_F(OwnBoot, LockedDownForIntegrityItTracesWithTwoCapabilities) {
  lock_down("integrity");
  const Outcome outcome = run_program(stranger_command({"doctor", "-f", "json"}), lend_program);
  const Diagnosis diagnosis = parse_diagnosis(outcome.out);

  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const char* name :
       {"lockdown", "scheduler_probes", "syscall_probes", "throttled_time", "recording", "stacks", "reasons"}) {
    EXPECT_EQ(diagnosis.states.at(name), "ok") << name << ": " << diagnosis.details.at(name);
  }
  // Debian's own level of paranoia bars perf events even with CAP_PERFMON.
  EXPECT_THAT(diagnosis.remedies.at("mmap_events"), HasSubstr("perf_event_paranoid"));
  EXPECT_THAT(diagnosis.remedies.at("samples"), HasSubstr("perf_event_paranoid"));
}

TEST_F(OwnBoot, LockedDownForConfidentialityItSaysSo) {
  lock_down("confidentiality");
  for (const Args& command : {Args{"sched"}, Args{"syscalls"}, Args{"stacks"},
                              Args{"record", "-o", folder / "a.wscope"}, Args{"serve", "--listen", "127.0.0.1:0"}}) {
    const Outcome outcome = run_program(waitscope_command(command + Args{"-d", "1"}));
    EXPECT_EQ(outcome.status, 1) << command[0];
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("lockdown=integrity"), HasSubstr("waitscope doctor"))) << command[0];
  }

  const Outcome outcome = run_program(waitscope_command({"doctor", "-f", "json"}));
  const Diagnosis diagnosis = parse_diagnosis(outcome.out);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(diagnosis.remedies.at("lockdown"), HasSubstr("lockdown=integrity"));
  EXPECT_EQ(diagnosis.details.at("scheduler_probes"), "barred by lockdown");
}

}  // namespace
}  // namespace waitscope::test
