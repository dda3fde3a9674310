#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sched.h>

#include <algorithm>

#include "base/units.hpp"
#include "formats/extract.hpp"
#include "formats/ftrace/event_formats.hpp"
#include "formats/import/backlog.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/perf/call_chains.hpp"
#include "formats/perf/records.hpp"

namespace waitscope::perf {
namespace {

constexpr std::uint32_t first_own_record = 64;
constexpr std::uint32_t compressed_record = 81;
constexpr std::uint32_t aligned_compressed_record = 83;
/// Either range has room to grow.
bool is_record_type(std::uint32_t type) { return type - 1 < 40 || type - first_own_record < 40; }

/// Goes before a record's body in the backlog. A sample has its addresses there, then its tracepoint's record or its
/// weight.
struct HeldRecord {
  std::uint8_t type = 0;
  bool is_tracepoint = false;
  std::uint16_t misc = 0;
  std::uint32_t address_bytes = 0;
  std::int32_t pid = 0;
  std::int32_t tid = 0;
};

struct HeldWeight {
  std::uint64_t period;
  std::size_t attr;  // by its place
};

bool is_clock(const EventAttr& attr) {
  return attr.type == PERF_TYPE_SOFTWARE &&
         (attr.config == PERF_COUNT_SW_CPU_CLOCK || attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

/// Goes through a file's records once, and learns what it holds.
class RecordSurvey {
 public:
  RecordSurvey(Description& description, import::Backlog& backlog) : description_(description), backlog_(backlog) {}

  /// Reads those of `input` up to an offset. `describes` is whether its offsets are the file's.
  void read(Input& input, std::uint64_t end, bool describes) {
    while (input.offset() < end) {
      const perf_event_header header = header_at(input, 0);
      if (header.size == 0) {
        if (!find_next_record(input, end)) return;
        continue;
      }
      const std::string_view record = input.peek(header.size).substr(0, header.size);
      if (record.size() < header.size) return note_cut();
      const std::string_view body = record.substr(sizeof(header));
      std::uint64_t trailing = 0;
      if (header.type < first_own_record) {
        if (!add(header, body)) note_damage();
      } else if (describes) {
        add_compressed(header.type, body);
        trailing = description_.add_record(header.type, header.misc, body, input.offset() + record.size());
      }
      input.consume(record.size());
      if (trailing > end - std::min(end, input.offset())) return note_cut();
      if (trailing > 0) input.seek(input.offset() + trailing);
    }
  }

  void note_cut() {
    if (!std::exchange(is_cut, true)) backlog_.note_missing(LossReason::truncated, 1);
  }
  void note_damage() {
    ++damaged;
    backlog_.note_missing(LossReason::bad_record, 1);
  }

  /// What `perf record -z` packed: one stream, in which records cross from each piece to the next.
  std::optional<Extract> compressed;
  /// The event whose samples make the profile, by its place: the first that has any and is no tracepoint.
  std::optional<std::size_t> profiled;
  std::uint64_t lost_in_all = 0;
  std::uint64_t damaged = 0;
  bool is_cut = false;
  /// perf ran in a pid namespace, so its ids are not those in the tracepoints' fields.
  bool has_own_pids = false;

 private:
  /// It has no size if it is none.
  static perf_event_header header_at(Input& input, std::size_t offset) {
    std::string_view ahead = input.peek(offset + sizeof(perf_event_header));
    if (ahead.size() < offset + sizeof(perf_event_header)) return {};
    ahead.remove_prefix(offset);
    const auto header = import::take_value<perf_event_header>(ahead);
    return is_record_type(header.type) && header.size >= sizeof(header) ? header : perf_event_header{};
  }

  /// A record has no mark, so it looks for a sample that fits its event and is followed by another record.
  bool find_next_record(Input& input, std::uint64_t end) {
    if (const std::size_t left = input.peek(sizeof(perf_event_header)).size(); left < sizeof(perf_event_header)) {
      if (left > 0) note_cut();
      return false;
    }
    note_damage();
    for (; input.offset() < end && !input.peek(1).empty(); input.consume(1)) {
      const perf_event_header header = header_at(input, 0);
      if (SampleRecord sample;
          header.type == PERF_RECORD_SAMPLE && header_at(input, header.size).size > 0 &&
          parse_sample(input.peek(header.size).substr(sizeof(header), header.size - sizeof(header)), description_,
                       sample))
        return true;
    }
    return false;
  }

  void add_compressed(std::uint32_t type, std::string_view body) {
    if (type != compressed_record && type != aligned_compressed_record) return;
    if (!compressed) compressed.emplace();
    ftrace::ByteCursor cursor(body, false);
    compressed->add(type == compressed_record ? body : cursor.bytes(cursor.number<std::uint64_t>()));
  }

  bool add(const perf_event_header& header, std::string_view body) {
    const HeldRecord held{.type = static_cast<std::uint8_t>(header.type), .misc = header.misc};
    if (header.type == PERF_RECORD_SAMPLE) return add_sample(held, body);
    constexpr auto wanted =
        std::to_array<std::uint32_t>({PERF_RECORD_MMAP, PERF_RECORD_MMAP2, PERF_RECORD_COMM, PERF_RECORD_FORK,
                                      PERF_RECORD_EXIT, PERF_RECORD_LOST, PERF_RECORD_LOST_SAMPLES});
    if (std::ranges::count(wanted, header.type) == 0) return true;
    ftrace::ByteCursor cursor(body, false);
    const auto first_word = cursor.number<std::uint64_t>();
    // With this flag, a filter of perf's own dropped them.
    if (header.type == PERF_RECORD_LOST_SAMPLES) {
      lost_in_all += header.misc >> 15U == 0 ? first_word : 0;
      return true;
    }
    const std::optional<RecordStamp> stamp = parse_stamp(body, description_);
    if (!stamp || !is_cpu(stamp->cpu)) return false;
    if (header.type == PERF_RECORD_LOST) {
      backlog_.note_dropped(stamp->cpu, cursor.number<std::uint64_t>());
    } else {
      backlog_.add(stamp->time_ns, stamp->cpu, import::Backlog::no_stack, import::bytes_of(held), body);
    }
    return true;
  }

  bool is_cpu(std::uint32_t cpu) const {
    return cpu == no_cpu || cpu < (description_.cpu_count > 0 ? description_.cpu_count : max_cpus);
  }

  bool add_sample(HeldRecord held, std::string_view body) {
    SampleRecord sample;
    if (!parse_sample(body, description_, sample) || !is_cpu(sample.cpu)) return false;
    if (!sample.attr->has(PERF_SAMPLE_TIME)) {
      sample.time_ns = import::timeless_ns;
    } else if (sample.time_ns < description_.first_ns || sample.time_ns > description_.last_ns) {
      return false;
    }
    ++sample.attr->samples;
    const HeldWeight weight{sample.period, static_cast<std::size_t>(sample.attr - description_.attrs.data())};
    std::string_view rest = sample.raw;
    held.is_tracepoint = sample.attr->has_records();
    if (held.is_tracepoint) {
      if (rest.size() < sizeof(ftrace::CommonFields)) return false;
      has_own_pids |= sample.tid > 0 && sample.tid != ftrace::load_number<std::int32_t>(
                                                          &rest[offsetof(ftrace::CommonFields, pid)], false);
    } else {
      profiled = std::min(profiled.value_or(weight.attr), weight.attr);
      rest = import::bytes_of(weight);
    }
    const std::string_view addresses = sample.chain.empty() && !held.is_tracepoint ? sample.address : sample.chain;
    held.address_bytes = static_cast<std::uint32_t>(addresses.size());
    held.pid = sample.pid;
    held.tid = sample.tid;
    backlog_.add(sample.time_ns, sample.cpu, import::Backlog::no_stack, import::bytes_of(held), addresses, rest);
    return true;
  }

  Description& description_;
  import::Backlog& backlog_;
};

/// Plays the records, in the order of time.
class RecordPlayer {
 public:
  RecordPlayer(import::Importer& importer, ftrace::RecordDecoder& decoder, CallChains& chains, const Facts& facts,
               std::optional<std::size_t> profiled)
      : importer_(importer), decoder_(decoder), chains_(chains), facts_(facts), profiled_(profiled) {}

  std::uint64_t other_samples = 0;

  bool play(import::Origin& at, std::string_view record) {
    const auto held = import::take_value<HeldRecord>(record);
    if (held.type == PERF_RECORD_SAMPLE) return play_sample(at, held, record);
    if (held.type == PERF_RECORD_MMAP || held.type == PERF_RECORD_MMAP2) {
      chains_.map(record, held.misc, held.type == PERF_RECORD_MMAP2);
    } else {
      ftrace::ByteCursor cursor(record, false);
      held.type == PERF_RECORD_COMM ? rename(at, held, cursor) : fork_or_exit(at, held, cursor);
    }
    return true;
  }

 private:
  bool play_sample(import::Origin& at, const HeldRecord& held, std::string_view record) {
    using ftrace::RecordRole;
    std::string_view rest = record.substr(held.address_bytes);
    const HeldWeight weight = held.is_tracepoint ? HeldWeight{} : import::take_value<HeldWeight>(rest);
    if (!held.is_tracepoint && weight.attr != profiled_) {
      ++other_samples;
      return true;
    }
    // No other event of the scheduler, and no call, has a place for a stack.
    const RecordRole role = held.is_tracepoint ? decoder_.role_of(rest) : RecordRole::carried;
    if (held.address_bytes > 0 && (role == RecordRole::sched_switch || role == RecordRole::carried)) {
      const bool in_kernel = (held.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
      at.stack = chains_.stack_of(held.pid, record.substr(0, held.address_bytes), in_kernel);
    }
    // A thread that is about to end has lost its ids.
    at.tid = held.tid >= 0 ? held.tid : importer_.running_on(at.cpu).value_or(0);
    if (facts_.pids && held.tid > 0) at.tgid = held.pid;
    if (held.is_tracepoint) return decoder_.decode(importer_, at, rest);
    importer_.on_sample(at, facts_.counted_samples ? import::Sample{0, weight.period} : import::Sample{weight.period});
    return true;
  }

  void rename(import::Origin& at, const HeldRecord& held, ftrace::ByteCursor& cursor) {
    at.tgid = cursor.number<std::int32_t>();
    at.tid = cursor.number<std::int32_t>();
    if ((held.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) chains_.exec(at.tgid);
    if (!facts_.pids) return;
    importer_.note_process({at.tid, up_to_nul(cursor.bytes(cursor.left()))}, at.tgid, true);
  }

  void fork_or_exit(import::Origin& at, const HeldRecord& held, ftrace::ByteCursor& cursor) {
    const auto pid = cursor.number<std::int32_t>();
    const auto parent_pid = cursor.number<std::int32_t>();
    const auto tid = cursor.number<std::int32_t>();
    if (held.type == PERF_RECORD_EXIT) {
      if (pid == tid) chains_.exit(pid);
      if (facts_.pids && !facts_.switches) importer_.note_exit(tid);
      return;
    }
    // perf makes one up for each thread that it finds.
    const bool is_real = at.time_ns != 0 && (held.misc & PERF_RECORD_MISC_FORK_EXEC) == 0;
    if (is_real && pid != parent_pid) chains_.fork(parent_pid, pid);
    if (!facts_.pids || !is_real) return;
    // perf forks its command long before it starts to record.
    if (!importer_.has_events()) return importer_.note_process({tid}, pid);
    at.tid = cursor.number<std::int32_t>();
    at.tgid = parent_pid;
    at.is_aside = true;  // it does not show that its CPU's samples go on
    importer_.note_fork(at, {tid}, pid == parent_pid ? CLONE_THREAD : 0);
  }

  import::Importer& importer_;
  ftrace::RecordDecoder& decoder_;
  CallChains& chains_;
  Facts facts_;
  std::optional<std::size_t> profiled_;
};

Facts facts_of(const Description& description, const RecordSurvey& survey, ftrace::RecordDecoder& decoder) {
  Facts facts{.pids = !survey.has_own_pids, .samples = survey.profiled.has_value()};
  facts.counted_samples = survey.profiled && !is_clock(description.attrs[*survey.profiled]);
  std::uint32_t roles = 0;
  for (const EventAttr& attr : description.attrs) {
    if (!attr.has_records() || attr.samples == 0) continue;
    const ftrace::RecordRole role = decoder.role_of(import::bytes_of(attr.config));
    roles |= role_bit(role);
    facts.stacks |= role == ftrace::RecordRole::sched_switch && attr.has(PERF_SAMPLE_CALLCHAIN);
  }
  if ((roles & role_bit(ftrace::RecordRole::raw_enter)) != 0) decoder.carry_named_calls();
  ftrace::set_facts(facts, roles);
  return facts;
}

void require_formats(const Description& description, const std::string& name) {
  if (!description.formats.empty() || std::ranges::none_of(description.attrs, &EventAttr::has_records)) return;
  throw Error(name + " is cut short: it lacks the formats of its tracepoints, which perf writes last",
              "copy it again; if perf was killed, record again and stop it with Ctrl-C");
}

void survey_records(Input& input, const ftrace::ByteStore& store, const Description& description, RecordSurvey& survey,
                    const ReadOptions& options) {
  const auto read = [&](std::uint64_t offset, std::span<char> into) {
    store.read(offset, into.size()).copy(into.data(), into.size());
  };
  Input records(input.name(), {store.size(), read}, {.on_progress = options.on_progress});
  records.seek(description.records_from);
  survey.read(records, description.records_to, true);
  if (survey.compressed) {
    Input& unpacked = survey.compressed->open(input.name(), {.on_progress = options.on_progress});
    survey.read(unpacked, UINT64_MAX, false);
    // perf never ends the stream.
    if (unpacked.fault().ends_with("damaged")) survey.note_damage();
    survey.compressed.reset();
  }
  if (description.is_unfinished || !input.fault().empty()) survey.note_cut();
}

std::vector<std::string> read_data(Input& input, EventSink& sink, const ReadOptions& options) {
  const ftrace::ByteStore store(input);
  Description description(input.name(), store);
  if (description.is_unfinished) require_formats(description, input.name());
  import::Backlog backlog(input.name());
  RecordSurvey survey(description, backlog);
  survey_records(input, store, description, survey, options);
  require_formats(description, input.name());
  // The kernel tells of a loss with its CPU's next record, so the last ones are only in the totals.
  if (survey.lost_in_all > backlog.dropped())
    backlog.note_missing(LossReason::ring_full, survey.lost_in_all - backlog.dropped());

  const Abi abi = options.abi.value_or(import::abi_of_machine(description.machine.arch).value_or(Abi::unknown));
  ftrace::RecordDecoder decoder(description.formats, description.layout, abi);
  const Facts facts = facts_of(description, survey, decoder);
  import::Importer importer(
      sink, {.name = input.name(),
             .header = {.clock = "perf",
                        .cpus = description.cpu_count > 0 ? plain_cpus(description.cpu_count) : backlog.cpus(),
                        .machine = description.machine,
                        .facts = facts},
             .has_facts = true,
             .is_told_ahead = true,
             .unix_offset_ns = description.unix_offset_ns});
  CallChains chains(description, options.code_names);
  RecordPlayer player(importer, decoder, chains, facts, survey.profiled);
  std::vector<std::string> notes = backlog.play(
      importer, options, [&](import::Origin& at, std::string_view record) { return player.play(at, record); });

  const auto note_if = [&](bool applies, const std::string& text) {
    if (applies) notes.push_back(input.name() + ": " + text);
  };
  const std::string use_text = "read the output of `perf script --ns`";
  note_if(survey.is_cut, "it is cut short, or perf had not finished it");
  note_if(survey.damaged > 0,
          fmt::format("it is damaged in {}, whose records are left out", counted(survey.damaged, "place")));
  note_if(player.other_samples > 0, fmt::format("left out {} of other events than its first, since a profile is of "
                                                "one; for another, {} with --per-event-dump",
                                                counted(player.other_samples, "sample"), use_text));
  const bool shows_frames = options.code_names != nullptr;
  note_if(shows_frames && chains.lacks_kernel_names(),
          "the kernel's frames have no names: as root on the machine that recorded it, run the same command, or " +
              use_text);
  note_if(shows_frames && std::ranges::any_of(description.attrs,
                                              [](const EventAttr& attr) {
                                                return attr.has(PERF_SAMPLE_STACK_USER) && attr.samples > 0;
                                              }),
          "the stacks that --call-graph dwarf copied are not unwound: for programs' frames, " + use_text);
  return notes;
}

bool recognises_data(std::string_view start) { return start.starts_with("PERFILE2"); }

}  // namespace
}  // namespace waitscope::perf

const waitscope::ReadableFormat waitscope::perf_data_reader{"perf", "perf.data", perf::recognises_data,
                                                            perf::read_data};
