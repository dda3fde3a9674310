// Runs the programs of tests/functions, and sets what they say of their calls against what waitscope says.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "support/tracer.hpp"

namespace waitscope::test {

/// How many calls there were of each `FUNCTION LABEL=VALUE...`, with the labels in order and without those that are
/// null. The word `never_returned` or `untimed` sets such calls apart.
using CallCounts = std::map<std::string, std::int64_t>;

CallCounts calls_told(const std::string& output);
/// With a `pid`, the rows must be by process.
CallCounts calls_counted(const Report& report, pid_t pid = 0);

std::string probed_path(const std::string& name);

/// `functions`, by process, function and field. It insists, since what a call costs depends on the machine.
Args functions_of(const Args& targets, const Args& fields = {});

/// A program that is ready to play its scene.
class Probed : public Child {
 public:
  explicit Probed(const Args& argv, const std::function<void()>& before_exec = {});

  std::string pid_text() const { return std::to_string(pid()); }
  /// Lets it go on until it pauses with this line.
  void play_until(const std::string& line);
  /// Lets it run to its end, and returns all that it printed. Throws unless it ends well.
  std::string finish();
};

/// The whole of what a tracer prints, once its scope has ended.
Trace await_end(Tracer& tracer);

struct ProbedRun {
  std::string name;  // of the program
  pid_t pid = 0;
  std::string output;
};

struct ProbedTrace : Trace {
  std::vector<ProbedRun> runs;
};

/// One `waitscope ARGS -p PIDS`, over programs that each play `scene`.
ProbedTrace trace_scene(const Args& args, const Args& programs, const Args& scene);
/// The same, which fails the running test unless each program's calls are counted as it told them.
ProbedTrace expect_calls_as_told(const Args& args, const Args& programs, const Args& scene);

}  // namespace waitscope::test
