#include "formats/perfetto/packet_writer.hpp"

#include <bit>
#include <utility>

#include "base/units.hpp"
#include "formats/slices/absences.hpp"

namespace waitscope::perfetto {
namespace {

constexpr std::size_t packets_held_bytes = 256 << 10;
constexpr std::uint32_t slice_begins = 1;
constexpr std::uint32_t slice_ends = 2;
constexpr std::uint32_t slice_is_instant = 3;
constexpr std::uint32_t counter_changes = 4;

void add_interned(Message<InternedData>& data, InternedData field, std::span<const std::string_view> names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    Message<InternedName> entry(data, field);
    entry.add_uint64(InternedName::id, i + 1);
    add_text(entry, InternedName::name, names[i]);
  }
}

void add_clock(Message<ClockSnapshot>& snapshot, std::uint32_t id, std::uint64_t time_ns) {
  Message<Clock> clock(snapshot, ClockSnapshot::clock);
  clock.add_uint32(Clock::id, id);
  clock.add_uint64(Clock::timestamp, time_ns);
}

void add_annotation(Message<TrackEvent>& event, const SliceField& field) {
  Message<Annotation> annotation(event, TrackEvent::annotation);
  if (field.key == SliceKey::named) {
    add_text(annotation, Annotation::name, field.name);
  } else {
    annotation.add_uint32(Annotation::name_id, static_cast<std::uint32_t>(field.key) + 1);
  }
  if (field.type == SliceField::Type::text) {
    add_text(annotation, Annotation::text, field.text);
  } else if (field.type == SliceField::Type::real) {
    annotation.add_double(Annotation::real, std::bit_cast<double>(field.number));
  } else {
    annotation.add_int64(field.type == SliceField::Type::flag ? Annotation::flag : Annotation::number, field.number);
  }
}

}  // namespace

template <typename Fill>
void PacketWriter::packet(const Fill& fill, Sequence sequence) {
  {
    Message<Trace> trace(buffer_);
    Message<Packet> message(trace, Trace::packet);
    message.add_uint32(Packet::sequence_id, static_cast<std::uint32_t>(sequence));
    fill(message);
  }
  if (buffer_.size() >= packets_held_bytes) flush();
}

template <typename Fields, typename Fill>
void PacketWriter::timed_packet(std::uint64_t time_ns, Packet field, const Fill& fill) {
  packet([&](Message<Packet>& message) {
    message.add_uint64(Packet::timestamp, time_ns);
    Message<Fields> content(message, field);
    fill(content);
  });
}

void PacketWriter::flush() {
  file_.write(buffer_);
  buffer_.clear();
}

std::uint64_t PacketWriter::commit() {
  flush();
  file_.commit();
  return file_.size();
}

void PacketWriter::header(const StreamHeader& header) {
  packet([&](Message<Packet>& message) {
    Message<SystemInfo> info(message, Packet::system_info);
    add_text(info, SystemInfo::recorder, std::string(our_recorder) + WAITSCOPE_VERSION);
    Message<Utsname> names(info, SystemInfo::utsname);
    add_text(names, Utsname::sysname, "Linux");
    add_text(names, Utsname::version, header.machine.version);
    add_text(names, Utsname::release, has_todays_states(header.machine.release) ? header.machine.release : "4.14.0");
    add_text(names, Utsname::machine, header.machine.arch);
  });
  // Perfetto takes ftrace's times for the boot clock's, whichever clock they came from.
  if (header.start_unix_ns.value_or(0) > 0) {
    packet([&](Message<Packet>& message) {
      Message<ClockSnapshot> snapshot(message, Packet::clock_snapshot);
      add_clock(snapshot, boottime_clock, header.start_ns);
      add_clock(snapshot, realtime_clock, static_cast<std::uint64_t>(header.start_unix_ns.value_or(0)));
    });
  }
  packet([&](Message<Packet>& message) {
    message.add_uint32(Packet::sequence_flags, sequence_starts);
    Message<InternedData> data(message, Packet::interned_data);
    add_interned(data, InternedData::category, slice_categories);
    add_interned(data, InternedData::annotation_name, slice_keys());
  });
}

void PacketWriter::bundle(std::uint32_t cpu, std::string_view events, bool follows_loss) {
  packet([&](Message<Packet>& message) {
    Message<Bundle> content(message, Packet::ftrace_events);
    content.add_uint32(Bundle::cpu, cpu);
    if (follows_loss) content.add_bool(Bundle::lost_events, true);
    buffer_ += events;
  });
}

void PacketWriter::losses(const std::map<std::uint32_t, std::uint64_t>& by_cpu) {
  if (by_cpu.empty()) return;
  for (const std::uint32_t phase : {stats_at_start, stats_at_end}) {
    packet([&](Message<Packet>& message) {
      Message<FtraceStats> stats(message, Packet::ftrace_stats);
      stats.add_uint32(FtraceStats::phase, phase);
      for (const auto& [cpu, count] : by_cpu) {
        Message<CpuStats> entry(stats, FtraceStats::cpu);
        entry.add_uint64(CpuStats::cpu, cpu);
        entry.add_uint64(CpuStats::overrun, phase == stats_at_end ? count : 0);
      }
    });
  }
}

