#include "analysis/remedies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "analysis/findings_problem.hpp"
#include "analysis/platform_remedies.hpp"
#include "base/text.hpp"
#include "model/cgroup_name.hpp"

namespace waitscope {
namespace {

/// The scheduler shares a CPU among the children of one group at a time: tasks, cgroups and, at the root, autogroups.
/// So between two tasks only the two children at which their lines part have weights that count.
struct Contender {
  enum class Kind : std::uint8_t { unknown, task, autogroup, cgroup } kind = Kind::unknown;
  std::string cgroup;
  std::uint32_t autogroup = 0;

  auto operator<=>(const Contender&) const = default;
};

/// In a cgroup namespace, each "/.." at the start of a path leads one level above its top.
std::size_t levels_above_top(std::string_view path) {
  std::size_t levels = 0;
  for (; path == "/.." || path.starts_with("/../"); path.remove_prefix(3)) ++levels;
  return levels;
}

std::string path_above_top(std::size_t levels) {
  std::string path = levels == 0 ? "/" : "";
  for (; levels > 0; --levels) path += "/..";
  return path;
}

/// The groups that weigh a task, outermost first from `height` levels above the top, and then the task itself.
std::vector<Contender> line_of(const std::string& path, const standing& place, std::size_t height) {
  std::vector<Contender> line;
  const std::size_t above = levels_above_top(path);
  for (; height > above; --height) line.push_back({Contender::Kind::cgroup, path_above_top(height - 1)});
  for (std::size_t end = 3 * above; end + 1 < path.size();) {
    end = std::min(path.find('/', end + 1), path.size());
    line.push_back({Contender::Kind::cgroup, path.substr(0, end)});
  }
  line.resize(line.size() - std::min<std::size_t>(place.unweighted_levels, line.size()));
  if (place.autogroup != 0) line.push_back({.kind = Contender::Kind::autogroup, .autogroup = place.autogroup});
  const bool may_have_autogroup = line.empty() && (place.flags & STANDING_HAS_GROUPS) == 0;
  line.push_back({may_have_autogroup ? Contender::Kind::unknown : Contender::Kind::task});
  return line;
}

struct Contenders {
  Contender culprits;
  Contender victims;
};

Contenders contenders_of(const Culprit& culprit, const Waiter& victim) {
  if (!culprit.cgroup || victim.cgroup.empty()) return {};
  const std::size_t height = std::max(levels_above_top(*culprit.cgroup), levels_above_top(victim.cgroup));
  const std::vector<Contender> theirs = line_of(*culprit.cgroup, culprit.standing, height);
  const std::vector<Contender> ours = line_of(victim.cgroup, victim.standing, height);
  const auto [their, our] = std::mismatch(theirs.begin(), theirs.end() - 1, ours.begin(), ours.end() - 1);
  return {*their, *our};
}

bool has_idle_policy(const standing& place) { return (place.flags & STANDING_IDLE_POLICY) != 0; }

std::string pid_or_blank(std::optional<std::int32_t> pid) { return pid ? std::to_string(*pid) : "PID"; }

/// Empty if the contender is not known.
std::string reweigh(const Contender& contender, const std::string& name, std::optional<std::int32_t> pid, bool lowers,
                    const OwnerTable& owners) {
  const std::string_view verb = lowers ? "lower" : "raise";
  const int nice = lowers ? 19 : -10;
  switch (contender.kind) {
    case Contender::Kind::cgroup: {
      const std::string command = weight_command(contender.cgroup, lowers, owners);
      return fmt::format("{} the CPU weight of {}{}", verb, cgroup_name_in_text(contender.cgroup, owners),
                         command.empty() ? "" : " (" + command + ")");
    }
    case Contender::Kind::autogroup:
      return fmt::format("{} the weight of {}'s session (echo {} > /proc/{}/autogroup)", verb, name, nice,
                         pid_or_blank(pid));
    case Contender::Kind::task:
      // Each thread has a nice value of its own.
      return fmt::format("renice {} (renice {} -p $(ls /proc/{}/task))", name, nice, pid_or_blank(pid));
    default:
      return "";
  }
}

std::string name_of(const Victim& victim) {
  return victim.waiter.program.empty() ? "the victim" : terminal_safe(victim.waiter.program);
}

/// Empty if the contender is not known.
std::string strengthen(const Contender& ours, const Victim& victim, const OwnerTable& owners) {
  // Within its own container, a pod's request does not count.
  const bool is_inside = ours.kind != Contender::Kind::cgroup ||
                         !name_cgroup(ours.cgroup.substr(0, ours.cgroup.rfind('/'))).container_id.empty();
  const std::string request = is_inside ? "" : pods_request_advice(victim.waiter.cgroup, owners);
  return request.empty() ? reweigh(ours, name_of(victim), victim.pid, false, owners) : request;
}

/// A pod may hold a service's helpers too, but each of its containers has a weight of its own.
bool share_a_service(const std::string& one, const std::string& other, const OwnerTable& owners) {
  // A redacted path has no ids.
  const OwnedCgroup* named = owners.find(one);
  if (named != nullptr && !named->owner.container.empty() && named == owners.find(other)) return true;
  const CgroupName first = name_cgroup(one);
  const CgroupName second = name_cgroup(other);
  if (!first.container_id.empty() || !second.container_id.empty()) return first.container_id == second.container_id;
  return first.unit == second.unit && first.is_service();
}

}  // namespace

Victim victim_of(const RowKey& key, const Row& row, const Snapshot& snapshot) {
  // The kernel notes one thread for each row, which cannot stand for a whole machine or CPU.
  const bool is_anyone = !snapshot.by.has_comm() && !snapshot.by.has(GroupKey::cgroup) && !snapshot.scope.names_tasks();
  Victim victim{is_anyone ? Waiter{} : row.waiter, key.pid};
  if (victim.waiter.program.empty()) victim.waiter.program = key.comm.value_or("");
  if (key.cgroup) victim.waiter.cgroup = *key.cgroup;
  if (!victim.pid && snapshot.scope.pids.size() == 1) victim.pid = snapshot.scope.pids.front();
  return victim;
}

Victim victim_of(const Task& task) { return {waiter_of(task), shown_pid(task.pid)}; }

std::uint64_t own_ns(const Culprit& culprit, const Victim& victim, const Snapshot& snapshot) {
  const Scope& scope = snapshot.scope;
  if (follows_command(scope)) return culprit.scope_ns;
  const std::string& cgroup = victim.waiter.cgroup;
  const bool is_beside = culprit.cgroup.value_or(cgroup) == cgroup;
  const std::uint16_t lineage = victim.waiter.standing.lineage;
  const bool is_kin = lineage == 0 || culprit.standing.lineage == 0 || culprit.standing.lineage == lineage;
  const bool is_own = (culprit.comm == victim.waiter.program && is_kin && (is_beside || cgroup.empty())) ||
                      (victim.pid && culprit.pid == victim.pid) ||
                      (is_beside && cgroup != "/" && std::ranges::count(scope.cgroups, cgroup) > 0) ||
                      (culprit.cgroup && share_a_service(*culprit.cgroup, cgroup, snapshot.owners));
  return is_own ? culprit.ns : culprit.scope_ns;
}

std::string remedy_against(const Culprit& culprit, const Victim& victim, const Snapshot& snapshot) {
  const std::string name = terminal_safe(culprit.comm);
  const auto move = [&](const std::string& who) {
    if (snapshot.cpu_count == 1) return std::string("add a CPU");
    return culprit.cpu ? fmt::format("move {} off CPU {}", who, *culprit.cpu)
                       : fmt::format("confine {} to other CPUs", who);
  };
  if ((culprit.standing.flags & STANDING_KERNEL_THREAD) != 0) {
    return fmt::format("{}, or find what gives the kernel's {} its work.", move(name_of(victim)), name);
  }
  if (const sched_rank rank = rank_of(&culprit.standing); rank < RANK_ORDINARY) {
    // The kernel lets no deadline task be confined.
    return fmt::format("make {} an ordinary task (chrt -a -o -p 0 {}), or {}; no weight counts against a {} task.",
                       name, pid_or_blank(culprit.pid), rank == RANK_DEADLINE ? "cut its runtime" : move("it"),
                       rank == RANK_DEADLINE ? "deadline" : "real-time");
  }
  if (rank_of(&victim.waiter.standing) < RANK_ORDINARY) {
    return fmt::format("{}: it does not outrank {}, so it may be staying long in the kernel.", move(name),
                       name_of(victim));
  }
  const auto [theirs, ours] = contenders_of(culprit, victim.waiter);
  if (ours.kind == Contender::Kind::task && has_idle_policy(victim.waiter.standing)) {
    return fmt::format("make {} an ordinary task (chrt -a -o -p 0 {}), or {}; SCHED_IDLE yields to every other task.",
                       name_of(victim), pid_or_blank(victim.pid), move(name));
  }
  if (theirs.kind == Contender::Kind::cgroup) {
    std::string remedy = platform_remedy_against(*culprit.cgroup, victim.waiter.cgroup, snapshot.owners);
    if (!remedy.empty()) return remedy;
  }
  const bool is_at_weakest = theirs.kind == Contender::Kind::task &&
                             (culprit.standing.prio == WEAKEST_PRIO || has_idle_policy(culprit.standing));
  const bool raises = is_at_weakest || theirs.kind == Contender::Kind::unknown;
  const std::string setting =
      raises ? strengthen(ours, victim, snapshot.owners) : reweigh(theirs, name, culprit.pid, true, snapshot.owners);
  if (setting.empty()) return move(name) + "; renice works only if the two share a cgroup and a session.";
  const bool is_named = !raises && (theirs.kind == Contender::Kind::task || theirs.cgroup == culprit.cgroup);
  return fmt::format("{}, or {}.", setting, move(is_named ? "it" : name));
}

std::string remedy_against_crowd(const std::vector<Culprit>& crowd, const Victim& victim, const OwnerTable& owners) {
  std::map<Contender, std::uint64_t> blamed_ns{{{}, 0}};
  for (const Culprit& culprit : crowd) {
    const bool has_weight = rank_of(&culprit.standing) >= RANK_ORDINARY;
    blamed_ns[has_weight ? contenders_of(culprit, victim.waiter).victims : Contender{}] += culprit.ns;
  }
  const auto most = std::ranges::max_element(blamed_ns, {}, [](const auto& entry) { return entry.second; });
  const std::string setting = strengthen(most->first, victim, owners);
  return setting.empty() ? "give it CPUs of its own." : setting + ", or give it CPUs of its own.";
}

std::string_view remedy_for_budget(sched_rank rank) {
  return rank == RANK_DEADLINE
             ? "raise its deadline runtime (chrt -d --sched-runtime), or use less CPU time in each period."
             : "let it sleep more, or give real-time tasks more of each second (kernel.sched_rt_runtime_us, or "
               "cpu.rt_runtime_us on its cgroup) and keep ordinary ones off its CPU.";
}

}  // namespace waitscope
