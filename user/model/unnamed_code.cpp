#include "model/unnamed_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "base/text.hpp"
#include "model/explanation.hpp"

namespace waitscope {
namespace {

struct JitRuntime {
  std::string_view code;
  std::array<std::string_view, 2> files;  // how their names start
  std::string_view remedy;                // {0} is the pid
};

/// The last stands for any other.
constexpr auto jit_runtimes = std::to_array<JitRuntime>({
    {"Java's methods",
     {"libjvm.so", "libjli.so"},
     "run `jcmd {0} Compiler.perfmap` just before tracing; a live `stacks` or `why` also reads the map that "
     "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit writes as Java exits"},
    {"JavaScript's functions",
     {"node", "libnode.so"},
     "start node with --perf-basic-prof --interpreted-frames-native-stack"},
    {".NET's methods",
     {"libcoreclr.so", "libclrjit.so"},
     "start it with DOTNET_PerfMapEnabled=1 DOTNET_ReadyToRun=0 in its environment"},
    {"functions made at run time", {}, "have their runtime list them in /tmp/perf-{0}.map"},
});

constexpr std::size_t max_unnamed_file_notes = 3;

bool is_worth_a_note(std::uint64_t weight, std::uint64_t of) { return weight > 0 && weight >= of / 10; }

std::string_view file_name_of(const Frame& frame) {
  return std::string_view(frame.module).substr(frame.module.rfind('/') + 1);
}

std::optional<std::size_t> runtime_of(const Frame& frame) {
  const std::string_view name = file_name_of(frame);
  for (std::size_t row = 0; row + 1 < jit_runtimes.size(); ++row) {
    for (const std::string_view file : jit_runtimes.at(row).files) {
      if (name.starts_with(file) && (name.size() == file.size() || name[file.size()] == '.')) return row;
    }
  }
  return {};
}

}  // namespace

void UnnamedCode::add(const Stack* stack, std::optional<std::int32_t> pid, std::uint64_t weight) {
  if (stack == nullptr) return;
  weight_ += weight;
  std::optional<std::size_t> runtime;
  std::set<std::string_view> files;
  bool is_generated = false;
  bool runs_python = false;
  bool runs_v8 = false;
  bool has_listed = false;
  const std::string* module = nullptr;
  for (const Frame& frame : stack->frames) {
    if (frame.in_kernel) break;
    // A profile has millions of frames, in runs of one module.
    if (module == nullptr || *module != frame.module) {
      module = &frame.module;
      if (!runtime) runtime = runtime_of(frame);
      has_listed |= frame.module == "[jit]";
    }
    runs_python |= frame.name == "_PyEval_EvalFrameDefault";
    runs_v8 |= frame.name == "Builtins_InterpreterEntryTrampoline";
    if (!frame.name.empty()) continue;
    if (is_generated_code(frame.module)) {
      is_generated = true;
      if (!pid && hindsight_.process_of) pid = hindsight_.process_of(frame);
    } else if (frame.module.starts_with('/')) {
      files.insert(frame.module);
    }
  }
  // The note on the cut tells of that file.
  if (stack->cut == StackCut::file_gone && !stack->frames.empty()) files.erase(stack->frames.front().module);
  for (const std::string_view file : files) files_[std::string(file)] += weight;
  if (runs_python && !has_listed) python_weight_ += weight;
  is_generated |= runs_v8 && !has_listed;
  if (!is_generated && !(runtime && pid)) return;
  Process& process = processes_[pid];
  if (runtime) process.runtime = runtime;
  if (is_generated) process.weight += weight;
}

std::vector<std::string> UnnamedCode::runtime_notes() const {
  std::vector<std::pair<std::optional<std::int32_t>, Process>> heaviest(processes_.begin(), processes_.end());
  std::erase_if(heaviest, [](const auto& entry) { return entry.second.weight == 0; });
  std::ranges::sort(heaviest, std::greater(), [](const auto& entry) { return entry.second.weight; });
  std::vector<std::string> notes;
  std::set<std::optional<std::size_t>> told;
  for (const auto& [pid, process] : heaviest) {
    if (!told.insert(process.runtime).second) continue;
    const JitRuntime& runtime = jit_runtimes.at(process.runtime.value_or(jit_runtimes.size() - 1));
    const auto others =
        std::ranges::count(heaviest, process.runtime, [](const auto& entry) { return entry.second.runtime; }) - 1;
    std::string where = pid ? fmt::format(" in process {}", *pid) : "";
    if (pid && others > 0) where += fmt::format(" and {} more", others);
    notes.push_back(fmt::format("{} have no names{}: {}", runtime.code, where,
                                fmt::format(fmt::runtime(runtime.remedy), pid ? std::to_string(*pid) : "PID")));
  }
  if (is_worth_a_note(python_weight_, weight_)) {
    notes.emplace_back("Python's functions do not show in its stacks: start Python 3.12 or later with -X perf");
  }
  return notes;
}

std::vector<std::string> UnnamedCode::file_notes() const {
  std::vector<std::pair<std::string, std::uint64_t>> heaviest(files_.begin(), files_.end());
  std::ranges::sort(heaviest, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> notes;
  for (const auto& [path, weight] : heaviest) {
    if (!is_worth_a_note(weight, weight_) || notes.size() == max_unnamed_file_notes) break;
    std::string remedy = hindsight_.remedy_for ? hindsight_.remedy_for(path) : "";
    if (remedy.empty()) remedy = "trace it with its symbols, or with its debug file installed";
    notes.push_back(terminal_safe(fmt::format("frames in {} have no names: {}", path, remedy)));
  }
  return notes;
}

std::vector<std::string> UnnamedCode::notes() const {
  std::vector<std::string> all = runtime_notes();
  std::ranges::move(file_notes(), std::back_inserter(all));
  return all;
}

std::vector<std::string> naming_notes(const Explanation& explanation, Hindsight hindsight) {
  UnnamedCode unnamed(std::move(hindsight));
  for (const ExplainedRow& row : explanation.rows) {
    for (const Stalls& stalls : row.stalls) {
      unnamed.add(stalls.stack.get(), row.key.pid, stalls.histogram.sum_ns());
      for (const ChainLink& link : stalls.chain) unnamed.add(link.stack.get(), link.pid, link.ns);
    }
  }
  for (const PathStep& step : explanation.critical_path) unnamed.add(step.stack.get(), step.pid, step.ns);
  return explanation.findings.list.empty() ? unnamed.runtime_notes() : unnamed.notes();
}

}  // namespace waitscope
