#include "formats/wscope/messages.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "abi/unnumbered_calls.hpp"
#include "formats/protobuf_fields.hpp"

namespace waitscope::wscope {
namespace {

// Files hold these enumerators by value.
static_assert(STATE_RUNNING == 0 && STATE_WAITING == 1 && STATE_BLOCKED == 2 && STATE_ASLEEP == 3 &&
              STATE_UNKNOWN == 4);
static_assert(static_cast<int>(LossReason::truncated) == 4 && static_cast<int>(LossReason::culprits_full) == 7);
static_assert(static_cast<int>(Abi::unknown) == 4 && static_cast<int>(ArgText::Kind::descriptor) == 1);
static_assert(static_cast<int>(Waker::task) == 1 && static_cast<int>(Waker::interrupt) == 2);

constexpr unsigned abi_bits = 4;
constexpr std::size_t max_arg_texts = 64;

void add_cut(protozero::pbf_writer& message, std::uint32_t tag, const std::string& text, std::size_t max_size) {
  message.add_string(tag, text.data(), std::min(text.size(), max_size));
}

thread_state known_state(std::uint64_t number) {
  return number < STATE_COUNT ? static_cast<thread_state>(number) : STATE_UNKNOWN;
}

/// Returns false for a kind of text that is newer than this reader.
bool decode_arg_text(std::string_view bytes, ArgText& text) {
  std::uint64_t index = 0;
  std::uint64_t kind = 0;
  std::string_view content;
  text.is_cut = false;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) index = field.number();
    if (field.is(2)) kind = field.number();
    if (field.is(3)) text.is_cut = field.flag();
    if (field.is(4)) content = field.bytes();
  }
  text.index = static_cast<std::uint8_t>(index);
  text.kind = static_cast<ArgText::Kind>(kind);
  text.text = content;
  return index <= ArgText::result_index && kind <= static_cast<std::uint64_t>(ArgText::Kind::descriptor);
}

}  // namespace

std::uint64_t pack_syscall(Syscall call) {
  return std::uint64_t{static_cast<std::uint32_t>(call.number)} << abi_bits | static_cast<std::uint64_t>(call.abi);
}

Syscall unpack_syscall(std::uint64_t packed) {
  const std::uint64_t abi = packed % (1U << abi_bits);
  require(abi <= static_cast<std::uint64_t>(Abi::unknown));
  return {static_cast<Abi>(abi), static_cast<std::int32_t>(narrowed<std::uint32_t>(packed >> abi_bits))};
}

void encode_task_id(std::string& out, TaskId id) { protozero::pbf_writer(out).add_uint32(1, id); }

void encode_task(std::string& out, const Task& task) {
  encode_task_id(out, task.id);
  protozero::pbf_writer message(out);
  message.add_sint32(2, task.tid);
  message.add_sint32(3, task.pid);
  message.add_sint32(4, task.parent_pid);
  add_cut(message, 5, task.comm, max_comm_bytes);
  add_cut(message, 6, task.process_comm, max_comm_bytes);
  add_cut(message, 7, task.cgroup, max_cgroup_bytes);
  message.add_bool(8, task.in_scope);
  if (task.standing == standing{}) return;
  message.add_uint32(12, task.standing.flags);
  message.add_sint32(13, task.standing.prio);
  if (task.standing.autogroup != 0) message.add_uint32(14, task.standing.autogroup);
  if (task.standing.unweighted_levels != 0) message.add_uint32(15, task.standing.unweighted_levels);
  if (task.standing.lineage != 0) message.add_uint32(16, task.standing.lineage);
}

void encode_task_state(std::string& out, const TaskFound& found, std::uint32_t cpu, std::uint32_t stack) {
  protozero::pbf_writer message(out);
  message.add_uint32(9, found.state);
  if (cpu < max_cpus) message.add_uint32(10, cpu);
  if (stack != 0) message.add_uint32(11, stack);
  if (!found.call || is_unnumbered(*found.call)) return;
  message.add_uint64(17, pack_syscall(*found.call));
  message.add_bool(18, found.has_exit);
}

