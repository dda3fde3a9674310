// `functions` on programs that take long to build, or a large compiler.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>

#include <csignal>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/probed.hpp"

namespace waitscope::test {
namespace {

std::string output_of_success(const Args& argv) {
  const Outcome outcome = run_program(argv);
  if (outcome.status != 0) throw std::runtime_error(argv.front() + " failed: " + outcome.err);
  return outcome.out;
}

std::string debug_server(const std::string& name) {
  const std::string line = output_of_success({source_dir() / "scripts/debug-server", name});
  return line.substr(0, line.find('\n'));
}

Args slow_values(const Trace& trace, const std::string& label) {
  Args values;
  for (const ReportRow& call : trace.slow) values.push_back(call.key.values.at(label));
  return values;
}

TEST(LongFunctions, RedisGivesItsSlowCommandsByName) {
  const ScratchDir folder;
  const std::string socket = folder / "socket";
  Child server({debug_server("redis-server"), "--port", "0", "--unixsocket", socket, "--save", "", "--dir",
                folder.path(), "--enable-debug-command", "yes"});
  const auto ask = [&](const Args& command) { output_of_success(Args{"redis-cli", "-s", socket} + command); };
  await("Redis", [&] { return run_program({"redis-cli", "-s", socket, "ping"}).out == "PONG\n"; });
  ask({"debug", "populate", "500000"});

  // processCommand looks the command up, so at its entry `c->cmd` is still null.
  const std::string name = "c->cmd->fullname@exit";
  Tracer tracer({"functions", "-p", std::to_string(server.pid()), "processCommand", "--slower", "10ms", "--field", name,
                 "--by", "field"});
  ask({"-r", "100", "set", "key", "value"});
  ask({"debug", "sleep", "0.05"});
  ask({"-r", "30", "config", "get", "port"});
  ask({"keys", "*a*b*c*"});
  const Trace trace = tracer.stop();

  EXPECT_THAT(slow_values(trace, name), testing::IsSupersetOf({"\"debug\"", "\"keys\""}));
  CallCounts counts;
  for (const ReportRow& row : trace.summary.rows) counts[row.key.values.at(name)] += row.count;
  EXPECT_EQ(counts, (CallCounts{{"\"set\"", 100}, {"\"debug\"", 1}, {"\"config|get\"", 30}, {"\"keys\"", 1}}));
}

TEST(LongFunctions, PostgresGivesItsSlowQueriesByTheirText) {
  const std::string programs = "/usr/lib/postgresql/15/bin/";
  const Args as_nobody = {"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=QUIT"};
  const ScratchDir folder;
  // The cache may be closed to other users.
  std::filesystem::copy_file(debug_server("postgres"), folder / "postgres");
  output_of_success({"chown", "nobody", folder.path()});
  output_of_success(as_nobody + Args{programs + "initdb", "--no-sync", "--no-locale", "--auth=trust",
                                     "--username=postgres", folder / "data"});
  Child server(
      as_nobody + Args{folder / "postgres", "-D", folder / "data", "-h", "", "-k", folder.path(), "-c", "jit=off"}, [] {
        // It leaves shared memory behind when it is killed.
        enter_private_mounts();
        checked(unshare(CLONE_NEWIPC), "unshare");
        checked(mount("none", "/dev/shm", "tmpfs", 0, nullptr), "mount");
      });
  await("PostgreSQL", [&] { return server.errors_so_far().find("ready to accept") != std::string::npos; });

  Tracer tracer({"functions", "-p", std::to_string(server.pid()), "--children", "exec_simple_query", "--slower", "40ms",
                 "--field", "query_string", "--by", "function,field"});
  const Args psql = {programs + "psql", "-X", "-h", folder.path(), "-U", "postgres"};
  const std::string sleepy = "SELECT pg_sleep(0.1)";
  const std::string busy = "SELECT count(*) FROM generate_series(1, 3000000)";
  output_of_success(psql + Args{"-c", "SELECT 1", "-c", sleepy, "-c", "SELECT 1"});
  // An error leaves by longjmp.
  output_of_success(psql + Args{"-c", "SELECT 1/0", "-c", busy});
  const Trace trace = tracer.stop();

  EXPECT_THAT(slow_values(trace, "query_string"), testing::IsSupersetOf({'"' + sleepy + '"', '"' + busy + '"'}));
  const auto call = [](const std::string& query) { return "exec_simple_query query_string=\"" + query + '"'; };
  EXPECT_EQ(calls_counted(trace.summary),
            (CallCounts{{call("SELECT 1"), 2},
                        {call(sleepy), 1},
                        {call(busy), 1},
                        {"exec_simple_query never_returned query_string=\"SELECT 1/0\"", 1}}));
  server.signal(SIGINT);
  EXPECT_EQ(server.wait().status, 0);
}

TEST(LongFunctions, RustGivesItsFieldsAndItsPanics) {
  const ScratchDir folder;
  Args builds;
  for (const std::string level : {"0", "2"}) {
    output_of_success({"/usr/bin/rustc", "-g", "-Copt-level=" + level, "-o",
                       builds.emplace_back(folder / ("crab-O" + level)),
                       source_dir() / "tests/functions/programs/crab.rs"});
  }
  expect_calls_as_told(
      functions_of({"crab::shop::place"}, {"order->id", "order->tier", "change", "order->items@exit", "retval"}),
      builds, {});
}

}  // namespace
}  // namespace waitscope::test
