#include <fmt/core.h>

#include <array>
#include <unordered_set>

#include "base/error.hpp"
#include "base/units.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/perfetto/ftrace_reader.hpp"
#include "formats/perfetto/sample_reader.hpp"
#include "formats/perfetto/schema.hpp"
#include "formats/protobuf_fields.hpp"
#include "formats/protobuf_stream.hpp"

namespace waitscope::perfetto {
namespace {

/// A length past this is damage, or a heap dump that we have no use for.
constexpr std::size_t max_packet_bytes = std::size_t{32} << 20U;
constexpr char packet_key = '\n';

/// Whether it starts as a packet does, with a field that only Perfetto's have.
bool starts_packet(std::string_view bytes, bool is_whole) {
  bool is_known = false;
  while (const auto head = field_head(bytes)) {
    const auto field = static_cast<Packet>(head->tag);
    const bool is_message = field == Packet::ftrace_events || field == Packet::process_tree ||
                            field == Packet::deflated || field == Packet::zstd_packed ||
                            field == Packet::clock_snapshot || field == Packet::system_info;
    if (head->tag == 0 || head->tag > 1000 || (is_message && !head->has_bytes)) return false;
    is_known |= is_message || ((field == Packet::sequence_id || field == Packet::timestamp) && !head->has_bytes);
    if (head->field_size() > bytes.size()) return is_known && !is_whole;
    bytes.remove_prefix(head->field_size());
  }
  return is_known && (bytes.empty() || !is_whole);
}

bool starts_trace(std::string_view bytes) {
  const auto head = bytes.starts_with(packet_key) ? field_head(bytes) : std::nullopt;
  if (!head || head->number > max_packet_bytes) return false;
  const bool is_last = head->field_size() >= bytes.size();
  return starts_packet(bytes.substr(head->size, head->number), head->field_size() <= bytes.size()) &&
         (is_last || bytes[head->field_size()] == packet_key);
}

class PacketReader {
 public:
  explicit PacketReader(Input& input)
      : input_(input), backlog_(input.name()), ftrace_(backlog_), samples_(input.name(), backlog_) {}

  std::vector<std::string> read(EventSink& sink, const ReadOptions& options) {
    read_packets(input_, true);
    if (starts_late_ || ftrace_.starts_late) backlog_.note_late_start();
    if (ends_early_) backlog_.note_missing(LossReason::ring_full, 0);
    Facts facts = ftrace_.facts;
    facts.pids = !processes_.empty();
    facts.stacks = samples_.has_stacks;
    facts.samples = samples_.has_samples;
    if (!facts.switches && !facts.samples && !ftrace_.has_events) {
      throw Error(
          input_.name() + (damaged_ > 0 || is_cut_ ? " is damaged or cut short, and has" : " has") +
              " none of the kernel's events",
          is_ours_ ? "its slices are not read back: give the recording that it was made from"
                   : "record again with the data source linux.ftrace, and sched/sched_switch and sched/sched_waking");
    }
    import::Preamble preamble{.name = input_.name(),
                              .header = {.clock = "boot", .cpus = backlog_.cpus(), .machine = machine_, .facts = facts},
                              .has_facts = true,
                              .is_told_ahead = true,
                              .has_markers = ftrace_.has_markers};
    if (clocks_[realtime_clock] != 0) preamble.unix_offset_ns = clocks_[realtime_clock] - clocks_[boottime_clock];
    preamble.is_ours = is_ours_;
    preamble.lost = stated_;
    if (!is_ours_) preamble.lost[LossReason::ring_full] = elapsed_ns(overruns_[0], overruns_[1]);
    import::Importer importer(sink, std::move(preamble));
    for (const auto& [tid, listed] : std::exchange(processes_, {}))
      importer.note_process({tid, listed.second}, listed.first);
    ftrace_.start(machine_, options.abi.value_or(import::abi_of_machine(machine_.arch).value_or(Abi::unknown)));
    return with_own_notes(backlog_.play(
        importer, options, [&](import::Origin& at, std::string_view record) { return play(importer, at, record); }));
  }

