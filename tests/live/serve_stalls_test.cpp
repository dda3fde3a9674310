// Stalls of every kind under `serve`: in its metrics, its log and its flight recordings.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>

#include "base/text.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/scratch_cgroup.hpp"
#include "support/served.hpp"
#include "support/tracer.hpp"
#include "support/why.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;

double stall_metric(const std::string& metrics, const std::string& name, const std::string& labels) {
  return metric_sum(metrics, "waitscope_stall_" + name, labels).value_or(0);
}

std::string reason_label(const std::string& reason) { return "reason=\"" + reason + '"'; }

struct LoggedFlight {
  std::string path;
  std::string verdict;
};

/// The first whose verdict has these words.
LoggedFlight await_flight(Served& served, const std::string& words) {
  const std::regex saved(R"(saved (\S+) \([^)]*\): (.*)\n)");
  LoggedFlight found;
  await("a recording that says " + words, [&] {
    const std::string log = served.process().errors_so_far();
    for (std::sregex_iterator line(log.begin(), log.end(), saved), end; line != end && found.path.empty(); ++line) {
      if (line->str(2).find(words) != std::string::npos) found = {line->str(1), line->str(2)};
    }
    return !found.path.empty();
  });
  return found;
}

WhyAnswer explain_flight(const LoggedFlight& flight) {
  const Outcome outcome = run_program(waitscope_command({"why", "-r", flight.path, "-f", "json"}));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return parse_why(outcome.out);
}

/// A scene of tests/stalls, which goes on for as long as this lives.
class HeldScene {
 public:
  explicit HeldScene(const std::string& name)
      : child_({"env", "WAITSCOPE_TEST_BUILD=" + build_dir().string(), source_dir() / "tests/stalls/run", "--hold",
                name}) {
    const std::string flags = child_.read_line();
    for (const std::string_view flag : split(flags, " ")) scope.emplace_back(flag);
    if (scope.size() < 2) throw std::runtime_error("the scene names no victim");
  }
  HeldScene(const HeldScene&) = delete;
  HeldScene& operator=(const HeldScene&) = delete;
  ~HeldScene() {
    child_.close_input();
    EXPECT_NO_THROW(child_.wait());
  }

  Args scope;

 private:
  Child child_;
};

struct ServedStall {
  std::string scene;
  std::string reason;
  std::string words;  // of the verdict
  bool has_culprit = true;
  std::string trigger = "40ms";  // well below the length of its stalls
};

void PrintTo(const ServedStall& stall, std::ostream* out) { *out << stall.scene; }

class ServeStall : public testing::TestWithParam<ServedStall> {};

TEST_P(ServeStall, IsCountedAndSavedWithTheVerdictOfWhy) {
  const ServedStall& stall = GetParam();
  const HeldScene scene(stall.scene);
  const ScratchDir flights;
  Served served(scene.scope +
                Args{"--flight-dir", flights.path(), "--trigger", stall.trigger, "--flight-window", "1s"});
  const LoggedFlight flight = await_flight(served, stall.words);
  await("the stall's series", [&] {
    const std::string metrics = served.metrics();
    const auto seconds = [&](const char* name) { return stall_metric(metrics, name, reason_label(stall.reason)); };
    return seconds("seconds_sum") + seconds("longest_pending_seconds") > 0.2 &&
           (!stall.has_culprit || seconds("blame_seconds_total") > 0.2);
  });
  served.stop();

  const WhyAnswer answer = explain_flight(flight);
  SCOPED_TRACE(answer.digest);
  ASSERT_FALSE(answer.findings.empty());
  EXPECT_THAT(flight.verdict, HasSubstr(answer.findings.front().text));
}

INSTANTIATE_TEST_SUITE_P(Light, ServeStall,
                         testing::Values(ServedStall{"mutex_timer", "lock", "hold_mutex_asleep"},
                                         ServedStall{"slow_remote", "peer", "remote slept on a timer"}),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Heavy, ServeStall,
                         testing::Values(ServedStall{"deadlock", "lock", "This is a deadlock"},
                                         ServedStall{"io_limit", "disk", "table.dat", false},
                                         ServedStall{"full_pipe", "backpressure", "reader slept on a timer"},
                                         ServedStall{"sigstop", "stopped", "stopper"},
                                         ServedStall{"frozen", "stopped", "was frozen", false},
                                         ServedStall{"java_monitor", "lock", "holder slept on a timer"},
                                         ServedStall{"python_lock", "lock", "holder slept on a timer"},
                                         ServedStall{"postgres_row_released", "lock", "PostgreSQL lock"},
                                         ServedStall{"redis_keys_veth", "peer", "redis-server", true, "10ms"},
                                         ServedStall{"unix_request_held", "peer", "store slept on a timer"},
                                         ServedStall{"dead_remote", "peer", "to connect to 10.0.1.9:7001", false}),
                         testing::PrintToStringParamName());

