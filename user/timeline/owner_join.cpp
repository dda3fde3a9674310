#include "timeline/owner_join.hpp"

namespace waitscope {

void OwnerJoin::event(const Event& event) {
  const auto* named = std::get_if<OwnerUpdate>(&event.payload);
  const OwnedCgroup* known = named != nullptr ? state_.owners().find(named->cgroup->path) : nullptr;
  const bool is_news = named != nullptr && (known == nullptr || *known != *named->cgroup);
  state_.apply(event);
  if (const auto* update = std::get_if<TaskUpdate>(&event.payload)) return send_with_owner(event, *update->task);
  sink_.event(event);
  if (!is_news) return;
  for (const KnownThread* thread : state_.named_threads()) {
    const Task& task = thread->task;
    if (task.cgroup.starts_with(named->cgroup->path)) send_with_owner({event.time_ns, no_cpu, task.id, {}}, task);
  }
}

void OwnerJoin::send_with_owner(Event event, Task task) {
  if (const OwnedCgroup* named = state_.owners().find(task.cgroup)) task.owner = std::make_shared<Owner>(named->owner);
  event.payload = TaskUpdate{&task};
  sink_.event(event);
}

}  // namespace waitscope
