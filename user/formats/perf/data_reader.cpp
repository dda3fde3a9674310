#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sched.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/perf/call_chains.hpp"
#include "formats/perf/survey.hpp"

namespace waitscope::perf {
namespace {

bool is_clock(const EventAttr& attr) {
  return attr.type == PERF_TYPE_SOFTWARE &&
         (attr.config == PERF_COUNT_SW_CPU_CLOCK || attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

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
