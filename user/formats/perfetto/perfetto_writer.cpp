#include <algorithm>
#include <map>
#include <unordered_map>

#include "formats/perfetto/bundle_writer.hpp"
#include "formats/slices/viewer_writer.hpp"
#include "formats/slices/wakings.hpp"

namespace waitscope::perfetto {
namespace {

using TracksByType = std::map<std::uint32_t, TrackId>;

/// A thread as Perfetto has been told of it.
struct ToldThread {
  std::int32_t tid = 0;
  std::int32_t pid = 0;
  std::string comm;
  std::uint64_t since_ns = 0;  // before this, its tid may name another thread
  TrackId calls = 0;
  TrackId waits = 0;
  TrackId open_call = 0;  // an exec changes the tid in mid-call, and the new tid's track may be busy until then
  TracksByType typed;
};

struct ToldProcess {
  std::size_t threads = 0;
  // Perfetto takes a second track for one tid as a sign of reuse, so whoever inherits the pid inherits this too.
  TrackId main_track = 0;
  TrackId track = 0;
};

class Converter final : public TrackSink {
 public:
  Converter(const Timeline& timeline, PacketWriter& packets)
      : timeline_(timeline),
        packets_(packets),
        bundles_(packets, timeline.header().cpus.size()),
        records_(timeline, bundles_) {
    packets_.header(timeline.header());
  }

  void advance(std::uint64_t time_ns) { now_ns_ = time_ns; }

  void event(const Event& event) {
    std::visit([&](const auto& payload) { convert(event, payload); }, event.payload);
  }

  void change(const ThreadState& /*thread*/) {}

  void call(const Call& call) {
    if (const ToldThread* thread = tell(call.task.id)) packets_.slice(thread->open_call, slices_.of_call(call));
  }

  void wait(const Wait& wait) { put_among_waits(wait.task.id, slices_.of_wait(wait, timeline_)); }
  void sample(const Absence& absence) { packets_.sample(absence); }
  void absence(const Absence& absence) { put_among_waits(absence.task, slices_.of_absence(absence)); }

  void nested(TaskId id, SideTrack* side, const ShownSlice& slice) override {
    ToldThread* thread = tell(id);
    packets_.slice(side != nullptr ? side_track(thread, *side, false) : track_of(*thread), slice);
  }

  void counter(TaskId id, SideTrack& side, std::uint64_t time_ns, double value) override {
    packets_.counter(side_track(tell(id), side, true), time_ns, value);
  }

  void task_gone(const Task& task) {
    records_.task_gone(task);
    if (const auto gone = threads_.extract(task.id)) leave_process(gone.mapped().pid);
  }

  void finish() { bundles_.finish(); }

 private:
  /// Threads are introduced at their first event, when it is known whether they are new. Null for the idle task.
  ToldThread* tell(TaskId id) {
    if (id == idle_task || id == no_task) return nullptr;
    const auto found = threads_.find(id);
    return found != threads_.end() ? &found->second : &introduce(timeline_.task(id), just_before(now_ns_), false);
  }

  ToldThread& introduce(const Task& task, std::uint64_t time_ns, bool is_new) {
    const bool is_first = processes_[viewed_pid(task)].threads++ == 0;
    // Perfetto takes a process whose parent seems to change for a new one, so each is described only once.
    packets_.thread(time_ns, task, is_first && !is_new);
    ToldThread& thread = threads_[task.id];
    thread = {task.tid, viewed_pid(task), task.comm, time_ns, 0, 0, thread.open_call};
    return thread;
  }

  void put_among_waits(TaskId id, ShownSlice slice) {
    ToldThread* thread = tell(id);
    if (thread == nullptr) return;
    slice.start_ns = std::max(slice.start_ns, thread->since_ns);
    if (thread->waits == 0) thread->waits = packets_.named_track(slice.start_ns, "waits", track_of(*thread));
    packets_.slice(thread->waits, slice);
  }

  void leave_process(std::int32_t pid) {
    if (--processes_[pid].threads == 0) processes_.erase(pid);
  }

  TrackId track_of(ToldThread& thread) {
    if (thread.calls != 0) return thread.calls;
    TrackId& track = thread.tid == thread.pid ? processes_[thread.pid].main_track : thread.calls;
    if (track == 0) track = packets_.thread_track(thread.since_ns, thread.pid, thread.tid);
    return thread.calls = track;
  }

  TrackId side_track(ToldThread* thread, SideTrack& side, bool is_counter) {
    if (side.handle != 0) return side.handle;
    TrackId parent = 0;
    if (side.home == SideTrack::Home::thread) parent = track_of(*thread);
    if (side.home == SideTrack::Home::process) {
      TrackId& track = processes_[thread->pid].track;
      if (track == 0) track = packets_.process_track(thread->since_ns, thread->pid);
      parent = track;
    }
    return side.handle = packets_.named_track(now_ns_, side.name, parent, is_counter);
  }

