// The scheduler's events for a recording, and the waits that are under way as an interval ends.
#include <unordered_map>

#include "capture/sources/list.hpp"
#include "timeline/main_holder.hpp"

namespace waitscope {
namespace {

/// Lists the oldest wait of each cgroup, so that many starved threads in one hide none in another.
void add_by_cgroup(Pending& pending, PendingWait wait) {
  ++pending.count;
  std::vector<PendingWait>& listed = pending.oldest;
  const auto rival =
      std::ranges::find(listed, wait.task.cgroup, [](const auto& other) -> auto& { return other.task.cgroup; });
  if (rival != listed.end()) {
    if (rival->ns >= wait.ns) return;
    listed.erase(rival);
  }
  const auto younger = std::ranges::find_if(listed, [&](const PendingWait& other) { return other.ns < wait.ns; });
  listed.insert(younger, std::move(wait));
}

class SchedulerSource : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(probes_bpf& object) override {
    probes_.follow_threads();
    load_programs({object.progs.on_migrate});
    settings& values = object.rodata->settings;
    if (options_.sched_by) values.count_waits = values.watch_identity = true;
    if (options_.sched_by || options_.reasons) {
      bpf_map__set_max_entries(object.maps.histories, probes_.plan().possible_cpus);
    }
    if (options_.record_sched) {
      values.record_sched = header_.facts.switches = header_.facts.wakeups = header_.facts.wakings = true;
      probes_.send_events();
      load_programs({object.progs.on_waking});
    }
  }

  void attach(probes_bpf& /*object*/) override {
    const auto emit_any = [this](const auto& record) { emit(record); };
    stream_.on<switch_record, stack_switch_record>(RECORD_SWITCH, emit_any);
    stream_.on<wake_record>(RECORD_WAKING, emit_any);
    stream_.on<wake_record>(RECORD_WAKEUP, emit_any);
    stream_.on<wake_record>(RECORD_WAKEUP_NEW, emit_any);
    stream_.on<migrate_record>(RECORD_MIGRATE, emit_any);
    stream_.on<throttle_record>(RECORD_THROTTLE, emit_any);
  }

  void end_interval(std::uint64_t end_ns) override {
    if (!options_.sched_by) return;
    Tally& waits = session_.tallies.at(&wait_table);
    std::unordered_map<std::uint32_t, holder> running;  // by CPU, at the flip
    Pending& pending = waits.current().pending;
    probes_.visit_tasks(VISIT_REPORT, [&](const visit& thread) {
      if (thread.clock.since_ns == 0) return;
      if (thread.clock.state == STATE_RUNNING) running[thread.cpu] = thread.identity.process;
      if (!thread.identity.in_scope || !header_.scope.has_cpu(thread.cpu)) return;
      const Task task = namer_.task(thread.identity);
      if (const auto waited_ns = waits.add_open(task, thread.cpu, thread.clock, end_ns)) {
        const auto throttled = header_.facts.throttling ? std::optional(thread.throttled) : std::nullopt;
        PendingWait wait{.task = task, .cpu = thread.cpu, .ns = *waited_ns, .throttled = throttled};
        if (options_.endless) {
          add_by_cgroup(pending, std::move(wait));
        } else {
          pending.add(std::move(wait));
        }
      }
    });
    if (options_.endless) return;  // metrics name no holder
    for (PendingWait& wait : pending.oldest) {
      const holder& current = running.try_emplace(wait.cpu, holder{.tgid = HOLDER_UNKNOWN}).first->second;
      if (const auto share = main_holder(*history_of(wait.cpu), current, {end_ns - wait.ns, end_ns})) {
        wait.holder = namer_.culprit(share->holder, wait.cpu, share->ns);
      }
    }
  }

  /// Otherwise a stream tells of throttling only as a wait ends.
  void stop(std::uint64_t end_ns) override {
    if (stream_.sink() == nullptr || !header_.facts.switches) return;
    const Limit unknown;
    for (const auto& [id, is_throttled] : probes_.waiting_since(end_ns)) {
      if (is_throttled) stream_.sink()->event({end_ns, no_cpu, id, Throttle{&unknown}});
    }
  }

 private:
  std::unique_ptr<cpu_history> history_of(std::uint32_t cpu) const {
    auto history = std::make_unique<cpu_history>();
    check_bpf(bpf_map_lookup_elem(bpf_map__fd(probes_.object().maps.histories), &cpu, history.get()),
              "cannot read a CPU's history");
    return history;
  }

  void emit(const stack_switch_record& record) { emit(record.change, stream_.find_stack(record.stack)); }

  void emit(const switch_record& record, const Stack* stack = nullptr) {
    stream_.send_gaps(record.header, record.next);
    stream_.send(record.header.cpu, record.header.task,
                 Switch{record.next, record.prev_state, static_cast<std::int16_t>(record.prev_prio - 1),
                        static_cast<std::int16_t>(record.next_prio - 1), record.throttled_ns},
                 stack);
  }

  void emit(const wake_record& record) {
    stream_.send_gaps(record.header, record.target);
    const auto kind = static_cast<WakeKind>(record.header.type - RECORD_WAKING);
    Waker waker = Waker::unknown;
    if ((record.header.flags & RECORD_BY_TASK) != 0) waker = Waker::task;
    if ((record.header.flags & RECORD_BY_INTERRUPT) != 0) waker = Waker::interrupt;
    stream_.send(record.header, Wake{record.target, record.target_cpu, record.prio, kind,
                                     (record.header.flags & RECORD_ON_CPU) != 0, waker});
  }

  void emit(const migrate_record& record) {
    stream_.send_gaps(record.header, record.target);
    stream_.send(record.header,
                 Migrate{record.target, record.from_cpu, record.to_cpu, record.prio, record.throttled_ns});
  }

  void emit(const throttle_record& record) {
    const Limit limit = namer_.limit(record.limit);
    stream_.send(record.header, Throttle{&limit, record.limit.refilled_ns});
  }
};

}  // namespace

std::unique_ptr<DataSource> make_scheduler(Session& session) {
  const CaptureOptions& options = session.options;
  return options.sched_by || options.record_sched || options.reasons ? std::make_unique<SchedulerSource>(session)
                                                                     : nullptr;
}

}  // namespace waitscope
