#include "formats/text/line_formatter.hpp"

#include <algorithm>
#include <utility>

#include "abi/call_text.hpp"
#include "abi/unnumbered_calls.hpp"
#include "base/text.hpp"
#include "formats/ftrace/record_stream.hpp"
#include "formats/ftrace/tracepoint_decoder.hpp"
#include "formats/import/markers.hpp"
#include "formats/slices/absences.hpp"
#include "formats/text/escape.hpp"
#include "formats/text/function_line.hpp"
#include "model/function_events.hpp"
#include "model/reason_events.hpp"

namespace waitscope {
namespace {

constexpr std::size_t line_batch_bytes = std::size_t{128} << 10U;
constexpr std::size_t task_name_columns = 16;
constexpr std::size_t report_event_columns = 20;

constexpr std::string_view kernel_column_legend =
    "#\n"
    "#                                          _-----=> irqs-off/BH-disabled\n"
    "#                                         / _----=> need-resched\n"
    "#                                        | / _---=> hardirq/softirq\n"
    "#                                        || / _--=> preempt-depth\n"
    "#                                        ||| / _-=> migrate-disable\n"
    "#                                        |||| /     delay\n"
    "#           TASK-PID       TGID    CPU#  |||||  TIMESTAMP  FUNCTION\n"
    "#              | |           |       |   |||||     |         |\n";

// A letter for each bit of `prev_state`. trace-cmd's are those of kernels before 4.14, and its users' scripts expect
// them.
constexpr std::string_view kernel_state_letters = "SDTtXZPI";
constexpr std::string_view report_state_letters = "SDTtZXxW";

std::string_view text_of(const ftrace::Comm& comm) { return comm.data(); }

std::string_view wake_event_name(ftrace::EventId id) {
  if (id == ftrace::EventId::sched_waking) return "sched_waking";
  return id == ftrace::EventId::sched_wakeup ? "sched_wakeup" : "sched_wakeup_new";
}

std::int32_t shown_call_number(Syscall call) { return unnumbered_name(call).empty() ? call.number : -1; }

/// The task that an event is about, where that is not the one that was running.
TaskId subject_of(const Event& event) {
  return std::visit(
      Overloaded{[](const Switch& change) { return change.next; }, [](const Wake& wake) { return wake.target; },
                 [](const Migrate& migrate) { return migrate.target; },
                 [](const TaskUpdate& update) { return update.task->id; },
                 [](const OneOf<TaskFound, Throttle, CallEnter, CallExit, TypedEvent, Gap, Loss, OwnerUpdate> auto&) {
                   return no_task;
                 }},
      event.payload);
}

class Formatter final : public LineFormatter, private ftrace::RecordSink {
 public:
  Formatter(const Timeline& timeline, LineOptions options, std::function<void(std::string_view)> take)
      : records_(timeline, *this,
                 options.layout == LineLayout::kernel ? ftrace::LostWaits::in_order : ftrace::LostWaits::left_open),
        timeline_(timeline),
        options_(std::move(options)),
        take_(std::move(take)) {
    const std::vector<CpuPlace>& cpus = timeline.header().cpus;
    if (is(LineLayout::kernel)) {
      out_.text("# tracer: nop\n#\n# waitscope " WAITSCOPE_VERSION "   #P:").number(cpus.size()).text("\n");
      out_.text(kernel_column_legend);
    } else if (is(LineLayout::report)) {
      out_.text("cpus=").number(cpus.empty() ? 1 : cpus.back().cpu + 1).text("\n");
    }
  }

  void event(const Event& event) override {
    if (options_.skips_reasons && is_reason_event(event) && !timeline_.header().facts.is_profile()) return;
    is_selected_ = !options_.only_selected || selects(event);
    has_cpu_ = event.cpu != no_cpu;
    stack_ = event.stack;
    records_.event(event);
    std::visit([&](const auto& payload) { print(event, payload); }, event.payload);
    if (out_.size() >= line_batch_bytes) flush();
  }

  void task_gone(const Task& task) override { records_.task_gone(task); }

  void flush() override {
    if (out_.size() > 0) take_(out_.from(0));
    out_.cut_to(0);
  }

 private:
  bool is(LineLayout layout) const { return options_.layout == layout; }

