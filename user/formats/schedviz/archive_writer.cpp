#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "abi/unnumbered_calls.hpp"
#include "base/error.hpp"
#include "base/output_file.hpp"
#include "base/spool_file.hpp"
#include "formats/ftrace/carried_events.hpp"
#include "formats/ftrace/encoder.hpp"
#include "formats/ftrace/loss_lines.hpp"
#include "formats/left_out.hpp"
#include "formats/schedviz/tar_writer.hpp"
#include "formats/writers.hpp"
#include "model/function_events.hpp"

namespace waitscope {
namespace {

/// The kernel's three counters of loss stay 0: they tell SchedViz that a buffer lacks its start or its end, and it cuts
/// every CPU to match. Our gaps are in the middle and are bridged, so they get keys that it ignores.
std::string stats_text(const ftrace::CpuSummary& cpu) {
  return fmt::format("entries: {}\noverrun: 0\ncommit overrun: 0\nbytes: {}\ndropped events: 0\nbridges: {}\n{}",
                     cpu.records, cpu.size, cpu.bridges, ftrace::loss_lines("", cpu.lost));
}

void add_topology(TarWriter& tar, const CpuPlace& place) {
  // SchedViz drops the whole topology if a CPU is not among its own siblings.
  std::set<std::uint32_t> siblings(place.siblings.begin(), place.siblings.end());
  siblings.insert(place.cpu);
  std::string list;
  for (const std::uint32_t sibling : siblings) list += fmt::format("{}{}", list.empty() ? "" : ",", sibling);

  // It reads these as signed, and the kernel gives -1 for an id that it does not know.
  const std::string folder = fmt::format("topology/node{}/cpu{}/topology/", place.node, place.cpu);
  tar.add_file(folder + "core_id", fmt::format("{}\n", static_cast<std::int32_t>(place.core)));
  tar.add_file(folder + "physical_package_id", fmt::format("{}\n", static_cast<std::int32_t>(place.package)));
  tar.add_file(folder + "thread_siblings_list", list + "\n");
}

class SchedvizWriter final : public TraceWriter {
 public:
  explicit SchedvizWriter(const std::string& path) : file_(path), spool_(file_) {}

  void on_begin(const Timeline& timeline) override {
    timeline_ = &timeline;
    header_ = timeline.header();
    encoder_ = std::make_unique<ftrace::Encoder>(timeline, spool_);
  }

  void on_event(const Event& event) override {
    if (const auto* migrate = std::get_if<Migrate>(&event.payload)) {
      // The switch that took it off its CPU was lost, and is not bridged yet. SchedViz rejects a move while running.
      if (encoder_->is_running(migrate->target)) return;
    }
    if (const auto* tracepoint = std::get_if<TypedEvent>(&event.payload)) {
      // Without their texts, which SchedViz cannot read, they would have no names.
      if (holds_function_calls(*tracepoint->type)) return;
      return carried_.put(*encoder_, event, *tracepoint);
    }
    if (const auto* entry = std::get_if<CallEnter>(&event.payload)) note_call(entry->call);
    encoder_->event(event);
    has_switches_ |= std::holds_alternative<Switch>(event.payload);
    if (!header_.facts.wakeups) add_wakeup(event);
  }

  void on_task_gone(const Task& task) override { encoder_->task_gone(task); }

  void on_end(std::uint64_t end_ns) override {
    end_ns_ = end_ns;
    lost_ = timeline_->lost();
  }

  std::uint64_t commit() override {
    if (!has_switches_) {
      throw Error(fmt::format("cannot write {}: SchedViz needs context switches, and the trace has none", file_.path()),
                  header_.facts.switches ? "record for longer, or while the machine has work to do"
                                         : "record scheduler events too: -e sched,syscalls");
    }
    encoder_->finish();
    TarWriter tar(file_, std::max<std::int64_t>(header_.start_unix_ns.value_or(0), 0) / 1'000'000'000);
    tar.add_file("metadata.textproto", metadata_text());
    tar.add_file("formats/header_page", ftrace::header_page_text());
    std::vector<ftrace::EventFormat> formats = encoder_->formats();
    carried_.add_formats(formats);
    for (const ftrace::EventFormat& format : formats) {
      tar.add_file(fmt::format("formats/{}/{}/format", format.system, format.name), format.text);
    }
    tar.add_file("options/overwrite", "0\n");

    const std::vector<CpuPlace> cpus = all_cpus();
    for (const CpuPlace& place : cpus) add_topology(tar, place);
    for (const CpuPlace& place : cpus) {
      tar.add_file(fmt::format("stats/cpu{}", place.cpu), stats_text(encoder_->summary(place.cpu)));
    }
    for (const CpuPlace& place : cpus) {
      tar.begin_file(fmt::format("traces/cpu{}", place.cpu), encoder_->summary(place.cpu).size);
      encoder_->read_pages(place.cpu, [&](std::string_view pages) { tar.write(pages); });
    }
    tar.finish();
    file_.commit();
    return file_.size();
  }

  std::uint64_t size_so_far() const override { return spool_.size(); }
  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = carried_.notes();
    if (header_.facts.functions)
      notes.emplace_back("left out the calls of functions: a .pftrace or .json file shows them");
    return with_note_on_stacks(std::move(notes), header_.facts);
  }

