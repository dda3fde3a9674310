#include <algorithm>
#include <map>
#include <unordered_map>

#include "formats/chrome/chrome_file.hpp"
#include "formats/chrome/run_queues.hpp"
#include "formats/chrome/system_trace.hpp"
#include "formats/chrome/trace_events.hpp"
#include "formats/slices/viewer_writer.hpp"
#include "formats/slices/wakings.hpp"

namespace waitscope::chrome {
namespace {

/// Viewers read times as doubles, which lose nanoseconds past about 26 days: as on a wall clock, or an old machine.
std::uint64_t origin_of(const StreamHeader& header) {
  constexpr std::uint64_t latest_exact_ns = std::uint64_t{1} << 51;
  return header.start_ns < latest_exact_ns ? 0 : header.start_ns;
}

/// A thread as the file has named it.
struct NamedThread {
  Lane lane;
  std::string comm;
  Lane call_lane;  // an exec changes the tid in mid-call, and the new tid's lane may be busy until then
  std::uint64_t last_call_event_ns = 0;
  bool is_in_system_trace = false;
};

class Converter final : public TrackSink {
 public:
  Converter(const Timeline& timeline, ChromeFile& output)
      : timeline_(timeline),
        origin_ns_(origin_of(timeline.header())),
        has_system_trace_(timeline.header().facts.switches),
        output_(output),
        file_(output.parts()),
        events_out_(has_system_trace_ ? file_.second() : file_.first()),
        events_(events_out_, origin_ns_),
        queues_([this](std::uint32_t cpu, std::uint32_t waiting) {
          name_machine();
          events_.run_queue(cpu, now_ns_, waiting);
        }) {
    file_.first().text("{");
    if (has_system_trace_) {
      timeline.follow_changes();
      system_ = std::make_unique<SystemTrace>(file_.first().text(R"("systemTraceEvents":")"), origin_ns_);
      records_ = std::make_unique<ftrace::RecordStream>(timeline, *system_);
    }
    events_out_.text(R"("traceEvents":[)");
  }

  void advance(std::uint64_t time_ns) { now_ns_ = time_ns; }

  void event(const Event& event) {
    std::visit([&](const auto& payload) { convert(event, payload); }, event.payload);
    file_.write_if_full();
  }

  void change(const ThreadState& thread) { queues_.follow(thread); }

  void call(const Call& call) {
    const NamedThread* thread = named(call.task.id);
    if (thread != nullptr) events_.slice(thread->call_lane, slices_.of_call(call), timeline_.header().facts.times);
  }

  void wait(const Wait& wait) {
    const NamedThread* thread = named(wait.task.id);
    // Only where switches went missing does a waiting thread make a call. The two would overlap.
    if (thread == nullptr || thread->last_call_event_ns > wait.start_ns) return;
    events_.slice(thread->lane, slices_.of_wait(wait, timeline_));
  }

  void sample(const Absence& absence) {
    named(absence.task);
    output_.sample(absence, origin_ns_);
  }

  void absence(const Absence& absence) {
    const NamedThread* thread = named(absence.task);
    // Another thread's exec may have traded tids with it, and both lanes are then busy.
    if (thread != nullptr && thread->lane.tid == absence.tid) events_.slice(thread->lane, slices_.of_absence(absence));
  }

  void nested(TaskId id, SideTrack* side, const ShownSlice& slice) override {
    const NamedThread* thread = named(id);
    events_.slice(side != nullptr ? side_lane(thread, *side) : thread->lane, slice);
    file_.write_if_full();
  }

  void counter(TaskId id, SideTrack& side, std::uint64_t time_ns, double value) override {
    events_.counter(pid_of(named(id)), side.name, time_ns, value);
  }

  void task_gone(const Task& task) {
    const auto gone = threads_.extract(task.id);
    if (!has_system_trace_) return;
    records_->task_gone(task);
    queues_.forget(task.id);
    if (gone && gone.mapped().is_in_system_trace) system_->restore_name(task);
  }

  void finish() {
    if (has_system_trace_) {
      for (const auto& [id, thread] : std::map(threads_.begin(), threads_.end())) {
        if (thread.is_in_system_trace) system_->restore_name(timeline_.task(id));
      }
      file_.first().text("\",\n");
    }
    events_out_.text("\n],\n").text(R"("otherData":{"version":"waitscope )" WAITSCOPE_VERSION R"(","origin_ns":")");
    events_out_.number(origin_ns_).text("\"");
    if (const auto unix_ns = timeline_.header().unix_ns(origin_ns_)) {
      events_out_.text(R"(,"origin_unix_ns":")").number(*unix_ns).text("\"");
    }
    events_out_.text("}");
  }

 private:
  /// Null for the idle task.
  NamedThread* named(TaskId id) {
    if (id == idle_task || id == no_task) return nullptr;
    const auto [entry, is_added] = threads_.try_emplace(id);
    if (is_added) name(entry->second, timeline_.task(id), true);
    return &entry->second;
  }

  void name(NamedThread& thread, const Task& task, bool is_first) {
    thread.lane = {viewed_pid(task), task.tid};
    thread.comm = task.comm;
    events_.thread_name(thread.lane, just_before(now_ns_), task.comm);
    if (is_first || thread.lane.pid == task.tid) {
      events_.process_name(thread.lane, just_before(now_ns_), viewed_process_name(task));
    }
  }

