#include "timeline/descent.hpp"

namespace waitscope {

bool Descent::note(const Task& task, bool is_first_update) {
  const bool is_new_process = is_first_update && task.tid == task.pid;
  if (is_new_process && exited_.erase(task.pid) > 0) named_.erase(task.pid);
  if ((named_.empty() && descendants_.empty()) || task.pid == unknown_pid || names(task.pid)) return false;
  if (is_new_process) {
    descendants_.erase(task.pid);  // an earlier process had the number
    if (named_.contains(task.parent_pid)) ++child_count_;
  }
  if (has(task.parent_pid)) return descendants_.insert(task.pid).second && other_parents_.erase(task.pid) > 0;
  other_parents_.insert(task.parent_pid);
  return false;
}

void Descent::note_exit(const Task& task) {
  if (task.tid == task.pid && names(task.pid)) exited_.insert(task.pid);
}

}  // namespace waitscope
