// With --syscall, hooks on the calls' own functions must show what the tracepoints show.
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <set>
#include <sstream>

#include "base/fd.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

/// Of the guests' kernels, only the ordinary builds of Debian 12 are not.
bool is_preemptible_guest() { return is_realtime_kernel() || !(is_kernel("6.1") || is_kernel("6.12")); }

bool must_fall_back() { return !guest_has_fentry() || is_preemptible_guest(); }

/// By the kernel's own description of the process's links.
bool hooks_every_call(pid_t tracer) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(tracer) + "/fdinfo")) {
    const std::string link = read_text(entry.path());
    if (link.find("\tsys_enter\n") != std::string::npos || link.find("\tsys_exit\n") != std::string::npos) return true;
  }
  return false;
}

std::set<std::string> counts_by_row(const Report& report) {
  std::set<std::string> rows;
  for (const ReportRow& row : report.rows) {
    rows.insert(testing::PrintToString(std::tuple(row.key.syscall, row.key.abi, row.count, row.restarts, row.errnos)));
  }
  return rows;
}

TEST(GuestNamedCalls, CountAsTheTracepointsDoAndLeaveOtherCallsAlone) {
  const ScratchCgroup cgroup;
  Workload workload(
      "errors 10 + seccomp 20 + restarted 5 + killed"
#ifdef __x86_64__
      " + int80 30"
#endif
      ,
      {.cgroup = &cgroup});
  const Args args{"syscalls", "--cgroup", cgroup.path(), "--syscall", "chdir,getpid,getpgid,readv"};
  Tracer named(args);
  // A second set of hooks would cost the first the calls that are under way, so this one keeps to the tracepoints.
  Tracer second(args);
  EXPECT_EQ(hooks_every_call(named.process().pid()), must_fall_back());
  EXPECT_TRUE(hooks_every_call(second.process().pid()));
  workload.run();
  const Report report = named.stop().summary;

  EXPECT_EQ(counts_by_row(report), counts_by_row(second.stop().summary));
  EXPECT_EQ(report.call("chdir").count, 60);
  EXPECT_EQ(report.call("chdir").errnos, (Amounts{{"ENOENT", 20}, {"ENOTDIR", 30}}));
  EXPECT_EQ(report.call("getpgid").count, 0);
  EXPECT_EQ(report.call("readv").restarts, 6);  // one is the killed reader's
  EXPECT_GT(report.call("readv").time_ns.at("asleep"), 0);
#ifdef __x86_64__
  EXPECT_EQ(report.sum([](const ReportKey& key) { return key.abi == "i386"; }).count, 30);
#endif
  EXPECT_EQ(report.lost_to("probe_skipped"), 0);
}

#ifdef __x86_64__
/// Puts a program that does nothing on the return of a kernel function, and takes it off.
void hook_briefly(const char* function) {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__load_vmlinux_btf(), btf__free);
  const auto code = std::to_array<bpf_insn>({{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}});
  bpf_prog_load_opts options{
      .sz = sizeof(options),
      .expected_attach_type = BPF_TRACE_FEXIT,
      .attach_btf_id = static_cast<__u32>(btf__find_by_name_kind(types.get(), function, BTF_KIND_FUNC))};
  const Fd program(bpf_prog_load(BPF_PROG_TYPE_TRACING, "rival", "GPL", code.data(), code.size(), &options));
  ASSERT_TRUE(Fd(bpf_raw_tracepoint_open(nullptr, program.get())));
}

TEST(GuestNamedCalls, OneWhoseExitIsDroppedCountsAsLost) {
  Workload workload("echo");
  workload.start();
  workload.poke();
  Tracer tracer({"syscalls", "-p", workload.pid_text(), "--syscall", "read"});
  // Each poke ends one read and begins the next. The first was under way at the start, and the last is at the end.
  for (int poke = 0; poke < 4; ++poke) {
    if (poke == 2) hook_briefly("__x64_sys_read");
    workload.poke();
  }
  const Report report = tracer.stop().summary;

  const int lost = is_preemptible_guest() ? 0 : 1;
  EXPECT_EQ(report.lost_to("probe_skipped"), lost);
  EXPECT_EQ(report.call("read").count, 3 - lost);
}

/// Each call of a recording in ftrace text, without what differs between two tracers.
std::vector<std::string> recorded_calls(const std::filesystem::path& file) {
  std::vector<std::string> calls;
  std::istringstream lines(read_text(file));
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t at = line.find(": sys_e"); at != std::string::npos) calls.push_back(line.substr(at + 2));
  }
  return calls;
}

TEST(GuestNamedCalls, RecordTheSameArgumentsAndResults) {
  const ScratchDir folder;
  const std::string program = build_dir() / "tests/workloads/workload32";
  const auto recorder = [&](const char* file) {
    return waitscope_command({"record", "-e", "syscalls", "--syscall", "close,execve", "--comm", "env,workload32", "-o",
                              folder / file, "--"});
  };
  // The outer one passes on its environment, which the inner one must not see.
  const Outcome outcome =
      run_program(recorder("all.txt") + Args{"sh", "-c", "unset WAITSCOPE_HOOK_ALL_CALLS; \"$@\"", "sh"} +
                      recorder("named.txt") + Args{"env", program},
                  [] {
                    setenv("WAITSCOPE_HOOK_ALL_CALLS", "1", 1);
                    setenv("WAITSCOPE_DEBUG", "1", 1);
                  });
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, testing::HasSubstr("hooking every call: WAITSCOPE_HOOK_ALL_CALLS is set"));
  EXPECT_THAT(outcome.err, testing::HasSubstr(is_preemptible_guest() ? "is preemptible" : "hooking only the named"));

  const std::vector<std::string> named = recorded_calls(folder / "named.txt");

  EXPECT_EQ(named, recorded_calls(folder / "all.txt"));
  EXPECT_THAT(named, testing::Contains(testing::HasSubstr("execve(\"" + program + "\"")));
  EXPECT_THAT(named, testing::Contains("sys_exit: NR 6 = -9 close: -1 EBADF").Times(10));
}
#endif

}  // namespace
}  // namespace waitscope::test