  bool selects(const Event& event) const {
    const Scope& scope = timeline_.narrower();
    const auto has = [&](TaskId id) { return id != no_task && timeline_.narrower_has(id); };
    return scope.has_cpu(event.cpu) && (!scope.names_tasks() || has(event.task) || has(subject_of(event)));
  }

  // JSON has escapes of its own, which `rewrite_as_json` applies.
  TextBuffer& name(std::string_view bytes) {
    if (is(LineLayout::json)) return out_.text(bytes);
    append_safe_name(out_, bytes);
    return out_;
  }

  void free_text(std::string_view bytes) {
    if (is(LineLayout::json)) {
      out_.text(bytes);
    } else {
      append_safe_text(out_, bytes);
    }
  }

  static std::string_view actor_name(const ftrace::Thread& actor) {
    if (actor.tid == 0) return "<idle>";
    return actor.comm[0] == '\0' ? "<...>" : text_of(actor.comm);
  }

  void task_columns(const ftrace::Thread& actor) {
    const std::string_view comm = actor_name(actor);
    out_.pad(comm.size(), task_name_columns);
    (actor.tid == 0 ? out_.text(comm) : name(comm)).text("-");
    const std::size_t start = out_.size();
    out_.number(actor.tid).pad(out_.size() - start, is(LineLayout::kernel) ? 7 : 5);
    if (!is(LineLayout::kernel)) return;
    if (actor.tid != 0 && actor.pid > 0) {
      out_.text(" (").padded(static_cast<std::uint64_t>(actor.pid), 7, ' ').text(")");
    } else {
      out_.text(" (-------)");
    }
  }

  void time_column(std::uint64_t time_ns) {
    if (options_.nanoseconds) {
      out_.padded(time_ns / 1'000'000'000, 5, ' ').text(".").padded(time_ns % 1'000'000'000, 9, '0');
    } else {
      const std::uint64_t time_us = (time_ns + 500) / 1000;
      out_.padded(time_us / 1'000'000, 5, ' ').text(".").padded(time_us % 1'000'000, 6, '0');
    }
  }

  /// `details` appends what follows the event's name.
  template <typename Details>
  void line(const ftrace::Stamp& at, std::string_view event, const Details& details, bool is_bridge = false) {
    if (!is_selected_) return;
    const std::size_t line_start = out_.size();
    if (!is(LineLayout::json)) {
      task_columns(at.actor);
      out_.text(" [").padded(at.cpu, 3, '0').text("] ");
      // The probes do not record the flags. The kernel would print a bridge's mark in the two counts.
      if (is(LineLayout::kernel)) out_.text(is_bridge ? "...ff " : "..... ");
      time_column(at.time_ns);
      out_.text(": ");
      name(event).text(": ");
      if (is(LineLayout::report)) out_.pad(event.size(), report_event_columns);
    }
    const std::size_t details_start = out_.size();
    details();
    if (!passes_filters(out_.from(details_start))) return out_.cut_to(line_start);
    if (is(LineLayout::json)) rewrite_as_json(at, event, line_start, is_bridge);
    out_.text("\n");
  }

  bool passes_filters(std::string_view details) const {
    const auto is_held = [&](const std::string& text) { return details.find(text) != std::string_view::npos; };
    return options_.filters.empty() || std::ranges::any_of(options_.filters, is_held);
  }

  void rewrite_as_json(const ftrace::Stamp& at, std::string_view event, std::size_t start, bool is_bridge) {
    scratch_.assign(R"(, "event": )");
    append_json_string(scratch_, event);
    scratch_ += R"(, "info": )";
    append_json_string(scratch_, out_.from(start));
    const std::size_t task_start = scratch_.size();
    out_.cut_to(start);
    append_json_string(scratch_, out_.text(actor_name(at.actor)).text("-").number(at.actor.tid).from(start));
    out_.cut_to(start);
    const std::string_view quoted = scratch_;
    out_.text(R"({"task": )").text(quoted.substr(task_start)).text(R"(, "cpu": )");
    has_cpu_ ? out_.number(at.cpu) : out_.text("null");
    out_.text(R"(, "timestamp": )");
    const bool has_time = timeline_.header().facts.times || timeline_.header().start_ns > 0;
    has_time ? out_.number(at.time_ns) : out_.text("null");
    out_.text(quoted.substr(0, task_start));
    out_.text(is_bridge ? R"(, "synthetic": true})" : "}");
  }

