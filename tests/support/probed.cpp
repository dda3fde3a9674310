#include "support/probed.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <set>
#include <sstream>
#include <stdexcept>

#include "support/paths.hpp"

namespace waitscope::test {
namespace {

void add_calls(CallCounts& calls, std::string function, const std::set<std::string>& words, std::int64_t count) {
  for (const std::string& word : words) function += " " + word;
  if (count != 0) calls[function] += count;
}

}  // namespace

CallCounts calls_told(const std::string& output) {
  CallCounts calls;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream stream(line);
    std::int64_t count = 0;
    std::string function;
    if (!(stream >> count >> function)) continue;
    add_calls(calls, function, {std::istream_iterator<std::string>(stream), {}}, count);
  }
  return calls;
}

CallCounts calls_counted(const Report& report, pid_t pid) {
  CallCounts calls;
  for (const ReportRow& row : report.rows) {
    if (pid != 0 && row.key.pid != pid) continue;
    std::set<std::string> words;
    for (const auto& [label, value] : row.key.values) {
      if (value != "null") words.insert(label + "=" + value);
    }
    const auto with = [&](const char* outcome) {
      std::set<std::string> all = words;
      all.insert(outcome);
      return all;
    };
    add_calls(calls, row.key.function, words, row.count);
    add_calls(calls, row.key.function, with("never_returned"), row.never_returned);
    add_calls(calls, row.key.function, with("untimed"), row.untimed);
  }
  return calls;
}

std::string probed_path(const std::string& name) { return build_dir() / "tests/functions" / name; }

Args functions_of(const Args& targets, const Args& fields) {
  Args args = Args{"functions", "--force", "--by", fields.empty() ? "process,function" : "process,function,field"};
  for (const std::string& field : fields) args.push_back("--field=" + field);
  return args + targets;
}

Probed::Probed(const Args& argv, const std::function<void()>& before_exec) : Child(argv, before_exec) { read_line(); }

void Probed::play_until(const std::string& line) {
  write_line();
  while (read_line() != line) {
  }
}

std::string Probed::finish() {
  close_input();
  const Outcome outcome = wait();
  if (outcome.status == 0) return outcome.out;
  throw std::runtime_error("the program ended with status " + std::to_string(outcome.status) + ": " + outcome.err);
}

Trace await_end(Tracer& tracer) {
  const Outcome outcome = tracer.process().wait();
  if (outcome.status == 0) return parse_trace(outcome.out);
  throw std::runtime_error("waitscope ended with status " + std::to_string(outcome.status) + ": " + outcome.err);
}

ProbedTrace trace_scene(const Args& args, const Args& programs, const Args& scene) {
  std::deque<Probed> probed;
  Args scope;
  for (const std::string& name : programs) {
    scope = scope + Args{"-p", probed.emplace_back(Args{probed_path(name)} + scene).pid_text()};
  }
  Tracer tracer(args + scope);
  std::vector<ProbedRun> runs;
  for (std::size_t i = 0; i < programs.size(); ++i) runs.push_back({programs[i], probed[i].pid(), probed[i].finish()});
  return {await_end(tracer), runs};
}

ProbedTrace expect_calls_as_told(const Args& args, const Args& programs, const Args& scene) {
  ProbedTrace trace = trace_scene(args, programs, scene);
  for (const ProbedRun& run : trace.runs) {
    const CallCounts told = calls_told(run.output);
    EXPECT_FALSE(told.empty()) << run.name;
    EXPECT_THAT(calls_counted(trace.summary, run.pid), testing::ContainerEq(told)) << run.name;
  }
  return trace;
}

}  // namespace waitscope::test