class ServeIdle : public testing::TestWithParam<std::string> {};

TEST_P(ServeIdle, IsNoStall) {
  const HeldScene scene(GetParam());
  const ScratchDir flights;
  Served served(scene.scope + Args{"--flight-dir", flights.path(), "--trigger", "200ms"});
  const std::int64_t started_ns = now_ns();
  await("a few visits", [&] { return now_ns() - started_ns > 2500 * ms; });
  const std::string metrics = served.metrics();
  const std::string log = served.stop().err;

  // An emulated machine can keep anybody from a CPU for that long.
  EXPECT_THAT(log, testing::Not(testing::ContainsRegex("for (a lock|replies)|to write to|held up")));
  for (const char* reason : {"lock", "peer", "backpressure", "unexplained"}) {
    EXPECT_LT(stall_metric(metrics, "longest_pending_seconds", reason_label(reason)), 0.2) << reason;
    EXPECT_LT(stall_metric(metrics, "seconds_sum", reason_label(reason)), 0.5) << reason;
  }
  if (GetParam() == "long_poll") EXPECT_GT(stall_metric(metrics, "seconds_sum", reason_label("long_poll")), 1);
}

INSTANTIATE_TEST_SUITE_P(Heavy, ServeIdle,
                         testing::Values("long_poll", "event_loop", "thread_pool", "idle_children", "slow_client",
                                         "subscriber", "tail", "spare_sockets", "postgres_idle", "redis_idle",
                                         "nginx_idle", "java_idle", "go_idle"),
                         [](const auto& scene) { return scene.param; });

Args with_only_the_probes_privileges() {
  return Args{"setpriv", "--bounding-set=-all,+bpf,+perfmon", "--inh-caps=-all"} + waitscope_command({});
}

TEST(ServeStalls, AMutexIsALockAlsoWhereFramesMayNotBeRead) {
  const HeldScene scene("mutex_timer");
  const ScratchDir flights;
  Served served(with_only_the_probes_privileges(),
                scene.scope + Args{"--flight-dir", flights.path(), "--trigger", "40ms"}, {});
  EXPECT_THAT(await_flight(served, "(pthread mutex)").verdict, HasSubstr("holder slept on a timer"));
  served.metrics();
  EXPECT_THAT(served.stop().err, HasSubstr("CAP_SYS_PTRACE"));
}

TEST(ServeStalls, ALockShowsWhileItIsHeldAndCountsOnceAfterWithOnlyTheProbesPrivileges) {
  const ScratchCgroup top;
  const ScratchCgroup shop(top, "shop.service");
  const ScratchCgroup backup(top, "backup.service");
  const ScratchDir folder;
  Served served(with_only_the_probes_privileges(),
                {"--cgroup", shop.path(), "--flight-dir", folder / "flights", "--trigger", "100ms"}, {});
  Child holder({"flock", folder / "a.lock", "sh", "-c", "echo held; read line"}, [&] { backup.add(0); });
  holder.read_line();
  const std::int64_t asked_ns = now_ns();
  Child victim({"flock", folder / "a.lock", "true"}, [&] { shop.add(0); });

  const LoggedFlight flight = await_flight(served, "a.lock");
  EXPECT_THAT(flight.path, testing::EndsWith("-pending.wscope"));
  EXPECT_THAT(flight.verdict, testing::AllOf(HasSubstr("held by flock"), HasSubstr("The lock is still held.")));
  const std::string series = "cgroup=\"" + shop.path() + "\"," + reason_label("lock");
  double age = 0;
  await("its age", [&] { return (age = stall_metric(served.metrics(), "longest_pending_seconds", series)) > 1; });
  EXPECT_EQ(stall_metric(served.metrics(), "seconds_count", series), 0);

  holder.write_line();
  victim.wait();
  const double longest = static_cast<double>(now_ns() - asked_ns) / 1e9;
  std::string metrics;
  await("its end", [&] { return stall_metric(metrics = served.metrics(), "seconds_sum", series) >= age; });
  const double seconds = stall_metric(metrics, "seconds_sum", series);
  EXPECT_LE(seconds, longest);
  EXPECT_EQ(stall_metric(metrics, "seconds_count", series) -
                stall_metric(metrics, "seconds_bucket", series + ",le=\"0.125\""),
            1);
  EXPECT_EQ(stall_metric(metrics, "longest_pending_seconds", series), 0);
  EXPECT_NEAR(
      stall_metric(metrics, "blame_seconds_total", "culprit_cgroup=\"" + backup.path() + "\"," + reason_label("lock")),
      seconds, seconds / 10);
  served.stop();
}

}  // namespace
}  // namespace waitscope::test