 private:
  void read_packets(Input& input, bool is_outermost) {
    for (std::string_view ahead; !(ahead = input.peek(FieldHead::longest)).empty();) {
      const auto head = ahead.front() == packet_key ? field_head(ahead) : std::nullopt;
      const std::uint64_t size = head && head->number <= max_packet_bytes ? head->field_size() : 0;
      ahead = input.peek(size + 1);
      // A packet whose length is damaged is not followed by another.
      if (size == 0 || ahead.size() < size ||
          (ahead.size() > size && ahead[size] != packet_key && !starts_trace(ahead.substr(0, size)))) {
        skip_damage(input, ahead.size() < std::max<std::uint64_t>(size, 3) && is_outermost);
        continue;
      }
      try {
        add_packet(ahead.substr(head->size, head->number), is_outermost);
      } catch (const protozero::exception&) {
        note_damage();
      }
      input.consume(size);
    }
    if (!input.fault().empty() && !(is_outermost && is_cut_)) note_damage();
  }

  void note_damage() {
    ++damaged_;
    backlog_.note_missing(LossReason::bad_record, 1);
  }

  void skip_damage(Input& input, bool may_be_cut) {
    constexpr std::size_t judged_bytes = std::size_t{64} << 10U;
    for (input.consume(1); !input.peek(1).empty(); input.consume(1)) {
      const std::string_view ahead = input.peek(judged_bytes).substr(0, judged_bytes);
      // The events in a bundle look much like packets, but have no sequence.
      if (starts_trace(ahead) && field_head(ahead)->field_size() <= input.peek(field_head(ahead)->field_size()).size())
        return note_damage();
    }
    is_cut_ |= may_be_cut;
    may_be_cut ? backlog_.note_missing(LossReason::truncated, 1) : note_damage();
  }

  void add_packet(std::string_view packet, bool is_outermost) {
    std::uint32_t sequence = 0;
    std::uint64_t time_ns = 0;
    std::optional<std::uint32_t> clock;
    bool follows_loss = false;
    bool starts_anew = false;
    for (Fields field(packet); field.next();) {
      if (field.is(Packet::sequence_id)) sequence = field.number32();
      if (field.is(Packet::timestamp)) time_ns = field.number();
      if (field.is(Packet::clock)) clock = field.number32();
      if (field.is(Packet::follows_loss)) follows_loss = field.flag();
      if (field.is(Packet::sequence_flags) || field.is(Packet::starts_anew))
        starts_anew |= (field.number() & sequence_starts) != 0;
      if (field.is(Packet::machine) && field.number() != 0) return void(++of_other_machines_);
    }
    if (starts_anew) samples_.clear(sequence);
    // The first packet of a sequence has that flag too.
    if (follows_loss && ftrace_sequences_.contains(sequence)) backlog_.note_dropped(no_cpu, 0);
    std::string_view sample;
    for (Fields field(packet); field.next();) {
      if (field.is(Packet::ftrace_events) && ftrace_sequences_.size() < max_cpus) ftrace_sequences_.insert(sequence);
      if (field.is(Packet::ftrace_events)) ftrace_.add_bundle(field.bytes());
      if (field.is(Packet::process_tree)) add_process_tree(time_ns, field.bytes());
      if (field.is(Packet::clock_snapshot)) add_clocks(field.bytes());
      if (field.is(Packet::ftrace_stats)) add_stats(field.bytes());
      if (field.is(Packet::trace_stats)) add_buffer_stats(field.bytes());
      if (field.is(Packet::system_info)) add_system_info(field.bytes());
      if (field.is(Packet::defaults)) samples_.add_defaults(sequence, field.bytes());
      if (field.is(Packet::interned_data)) samples_.add_interned(sequence, field.bytes());
      if (field.is(Packet::perf_sample)) sample = field.bytes();
      if (field.is(Packet::track_event)) add_track_event(field.bytes());
      if (field.is(Packet::deflated) || field.is(Packet::zstd_packed)) unpack(field.bytes(), is_outermost);
    }
    if (sample.empty()) return;
    const std::uint32_t own_clock = clock.value_or(samples_.clock_of(sequence).value_or(boottime_clock));
    if (own_clock < clocks_.size() && clocks_[own_clock] != 0) time_ns += clocks_[boottime_clock] - clocks_[own_clock];
    samples_.add_sample(sequence, time_ns, sample);
  }

