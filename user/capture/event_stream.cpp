#include "capture/event_stream.hpp"

#include "capture/stack_resolver.hpp"

namespace waitscope {

EventStream::EventStream(Namer& namer) : namer_(namer) {
  on<task_record>(RECORD_TASK, [this](const task_record& record) { introduce(record.identity); });
}

void EventStream::begin(EventSink& sink, const StreamHeader& header) {
  sink_ = &sink;
  time_ns_ = header.start_ns;
  bad_records_ = 0;
  sink.begin(header);
  for (const OwnerTable::Entry& named : namer_.owners().table().entries())
    send(no_cpu, no_task, OwnerUpdate{named.get()});
}

void EventStream::send_owners() {
  for (const OwnedCgroup& named : namer_.owners().take_news()) send(no_cpu, no_task, OwnerUpdate{&named});
}

void EventStream::send_gaps(const record_header& header, TaskId target) {
  if ((header.flags & (RECORD_TASK_GAP | RECORD_CALL_GAP)) != 0) {
    send(header, Gap{(header.flags & RECORD_TASK_GAP) != 0, (header.flags & RECORD_CALL_GAP) != 0});
  }
  if ((header.flags & RECORD_TARGET_GAP) != 0) send(header.cpu, target, Gap{.scheduler = true, .calls = false});
}

void EventStream::introduce(const identity& who) {
  const Task task = namer_.task(who);
  send(no_cpu, task.id, TaskUpdate{&task});
}

void EventStream::introduce(const visit& found) {
  introduce(found.identity);
  send(found.cpu, found.identity.id, TaskFound{static_cast<thread_state>(found.clock.state), call_of(found)},
       found.on_cpu ? nullptr : find_stack(found.stack));
}

const Stack* EventStream::find_stack(std::uint64_t id) const {
  return id != 0 && stacks_ != nullptr ? stacks_->find(id) : nullptr;
}

}  // namespace waitscope
