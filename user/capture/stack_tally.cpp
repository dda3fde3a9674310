#include "capture/stack_tally.hpp"

namespace waitscope {

bool StackTally::bank_is_filling(std::uint32_t epoch) const { return probes_.stack_rows().is_past(epoch, 4); }

void StackTally::empty_bank(std::uint32_t epoch) {
  probes_.stack_rows().empty(epoch, [&](const void* entry, std::uint32_t slot) {
    const stack_row& row = *static_cast<const stack_row*>(entry);
    const Task task = namer_.task(row.identity);
    std::uint32_t state = STATE_WAITING;
    for (const auto& spans : row.spans) {
      if (spans.count > 0) add(slot < RESERVED_STACK_ROWS ? nullptr : &task, state, row.stack, spans.ns, spans.count);
      ++state;
    }
  });
}

void StackTally::add_open_spans(std::uint64_t end_ns) {
  probes_.visit_tasks(VISIT_REPORT, [&](const visit& thread) {
    const thread_clock& clock = thread.clock;
    if (!thread.identity.in_scope || clock.since_ns == 0 || !profile_.scope.has_cpu(thread.cpu)) return;
    const Task task = namer_.task(thread.identity);
    for (const span open :
         {span{clock.slept_ns, clock.slept_state, 0}, span{elapsed_ns(clock.since_ns, end_ns), clock.state, 0}}) {
      if (profile_.filter.admits(static_cast<thread_state>(open.state), open.ns)) {
        add(&task, open.state, thread.stack, open.ns, 1);
      }
    }
  });
}

void StackTally::add(const Task* task, std::uint32_t state, std::uint64_t stack_id, std::uint64_t ns,
                     std::uint64_t count) {
  const Stack* stack = stacks_.find(stack_id);
  // The probes count the walks that they know to have failed.
  if (stack == nullptr && stack_id != 0) profile_.lost[LossReason::failed_walk] += count;
  profile_.add(task, static_cast<thread_state>(state), stack, ns, count);
}

}  // namespace waitscope
