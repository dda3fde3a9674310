// Whose calls are counted, in which files, and where their time went.
#include <gmock/gmock.h>
#include <sys/mount.h>

#include <csignal>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/probed.hpp"

namespace waitscope::test {
namespace {

using testing::ContainerEq;

const Args work_by_caller = functions_of({"tasks::work"}, {"who"});
const Args bits_of_orders =
    functions_of({"values::inspect"}, {"order->is_gift", "order->change", "order->wide", "order->mood"});

// Each kernel attaches and detaches probes in its own way. One run tries every kind, since a guest is slow to load
// them.
TEST(GuestFunctions, OfAProgramOfUsdtAndOfTheKernelAreCountedAndThenLeftAsTheyWere) {
  Probed worker({probed_path("tasks"), "twice"});
  Probed outsider({probed_path("tasks"), "twice"});
  Probed marker({probed_path("tasks"), "usdt"});
  Probed sender({probed_path("sender"), "send"});
  const Args in_programs{"tasks::work", "usdt:tasks:begin..end", "usdt:tasks:tick"};
  const Args probes = guest_has_fentry() ? functions_of(in_programs + Args{"kernel:tcp_sendmsg"},
                                                        {"who", "size", "sk->sk_wmem_queued", "retval"})
                                         : functions_of(in_programs, {"who"});
  Tracer tracer(probes + Args{"-p", worker.pid_text() + "," + marker.pid_text() + "," + sender.pid_text()});
  for (Probed* program : {&worker, &outsider, &marker}) program->play_until("halfway");
  const std::string sent = guest_has_fentry() ? sender.finish() : "";
  const Report summary = tracer.stop().summary;
  outsider.finish();
  const std::string worked = worker.finish();
  const std::string marked = marker.finish();

  EXPECT_THAT(calls_counted(summary), ContainerEq(calls_told(sent + "5 usdt:tasks:tick\n5 usdt:tasks:begin..end\n" +
                                                             worked.substr(0, worked.find("halfway")))));
  EXPECT_THAT(marked, testing::EndsWith("semaphores=0\n"));
}

TEST(GuestFunctions, AThreadThatIsPreemptedInsideAProbeCostsNobodyACall) {
  expect_calls_as_told(work_by_caller + Args{"--force"}, {"tasks"}, {"preempted"});
}

TEST(HeavyFunctionScope, OnlyTheScopesAreCountedAndItsProgramOutlivesTheProbes) {
  Probed inside({probed_path("tasks"), "twice"});
  Probed outside({probed_path("tasks"), "twice"});
  Tracer tracer(work_by_caller + Args{"-p", inside.pid_text()});
  inside.play_until("halfway");
  outside.play_until("halfway");
  const Trace trace = tracer.stop();
  outside.finish();
  const std::string output = inside.finish();

  EXPECT_THAT(calls_counted(trace.summary), ContainerEq(calls_told(output.substr(0, output.find("halfway")))));
}

TEST(HeavyFunctionScope, UsdtProbesCountAloneAndInPairsAndTheirSemaphoresAreRestored) {
  Probed program({probed_path("tasks"), "usdt"});
  Tracer tracer(functions_of({"usdt:tasks:tick", "usdt:tasks:begin..end"}, {"arg0", "arg1"}) +
                Args{"-p", program.pid_text()});
  program.play_until("halfway");
  const Report summary = tracer.stop().summary;
  const std::string output = program.finish();

  EXPECT_THAT(calls_counted(summary), ContainerEq(calls_told(output)));
  EXPECT_EQ(summary.function("usdt:tasks:tick").instants, 5);
  EXPECT_GE(summary.function("usdt:tasks:begin..end").sum_ns, 5 * 20 * ms);
  EXPECT_THAT(output, testing::EndsWith("semaphores=0\n"));
}

TEST(HeavyFunctionScope, PairsOfUsdtProbesNest) {
  expect_calls_as_told(functions_of({"usdt:tasks:begin..end"}, {"arg0"}), {"tasks"}, {"nested_pairs"});
}

TEST(HeavyFunctionScope, ACommandsChildrenAreCounted) {
  const CommandTrace trace =
      trace_command(functions_of({"tasks::work", "tasks::split"}, {"who"}), {probed_path("tasks"), "fork"});

  EXPECT_THAT(calls_counted(trace.summary), ContainerEq(calls_told(trace.outcome.out)));
}

TEST(HeavyFunctionScope, AProcesssChildrenAreCountedOnlyIfAsked) {
  const ProbedTrace family = trace_scene(work_by_caller + Args{"--children"}, {"tasks"}, {"fork"});
  const ProbedTrace parent = trace_scene(work_by_caller, {"tasks"}, {"fork"});

  EXPECT_EQ(calls_counted(family.summary), (CallCounts{{"tasks::work who=1", 15}, {"tasks::work who=2", 30}}));
  EXPECT_EQ(calls_counted(parent.summary), (CallCounts{{"tasks::work who=1", 15}}));
}

TEST(HeavyFunctionScope, AProcessWhoseMainThreadHasExitedIsProbed) {
  Probed program({probed_path("tasks"), "headless"});
  program.play_until("alone");
  await("the main thread to exit", [&] { return !std::filesystem::exists("/proc/" + program.pid_text() + "/exe"); });
  Tracer tracer(work_by_caller + Args{"-p", program.pid_text()});
  const std::string output = program.finish();

  EXPECT_THAT(calls_counted(await_end(tracer).summary), ContainerEq(calls_told(output)));
}

TEST(HeavyFunctionScope, EachThreadHasItsOwnCalls) {
  const ProbedTrace trace =
      trace_scene({"functions", "--force", "--by", "thread", "tasks::work"}, {"tasks"}, {"threads"});

  std::vector<std::int64_t> counts;
  for (const ReportRow& row : trace.summary.rows) counts.push_back(row.count);
  EXPECT_THAT(counts, testing::UnorderedElementsAre(200, 201, 202, 203));
}

TEST(HeavyFunctionScope, ACallUnderWayAtTheEndIsInNoRow) {
  Probed program({probed_path("tasks"), "linger"});
  Tracer tracer(functions_of({"tasks::linger"}) + Args{"-p", program.pid_text()});
  program.play_until("inside");
  const Report summary = tracer.stop().summary;
  program.finish();

  EXPECT_EQ(calls_counted(summary), CallCounts{});
  EXPECT_THAT(summary.unreturned, testing::ElementsAre(testing::Field(&ReportKey::function, "tasks::linger")));
}

TEST(HeavyFunctionScope, TwoTracersShareAFunctionAndOneMayBeKilled) {
  Probed program({probed_path("tasks"), "twice"});
  const Args args = work_by_caller + Args{"-p", program.pid_text()};
  Tracer first(args);
  Tracer second(args);
  std::int64_t counted = 0;
  program.play_until("halfway");
  first.await_interval([&](const Report& report) { return (counted += report.total().count) >= 806; });
  first.process().signal(SIGKILL);
  first.process().wait();
  const std::string output = program.finish();

  EXPECT_EQ(counted, 806);
  EXPECT_THAT(calls_counted(await_end(second).summary), ContainerEq(calls_told(output)));
}

TEST(HeavyFunctionFiles, ALibraryIsProbedOnceItIsLoaded) {
  Probed program({probed_path("tasks"), "plugin", probed_path("plugin.so")});
  // It matches a function of the program too, since a target that matches nothing is refused.
  Tracer tracer(functions_of({"*work"}, {"arg0"}) + Args{"-p", program.pid_text()});
  program.write_line();
  tracer.await_interval([](const Report& report) { return report.total().count > 0; });
  program.finish();

  EXPECT_EQ(calls_counted(await_end(tracer).summary)["plugin_work arg0=1"], 40);
}

TEST(HeavyFunctionFiles, ALibraryNamedByItsPathIsProbedFromItsFirstCall) {
  const std::string library = probed_path("plugin.so");
  expect_calls_as_told(functions_of({library + ":plugin_work"}, {"phase"}), {"tasks"}, {"plugin", library});
}

TEST(HeavyFunctionFiles, ASeparateDebugFileGivesNamesAndFields) {
  expect_calls_as_told(bits_of_orders, {"stripped"}, {"bits"});
}

TEST(HeavyFunctionFiles, AProgramAndItsDebugFileAreFoundInAnotherMountNamespace) {
  const ScratchDir folder;
  Probed program({folder / "stripped", "bits"}, [&] {
    enter_private_mounts();
    checked(mount("none", folder.path().c_str(), "tmpfs", 0, nullptr), "mount");
    for (const char* name : {"stripped", "stripped.debug"})
      std::filesystem::copy_file(probed_path(name), folder / name);
  });
  Tracer tracer(bits_of_orders + Args{"-p", program.pid_text()});
  const std::string output = program.finish();

  EXPECT_THAT(calls_counted(await_end(tracer).summary), ContainerEq(calls_told(output)));
}

TEST(HeavyFunctionTime, IsSplitIntoASleepALockAndASpin) {
  const ProbedTrace trace =
      expect_calls_as_told(functions_of({"tasks::sleeps", "tasks::locks", "tasks::spins"}), {"tasks"}, {"waits"});
  const std::int64_t most_ns = parse_figures(trace.runs[0].output).at("each_ns") * 8 / 10;
  const ReportRow sleeps = trace.summary.function("tasks::sleeps");
  const ReportRow locks = trace.summary.function("tasks::locks");
  const ReportRow spins = trace.summary.function("tasks::spins");

  EXPECT_GT(sleeps.time_ns.at("asleep"), most_ns);
  EXPECT_GT(sleeps.reasons_ns.at("timer"), most_ns);
  EXPECT_EQ(sleeps.reasons_ns.at("lock"), 0);
  EXPECT_GT(locks.time_ns.at("asleep"), most_ns);
  EXPECT_GT(locks.reasons_ns.at("lock"), most_ns);
  EXPECT_EQ(locks.reasons_ns.at("timer"), 0);
  EXPECT_GT(spins.time_ns.at("running"), most_ns);
  EXPECT_GT(spins.reasons_ns.at("running"), most_ns);
  EXPECT_EQ(spins.time_ns.at("asleep"), 0);
}

TEST(HeavyFunctionTime, ASlowCallIsPrintedWithItsFields) {
  const CommandTrace trace = trace_command({"functions", "--force", "shop::place", "--slower", "10ms", "--field",
                                            "order->id", "--field", "order->state@both"},
                                           {probed_path("shop"), "300"});

  EXPECT_EQ(trace.summary.total().count, 300);
  // A busy machine may slow other calls too, or keep an order from coming in time for the lock.
  std::vector<ReportRow> locked = trace.slow;
  std::erase_if(locked, [](const ReportRow& call) { return call.reasons_ns.at("lock") == 0; });
  ASSERT_FALSE(locked.empty());
  for (const ReportRow& call : locked) {
    EXPECT_GT(call.sum_ns, 10 * ms);
    EXPECT_THAT(call.key.values.at("order->id"), testing::AnyOf("100", "200", "300"));
    EXPECT_EQ(call.key.values.at("order->state"), "\"NEW\"");
    EXPECT_EQ(call.key.values.at("order->state@exit"), "\"PLACED\"");
  }
}

TEST(HeavyFunctionTime, ARecordingGivesTheLiveTables) {
  const ScratchDir folder;
  const std::string file = folder / "shop.wscope";
  const Args fields = {"--field", "order->user->tier", "--field", "order->state@exit"};
  const Args table = {"functions", "--by", "function,field", probed_path("shop") + ":shop::place",
                      probed_path("shop") + ":shop::price"};
  // The live tables follow the recorder into its command, and their probes are in the file as the recorder reads it.
  const CommandTrace live = trace_command(
      table + fields + Args{"--force"},
      waitscope_command({"record", "--force", "-e", "sched,function:shop::place,function:shop::price", "-o", file}) +
          fields + Args{"--", probed_path("shop"), "200"});
  const Outcome read = run_program(waitscope_command(table + fields + Args{"-r", file, "-f", "json"}));
  ASSERT_EQ(read.status, 0) << read.err;
  const Report recorded = parse_trace(read.out).summary;

  EXPECT_EQ(live.summary.total().count, 400);
  EXPECT_THAT(calls_counted(recorded), ContainerEq(calls_counted(live.summary)));
}

}  // namespace
}  // namespace waitscope::test