  void name_machine() {
    if (std::exchange(has_named_machine_, true)) return;
    events_.process_name({machine_pid, machine_pid}, now_ns_, "CPUs");
  }

  std::int32_t pid_of(const NamedThread* thread) {
    return (thread != nullptr ? thread->lane : lane_of_cpu(no_cpu)).pid;
  }

  Lane side_lane(const NamedThread* thread, SideTrack& side) {
    const bool is_new = side.handle == 0;
    if (is_new) side.handle = ++side_lane_count_;
    const Lane lane{pid_of(thread), first_side_tid + static_cast<std::int32_t>(side.handle)};
    if (!is_new) return lane;
    const bool is_threads = side.home == SideTrack::Home::thread;
    events_.thread_name(
        lane, now_ns_,
        is_threads ? thread->comm + " " + std::to_string(thread->lane.tid) + ": " + side.name : side.name);
    return lane;
  }

  /// For what happens while a CPU is idle.
  Lane lane_of_cpu(std::uint32_t cpu) {
    name_machine();
    if (cpu >= max_cpus) return {machine_pid, machine_pid};
    const Lane lane{machine_pid, machine_pid + 1 + static_cast<std::int32_t>(cpu)};
    if (cpu >= named_cpus_.size()) named_cpus_.resize(std::size_t{cpu} + 1);
    if (!named_cpus_[cpu]) events_.thread_name(lane, now_ns_, "swapper/" + std::to_string(cpu));
    named_cpus_[cpu] = true;
    return lane;
  }

  void put_in_system_trace(const Event& event, TaskId subject) {
    if (!has_system_trace_) return;
    for (const TaskId id : {event.task, subject}) {
      if (NamedThread* thread = named(id)) thread->is_in_system_trace = true;
    }
    records_->event(event);
  }

  void convert(const Event& /*event*/, const OneOf<TaskFound, Throttle, OwnerUpdate> auto& /*unshown*/) {}

  void convert(const Event& event, const Switch& change) { put_in_system_trace(event, change.next); }

  void convert(const Event& event, const Wake& wake) {
    if (is_misleading_waking(timeline_, event, wake)) return;
    if (const auto waking = missing_waking(timeline_, event, wake)) put_in_system_trace(*waking, wake.target);
    put_in_system_trace(event, wake.target);
  }

  void convert(const Event& event, const Migrate& migrate) { put_in_system_trace(event, migrate.target); }

  void convert(const Event& event, const Gap& /*gap*/) {
    if (has_system_trace_) records_->event(event);
  }

  void convert(const Event& event, const TaskUpdate& update) {
    if (has_system_trace_) records_->event(event);
    const Task& task = *update.task;
    const auto found = threads_.find(task.id);
    if (found == threads_.end()) return;
    NamedThread& thread = found->second;
    if (thread.comm != task.comm || thread.lane.tid != task.tid || thread.lane.pid != viewed_pid(task)) {
      name(thread, task, false);
    }
  }

  void convert(const Event& event, const CallEnter& /*entry*/) {
    if (NamedThread* thread = named(event.task)) {
      thread->call_lane = thread->lane;
      thread->last_call_event_ns = now_ns_;
    }
  }

  void convert(const Event& event, const CallExit& /*exit*/) {
    if (NamedThread* thread = named(event.task)) thread->last_call_event_ns = now_ns_;
  }

  void convert(const Event& event, const TypedEvent& typed) {
    const NamedThread* thread = named(event.task == no_task ? timeline_.current(event.cpu) : event.task);
    events_.slice(thread != nullptr ? thread->lane : lane_of_cpu(event.cpu), slices_.of_typed(event, typed));
  }

  void convert(const Event& event, const Loss& loss) {
    if (loss.reason == LossReason::ring_full && event.cpu != no_cpu) queues_.doubt_all(now_ns_);
    if (has_system_trace_) {
      records_->event(event);
      system_->put(loss);
    }
    events_.slice(lane_of_cpu(no_cpu), slices_.of_loss(event, loss));
  }

  const Timeline& timeline_;
  std::uint64_t origin_ns_;
  bool has_system_trace_;
  ChromeFile& output_;
  TwoPartFile& file_;
  TextBuffer& events_out_;
  TraceEvents events_;
  RunQueues queues_;
  std::unique_ptr<SystemTrace> system_;
  std::unique_ptr<ftrace::RecordStream> records_;
  SliceMaker slices_;
  std::unordered_map<TaskId, NamedThread> threads_;
  std::vector<bool> named_cpus_;
  std::uint32_t side_lane_count_ = 0;
  bool has_named_machine_ = false;
  std::uint64_t now_ns_ = 0;
};

using ChromeWriter = ViewerWriter<ChromeFile, Converter>;

}  // namespace
}  // namespace waitscope::chrome

namespace waitscope {

const WritableFormat chrome_writer{.name = "chrome",
                                   .endings = {".json"},
                                   .open_with = "https://ui.perfetto.dev",
                                   .holds_untimed_calls = true,
                                   .wants_causes = true,
                                   .takes_slower = true,
                                   .open = open_writer<chrome::ChromeWriter, false>};
const WritableFormat gzipped_chrome_writer{.name = "chrome-gz",
                                           .endings = {".json.gz"},
                                           .open_with = "https://ui.perfetto.dev",
                                           .holds_untimed_calls = true,
                                           .wants_causes = true,
                                           .takes_slower = true,
                                           .open = open_writer<chrome::ChromeWriter, true>};

}  // namespace waitscope
