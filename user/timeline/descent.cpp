#include "timeline/descent.hpp"

namespace waitscope {

bool Descent::note(const Task& task, bool is_first_update) {
  if (named_.empty() || task.pid == unknown_pid || named_.contains(task.pid)) return false;
  if (is_first_update && task.tid == task.pid) {
    descendants_.erase(task.pid);  // an earlier process had the number
    if (named_.contains(task.parent_pid)) ++child_count_;
  }
  if (has(task.parent_pid)) return descendants_.insert(task.pid).second && other_parents_.erase(task.pid) > 0;
  other_parents_.insert(task.parent_pid);
  return false;
}

}  // namespace waitscope
