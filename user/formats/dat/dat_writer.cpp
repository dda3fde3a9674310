#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/output_file.hpp"
#include "base/spool_file.hpp"
#include "base/text.hpp"
#include "formats/ftrace/call_events.hpp"
#include "formats/ftrace/carried_events.hpp"
#include "formats/ftrace/loss_lines.hpp"
#include "formats/left_out.hpp"
#include "formats/writers.hpp"

namespace waitscope {
namespace {

using namespace std::string_view_literals;

enum class DatOption : std::uint16_t { end = 0, cpu_stats = 2, trace_clock = 4, uname = 5, version = 9 };

constexpr std::string_view header_event_text =
    "# compressed entry header\n\ttype_len    :    5 bits\n\ttime_delta  :   27 bits\n\tarray       :   32 bits\n\n"
    "\tpadding     : type == 29\n\ttime_extend : type == 30\n\ttime_stamp : type == 31\n\tdata max type_len  == 28\n";

/// All that comes before the pages.
struct DatHeader {
  std::string bytes;

  template <typename Number>
  void number(Number value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }
  void count(std::size_t value) { number(static_cast<std::uint32_t>(value)); }
  void name(std::string_view text) { bytes.append(text).push_back('\0'); }
  void sized(std::string_view text) {
    number(std::uint64_t{text.size()});
    bytes += text;
  }
  void option(DatOption id, std::string_view text) {
    number(id);
    count(text.size() + 1);
    name(text);
  }
};

class DatWriter final : public TraceWriter {
 public:
  explicit DatWriter(const std::string& path) : file_(path), spool_(file_) {}

  void on_begin(const Timeline& timeline) override {
    timeline_ = &timeline;
    header_ = timeline.header();
    encoder_ = std::make_unique<ftrace::Encoder>(timeline, spool_);
  }

  void on_event(const Event& event) override {
    std::visit(Overloaded{[&](const CallEnter& entry) { calls_.put(*encoder_, event, entry); },
                          [&](const CallExit& exit) { calls_.put(*encoder_, event, exit); },
                          [&](const TypedEvent& tracepoint) { carried_.put(*encoder_, event, tracepoint); },
                          [&](const TaskUpdate& update) {
                            names_[update.task->tid] = ftrace::record_comm(update.task->comm);
                            encoder_->event(event);
                          },
                          [&](const auto& /*other*/) { encoder_->event(event); }},
               event.payload);
  }

  void on_task_gone(const Task& task) override { encoder_->task_gone(task); }

  void on_end(std::uint64_t end_ns) override {
    end_ns_ = end_ns;
    lost_ = timeline_->lost();
  }

  std::uint64_t commit() override {
    encoder_->finish();
    DatHeader header;
    header.name("\x17\x08\x44tracing6");
    header.bytes += "\0\x08"sv;  // little-endian, with longs of 8 bytes
    header.count(ftrace::page_size);
    header.name("header_page");
    header.sized(ftrace::header_page_text());
    header.name("header_event");
    header.sized(header_event_text);
    add_formats(header);
    header.count(0);  // kernel symbols
    header.count(0);  // printk formats
    header.sized(name_list());
    header.count(cpu_count());
    add_options(header);
    add_page_index(header);

    file_.write(header.bytes);
    for (std::uint32_t cpu = 0; cpu < encoder_->cpu_count(); ++cpu) {
      encoder_->read_pages(cpu, [&](std::string_view pages) { file_.write(pages); });
    }
    file_.commit();
    return file_.size();
  }

  std::uint64_t size_so_far() const override { return spool_.size(); }
  std::vector<std::string> notes() const override { return with_note_on_stacks(carried_.notes(), header_.facts); }

 private:
  std::uint32_t cpu_count() const { return std::max(encoder_->cpu_count(), 1U); }
  ftrace::CpuSummary summary(std::uint32_t cpu) const {
    return cpu < encoder_->cpu_count() ? encoder_->summary(cpu) : ftrace::CpuSummary{};
  }

