#include "support/tracer.hpp"

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "support/kernel.hpp"
#include "support/paths.hpp"

namespace waitscope::test {
namespace {

Args with_json_intervals(const Args& args) {
  if (std::ranges::find(args, "-i") != args.end()) return args + Args{"-f", "json"};
  return args + Args{"-f", "json", "-i", "100ms"};
}

void require_status(const Outcome& outcome, int status) {
  if (outcome.status == status) return;
  throw std::runtime_error("waitscope ended with status " + std::to_string(outcome.status) + ", not " +
                           std::to_string(status) + ": " + outcome.err);
}

}  // namespace

Args waitscope_command(const Args& args) { return Args{build_dir() / "waitscope"} + args; }

Tracer::Tracer(const Args& args, const std::function<void()>& before_exec)
    : child_(waitscope_command(with_json_intervals(args)), before_exec) {
  child_.read_line();
}

Report Tracer::await_interval(const std::function<bool(const Report&)>& matches) {
  for (int intervals = 0; intervals < 200;) {
    Report report = parse_report(child_.read_line());
    if (report.kind.starts_with("slow_")) continue;
    if (matches(report)) return report;
    ++intervals;
  }
  throw std::runtime_error("no interval showed what the test waits for");
}

Trace Tracer::stop() {
  child_.signal(SIGINT);
  const Outcome outcome = child_.wait();
  require_status(outcome, 0);
  return parse_trace(outcome.out);
}

CommandTrace trace_command(const Args& args, const Args& command, int status) {
  const ScratchDir folder;
  const Outcome outcome = run_program(waitscope_command(args + Args{"-o", folder / "trace.json", "--"} + command));
  require_status(outcome, status);
  return {parse_trace(read_text(folder / "trace.json")), outcome, parse_figures(outcome.out)};
}

testing::AssertionResult counts_exactly(std::int64_t counted, std::int64_t expected, const Report& report) {
  // One missed switch can cost two spans: the one that it ends and the one that it starts.
  const std::int64_t unseen = report.lost_to("probe_skipped") + report.lost_to("no_task_storage");
  const std::int64_t excused =
      std::min(2 * report.lost_to("missed_switch"), 2 + expected / 100) + std::min(unseen, 1 + expected / 10'000);
  if (counted <= expected && counted + excused >= expected) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "counted " << counted << " of " << expected << ", and lost "
                                     << testing::PrintToString(report.lost);
}

}  // namespace waitscope::test