  void state_letters(std::int64_t state) {
    const std::string_view letters = is(LineLayout::kernel) ? kernel_state_letters : report_state_letters;
    const std::size_t start = out_.size();
    for (std::size_t bit = 0; bit < letters.size(); ++bit) {
      if ((state >> bit & 1) != 0) out_.text(out_.size() > start ? "|" : "").text(letters.substr(bit, 1));
    }
    if (out_.size() == start) out_.text("R");
    if (is(LineLayout::kernel) && (state & SWITCH_PREEMPTED) != 0) out_.text("+");
  }

  TextBuffer& short_thread(const ftrace::Comm& comm, std::int32_t tid, std::int32_t prio) {
    return name(text_of(comm)).text(":").number(tid).text(" [").number(prio).text("]");
  }

  TextBuffer& thread_fields(const ftrace::Comm& comm, std::int32_t tid, std::int32_t prio) {
    out_.text("comm=");
    return name(text_of(comm)).text(" pid=").number(tid).text(" prio=").number(prio);
  }

  void switch_details(const ftrace::SwitchRecord& record) {
    if (!is(LineLayout::kernel)) {
      short_thread(record.prev_comm, record.prev_pid, record.prev_prio).text(" ");
      state_letters(record.prev_state);
      out_.text(" ==> ");
      short_thread(record.next_comm, record.next_pid, record.next_prio);
      return;
    }
    out_.text("prev_comm=");
    name(text_of(record.prev_comm)).text(" prev_pid=").number(record.prev_pid);
    out_.text(" prev_prio=").number(record.prev_prio).text(" prev_state=");
    state_letters(record.prev_state);
    out_.text(" ==> next_comm=");
    name(text_of(record.next_comm)).text(" next_pid=").number(record.next_pid);
    out_.text(" next_prio=").number(record.next_prio);
  }

  void put(const ftrace::Stamp& at, const ftrace::SwitchRecord& record) override {
    const bool is_bridge = record.common.preempt_count == ftrace::bridge_mark;
    const std::size_t start = out_.size();
    line(at, "sched_switch", [&] { switch_details(record); }, is_bridge);
    if (!is_bridge) add_stack_since(start);
  }

  /// To the line that begins there, if a filter has left it.
  void add_stack_since(std::size_t start) {
    if (stack_ == nullptr || out_.size() == start) return;
    if (is(LineLayout::report)) stack_lines(*stack_);
    if (is(LineLayout::json)) add_stack_to_object(*stack_);
  }

  /// Innermost first, as the kernel and trace-cmd print theirs.
  void stack_lines(const Stack& stack) {
    std::vector<std::string> labels;
    for_each_shown_frame(stack, [&](const Frame& frame) { labels.push_back(frame_label(frame)); });
    for (auto label = labels.rbegin(); label != labels.rend(); ++label) {
      out_.text("=> ");
      name(*label).text("\n");
    }
  }

  void add_stack_to_object(const Stack& stack) {
    scratch_.clear();
    for_each_shown_frame(stack, [&](const Frame& frame) {
      if (!scratch_.empty()) scratch_ += ", ";
      append_json_string(scratch_, frame_label(frame));
    });
    out_.cut_to(out_.size() - std::string_view("}\n").size());
    out_.text(R"(, "stack": [)").text(scratch_).text("]}\n");
  }

  void put(const ftrace::Stamp& at, const ftrace::WakeRecord& record) override {
    line(at, wake_event_name(record.common.type), [&] {
      if (is(LineLayout::kernel) || record.common.type == ftrace::EventId::sched_waking) {
        thread_fields(record.comm, record.pid, record.prio).text(" target_cpu=");
      } else {
        short_thread(record.comm, record.pid, record.prio).text(" CPU:");
      }
      out_.padded(record.target_cpu, 3, '0');
    });
  }

  void put(const ftrace::Stamp& at, const ftrace::MigrateRecord& record) override {
    line(at, "sched_migrate_task", [&] {
      thread_fields(record.comm, record.pid, record.prio).text(" orig_cpu=").number(record.orig_cpu);
      out_.text(" dest_cpu=").number(record.dest_cpu);
    });
  }