  void unpack(std::string_view packed, bool is_outermost) {
    require(is_outermost);
    const auto read = [&](std::uint64_t offset, std::span<char> into) {
      packed.copy(into.data(), into.size(), offset);
    };
    InputOptions limits;
    limits.free_bytes = elapsed_ns(unpacked_bytes_, limits.free_bytes + limits.max_expansion * input_.offset());
    Input packets(input_.name(), {packed.size(), read}, limits);
    read_packets(packets, false);
    unpacked_bytes_ += packets.offset();
  }

  void add_process_tree(std::uint64_t time_ns, std::string_view tree) {
    for (Fields field(tree); field.next();) {
      if (!field.is(ProcessTree::process) && !field.is(ProcessTree::thread)) continue;
      const bool is_thread = field.is(ProcessTree::thread);
      const std::string_view entry = field.bytes();
      const auto tid = static_cast<std::int32_t>(number_in(entry, TreeThread::tid));
      const HeldThread held{Held::thread, tid,
                            is_thread ? static_cast<std::int32_t>(number_in(entry, TreeThread::tgid)) : tid};
      std::string_view name = is_thread ? bytes_in(entry, TreeThread::name) : bytes_in(entry, TreeProcess::cmdline);
      if (!is_thread && name.starts_with('/')) name.remove_prefix(name.rfind('/') + 1);
      name = name.substr(0, 64);
      if (held.tid <= 0 || held.pid <= 0) continue;
      // A thread is listed some time after its first events, and a tid may be used again.
      if (processes_.size() < max_live_tasks) processes_.try_emplace(tid, held.pid, name);
      backlog_.add(time_ns, no_cpu, import::Backlog::no_stack, import::bytes_of(held), name);
    }
  }

  void add_clocks(std::string_view snapshot) {
    decltype(clocks_) clocks{};
    for (Fields field(snapshot); field.next();) {
      const std::string_view clock = field.is(ClockSnapshot::clock) ? field.bytes() : "";
      if (const std::uint64_t id = number_in(clock, Clock::id); id < clocks.size())
        clocks[id] = number_in(clock, Clock::timestamp);
    }
    if (clocks[boottime_clock] != 0) clocks_ = clocks;
  }

  void add_stats(std::string_view stats) {
    std::uint64_t overruns = 0;
    for (Fields field(stats); field.next();) {
      const std::string_view cpu = field.is(FtraceStats::cpu) ? field.bytes() : "";
      overruns += number_in(cpu, CpuStats::overrun) + number_in(cpu, CpuStats::commit_overrun) +
                  number_in(cpu, CpuStats::dropped);
    }
    overruns_.at(number_in(stats, FtraceStats::phase) == stats_at_end ? 1 : 0) = overruns;
  }

  void add_buffer_stats(std::string_view stats) {
    for (Fields field(stats); field.next();) {
      const std::string_view buffer = field.is(TraceStats::buffer) ? field.bytes() : "";
      starts_late_ |= number_in(buffer, BufferStats::overwritten) > 0;
      ends_early_ |= number_in(buffer, BufferStats::discarded) > 0;
    }
  }

