#include "formats/ftrace/paged_trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/import/repeats.hpp"
#include "model/function_events.hpp"

namespace waitscope::ftrace {
namespace {

constexpr std::uint64_t min_read_page_bytes = 256;

void check_pages(const PagedTrace& trace, const ByteStore& store) {
  const std::string& name = trace.preamble.name;
  std::uint64_t total = 0;
  for (const Instance& instance : trace.instances) {
    if (instance.page_bytes < min_read_page_bytes || instance.page_bytes > max_read_page_bytes) {
      throw Error(fmt::format("{} has pages of {} bytes, outside the limits of {} bytes and {} MiB", name,
                              instance.page_bytes, min_read_page_bytes, max_read_page_bytes >> 20U),
                  "no kernel has such pages: check that the file is not damaged");
    }
    for (const CpuExtent& cpu : instance.cpus)
      total += std::min(cpu.size, store.size() - std::min(cpu.offset, store.size()));
  }
  if (total > store.size()) throw Error(name + " gives several CPUs the same pages", "it is damaged: copy it again");
}

/// Large reads are cheaper, but every CPU holds one in memory.
std::uint64_t block_bytes_for(const PagedTrace& trace, const Instance& instance) {
  const std::uint64_t share =
      (std::uint64_t{4} << 20U) / std::max<std::size_t>(trace.instances.size() * instance.cpus.size(), 1);
  const std::uint64_t pages = std::min(share, std::uint64_t{64} << 10U) / instance.page_bytes;
  return std::max<std::uint64_t>(pages, 1) * instance.page_bytes;
}

/// Only x86 has the events of `irq_vectors`.
Abi abi_of_trace(const PagedTrace& trace) {
  if (const auto abi = import::abi_of_machine(trace.preamble.header.machine.arch)) return *abi;
  if (std::ranges::count(trace.formats, "irq_vectors", &ListedFormat::system) == 0) return Abi::unknown;
  return trace.layout.long_bytes == 8 ? Abi::x86_64 : Abi::i386;
}

constexpr std::uint32_t scheduler_roles =
    role_bit(RecordRole::sched_switch) | role_bit(RecordRole::waking) | role_bit(RecordRole::wakeup);
constexpr std::uint32_t call_roles = role_bit(RecordRole::raw_enter) | role_bit(RecordRole::named_enter);

struct OpenInstance {
  const Instance& listed;
  PageFile file;
  std::uint32_t roles = 0;  // that it has recorded
  bool is_aside = false;    // the scheduler's events are in others
};

/// A listed event may never have been recorded, so this looks through the pages until it has seen each that matters.
std::uint32_t recorded_roles(OpenInstance& instance, const RecordDecoder& decoder) {
  std::uint32_t sought = decoder.listed_roles() & (scheduler_roles | call_roles | role_bit(RecordRole::print));
  std::uint32_t seen = 0;
  for (const CpuExtent& extent : instance.listed.cpus) {
    for (PageReader reader(instance.file, extent); (sought & ~seen) != 0 && reader.next();) {
      seen |= role_bit(decoder.telling_role_of(reader.record()));
      if ((seen & role_bit(RecordRole::raw_enter)) != 0) sought &= ~role_bit(RecordRole::named_enter);
    }
  }
  return seen;
}

void add_saved_comms(import::Importer& importer, std::string_view lines) {
  for (const std::string_view line : split(lines, "\n")) {
    std::int32_t tid = 0;
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos ||
        std::from_chars(line.data(), line.data() + line.size(), tid).ec != std::errc{})
      continue;
    importer.note_process({tid, line.substr(space + 1)}, unknown_pid);
  }
}

/// Hands the records of all CPUs to an importer, earliest first, and at equal times the lowest CPU's.
class CpuMerge {
 public:
  CpuMerge(std::deque<OpenInstance>& instances, const PagedTrace& trace, RecordDecoder& decoder)
      : instances_(instances), trace_(trace), decoder_(decoder) {
    for (std::uint32_t index = 0; index < instances.size(); ++index) {
      for (const CpuExtent& extent : instances[index].listed.cpus) {
        PageReader& reader = readers_.emplace_back(instances[index].file, extent);
        (reader.next() ? heads_ : empty_).push_back({reader.time_ns(), extent.cpu, index, &reader});
      }
    }
    std::ranges::sort(heads_, is_earlier);  // which makes a heap
  }

