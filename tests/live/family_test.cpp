// Which processes -p stands for: its children if asked, and never a later holder of the same number.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// A shell with a grandchild that is there from the start and makes 7 calls. Told to, it also starts a child that
/// makes 50, and an orphan that makes 300.
class Family : public testing::Test {
 protected:
  Family() { server.read_line(); }

  void serve() {
    for (int line = 0; line < 2; ++line) {
      server.write_line();
      server.read_line();
    }
  }

  static std::int64_t calls_in(const Report& report) {
    return report.sum([](const ReportKey& key) { return key.comm == "calls" && key.syscall == "getppid"; }).count;
  }

  const Args by_name = {"--by", "comm,syscall"};
  Child server{{"sh", "-c", R"(
    sh -c '"$0" calls 7; :' "$0"
    "$0" calls 50 </dev/null >/dev/null
    ( (sleep 0.1; exec "$0" calls 300) & ) </dev/null | cat >/dev/null
    echo served; read -r _)",
                workload_command("").front()}};
  const std::string pid = std::to_string(server.pid());
};

TEST_F(Family, ChildrenTakesInOldAndNewDescendantsAndOrphans) {
  Workload stranger("calls 1000");
  Tracer tracer(Args{"syscalls", "-p", pid, "--children"} + by_name);
  serve();
  stranger.run();

  EXPECT_EQ(calls_in(tracer.stop().summary), 357);
}

TEST_F(Family, WithoutItTheVerdictSaysWhoIsLeftOut) {
  Child tracer(waitscope_command({"sched", "-p", pid, "-i", "100ms", "-f", "json"}));
  EXPECT_THAT(tracer.read_line(), HasSubstr("-p leaves out 1 child process; trace with --children"));
  serve();
  tracer.signal(SIGINT);
  const std::string output = tracer.wait().out;

  EXPECT_THAT(output, HasSubstr("-p leaves out 4 child processes; trace with --children"));
  EXPECT_THAT(output, Not(HasSubstr("Healthy")));
}

TEST(Families, AWorkerOfAServerThatWasRecordedIsFoundByItsParent) {
  const ScratchDir folder;
  const std::string file = folder / "server.wscope";
  const Outcome recorded = run_program(waitscope_command(
      {"record", "-e", "sched,syscalls", "-o", file, "--", "sh", "-c",
       R"("$0" calls 1000; sh -c 'echo $$ >&2; sh -c "$0 calls 7; :"; :' "$0"; :)", workload_command("").front()}));
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  const Args read = {"syscalls", "-r", file, "-f", "json", "-p", recorded.err.substr(0, recorded.err.find('\n'))};

  const std::string alone = run_program(waitscope_command(read)).out;
  EXPECT_THAT(alone, HasSubstr("-p leaves out 1 child process"));
  // Each shell asks for its parent once.
  EXPECT_EQ(parse_trace(alone).summary.call("getppid").count, 1);
  const std::string whole = run_program(waitscope_command(read + Args{"--children"})).out;
  EXPECT_EQ(parse_trace(whole).summary.call("getppid").count, 2 + 7);
}

TEST(Families, AReusedPidIsNotFollowed) {
  // In a pid namespace of its own, the shell decides the next pid. Pid 1 keeps the trace from ending.
  const std::string script = R"(
    workload=$1; shift
    sleep 600 & first=$!
    "$@" -p "1,$first" >"$0" & tracer=$!
    until [ -s "$0" ]; do sleep 0.05; done
    kill $first; wait $first
    echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
    "$workload" calls 100 >/dev/null & [ $! = $first ] || exit 1
    wait $!; kill $tracer; wait $tracer; exit 0)";
  const ScratchDir folder;
  const Outcome outcome = run_program(Args{"unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c", script,
                                           folder / "out", workload_command("").front()} +
                                      waitscope_command({"syscalls", "-i", "50ms", "-f", "json"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;

  const Report report = parse_trace(read_text(folder / "out")).summary;
  EXPECT_GT(report.call("kill").count, 0);
  EXPECT_EQ(report.call("getppid").count, 0);
}

}  // namespace
}  // namespace waitscope::test
