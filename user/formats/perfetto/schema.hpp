#pragma once

#include <algorithm>
#include <cstdint>
#include <protozero/pbf_builder.hpp>
#include <string_view>

#include "base/text.hpp"
#include "base/units.hpp"

// The fields of Perfetto's trace.proto that we write or read, a type for each message.
namespace waitscope::perfetto {

using Tag = protozero::pbf_tag_type;
template <typename Fields>
using Message = protozero::pbf_builder<Fields>;

enum class Trace : Tag { packet = 1 };
enum class Packet : Tag {
  ftrace_events = 1,
  process_tree = 2,
  clock_snapshot = 6,
  timestamp = 8,
  sequence_id = 10,
  track_event = 11,
  interned_data = 12,
  sequence_flags = 13,
  ftrace_stats = 34,
  trace_stats = 35,
  starts_anew = 41,
  follows_loss = 42,
  system_info = 45,
  deflated = 50,
  clock = 58,
  defaults = 59,
  track_descriptor = 60,
  perf_sample = 66,
  machine = 98,
  zstd_packed = 133,
};
inline constexpr std::uint32_t sequence_starts = 1;
inline constexpr std::uint32_t realtime_clock = 1;
inline constexpr std::uint32_t boottime_clock = 6;
inline constexpr std::uint32_t stats_at_start = 1;
inline constexpr std::uint32_t stats_at_end = 2;
inline constexpr std::string_view our_recorder = "waitscope ";
/// What our own samples are of.
inline constexpr std::string_view off_cpu_timebase = "off CPU";

enum class SystemInfo : Tag { utsname = 1, recorder = 4 };
enum class Utsname : Tag { sysname = 1, version = 2, release = 3, machine = 4 };
enum class ClockSnapshot : Tag { clock = 1 };
enum class Clock : Tag { id = 1, timestamp = 2 };
enum class ProcessTree : Tag { process = 1, thread = 2 };
enum class TreeProcess : Tag { pid = 1, ppid = 2, cmdline = 3 };
enum class TreeThread : Tag { tid = 1, name = 2, tgid = 3 };

enum class Bundle : Tag { cpu = 1, event = 2, lost_events = 3, compact_sched = 4 };
enum class Compact : Tag {
  switch_time = 1,
  switch_state,
  switch_tid,
  switch_prio,
  name,
  switch_name,
  waking_time,
  waking_tid,
  waking_cpu,
  waking_prio,
  waking_name,
  waking_flags,
};
enum class FtraceEvent : Tag {
  timestamp = 1,
  pid = 2,
  print = 3,
  sched_switch = 4,
  common_flags = 5,
  sched_wakeup = 17,
  sched_waking = 20,
  sched_wakeup_new = 114,
  task_newtask = 235,
  task_rename = 236,
  sched_process_exec = 237,
  sched_process_exit = 238,
  sched_process_fork = 239,
  sched_process_free = 240,
  generic = 327,
  sys_enter = 329,
  sys_exit = 330,
  sched_migrate_task = 491,
};
enum class SchedSwitch : Tag { prev_comm = 1, prev_pid, prev_prio, prev_state, next_comm, next_pid, next_prio };
enum class SchedWake : Tag { comm = 1, pid = 2, prio = 3, target_cpu = 5 };
enum class SchedMigrate : Tag { comm = 1, pid, prio, orig_cpu, dest_cpu };
enum class NewTask : Tag { pid = 1, comm, clone_flags };
enum class TaskRename : Tag { pid = 1, old_comm, new_comm };
enum class ProcessExec : Tag { old_pid = 3 };
enum class ProcessFork : Tag { child_comm = 3, child_pid = 4 };
enum class SysEdge : Tag { id = 1, value = 2 };  // the arguments, or the result
enum class Print : Tag { text = 2 };
enum class Generic : Tag { name = 1, field = 2 };
enum class GenericField : Tag { name = 1, text = 3, signed_number = 4, unsigned_number = 5 };
enum class TraceStats : Tag { buffer = 1 };
enum class BufferStats : Tag { overwritten = 3, discarded = 18 };
enum class FtraceStats : Tag { phase = 1, cpu = 2 };
enum class CpuStats : Tag { cpu = 1, overrun = 3, commit_overrun = 4, dropped = 8 };

enum class InternedData : Tag {
  category = 1,
  annotation_name = 3,
  function_name = 5,
  frame = 6,
  callstack = 7,
  mapping_path = 17,
  mapping = 19
};
enum class InternedName : Tag { id = 1, name = 2 };
enum class TrackDescriptor : Tag { uuid = 1, name = 2, process = 3, thread = 4, parent_uuid = 5, counter = 8 };
enum class ProcessDescriptor : Tag { pid = 1 };
enum class ThreadDescriptor : Tag { pid = 1, tid = 2 };
enum class TrackEvent : Tag {
  category_id = 3,
  annotation = 4,
  type = 9,
  track_uuid = 11,
  category = 22,
  name = 23,
  real_value = 44
};
enum class Annotation : Tag { name_id = 1, flag = 2, number = 4, real = 5, text = 6, name = 10 };

enum class PacketDefaults : Tag { perf_sample = 12, clock = 58 };
enum class PerfSampleDefaults : Tag { timebase = 1 };
enum class Timebase : Tag { period = 1, frequency = 2, counter = 4, name = 10 };
enum class PerfSample : Tag { cpu = 1, pid = 2, tid = 3, callstack_id = 4 };
enum class InternedMapping : Tag { id = 1, path_id = 7 };
enum class InternedFrame : Tag { id = 1, function_name_id = 2, mapping_id = 3, offset = 4 };
enum class InternedCallstack : Tag { id = 1, frame_id = 2 };

/// Perfetto keeps `prev_state` as the kernel has it, and decodes it by the release. It has been the same since 4.14.
inline bool has_todays_states(std::string_view release) {
  const auto parts = split(release, ".-");
  return parts.size() >= 2 && std::pair(to_number(parts[0]).value_or(0), to_number(parts[1]).value_or(0)) >=
                                  std::pair<std::uint64_t, std::uint64_t>(4, 14);
}

/// A protobuf string must be valid UTF-8.
template <typename Fields>
void add_text(Message<Fields>& message, Fields field, std::string_view bytes) {
  if (std::ranges::all_of(bytes, [](char byte) { return static_cast<unsigned char>(byte) < 0x80; })) {
    message.add_string(field, bytes.data(), bytes.size());
  } else {
    message.add_string(field, valid_utf8(bytes));
  }
}

}  // namespace waitscope::perfetto