  void play(import::Importer& importer) {
    for (const Head& head : empty_) end_cpu(importer, head);
    for (const Head& head : heads_) {
      if (head.reader->gap()) begin_gap(importer, head);
    }
    while (!heads_.empty()) {
      Head& head = heads_.front();
      PageReader& reader = *head.reader;
      if (reader.gap()) report_gap(importer, head);
      const import::Origin at{
          .time_ns = trace_.scale.ns(head.time), .cpu = head.cpu, .is_aside = instance_of(head).is_aside};
      const bool is_copy = trace_.has_copied_wakeups && decoder_.role_of(reader.record()) == RecordRole::wakeup;
      if (!is_copy && !is_repeat(head, at) && !decoder_.decode(importer, at, reader.record())) {
        importer.note_damage(LossReason::bad_record, 1, head.cpu);
        ++unread_records_;
      }
      if (reader.next()) {
        head.time = reader.time_ns();
        if (reader.gap()) begin_gap(importer, head);
      } else {
        end_cpu(importer, head);
        head = heads_.back();
        heads_.pop_back();
      }
      sink_first();
    }
  }

  void add_notes(std::vector<std::string>& notes) const {
    const auto note_if = [&](std::uint64_t count, std::string_view what) {
      if (count > 0) notes.push_back(fmt::format("{}: {}: {}", trace_.preamble.name, what, count));
    };
    note_if(cut_cpus_, "it is cut short; CPUs that lack some or all of their events");
    note_if(damaged_pages_, "damaged pages that were left out, whole or in part");
    note_if(unread_records_, "records that fit none of its formats and were left out");
  }

 private:
  struct Head {
    std::uint64_t time;
    std::uint32_t cpu;
    std::uint32_t instance;
    PageReader* reader;
  };

  const OpenInstance& instance_of(const Head& head) const { return instances_[head.instance]; }
  bool has_calls(const Head& head) const { return (instance_of(head).roles & call_roles) != 0; }

  bool is_repeat(const Head& head, const import::Origin& at) {
    return instances_.size() > 1 &&
           repeats_.is_repeat(head.instance, at.cpu, at.time_ns, decoder_.fingerprint(head.reader->record()));
  }

  void begin_gap(import::Importer& importer, const Head& head) const {
    instance_of(head).is_aside ? importer.note_dropped_aside(0, has_calls(head)) : importer.note_blind(head.cpu);
  }

  static bool is_earlier(const Head& a, const Head& b) { return a.time != b.time ? a.time < b.time : a.cpu < b.cpu; }

  /// Restores the heap. The first head often stays first, which costs two comparisons here, and a whole pop and push in
  /// the standard library's heap.
  void sink_first() {
    for (std::size_t at = 0, child = 1; child < heads_.size(); at = child, child = 2 * at + 1) {
      if (child + 1 < heads_.size() && is_earlier(heads_[child + 1], heads_[child])) ++child;
      if (!is_earlier(heads_[child], heads_[at])) return;
      std::swap(heads_[at], heads_[child]);
    }
  }

  void report_gap(import::Importer& importer, const Head& head) {
    const PageGap gap = std::exchange(head.reader->gap(), {});
    if (gap.dropped && instance_of(head).is_aside) {
      importer.note_dropped_aside(std::max<std::uint64_t>(*gap.dropped, 1), has_calls(head));
    } else if (gap.dropped) {
      importer.note_dropped(head.cpu, *gap.dropped);
    }
    if (gap.damaged > 0) importer.note_damage(LossReason::bad_record, gap.damaged, head.cpu);
    if (gap.is_cut) importer.note_damage(LossReason::truncated, 1, head.cpu);
    damaged_pages_ += gap.damaged;
    cut_cpus_ += gap.is_cut ? 1 : 0;
  }

  void end_cpu(import::Importer& importer, const Head& head) {
    if (head.reader->gap() || std::ranges::count(instance_of(head).listed.ending_early, head.cpu) > 0) {
      begin_gap(importer, head);
    }
    report_gap(importer, head);
  }

  const std::deque<OpenInstance>& instances_;
  const PagedTrace& trace_;
  RecordDecoder& decoder_;
  import::Repeats repeats_;
  std::deque<PageReader> readers_;
  std::vector<Head> heads_;
  std::vector<Head> empty_;
  std::uint64_t cut_cpus_ = 0;
  std::uint64_t damaged_pages_ = 0;
  std::uint64_t unread_records_ = 0;
};

void note_missing_cpus(import::Importer& importer, const Instance& instance, bool may_lack_cpus) {
  for (const std::uint32_t cpu : instance.starting_late) importer.note_blind(cpu);
  if (!may_lack_cpus) return;
  std::vector<bool> is_present(max_cpus);
  for (const CpuExtent& extent : instance.cpus) is_present.at(extent.cpu) = true;
  for (std::uint32_t cpu = 0; cpu < max_cpus; ++cpu) {
    if (!is_present[cpu]) importer.note_blind(cpu);
  }
}

}  // namespace