void PacketWriter::thread(std::uint64_t time_ns, const Task& task, bool names_process) {
  timed_packet<ProcessTree>(time_ns, Packet::process_tree, [&](Message<ProcessTree>& tree) {
    if (names_process) {
      Message<TreeProcess> process(tree, ProcessTree::process);
      process.add_int32(TreeProcess::pid, viewed_pid(task));
      if (task.parent_pid > 0) process.add_int32(TreeProcess::ppid, task.parent_pid);
      add_text(process, TreeProcess::cmdline, viewed_process_name(task));
      // Perfetto cuts a command line of one part at its first space.
      if (viewed_process_name(task).find(' ') != std::string::npos) add_text(process, TreeProcess::cmdline, "");
    }
    Message<TreeThread> entry(tree, ProcessTree::thread);
    entry.add_int32(TreeThread::tid, task.tid);
    add_text(entry, TreeThread::name, task.comm);
    entry.add_int32(TreeThread::tgid, viewed_pid(task));
  });
}

TrackId PacketWriter::thread_track(std::uint64_t time_ns, std::int32_t pid, std::int32_t tid) {
  timed_packet<TrackDescriptor>(time_ns, Packet::track_descriptor, [&](Message<TrackDescriptor>& track) {
    track.add_uint64(TrackDescriptor::uuid, ++last_track_);
    Message<ThreadDescriptor> owner(track, TrackDescriptor::thread);
    owner.add_int32(ThreadDescriptor::pid, pid);
    owner.add_int32(ThreadDescriptor::tid, tid);
  });
  return last_track_;
}

TrackId PacketWriter::process_track(std::uint64_t time_ns, std::int32_t pid) {
  timed_packet<TrackDescriptor>(time_ns, Packet::track_descriptor, [&](Message<TrackDescriptor>& track) {
    track.add_uint64(TrackDescriptor::uuid, ++last_track_);
    Message<ProcessDescriptor>(track, TrackDescriptor::process).add_int32(ProcessDescriptor::pid, pid);
  });
  return last_track_;
}

TrackId PacketWriter::named_track(std::uint64_t time_ns, std::string_view name, TrackId parent, bool is_counter) {
  timed_packet<TrackDescriptor>(time_ns, Packet::track_descriptor, [&](Message<TrackDescriptor>& track) {
    track.add_uint64(TrackDescriptor::uuid, ++last_track_);
    add_text(track, TrackDescriptor::name, name);
    if (parent != 0) track.add_uint64(TrackDescriptor::parent_uuid, parent);
    if (is_counter) track.add_message(TrackDescriptor::counter, std::string());
  });
  return last_track_;
}

void PacketWriter::slice(TrackId track, const ShownSlice& slice) {
  const bool is_instant = slice.start_ns >= slice.end_ns;
  timed_packet<TrackEvent>(slice.start_ns, Packet::track_event, [&](Message<TrackEvent>& event) {
    event.add_uint32(TrackEvent::type, is_instant ? slice_is_instant : slice_begins);
    event.add_uint64(TrackEvent::track_uuid, track);
    if (slice.kind == SliceKind::typed) {
      add_text(event, TrackEvent::category, slice.category);
    } else {
      event.add_uint32(TrackEvent::category_id, static_cast<std::uint32_t>(slice.kind) + 1);
    }
    add_text(event, TrackEvent::name, slice.name);
    for (const SliceField& field : slice.fields) add_annotation(event, field);
  });
  if (is_instant) return;
  timed_packet<TrackEvent>(slice.end_ns, Packet::track_event, [&](Message<TrackEvent>& event) {
    event.add_uint32(TrackEvent::type, slice_ends);
    event.add_uint64(TrackEvent::track_uuid, track);
  });
}

void PacketWriter::counter(TrackId track, std::uint64_t time_ns, double value) {
  timed_packet<TrackEvent>(time_ns, Packet::track_event, [&](Message<TrackEvent>& event) {
    event.add_uint32(TrackEvent::type, counter_changes);
    event.add_uint64(TrackEvent::track_uuid, track);
    event.add_double(TrackEvent::real_value, value);
  });
}

void PacketWriter::start_samples() {
  callstacks_ = {};
  const auto fill = [](Message<Packet>& message) {
    message.add_uint32(Packet::sequence_flags, sequence_starts);
    Message<PacketDefaults> defaults(message, Packet::defaults);
    Message<PerfSampleDefaults> samples(defaults, PacketDefaults::perf_sample);
    Message<Timebase> timebase(samples, PerfSampleDefaults::timebase);
    timebase.add_uint64(Timebase::period, 1);
    add_text(timebase, Timebase::name, off_cpu_timebase);
  };
  packet(fill, Sequence::samples);
}

void PacketWriter::sample(const Absence& absence) {
  if (callstacks_.is_empty() || callstacks_.is_full()) start_samples();
  std::string interned;
  const std::uint64_t callstack = callstacks_.id_of(*absence.stack, interned);
  const auto fill = [&](Message<Packet>& message) {
    message.add_uint64(Packet::timestamp, absence.start_ns);
    if (!interned.empty()) message.add_message(Packet::interned_data, interned);
    Message<PerfSample> sample(message, Packet::perf_sample);
    if (absence.cpu != no_cpu) sample.add_uint32(PerfSample::cpu, absence.cpu);
    sample.add_int32(PerfSample::pid, absence.pid);
    sample.add_int32(PerfSample::tid, absence.tid);
    sample.add_uint64(PerfSample::callstack_id, callstack);
  };
  packet(fill, Sequence::samples);
}

}  // namespace waitscope::perfetto