TaskId decode_task_id(std::string_view bytes) {
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) return field.number32();
  }
  throw BadValue();
}

Thread decode_thread(std::string_view bytes) {
  Thread thread;
  Task& task = thread.task;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) task.id = field.number32();
    if (field.is(2)) task.tid = field.signed32();
    if (field.is(3)) task.pid = field.signed32();
    if (field.is(4)) task.parent_pid = field.signed32();
    if (field.is(5)) task.comm = field.bytes(max_comm_bytes);
    if (field.is(6)) task.process_comm = field.bytes(max_comm_bytes);
    if (field.is(7)) task.cgroup = field.bytes(max_cgroup_bytes);
    if (field.is(8)) task.in_scope = field.flag();
    if (field.is(9)) thread.found.state = known_state(field.number());
    if (field.is(10)) thread.cpu = field.number32();
    if (field.is(11)) thread.stack = field.number();
    if (field.is(12)) task.standing.flags = static_cast<std::uint8_t>(field.number());
    if (field.is(13)) task.standing.prio = static_cast<std::int16_t>(field.signed32());
    if (field.is(14)) task.standing.autogroup = narrowed<std::uint16_t>(field.number());
    if (field.is(15)) task.standing.unweighted_levels = narrowed<std::uint8_t>(field.number());
    if (field.is(16)) task.standing.lineage = narrowed<std::uint16_t>(field.number());
    if (field.is(17)) thread.found.call = unpack_syscall(field.number());
    if (field.is(18)) thread.found.has_exit = field.flag();
    thread.is_named |= field.is(2);
  }
  require(task.id != no_task && (thread.cpu < max_cpus || thread.cpu == no_cpu));
  return thread;
}

void encode_format(std::string& out, const EventType& format) {
  protozero::pbf_writer message(out);
  message.add_uint32(1, format.index);
  message.add_string(2, format.system);
  message.add_string(3, format.name);
  message.add_string(4, format.text);
  message.add_bool(5, format.big_endian);
  message.add_uint32(6, format.long_bytes);
}

EventType decode_format(std::string_view bytes) {
  EventType format;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) format.index = field.number32();
    if (field.is(2)) format.system = field.bytes();
    if (field.is(3)) format.name = field.bytes();
    if (field.is(4)) format.text = field.bytes();
    if (field.is(5)) format.big_endian = field.flag();
    if (field.is(6)) format.long_bytes = narrowed<std::uint8_t>(field.number());
  }
  require(format.index < max_tracepoint_formats && (format.long_bytes == 4 || format.long_bytes == 8));
  return format;
}

void encode_detail(std::string& out, const CallDetail& detail) {
  protozero::pbf_writer message(out);
  for (const ArgText& text : detail.texts) {
    protozero::pbf_writer entry(message, 1);
    entry.add_uint32(1, text.index);
    entry.add_uint32(2, static_cast<std::uint32_t>(text.kind));
    if (text.is_cut) entry.add_bool(3, true);
    entry.add_string(4, text.text);
  }
  if (!detail.written_args.empty()) message.add_string(2, detail.written_args);
}

void decode_detail(std::string_view bytes, CallDetail& detail) {
  // The texts of the last call are overwritten in place, which saves allocating for each.
  std::size_t count = 0;
  detail.written_args.clear();
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) {
      require(count < max_arg_texts);
      if (count == detail.texts.size()) detail.texts.emplace_back();
      if (decode_arg_text(field.bytes(), detail.texts[count])) ++count;
    }
    if (field.is(2)) detail.written_args = field.bytes();
  }
  detail.texts.resize(count);
}

void encode_extra(std::string& out, const TaskFound& found) {
  protozero::pbf_writer message(out);
  message.add_uint32(1, found.state);
  // A call without a number has a name only in a block that lists it.
  if (found.call && !is_unnumbered(*found.call)) message.add_uint64(2, pack_syscall(*found.call));
}

