#include "capture/record_decoder.hpp"

#include <algorithm>
#include <cstring>

#include "abi/call_args.hpp"
#include "abi/tracepoint_layout.hpp"
#include "capture/stack_resolver.hpp"

namespace waitscope {
namespace {

CallArgs used_args_in(Syscall call, std::span<const std::byte> words) {
  CallArgs args{};
  std::memcpy(args.data(), words.data(), std::min(words.size(), sizeof(args)));
  return without_spare_registers(call, args);
}

}  // namespace

void RecordDecoder::decode(std::span<const std::byte> record) {
  const auto& header = *reinterpret_cast<const record_header*>(record.data());
  // The kernel's fast clock can step back by a few nanoseconds while it is being adjusted.
  time_ns_ = std::max<std::uint64_t>(time_ns_, header.time_ns);
  switch (header.type) {
    case RECORD_TASK:
      return decode_as<task_record>(record);
    case RECORD_SWITCH:
      if (record.size() == sizeof(stack_switch_record)) return decode_as<stack_switch_record>(record);
      return decode_as<switch_record>(record);
    case RECORD_WAKING:
    case RECORD_WAKEUP:
    case RECORD_WAKEUP_NEW:
      return decode_as<wake_record>(record);
    case RECORD_MIGRATE:
      return decode_as<migrate_record>(record);
    case RECORD_THROTTLE:
      return decode_as<throttle_record>(record);
    case RECORD_CALL_ENTER:
      if (record.size() == sizeof(linked_enter_record)) return decode_as<linked_enter_record>(record);
      return decode_as<call_enter_record>(record);
    case RECORD_CALL_EXIT:
      if (record.size() == sizeof(linked_exit_record)) return decode_as<linked_exit_record>(record);
      return decode_as<call_exit_record>(record);
    case RECORD_TRACEPOINT:
      return decode_tracepoint(record);
    case RECORD_TEXT:
      if (!texts_.add(record)) reject();
      return;
    case RECORD_STACK:
      if (stacks_ == nullptr || !stacks_->define(record)) reject();
      return;
    default:
      return reject();
  }
}

template <typename Record>
void RecordDecoder::decode_as(std::span<const std::byte> record) {
  if (record.size() != sizeof(Record)) return reject();
  emit(*reinterpret_cast<const Record*>(record.data()));
}

void RecordDecoder::expect(std::span<const EventType> tracepoints) {
  tracepoints_ = tracepoints;
  for (const EventType& format : tracepoints) {
    const TracepointLayout layout = parse_tracepoint_layout(format.text);
    TracepointShape& shape = shapes_.emplace_back(TracepointShape{.fixed_bytes = layout.fixed_bytes});
    if (format.system != "syscalls" || !format.name.starts_with("sys_enter_") || layout.fields.size() < 2) continue;
    shape.number_offset = layout.fields[0].offset;
    shape.args_offset = layout.fields[1].offset;
    for (const TracepointField& field : std::span(layout.fields).subspan(1)) {
      if (field.place == TracepointField::Place::fixed) shape.args_bytes += field.size;
    }
  }
}

void RecordDecoder::decode_tracepoint(std::span<const std::byte> record) {
  if (record.size() < sizeof(tracepoint_record)) return reject();
  const auto& head = *reinterpret_cast<const tracepoint_record*>(record.data());
  if (head.index >= tracepoints_.size() || head.bytes > record.size() - sizeof(head)) return reject();
  std::span<const std::byte> fields = record.subspan(sizeof(head), head.bytes);
  const TracepointShape& shape = shapes_[head.index];
  if (fields.size() < shape.fixed_bytes || shape.args_bytes > 0) {
    // The fields that a probe is not shown become empty.
    mended_.assign(fields.begin(), fields.end());
    mended_.resize(std::max<std::size_t>(mended_.size(), shape.fixed_bytes));
    fields = mended_;
  }
  if (shape.args_bytes > 0) {
    // The kernel has these events only for its own ABI.
    Syscall call{native_abi()};
    std::memcpy(&call.number, &mended_[shape.number_offset], sizeof(call.number));
    const std::span words = std::span(mended_).subspan(shape.args_offset, shape.args_bytes);
    std::memcpy(words.data(), used_args_in(call, words).data(), std::min(words.size(), sizeof(CallArgs)));
  }
  send(head.header.cpu, head.header.task, TypedEvent{.type = &tracepoints_[head.index], .record = fields});
}

void RecordDecoder::introduce(const visit& found) {
  const Task task = namer_.task(found.identity);
  send(no_cpu, task.id, TaskUpdate{&task});
  const Syscall call{static_cast<Abi>(found.call_abi), found.call_number};
  send(found.cpu, task.id,
       TaskFound{static_cast<thread_state>(found.clock.state), found.in_call ? std::optional(call) : std::nullopt},
       found.on_cpu ? nullptr : find_stack(found.stack));
}

const Stack* RecordDecoder::find_stack(std::uint64_t id) const {
  return id != 0 && stacks_ != nullptr ? stacks_->find(id) : nullptr;
}

void RecordDecoder::report(std::uint32_t cpu, Loss loss) { send(cpu, no_task, loss); }

void RecordDecoder::emit_gaps(const record_header& header, TaskId target) {
  if ((header.flags & (RECORD_TASK_GAP | RECORD_CALL_GAP)) != 0) {
    send(header.cpu, header.task, Gap{(header.flags & RECORD_TASK_GAP) != 0, (header.flags & RECORD_CALL_GAP) != 0});
  }
  if ((header.flags & RECORD_TARGET_GAP) != 0) send(header.cpu, target, Gap{.scheduler = true, .calls = false});
}

void RecordDecoder::emit(const task_record& record) {
  const Task task = namer_.task(record.identity);
  send(no_cpu, task.id, TaskUpdate{&task});
}

void RecordDecoder::emit(const switch_record& record, const Stack* stack) {
  emit_gaps(record.header, record.next);
  send(record.header.cpu, record.header.task,
       Switch{record.next, record.prev_state, static_cast<std::int16_t>(record.prev_prio - 1),
              static_cast<std::int16_t>(record.next_prio - 1), record.throttled_ns},
       stack);
}

void RecordDecoder::emit(const wake_record& record) {
  emit_gaps(record.header, record.target);
  const auto kind = static_cast<WakeKind>(record.header.type - RECORD_WAKING);
  Waker waker = Waker::unknown;
  if ((record.header.flags & RECORD_BY_TASK) != 0) waker = Waker::task;
  if ((record.header.flags & RECORD_BY_INTERRUPT) != 0) waker = Waker::interrupt;
  send(record.header.cpu, record.header.task,
       Wake{record.target, record.target_cpu, record.prio, kind, (record.header.flags & RECORD_ON_CPU) != 0, waker});
}

void RecordDecoder::emit(const migrate_record& record) {
  emit_gaps(record.header, record.target);
  send(record.header.cpu, record.header.task,
       Migrate{record.target, record.from_cpu, record.to_cpu, record.prio, record.throttled_ns});
}

void RecordDecoder::emit(const throttle_record& record) {
  const Limit limit = namer_.limit(record.limit);
  send(record.header.cpu, record.header.task, Throttle{&limit, record.limit.refilled_ns});
}

void RecordDecoder::emit(const call_enter_record& record, const CallDetail* detail) {
  const Syscall call{static_cast<Abi>(record.abi), record.number};
  send(record.header.cpu, record.header.task,
       CallEnter{call, used_args_in(call, std::as_bytes(std::span(record.args))), detail});
}

void RecordDecoder::emit(const call_exit_record& record, const CallDetail* detail) {
  emit_gaps(record.header, no_task);
  send(record.header.cpu, record.header.task,
       CallExit{{static_cast<Abi>(record.abi), record.number}, record.result, detail});
}

SlowSpan decode_slow_span(const slow_record& record, const CallTexts& texts, Namer& namer, const StreamHeader& header) {
  SlowSpan slow{.kind = record.label.kind == ROW_WAITS ? &wait_table : &call_table,
                .task = namer.task(record.identity),
                .cpu = record.label.cpu,
                .end_ns = record.end_ns,
                .end_unix_ns = header.unix_ns(record.end_ns),
                .ns = record.ns};
  if (slow.kind->has_calls) {
    slow.call = {static_cast<Abi>(record.label.abi), record.label.number};
    if (record.has_args != 0) slow.args = used_args_in(slow.call, std::as_bytes(std::span(record.args)));
    slow.detail = texts.of_slow_call(record);
    slow.result = record.result;
    slow.error_code = record.label.error_code;
    std::ranges::copy(record.time_ns, slow.time_ns.begin());
    return slow;
  }
  std::ranges::copy(record.breakdown.cause_ns, slow.cause_ns.begin());
  const std::optional<std::uint32_t> cpu = record.migrated ? std::nullopt : slow.cpu;
  Row ranked;
  for (const culprit_share& share : std::span(record.breakdown.culprits).first(record.breakdown.culprit_count)) {
    ranked.add_culprit(namer.culprit(share.holder, cpu, share.ns));
  }
  slow.culprits = std::move(ranked.culprits);
  if (record.limit.cgroup != 0) slow.throttled_by = namer.limit(record.limit);
  return slow;
}

}  // namespace waitscope
