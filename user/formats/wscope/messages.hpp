// The protobuf messages inside frames. Decoders skip unknown fields, and throw protozero::exception at bad ones.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/protobuf_fields.hpp"
#include "model/owner_table.hpp"
#include "model/stream.hpp"

namespace waitscope::wscope {

inline constexpr std::size_t max_comm_bytes = 256;
inline constexpr std::size_t max_cgroup_bytes = 4096;
inline constexpr std::uint32_t max_tracepoint_formats = 1U << 16U;

/// The fields of an Events message. All from `kinds` to `call_operands`, and the last two, are packed varints.
enum class EventsField : std::uint8_t {
  tasks = 1,
  formats,
  kinds,
  times,
  cpus,
  actors,
  operands,
  call_operands,
  extras,
  stack_table,
  stacks,
  wakers,
  call_names
};
enum class CheckpointField : std::uint8_t { threads = 1, part, is_last, stack_table, owners };

/// An event of a kind from `first_extra` on has exactly one entry in `extras`, so a reader can skip those of new kinds.
enum class EventKind : std::uint8_t {
  switch_task,
  waking,
  wakeup,
  wakeup_new,
  migrate,
  call_enter,
  call_exit,
  first_extra = 8,
  task_update = first_extra,
  task_found,
  throttle,
  tracepoint,
  gap,
  loss,
  owner,
};
/// `kinds` holds twice the kind, plus a flag: a wake's `on_cpu`, a call's detail, or a switch's throttled time.
inline constexpr unsigned kind_shift = 1;

/// Events name tasks by their place in the frame's own list, which these two precede.
inline constexpr std::uint32_t idle_slot = 0;
inline constexpr std::uint32_t no_task_slot = 1;
inline constexpr std::uint32_t first_listed_slot = 2;

/// What values are XORed with, so that most become 0. All zero at the start of each frame.
struct Predictions {
  std::array<std::uint32_t, 1024> slots{};
  std::array<std::array<std::uint64_t, 6>, 256> args{};

  std::uint32_t& slot_on(std::uint32_t cpu) { return slots[cpu % slots.size()]; }
  std::array<std::uint64_t, 6>& args_of(Syscall call) {
    return args[static_cast<std::uint32_t>(call.number) % args.size()];
  }
};

struct Header {
  StreamHeader stream;
  std::uint64_t events_before = 0;  // not 0 if the file starts in the middle of a stream, with a checkpoint
};

/// A Task message. In a frame's list it may have only an id; in a checkpoint it also has a state.
struct Thread {
  Task task;
  bool is_named = false;
  TaskFound found;
  std::uint32_t cpu = no_cpu;
  std::uint64_t stack = 0;  // its number in the table
};

// Encoders append to `out`.
void encode_header(std::string& out, const Header& header);
void encode_task_id(std::string& out, TaskId id);
void encode_task(std::string& out, const Task& task);
/// After `encode_task`, in the same message.
void encode_task_state(std::string& out, const TaskFound& found, std::uint32_t cpu, std::uint32_t stack);
void encode_format(std::string& out, const EventType& format);
void encode_detail(std::string& out, const CallDetail& detail);
void encode_extra(std::string& out, const TaskFound& found);
void encode_extra(std::string& out, const Throttle& throttle);
void encode_typed(std::string& out, const TypedEvent& typed, std::uint32_t stack);
void encode_extra(std::string& out, const Gap& gap);
void encode_extra(std::string& out, const Loss& loss);
void encode_extra(std::string& out, const OwnedCgroup& named);

Header decode_header(std::string_view bytes);
TaskId decode_task_id(std::string_view bytes);
Thread decode_thread(std::string_view bytes);
EventType decode_format(std::string_view bytes);
void decode_detail(std::string_view bytes, CallDetail& detail);
TaskFound decode_found(std::string_view bytes);
/// The result points to `limit`.
Throttle decode_throttle(std::string_view bytes, Limit& limit);
/// The result points into `bytes`, and lacks its type.
TypedEvent decode_typed(std::string_view bytes, std::uint32_t& type_index, std::uint64_t& stack);
Gap decode_gap(std::string_view bytes);
Loss decode_loss(std::string_view bytes);
OwnedCgroup decode_owner(std::string_view bytes);

/// A call is stored as one number.
std::uint64_t pack_syscall(Syscall call);
Syscall unpack_syscall(std::uint64_t packed);

}  // namespace waitscope::wscope
