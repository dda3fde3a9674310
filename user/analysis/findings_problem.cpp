#include "analysis/findings_problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

constexpr std::size_t longest_name_in_text = 48;

std::string task_phrase(const RowKey& key) {
  std::string id = key.tid ? fmt::format("tid {}", *key.tid) : key.pid ? fmt::format("pid {}", *key.pid) : "";
  if (!key.comm || key.comm->empty()) return id;
  return terminal_safe(*key.comm) + (id.empty() ? "" : " (" + id + ")");
}

/// A command's first word is often a wrapper, such as taskset or sh, so it goes by those of its tasks that were
/// delayed.
std::string command_phrase(const Snapshot& snapshot) {
  std::map<std::string, std::uint64_t> waited_ns;
  std::uint64_t all_ns = 0;
  for (const auto& [key, row] : snapshot.rows) {
    if (!key.comm.value_or("").empty()) waited_ns[*key.comm] += row.time_ns[STATE_WAITING];
    all_ns += row.time_ns[STATE_WAITING];
  }
  const auto most = std::ranges::max_element(waited_ns, {}, [](const auto& entry) { return entry.second; });
  if (most == waited_ns.end()) return "The command";
  const bool has_company = threshold::reaches(all_ns - most->second, threshold::second_cause_share, all_ns);
  return terminal_safe(most->first) + (has_company ? " and the rest of the command" : "");
}

std::string scope_phrase(const Snapshot& snapshot) {
  if (follows_command(snapshot.scope)) return command_phrase(snapshot);
  return snapshot.scope.names_tasks() ? "The traced threads" : "Threads";
}

}  // namespace

void check_rows(const Snapshot& snapshot, const std::vector<Problem>& problems,
                const std::function<void(const RowKey&, const Row&)>& check) {
  const std::size_t known = problems.size();
  for (const auto& [key, row] : snapshot.rows) {
    if (!key.overflow) check(key, row);
  }
  if (problems.size() == known && snapshot.rows.contains({.overflow = true})) check({}, snapshot.total());
}

std::string_view sleep_advice(const Facts& facts) {
  if (facts.reasons) return "`waitscope why` tells idle from stalled, and who is behind it.";
  return facts.stacks ? "`waitscope why -r` tells idle from stalled; `waitscope stacks -r` shows where threads sleep."
                      : "`waitscope why` tells idle from stalled; `waitscope stacks` shows where threads sleep.";
}

bool may_hide_a_rival(const Row& row, std::uint64_t ns, const Snapshot& snapshot) {
  return snapshot.lost.total() > 0 && threshold::reaches(row.time_ns[STATE_UNKNOWN], threshold::second_cause_share, ns);
}

bool follows_command(const Scope& scope) {
  return !scope.command.empty() && !scope.all && scope.pids.empty() && scope.tids.empty() && scope.comms.empty() &&
         !scope.names_cgroups();
}

bool covers_command(const Scope& scope, const Losses& lost) {
  return !scope.command.empty() && !scope.may_be_part && lost[LossReason::truncated] == 0;
}

std::string command_name(const Scope& scope) {
  std::string line;
  for (const std::string& word : scope.command) {
    line += line.empty() ? word.substr(word.rfind('/') + 1) : " " + word;
  }
  return cut_to_width(terminal_safe(line), longest_name_in_text);
}

std::string cgroup_name_in_text(const std::string& path, const OwnerTable& owners) {
  return terminal_safe(owners.label(path, longest_name_in_text));
}

std::string culprit_name(const Culprit& culprit, const OwnerTable& owners) {
  std::string name = terminal_safe(culprit.comm);
  if (culprit.cgroup && *culprit.cgroup != "/") {
    return fmt::format("{} ({})", name, cgroup_name_in_text(*culprit.cgroup, owners));
  }
  return culprit.pid ? fmt::format("{} (pid {})", name, *culprit.pid) : name;
}

std::string subject_name(const RowKey& key, const Snapshot& snapshot) {
  std::string name = task_phrase(key);
  if (key.cgroup && (name.empty() || *key.cgroup != "/")) {
    name += !name.empty() ? " in " : snapshot.owners.is_contained(*key.cgroup) ? "" : "Cgroup ";
    name += cgroup_name_in_text(*key.cgroup, snapshot.owners);
  } else if (const auto row = snapshot.rows.find(key); !key.cgroup && key.pid && row != snapshot.rows.end()) {
    name += snapshot.owners.in_home(row->second.waiter.cgroup);
  }
  if (snapshot.kind->has_calls) {
    name = (key.syscall ? syscall_name(*key.syscall) : "Calls") + (name.empty() ? "" : " by " + name);
  }
  if (name.empty()) name = scope_phrase(snapshot);
  return key.cpu ? fmt::format("{} on CPU {}", name, *key.cpu) : name;
}

std::string thread_name(const Task& task, const OwnerTable& owners) {
  const std::string name = task_phrase(make_key({{GroupKey::thread}}, task, std::nullopt));
  return (name.empty() ? "A thread" : name) + owners.in_home(task.cgroup);
}

std::string share_of_run(std::uint64_t ns, thread_state state, const RowKey& key, const Row& row,
                         const Snapshot& snapshot) {
  const std::string duration = format_duration(snapshot.duration_ns);
  const std::uint64_t runnable_ns = row.time_ns[STATE_RUNNING] + row.time_ns[STATE_WAITING];
  const std::uint64_t whole_ns = key.tid ? snapshot.duration_ns : state == STATE_WAITING ? runnable_ns : row.all_ns();
  if (ns > whole_ns || ns < whole_ns / 100) return " in " + duration;
  const std::string percent = format_percent(ns, whole_ns);
  if (key.tid) return fmt::format(", {} of {}", percent, duration);
  return fmt::format(" in {}, {} of its threads' {}time", duration, percent, state == STATE_WAITING ? "runnable " : "");
}

}  // namespace waitscope
