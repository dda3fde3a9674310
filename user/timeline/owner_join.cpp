#include "timeline/owner_join.hpp"

namespace waitscope {

void OwnerJoin::event(const Event& event) {
  if (const auto* told = std::get_if<OwnerUpdate>(&event.payload)) told_.add(*told->cgroup);
  const auto* update = std::get_if<TaskUpdate>(&event.payload);
  const OwnedCgroup* innermost = update != nullptr ? owners_.find(update->task->cgroup) : nullptr;
  if (innermost == nullptr) return sink_.event(event);

  Task task = *update->task;
  task.owner = std::make_shared<Owner>(innermost->owner);
  OwnerTable line;
  line.copy_line(owners_, task.cgroup);
  for (const OwnerTable::Entry& named : line.entries()) {
    if (told_.add(*named)) sink_.event({event.time_ns, no_cpu, no_task, OwnerUpdate{named.get()}});
  }
  Event joined = event;
  joined.payload = TaskUpdate{&task};
  sink_.event(joined);
}

}  // namespace waitscope