  void add_formats(DatHeader& header) const {
    std::vector<ftrace::EventFormat> formats = encoder_->formats();
    std::erase_if(formats, [](const ftrace::EventFormat& format) { return format.system == "raw_syscalls"; });
    calls_.add_formats(formats);
    carried_.add_formats(formats);
    std::map<std::string_view, std::vector<std::string_view>> systems;
    for (const ftrace::EventFormat& format : formats) systems[format.system].emplace_back(format.text);

    header.count(0);  // ftrace's own events
    header.count(systems.size());
    for (const auto& [system, texts] : systems) {
      header.name(system);
      header.count(texts.size());
      for (const std::string_view text : texts) header.sized(text);
    }
  }

  /// A line without a name would end the list for trace-cmd.
  std::string name_list() const {
    std::string list;
    for (const auto& [tid, comm] : names_) {
      std::string name = comm.data();
      std::ranges::replace_if(name, [](unsigned char c) { return c < ' '; }, '?');
      if (tid > 0 && !trim(name).empty()) list += fmt::format("{} {}\n", tid, name);
    }
    return list;
  }

  void add_options(DatHeader& header) const {
    header.name("options  ");
    for (std::uint32_t cpu = 0; cpu < cpu_count(); ++cpu) {
      const ftrace::CpuSummary stats = summary(cpu);
      header.option(DatOption::cpu_stats,
                    fmt::format("CPU: {}\nentries: {}\nbytes: {}\ndropped events: {}\nbridges: {}\n{}{}", cpu,
                                stats.records, stats.size, stats.lost[LossReason::ring_full], stats.bridges,
                                ftrace::loss_lines("", stats.lost), cpu + 1 == cpu_count() ? trace_stats() : ""));
    }
    header.option(DatOption::trace_clock, clock_line());
    const Machine& machine = header_.machine;
    if (!machine.release.empty()) {
      header.option(DatOption::uname, fmt::format("Linux {} {} {}", machine.hostname, machine.release, machine.arch));
    }
    header.option(DatOption::version, "waitscope " WAITSCOPE_VERSION);
    header.number(DatOption::end);
  }

  /// The format has no place for these but the statistics, which are free text.
  std::string trace_stats() const {
    std::string text = fmt::format("trace start_ns: {}\ntrace end_ns: {}\n", header_.start_ns, end_ns_);
    if (header_.start_unix_ns) text += fmt::format("trace start_unix_ns: {}\n", *header_.start_unix_ns);
    return text + ftrace::loss_lines("trace ", lost_);
  }

  std::string clock_line() const { return fmt::format("[{}]\n", header_.clock.empty() ? "local" : header_.clock); }

  void add_page_index(DatHeader& header) const {
    header.name("flyrecord");
    const std::size_t end = header.bytes.size() + (2 * std::size_t{cpu_count()} + 1) * 8 + clock_line().size();
    const std::uint64_t first_page = (end + ftrace::page_size - 1) / ftrace::page_size * ftrace::page_size;
    std::uint64_t offset = first_page;
    for (std::uint32_t cpu = 0; cpu < cpu_count(); ++cpu) {
      header.number(offset);
      header.number(summary(cpu).size);
      offset += summary(cpu).size;
    }
    header.sized(clock_line());
    header.bytes.resize(first_page);
  }

  OutputFile file_;
  SpoolFile spool_;
  const Timeline* timeline_ = nullptr;
  StreamHeader header_;
  std::unique_ptr<ftrace::Encoder> encoder_;
  ftrace::CallEvents calls_;
  ftrace::CarriedEvents carried_{ftrace::CarriedEvents::Style::whole};
  std::map<std::int32_t, ftrace::Comm> names_;  // each tid's last
  std::uint64_t end_ns_ = 0;
  Losses lost_;
};

}  // namespace

/// Version 6. docs/archive.md describes it.
const WritableFormat dat_writer{
    .name = "dat", .endings = {".dat"}, .open_with = "KernelShark or trace-cmd report", .open = open_writer<DatWriter>};

}  // namespace waitscope