std::optional<std::uint64_t> stated_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, "\n")) {
    if (!line.starts_with(key)) continue;
    const std::string_view digits = trim(line.substr(key.size()));
    std::uint64_t value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{}) return value;
  }
  return std::nullopt;
}

void PagedTrace::add_kernel_stats(Instance& instance, std::uint32_t cpu, std::string_view text) {
  if (cpu >= max_cpus || stated_number(text, "bridges:")) return;
  const std::uint64_t overwritten = stated_number(text, "overrun:").value_or(0);
  const std::uint64_t dropped = stated_number(text, "dropped events:").value_or(0);
  preamble.lost[LossReason::ring_full] += overwritten + dropped + stated_number(text, "commit overrun:").value_or(0);
  if (overwritten > 0) instance.starting_late.push_back(cpu);
  if (dropped > 0) instance.ending_early.push_back(cpu);
}

void PagedTrace::add_own_stats(std::string_view text, std::string_view prefix) {
  const auto stated = [&](std::string_view key) { return stated_number(text, fmt::format("{}{}:", prefix, key)); };
  const auto start_ns = stated("start_ns");
  if (!start_ns) return;
  preamble.is_ours = true;
  preamble.header.start_ns = *start_ns;
  preamble.end_ns = stated("end_ns");
  if (const auto unix_ns = stated("start_unix_ns")) preamble.unix_offset_ns = *unix_ns - *start_ns;
  for (std::size_t i = 0; i < loss_names.size(); ++i) {
    preamble.lost.counts[i] += stated(fmt::format("lost {}", loss_names[i])).value_or(0);
  }
}

std::vector<std::string> import_pages(PagedTrace trace, const ByteStore& store, EventSink& sink,
                                      const ReadOptions& options) {
  check_pages(trace, store);
  std::uint64_t read_bytes = 0;
  std::uint64_t progress_weight = 0;
  const auto on_read = [&](std::uint64_t bytes) {
    read_bytes += bytes * progress_weight;
    if (options.on_progress) options.on_progress(read_bytes, store.size());
  };
  RecordDecoder decoder(trace.formats, trace.layout, options.abi.value_or(abi_of_trace(trace)));
  ChunkCosts costs;
  std::deque<OpenInstance> instances;
  std::uint32_t roles = 0;
  for (const Instance& listed : trace.instances) {
    PageLayout layout = trace.layout;
    layout.page_bytes = listed.page_bytes;
    instances.push_back(
        {listed,
         {trace.preamble.name, store, layout, listed.compression, block_bytes_for(trace, listed), on_read, costs}});
    instances.back().roles = recorded_roles(instances.back(), decoder);
    roles |= instances.back().roles;
  }
  for (OpenInstance& instance : instances) {
    instance.is_aside = (roles & scheduler_roles) != 0 && (instance.roles & scheduler_roles) == 0;
  }
  if ((roles & role_bit(RecordRole::raw_enter)) != 0) decoder.carry_named_calls();
  StreamHeader& header = trace.preamble.header;
  // Our own files list just what was traced, whether or not it happened.
  set_facts(header.facts, roles | (trace.preamble.is_ours ? decoder.listed_roles() : 0));
  header.facts.functions = std::ranges::any_of(trace.formats, [](const ListedFormat& format) {
    constexpr std::string_view title = "name: ";
    return format.text.starts_with(title) && format.system == "waitscope" &&
           holds_function_calls(
               {.system = format.system, .name = format.text.substr(title.size()), .text = format.text});
  });
  trace.preamble.has_markers = !header.facts.functions && (roles & role_bit(RecordRole::print)) != 0;
  if (trace.has_copied_wakeups) header.facts.wakeups = false;
  trace.preamble.has_facts = true;
  costs.expanded_bytes = 0;
  progress_weight = 1;

  CpuMerge merge(instances, trace, decoder);
  import::Importer importer(sink, trace.preamble);
  add_saved_comms(importer, trace.saved_comms);
  for (const OpenInstance& instance : instances) {
    if (!instance.is_aside) note_missing_cpus(importer, instance.listed, trace.may_lack_cpus);
  }
  merge.play(importer);
  std::vector<std::string> notes = importer.finish();
  merge.add_notes(notes);
  return notes;
}

}  // namespace waitscope::ftrace
