#include <fmt/core.h>

#include <filesystem>

#include "bench/contenders.hpp"
#include "bench/report.hpp"
#include "bench/sections.hpp"
#include "bench/servers.hpp"
#include "support/child.hpp"

namespace waitscope::bench {
namespace {

constexpr double kAttachLimitMs = 2000;

/// The program of callee/main.cpp, on the measured CPU.
class Callee {
 public:
  Callee() : child_({path()}, [] { move_to(Cpus::measured); }) { burst("pushing"); }

  static std::string path() { return std::filesystem::canonical("/proc/self/exe").replace_filename("bench_callee"); }
  pid_t pid() const { return child_.pid(); }
  double burst(const std::string& function) {
    child_.write_line(function);
    return std::stod(child_.read_line());
  }

 private:
  test::Child child_;
};

void measure_callee(const Options& options, const std::string& title, const std::string& function, bool has_fields) {
  Callee callee;
  const pid_t pid = callee.pid();
  const auto contenders = options.chosen(
      has_fields ? std::vector{waitscope_function(function, pid, {"order->id", "order->items", "order->user->tier"}),
                               bpftrace_order_fields(Callee::path(), function, pid)}
                 : std::vector{waitscope_function(function, pid), funclatency(function, pid)});
  const auto costs = run_rounds(contenders, {{[&] { return callee.burst(function); }, 20}}, options.rounds.value_or(9));
  print_costs("Nanoseconds added to a call " + title, costs[0], {{"funclatency", 1}, {"bpftrace", 0.8}});
}

void measure_attaching(const Options& options) {
  if (options.chosen({waitscope_function("", 0)}).empty()) return;
  const test::Outcome built = test::run_program({test::source_dir() / "scripts/debug-server", "--cached", "postgres"});
  const bool has_fields = built.status == 0;
  const Postgres server(has_fields ? built.out.substr(0, built.out.find('\n')) : "");
  // Debian's own build names only the functions that it exports.
  Contender contender = has_fields ? waitscope_function("exec_simple_query", server.pid(), {"query_string"})
                                   : waitscope_function("PortalRun", server.pid());
  // Its first table comes only once every probe is in place, whereas some hooks are there before a file is read.
  contender.command.insert(contender.command.end(), {"--children", "-i", "10ms"});
  std::vector<double> starts_ms;
  for (int round = 0; round < options.rounds.value_or(5); ++round) {
    const double start_s = now_s();
    Process tracer(contender.label, contender.command, Cpus::others);
    const auto has_printed = [&](const std::string& text) { return tracer.output().find(text) != std::string::npos; };
    tracer.await("attach", [&] { return has_printed("\"rows\""); });
    starts_ms.push_back((now_s() - start_s) * 1e3);
    server.burst();
    tracer.interrupt(false);
    if (!has_printed(contender.proof)) tracer.fail("counted no query");
  }
  print_heading("Milliseconds until attached to PostgreSQL", "first", "median");
  print_row(has_fields ? "built with -O2 -g, with a field" : "Debian's, without fields",
            fmt::format("{:.0f}", starts_ms.at(0)), fmt::format("{:.0f}", median(starts_ms)),
            verdict(median(starts_ms), kAttachLimitMs, " ms"));
  if (!has_fields) fmt::print("  `scripts/debug-server postgres` builds one with debug information.\n");
}

}  // namespace

void measure_functions(const Options& options) {
  // The kernel emulates a push, and steps most other instructions and every return, which takes a second trap.
  for (const bool has_fields : {false, true}) {
    const std::string title = has_fields ? "with three fields, of a function that " : "of a function that ";
    measure_callee(options, title + "starts with a push, and is only called directly", "pushing", has_fields);
    measure_callee(options, title + "starts with a load, and is only called directly", "plain", has_fields);
    measure_callee(options, title + "starts with a push, and is called through a pointer", "pointed_to", has_fields);
  }
  measure_attaching(options);
}

}  // namespace waitscope::bench