 private:
  /// Its records have only a number. A 64-bit machine's own ABI goes before that of its 32-bit programs.
  void note_call(Syscall call) {
    if (const std::string_view name = unnumbered_name(call); !name.empty()) {
      call_names_.insert(name);
    } else if (abi_ != Abi::x86_64 && abi_ != Abi::arm64) {
      abi_ = call.abi;
    }
  }

  /// SchedViz ignores sched_waking, so a source with nothing else would show no wait after any sleep.
  void add_wakeup(const Event& event) {
    const auto* wake = std::get_if<Wake>(&event.payload);
    if (wake == nullptr || wake->kind != WakeKind::waking) return;
    Event wakeup = event;
    std::get<Wake>(wakeup.payload).kind = WakeKind::wakeup;
    encoder_->event(wakeup);
  }

  /// SchedViz refuses any key but these two, so the rest is in comments.
  std::string metadata_text() const {
    std::uint64_t bridges = 0;
    for (std::uint32_t cpu = 0; cpu < encoder_->cpu_count(); ++cpu) bridges += encoder_->summary(cpu).bridges;
    std::string text = "trace_type: FTRACE\nrecorder: \"waitscope " WAITSCOPE_VERSION "\"\n";
    text += fmt::format("# start_ns: {}\n# end_ns: {}\n", header_.start_ns, end_ns_);
    if (header_.start_unix_ns) text += fmt::format("# start_unix_ns: {}\n", *header_.start_unix_ns);
    if (abi_ != Abi::unknown) text += fmt::format("# arch: {}\n", abi_name(abi_));
    if (!header_.facts.wakeups) text += "# wakeups: copied from wakings\n";
    for (const std::string_view name : call_names_) text += fmt::format("# call: {}\n", name);
    return text + fmt::format("# bridges: {}\n", bridges) + ftrace::loss_lines("# ", lost_);
  }

  /// A CPU that came online later, or whose place the source does not tell, counts as a core of its own.
  std::vector<CpuPlace> all_cpus() const {
    std::vector<CpuPlace> cpus = header_.cpus;
    std::uint32_t free_core = 0;
    for (const CpuPlace& place : cpus) free_core = std::max(free_core, place.core + 1);
    for (std::uint32_t cpu = 0; cpu < encoder_->cpu_count(); ++cpu) {
      const ftrace::CpuSummary summary = encoder_->summary(cpu);
      if (summary.records == 0 && summary.lost.total() == 0) continue;
      if (std::ranges::binary_search(header_.cpus, cpu, {}, &CpuPlace::cpu)) continue;
      cpus.push_back({.cpu = cpu, .core = free_core++});
    }
    return cpus;
  }

  OutputFile file_;
  SpoolFile spool_;
  const Timeline* timeline_ = nullptr;
  StreamHeader header_;
  std::unique_ptr<ftrace::Encoder> encoder_;
  ftrace::CarriedEvents carried_{ftrace::CarriedEvents::Style::plain};
  Abi abi_ = Abi::unknown;
  std::set<std::string_view> call_names_;
  bool has_switches_ = false;
  std::uint64_t end_ns_ = 0;
  Losses lost_;
};

}  // namespace

/// docs/archive.md describes it.
const WritableFormat schedviz_writer{.name = "schedviz",
                                     .endings = {".tar.gz", ".tgz"},
                                     .open_with = "SchedViz",
                                     .needs_scheduler_events = true,
                                     .open = open_writer<SchedvizWriter>};

}  // namespace waitscope