TaskFound decode_found(std::string_view bytes) {
  TaskFound found;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) found.state = known_state(field.number());
    if (field.is(2)) found.call = unpack_syscall(field.number());
  }
  return found;
}

void encode_extra(std::string& out, const Throttle& throttle) {
  protozero::pbf_writer message(out);
  message.add_string(1, throttle.limit->cgroup);
  message.add_uint64(2, throttle.limit->quota_us);
  message.add_uint64(3, throttle.limit->period_us);
  message.add_string(4, throttle.limit->file);
  message.add_uint64(5, throttle.refilled_ns);
}

Throttle decode_throttle(std::string_view bytes, Limit& limit) {
  limit = {};
  Throttle throttle{&limit};
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) limit.cgroup = field.bytes(4 * max_cgroup_bytes);
    if (field.is(2)) limit.quota_us = field.number();
    if (field.is(3)) limit.period_us = field.number();
    if (field.is(4)) limit.file = field.bytes(4 * max_cgroup_bytes);
    if (field.is(5)) throttle.refilled_ns = field.number();
  }
  return throttle;
}

void encode_typed(std::string& out, const TypedEvent& typed, std::uint32_t stack) {
  protozero::pbf_writer message(out);
  message.add_uint32(1, typed.type->index);
  if (!typed.record.empty())
    message.add_bytes(2, reinterpret_cast<const char*>(typed.record.data()), typed.record.size());
  if (!typed.text.empty()) message.add_bytes(3, typed.text.data(), typed.text.size());
  if (stack != 0) message.add_uint32(4, stack);
}

TypedEvent decode_typed(std::string_view bytes, std::uint32_t& type_index, std::uint64_t& stack) {
  TypedEvent typed;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) type_index = field.number32();
    if (field.is(2)) typed.record = std::as_bytes(std::span(field.bytes()));
    if (field.is(3)) typed.text = field.bytes();
    if (field.is(4)) stack = field.number();
  }
  return typed;
}

void encode_extra(std::string& out, const Gap& gap) {
  protozero::pbf_writer message(out);
  message.add_bool(1, gap.scheduler);
  message.add_bool(2, gap.calls);
  if (gap.ends_task) message.add_bool(3, true);
}

Gap decode_gap(std::string_view bytes) {
  Gap gap{.scheduler = false, .calls = false};
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) gap.scheduler = field.flag();
    if (field.is(2)) gap.calls = field.flag();
    if (field.is(3)) gap.ends_task = field.flag();
  }
  return gap;
}

void encode_extra(std::string& out, const Loss& loss) {
  protozero::pbf_writer message(out);
  message.add_uint32(1, static_cast<std::uint32_t>(loss.reason));
  message.add_uint64(2, loss.count);
}

Loss decode_loss(std::string_view bytes) {
  std::uint64_t reason = 0;
  std::uint64_t count = 0;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) reason = field.number();
    if (field.is(2)) count = field.number();
  }
  // A loss for a reason that is newer than this reader must still be counted.
  return {reason < loss_names.size() ? static_cast<LossReason>(reason) : LossReason::bad_record, count};
}

void encode_extra(std::string& out, const OwnedCgroup& named) {
  protozero::pbf_writer message(out);
  add_cut(message, 1, named.path, max_cgroup_bytes);
  add_cut(message, 2, named.owner.pod_namespace, max_comm_bytes);
  add_cut(message, 3, named.owner.pod, max_comm_bytes);
  add_cut(message, 4, named.owner.container, max_comm_bytes);
}

OwnedCgroup decode_owner(std::string_view bytes) {
  OwnedCgroup named;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) named.path = field.bytes(max_cgroup_bytes);
    if (field.is(2)) named.owner.pod_namespace = field.bytes(max_comm_bytes);
    if (field.is(3)) named.owner.pod = field.bytes(max_comm_bytes);
    if (field.is(4)) named.owner.container = field.bytes(max_comm_bytes);
  }
  return named;
}

}  // namespace waitscope::wscope
