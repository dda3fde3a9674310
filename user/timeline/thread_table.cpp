#include "timeline/thread_table.hpp"

#include <algorithm>
#include <utility>

#include "model/comm.hpp"

namespace waitscope {
namespace {

// Where cgroups are not known, all holders share one, so that a wait's culprits of one name add up. Those who wait have
// another, so that nobody is taken for a sibling.
constexpr std::uint64_t stand_in_cgroup = 1ULL << 63;
constexpr std::uint64_t victims_stand_in_cgroup = stand_in_cgroup + 1;

}  // namespace

holder FollowedThread::as_victim() const {
  holder victim = process;
  if (victim.cgroup == stand_in_cgroup) victim.cgroup = victims_stand_in_cgroup;
  return victim;
}

FollowedThreads::FollowedThreads(const StreamHeader& header, const Scope& narrower)
    : header_(header), narrower_(narrower) {
  FollowedThread& idle = (*this)[idle_task];
  idle.task = {.id = idle_task, .pid = 0, .comm = "swapper", .process_comm = "swapper", .in_scope = false};
  idle.process.tgid = HOLDER_IDLE;
}

std::uint64_t FollowedThreads::cgroup_number(const std::string& path) {
  const auto [entry, added] = cgroup_numbers_.try_emplace(path, cgroup_paths_.size());
  if (added) cgroup_paths_.push_back(&entry->first);
  return entry->second;
}

void FollowedThreads::update(const Task& task) {
  if (task.id == idle_task) return;
  FollowedThread& thread = (*this)[task.id];
  thread.task = task;
  thread.was_in_scope = task.in_scope;
  if (!descent_) descent_.emplace(naming_scope().pids);
  if (descent_->note(task, !std::exchange(thread.is_named, true)) && narrower_.children) adopt_descendants();
  apply_scope(thread);
}

void FollowedThreads::adopt_descendants() {
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (const auto& [id, thread] : threads()) has_grown |= descent_ && descent_->note(thread.task, false);
  }
  for (auto& [id, thread] : threads()) {
    if (thread.is_named) apply_scope(thread);
  }
}

bool FollowedThreads::narrower_has(const Task& task) const {
  if (!narrower_.has_task(task) || exited_tids_.contains(task.tid)) return false;
  return narrower_.pids.empty() ||
         (descent_ && (narrower_.children ? descent_->has(task.pid) : descent_->names(task.pid)));
}

std::uint64_t FollowedThreads::outside_children() const {
  const Scope& recorded = header_.scope;
  const bool has_them = naming_scope().children && (recorded.pids.empty() || recorded.children);
  return has_them || !descent_ ? 0 : descent_->child_count();
}

void FollowedThreads::apply_scope(FollowedThread& thread) {
  Task& task = thread.task;
  task.in_scope = thread.was_in_scope && narrower_has(task);
  // A source that knows only some threads' processes has no `own` to count their time in.
  const auto tgid = static_cast<std::uint32_t>(header_.facts.pids && task.pid > 0 ? task.pid : task.tid);
  const auto names_members = [](const Scope& scope) {
    return (!scope.command.empty() && !scope.all) || !scope.pids.empty() || !scope.tids.empty() || !scope.comms.empty();
  };
  const bool in_command =
      (task.in_scope && names_members(header_.scope)) || (thread.task.in_scope && names_members(narrower_));
  thread.process = {.cgroup = task.cgroup.empty() ? stand_in_cgroup : cgroup_number(task.cgroup),
                    .tgid = in_command ? tgid | HOLDER_IN_COMMAND : tgid,
                    .pid = shown_pid(task.pid).value_or(0),
                    .comm = make_comm(task.process_comm.empty() ? task.comm : task.process_comm),
                    .standing = task.standing};
}

void FollowedThreads::remove(TaskId id) {
  const Task& task = (*this)[id].task;
  if (descent_) descent_->note_exit(task);
  // As a second thread execs, the main one exits, and its tid lives on.
  const auto is_sibling = [&](const auto& entry) { return entry.first != id && entry.second.task.pid == task.pid; };
  if (std::ranges::count(narrower_.tids, task.tid) > 0 &&
      (task.tid != task.pid || std::ranges::none_of(threads(), is_sibling))) {
    exited_tids_.insert(task.tid);
  }
  forget(id);
}

Culprit FollowedThreads::culprit(const culprit_share& share, std::optional<std::uint32_t> cpu) const {
  Culprit culprit{.comm = comm_text(share.holder.comm), .cpu = cpu, .ns = share.ns, .standing = share.holder.standing};
  if (share.holder.cgroup < cgroup_paths_.size()) culprit.cgroup = *cgroup_paths_[share.holder.cgroup];
  if (share.holder.pid != 0) culprit.pid = share.holder.pid;
  if (is_in_command(&share.holder)) culprit.scope_ns = share.ns;
  return culprit;
}

}  // namespace waitscope