  // A call's line starts as that of raw_syscalls, which scripts know, and goes on in words.
  void print(const Event& event, const CallEnter& entry) {
    line(records_.stamp(event), "sys_enter", [&] {
      out_.text("NR ").number(shown_call_number(entry.call));
      if (entry.detail == nullptr || entry.detail->written_args.empty()) {
        std::string_view before = " (";
        for (const std::uint64_t arg : entry.args) out_.text(std::exchange(before, ", ")).number<16>(arg);
        out_.text(")");
      }
      scratch_.assign(1, ' ');
      append_call(scratch_, {entry.call, entry.args, entry.detail});
      free_text(scratch_);
    });
  }

  void print(const Event& event, const CallExit& exit) {
    line(records_.stamp(event), "sys_exit", [&] {
      out_.text("NR ").number(shown_call_number(exit.call)).text(" = ").number(exit.result);
      scratch_.assign(1, ' ');
      append_call_name(scratch_, exit.call);
      scratch_ += ": ";
      append_result(scratch_, {.call = exit.call, .detail = exit.detail, .result = exit.result});
      free_text(scratch_);
    });
  }

  void print(const Event& event, const TypedEvent& typed) {
    const std::size_t start = out_.size();
    if (const FunctionCall* call = functions_.decode(event)) {
      if (call->is_marker) return;  // it has its own lines
      const bool is_exact = options_.nanoseconds || is(LineLayout::json);
      line(records_.stamp(event), "function_call",
           [&] { free_text(function_call_line(*call, event, timeline_.header().facts, is_exact)); });
    } else if (const auto text = is(LineLayout::kernel) ? import::marker_text(event, decoder_) : std::nullopt) {
      // That is how the kernel prints its `print` events, and how Perfetto knows them.
      line(records_.stamp(event), import::marker_event_name, [&] { free_text(*text); });
    } else {
      line(records_.stamp(event), typed.type->name, [&] { free_text(decoder_.details(typed)); });
    }
    add_stack_since(start);
  }

  /// The scheduler's come back as records, and the rest have no line.
  void print(const Event& /*event*/,
             const OneOf<TaskUpdate, TaskFound, Switch, Wake, Migrate, Throttle, Gap, OwnerUpdate> auto& /*other*/) {}

  /// Neither filters nor scope apply: what was lost may have matched.
  void print(const Event& event, const Loss& loss) {
    const std::string_view reason = loss_names.at(static_cast<std::size_t>(loss.reason));
    const bool is_drop = loss.reason == LossReason::ring_full && event.cpu != no_cpu;
    if (is(LineLayout::json)) {
      out_.text(R"({"task": null, "cpu": )");
      (event.cpu == no_cpu ? out_.text("null") : out_.number(event.cpu))
          .text(R"(, "timestamp": )")
          .number(event.time_ns);
      out_.text(R"(, "event": "lost", "info": ")").text(reason).text("=").number(loss.count).text("\"}\n");
    } else if (is(LineLayout::report)) {
      if (is_drop) out_.text("CPU:").number(event.cpu).text(" [").number(loss.count).text(" EVENTS DROPPED]\n");
    } else if (is_drop) {
      out_.text(options_.comment_losses ? "# CPU:" : "CPU:").number(event.cpu);
      out_.text(" [LOST ").number(loss.count).text(" EVENTS]\n");
    } else {
      out_.text("# lost ").text(reason).text(": ").number(loss.count).text("\n");
    }
  }

  ftrace::RecordStream records_;
  const Timeline& timeline_;
  LineOptions options_;
  std::function<void(std::string_view)> take_;
  ftrace::TracepointDecoder decoder_;
  FunctionDecoder functions_;
  TextBuffer out_;
  std::string scratch_;
  const Stack* stack_ = nullptr;  // of the event that is being printed
  bool is_selected_ = true;
  bool has_cpu_ = true;  // a log of calls tells none
};

}  // namespace

std::unique_ptr<LineFormatter> make_line_formatter(const Timeline& timeline, LineOptions options,
                                                   std::function<void(std::string_view)> take) {
  return std::make_unique<Formatter>(timeline, std::move(options), std::move(take));
}

}  // namespace waitscope