  /// Perfetto puts a new thread in its creator's process, and a new process ends the threads of any other of that pid.
  bool can_be_born(const Event& event, const Task& task) const {
    if (task.id == idle_task || task.pid <= 0 || event.task == no_task || threads_.contains(task.id)) return false;
    return task.tid == task.pid ? !processes_.contains(task.pid) : timeline_.task(event.task).pid == task.pid;
  }

  void convert(const Event& event, const TaskUpdate& update) {
    const Task& task = *update.task;
    if (const auto found = threads_.find(task.id); found != threads_.end()) {
      ToldThread& thread = found->second;
      const ToldThread before{thread.tid, thread.pid, thread.comm};
      if (thread.tid != task.tid || thread.pid != viewed_pid(task)) {
        introduce(task, just_before(now_ns_), false);
        leave_process(before.pid);
      } else if (thread.comm != task.comm) {
        packets_.thread(std::max(now_ns_, thread.since_ns), task, false);
        thread.comm = task.comm;
      }
      if (thread.tid == thread.pid && (before.comm != task.comm || before.tid != task.tid)) {
        const ftrace::Thread actor{.tid = task.tid};
        const ftrace::Stamp at = records_.stamp({.time_ns = std::max(now_ns_, thread.since_ns), .cpu = event.cpu});
        bundles_.rename({at.time_ns, at.cpu, actor}, task, before.comm);
      }
    }
    records_.event(event);
  }

  void convert(const Event& event, const TaskFound& /*found*/) {
    if (event.stack != nullptr) tell(event.task);
  }

  void convert(const Event& event, const Switch& change) {
    tell(event.task);
    tell(change.next);
    records_.event(event);
  }

  void convert(const Event& event, const Wake& wake) {
    if (is_misleading_waking(timeline_, event, wake)) return;
    tell(event.task);
    if (wake.kind == WakeKind::wakeup_new && can_be_born(event, timeline_.task(wake.target))) {
      const Task& task = timeline_.task(wake.target);
      const ftrace::Stamp at = records_.stamp(event);
      bundles_.new_task(at, task);
      introduce(task, at.time_ns + 1, true);
    } else {
      tell(wake.target);
      if (const auto waking = missing_waking(timeline_, event, wake)) records_.event(*waking);
    }
    records_.event(event);
  }

  void convert(const Event& event, const Migrate& migrate) {
    tell(event.task);
    tell(migrate.target);
    records_.event(event);
  }

  void convert(const Event& event, const CallEnter& /*entry*/) {
    if (ToldThread* thread = tell(event.task)) thread->open_call = track_of(*thread);
  }

  void convert(const Event& /*event*/, const OneOf<CallExit, Throttle, OwnerUpdate> auto& /*in_a_slice*/) {}

  /// Among ftrace's events there is room for neither a length nor a stack.
  void convert(const Event& event, const TypedEvent& typed) {
    ToldThread* thread = tell(event.task);
    const std::span<const FieldValue> fields = reader_.fields(typed);
    if (event.stack == nullptr && !span_ns_of(fields)) return bundles_.typed(records_.stamp(event), typed, fields);
    TrackId& track = (thread != nullptr ? thread->typed : typed_on_cpus_[event.cpu])[typed.type->index];
    if (track == 0) track = packets_.named_track(now_ns_, typed.type->name, thread != nullptr ? track_of(*thread) : 0);
    packets_.slice(track, slices_.of_typed(event, typed));
  }

  void convert(const Event& event, const Gap& /*gap*/) { records_.event(event); }

  void convert(const Event& event, const Loss& loss) {
    records_.event(event);
    bundles_.loss(event.cpu, loss);
    if (loss_track_ == 0) loss_track_ = packets_.named_track(now_ns_, "lost events");
    packets_.slice(loss_track_, slices_.of_loss(event, loss));
  }

  const Timeline& timeline_;
  PacketWriter& packets_;
  BundleWriter bundles_;
  ftrace::RecordStream records_;
  SliceMaker slices_;
  std::unordered_map<TaskId, ToldThread> threads_;
  std::unordered_map<std::int32_t, ToldProcess> processes_;
  std::map<std::uint32_t, TracksByType> typed_on_cpus_;  // for those of no thread
  FieldReader reader_;
  TrackId loss_track_ = 0;
  std::uint64_t now_ns_ = 0;
};

using PerfettoWriter = ViewerWriter<PacketWriter, Converter>;

}  // namespace
}  // namespace waitscope::perfetto

namespace waitscope {

const WritableFormat perfetto_writer{.name = "perfetto",
                                     .endings = {".pftrace", ".perfetto-trace"},
                                     .open_with = "https://ui.perfetto.dev",
                                     .wants_causes = true,
                                     .takes_slower = true,
                                     .open = open_writer<perfetto::PerfettoWriter>};

}  // namespace waitscope