  /// Our own marks tell what the overruns stand for.
  void add_track_event(std::string_view event) {
    const std::string_view name = is_ours_ ? bytes_in(event, TrackEvent::name) : "";
    const auto* reason = std::ranges::find_if(
        loss_names, [&](std::string_view known) { return name.starts_with("lost: ") && name.ends_with(known); });
    if (reason == loss_names.end()) return void(++track_events_);
    stated_.counts.at(static_cast<std::size_t>(reason - loss_names.begin())) +=
        number_in(bytes_in(event, TrackEvent::annotation), Annotation::number);
  }

  void add_system_info(std::string_view info) {
    is_ours_ |= bytes_in(info, SystemInfo::recorder).starts_with(our_recorder);
    const std::string_view names = bytes_in(info, SystemInfo::utsname);
    const auto text = [&](Utsname field) { return std::string(bytes_in(names, field).substr(0, 64)); };
    if (!names.empty()) machine_ = {"", text(Utsname::release), text(Utsname::version), text(Utsname::machine)};
  }

  bool play(import::Importer& importer, import::Origin& at, std::string_view record) {
    const auto kind = static_cast<Held>(record.front());
    if (kind == Held::thread || kind == Held::sample) {
      const auto held = import::take_value<HeldThread>(record);
      at.tid = held.tid;
      at.tgid = held.pid;
      kind == Held::thread ? importer.note_process({held.tid, record}, held.pid) : importer.on_sample(at, {held.ns});
      return true;
    }
    try {
      ftrace_.play(importer, at, record);
      return true;
    } catch (const protozero::exception&) {
      return false;
    }
  }

  std::vector<std::string> with_own_notes(std::vector<std::string> notes) const {
    const auto left_out = [&](std::uint64_t count, std::string_view noun, std::string_view which) {
      if (count > 0) notes.push_back(fmt::format("{}: left out {}{}", input_.name(), counted(count, noun), which));
    };
    if (is_cut_) notes.push_back(input_.name() + ": it is cut short");
    if (starts_late_ || ends_early_) {
      notes.push_back(
          fmt::format("{}: a buffer of Perfetto's was full, so the recording's {} is missing; raise its size_kb",
                      input_.name(), starts_late_ ? "start" : "end"));
    }
    left_out(damaged_, "damaged packet", "");
    left_out(ftrace_.unread_events, "event",
             " of other tracepoints; `traceconv systrace` makes text that has the common ones");
    left_out(track_events_, "track event", ": of slices and counters, only those of ftrace's markers are read");
    left_out(samples_.unread_samples, "sample", " that no clock took");
    left_out(of_other_machines_, "packet", " of other machines");
    return notes;
  }

  Input& input_;
  import::Backlog backlog_;
  FtraceReader ftrace_;
  SampleReader samples_;
  Machine machine_;
  std::unordered_map<std::int32_t, std::pair<std::int32_t, std::string>> processes_;  // each tid's first, and its name
  std::unordered_set<std::uint32_t> ftrace_sequences_;
  std::array<std::uint64_t, boottime_clock + 1> clocks_{};  // at one moment
  std::array<std::uint64_t, 2> overruns_{};                 // at the start and at the end
  std::uint64_t unpacked_bytes_ = 0;
  std::uint64_t damaged_ = 0;
  std::uint64_t track_events_ = 0;
  std::uint64_t of_other_machines_ = 0;
  // A buffer of the tracing service was full.
  bool starts_late_ = false;
  bool ends_early_ = false;
  bool is_ours_ = false;
  Losses stated_;
  bool is_cut_ = false;
};

bool recognises_trace(std::string_view start) { return has_small_bytes(start) && starts_trace(start); }

std::vector<std::string> read_trace(Input& input, EventSink& sink, const ReadOptions& options) {
  return PacketReader(input).read(sink, options);
}

}  // namespace
}  // namespace waitscope::perfetto

const waitscope::ReadableFormat waitscope::perfetto_reader{"perfetto", "Perfetto's traces", perfetto::recognises_trace,
                                                           perfetto::read_trace};
