#include "formats/slices/absences.hpp"

#include <set>

#include "formats/slices/slice.hpp"

namespace waitscope {

void Absences::follow(const Event& event) {
  std::visit(Overloaded{[&](const Switch& change) {
                          close(event.task, std::nullopt);
                          close(change.next, event.synthetic ? std::nullopt : std::optional(event.time_ns));
                          if (!switch_is_exit(change.prev_state) && change.next != event.task) open(event);
                        },
                        [&](const TaskFound&) { open(event); },
                        [&](const Gap& gap) {
                          if (gap.scheduler)
                            event.task == no_task ? close_all(std::nullopt) : close(event.task, std::nullopt);
                        },
                        // It runs, so a switch was missed.
                        [&](const OneOf<CallEnter, CallExit> auto&) { close(event.task, std::nullopt); },
                        [](const OneOf<TaskUpdate, Wake, Migrate, Throttle, TypedEvent, Loss, OwnerUpdate> auto&) {}},
             event.payload);
}

void Absences::end(std::uint64_t end_ns) {
  // A thread that was last seen waiting before events were dropped may have run and exited.
  std::set<TaskId> untold;
  timeline_.for_each_thread([&](const LiveThread& thread) {
    if (thread.clock.state == STATE_UNKNOWN) untold.insert(thread.task.id);
  });
  for (const TaskId id : untold) close(id, std::nullopt);
  close_all(end_ns);
}

void Absences::open(const Event& event) {
  if (event.stack == nullptr || event.task == no_task) return;
  const Task& task = timeline_.task(event.task);
  if (!task.in_scope || !timeline_.has_cpu(event.cpu)) return;
  open_.try_emplace(task.id,
                    Absence{task.id, viewed_pid(task), task.tid, event.cpu, event.time_ns, 0, keep(event.stack)});
}

void Absences::close(TaskId id, std::optional<std::uint64_t> end_ns) {
  const auto closed = open_.extract(id);
  if (!closed) return;
  Absence& absence = closed.mapped();
  absence.ns = elapsed_ns(absence.start_ns, end_ns.value_or(0));
  take_(absence);
}

void Absences::close_all(std::optional<std::uint64_t> end_ns) {
  while (!open_.empty()) close(open_.begin()->first, end_ns);
}

}  // namespace waitscope
