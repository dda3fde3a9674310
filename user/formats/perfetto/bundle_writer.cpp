#include "formats/perfetto/bundle_writer.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace waitscope::perfetto {
namespace {

/// Every CPU holds a bundle in memory.
std::size_t bundle_bytes_for(std::size_t cpu_count) {
  constexpr std::size_t bytes_in_all = 2 << 20;
  return std::clamp<std::size_t>(bytes_in_all / std::max<std::size_t>(cpu_count, 1), 1 << 10, 32 << 10);
}

FtraceEvent wake_field(ftrace::EventId id) {
  if (id == ftrace::EventId::sched_waking) return FtraceEvent::sched_waking;
  return id == ftrace::EventId::sched_wakeup ? FtraceEvent::sched_wakeup : FtraceEvent::sched_wakeup_new;
}

void add_generic_field(Message<Generic>& event, const FieldValue& value) {
  using Kind = FieldValue::Kind;
  Message<GenericField> field(event, Generic::field);
  add_text(field, GenericField::name, value.name);
  if (value.is_number()) {
    field.add_uint64(value.kind == Kind::signed_number ? GenericField::signed_number : GenericField::unsigned_number,
                     value.number);
  } else if (value.kind == Kind::string) {
    add_text(field, GenericField::text, value.text);
  } else {
    add_text(field, GenericField::text, value.to_string());
  }
}

}  // namespace

BundleWriter::BundleWriter(PacketWriter& packets, std::size_t cpu_count)
    : packets_(packets), bundle_bytes_(bundle_bytes_for(cpu_count)) {}

BundleWriter::Pending& BundleWriter::pending_on(std::uint32_t cpu) {
  if (cpu >= pending_.size()) pending_.resize(std::size_t{cpu} + 1);
  return pending_[cpu];
}

template <typename Fields, typename Fill>
void BundleWriter::event(const ftrace::Stamp& at, FtraceEvent kind, const Fill& fill, bool is_bridge) {
  std::string& events = pending_on(at.cpu).events;
  {
    Message<Bundle> bundle(events);
    Message<FtraceEvent> message(bundle, Bundle::event);
    message.add_uint64(FtraceEvent::timestamp, at.time_ns);
    message.add_int32(FtraceEvent::pid, at.actor.tid);
    if (is_bridge) message.add_uint32(FtraceEvent::common_flags, ftrace::bridge_mark);
    Message<Fields> content(message, kind);
    fill(content);
  }
  if (events.size() >= bundle_bytes_) flush(at.cpu);
}

void BundleWriter::put(const ftrace::Stamp& at, const ftrace::SwitchRecord& record) {
  event<SchedSwitch>(
      at, FtraceEvent::sched_switch,
      [&](Message<SchedSwitch>& fields) {
        fields.add_string(SchedSwitch::prev_comm, record.prev_comm.data());
        fields.add_int32(SchedSwitch::prev_pid, record.prev_pid);
        fields.add_int32(SchedSwitch::prev_prio, record.prev_prio);
        // Perfetto counts a state that is both preempted and anything else as an error.
        fields.add_int64(SchedSwitch::prev_state, (record.prev_state & SWITCH_PREEMPTED) != 0
                                                      ? std::int64_t{SWITCH_PREEMPTED}
                                                      : record.prev_state);
        fields.add_string(SchedSwitch::next_comm, record.next_comm.data());
        fields.add_int32(SchedSwitch::next_pid, record.next_pid);
        fields.add_int32(SchedSwitch::next_prio, record.next_prio);
      },
      record.common.preempt_count == ftrace::bridge_mark);
}

void BundleWriter::put(const ftrace::Stamp& at, const ftrace::WakeRecord& record) {
  event<SchedWake>(at, wake_field(record.common.type), [&](Message<SchedWake>& fields) {
    fields.add_string(SchedWake::comm, record.comm.data());
    fields.add_int32(SchedWake::pid, record.pid);
    fields.add_int32(SchedWake::prio, record.prio);
    fields.add_uint32(SchedWake::target_cpu, record.target_cpu);
  });
}

void BundleWriter::put(const ftrace::Stamp& at, const ftrace::MigrateRecord& record) {
  event<SchedMigrate>(at, FtraceEvent::sched_migrate_task, [&](Message<SchedMigrate>& fields) {
    fields.add_string(SchedMigrate::comm, record.comm.data());
    fields.add_int32(SchedMigrate::pid, record.pid);
    fields.add_int32(SchedMigrate::prio, record.prio);
    fields.add_uint32(SchedMigrate::orig_cpu, record.orig_cpu);
    fields.add_uint32(SchedMigrate::dest_cpu, record.dest_cpu);
  });
}

void BundleWriter::typed(const ftrace::Stamp& at, const TypedEvent& event, std::span<const FieldValue> values) {
  this->event<Generic>(at, FtraceEvent::generic, [&](Message<Generic>& fields) {
    add_text(fields, Generic::name, event.type->name);
    for (const FieldValue& value : values) add_generic_field(fields, value);
    if (values.empty() && !event.text.empty()) {
      add_generic_field(fields, {.name = "details", .kind = FieldValue::Kind::string, .text = event.text});
    }
  });
}

void BundleWriter::new_task(const ftrace::Stamp& at, const Task& task) {
  event<NewTask>(at, FtraceEvent::task_newtask, [&](Message<NewTask>& fields) {
    fields.add_int32(NewTask::pid, task.tid);
    add_text(fields, NewTask::comm, task.comm);
    fields.add_uint64(NewTask::clone_flags, task.tid == task.pid ? 0 : CLONE_THREAD);
  });
}

void BundleWriter::rename(const ftrace::Stamp& at, const Task& task, std::string_view old_name) {
  event<TaskRename>(at, FtraceEvent::task_rename, [&](Message<TaskRename>& fields) {
    fields.add_int32(TaskRename::pid, task.tid);
    add_text(fields, TaskRename::old_comm, old_name);
    add_text(fields, TaskRename::new_comm, task.comm);
  });
}

void BundleWriter::loss(std::uint32_t cpu, const Loss& loss) {
  if (cpu >= max_cpus) cpu = 0;
  lost_[cpu] += loss.count;
  // Bridges stand for missed switches, and the other losses are not of events.
  if (loss.reason != LossReason::ring_full && loss.reason != LossReason::bad_record &&
      loss.reason != LossReason::truncated)
    return;
  flush(cpu);
  pending_on(cpu).follows_loss = true;
}

void BundleWriter::flush(std::uint32_t cpu) {
  Pending& pending = pending_on(cpu);
  if (pending.events.empty() && !pending.follows_loss) return;
  packets_.bundle(cpu, pending.events, std::exchange(pending.follows_loss, false));
  pending.events.clear();
}

void BundleWriter::finish() {
  for (std::uint32_t cpu = 0; cpu < pending_.size(); ++cpu) flush(cpu);
  packets_.losses(lost_);
}

}  // namespace waitscope::perfetto
