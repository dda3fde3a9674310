#include "capture/capture.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <map>
#include <unordered_map>

#include "base/error.hpp"
#include "capture/banks.hpp"
#include "capture/record_decoder.hpp"
#include "capture/ring_merger.hpp"
#include "capture/stack_tally.hpp"
#include "capture/task_ids.hpp"
#include "host/machine.hpp"
#include "timeline/main_holder.hpp"
#include "timeline/tally.hpp"

namespace waitscope {
namespace {

/// Often enough that a 32-bit bucket cannot overflow.
constexpr std::uint64_t max_epoch_ns = 10'000'000'000;
constexpr std::uint64_t loss_check_period_ns = 100'000'000;
constexpr std::uint64_t scope_check_period_ns = 100'000'000;
/// The wall clock and ours are slewed alike. They part only when it is set, or the machine is suspended.
constexpr std::int64_t min_clock_step_ns = 1'000'000;
/// No record stays in a ring for this long once the ring has been drained.
constexpr std::uint64_t mappings_kept_ns = 2'000'000'000;

/// For rings that hold only stacks.
class NoEvents : public EventSink {
 public:
  void begin(const StreamHeader& /*header*/) override {}
  void event(const Event& /*event*/) override {}
  void end(std::uint64_t /*end_ns*/) override {}
};

/// 0 would stop the probes, and the lowest bit must alternate.
std::uint32_t epoch_after(std::uint32_t epoch) { return epoch == UINT32_MAX ? 2 : epoch + 1; }

std::int64_t read_clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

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

}  // namespace

class Capture::State {
 public:
  explicit State(const CaptureOptions& options)
      : header{.cpus = read_topology(), .machine = read_machine(), .scope = options.scope},
        poll_fd(epoll_create1(EPOLL_CLOEXEC)),
        probes_(plan_probes(options, cgroups_, static_cast<std::uint32_t>(header.cpus.size()))),
        namer_(probes_, cgroups_),
        merger_(probes_.ring_fds(), probes_.plan().ring_bytes),
        slow_ring_(probes_.slow_ring_fd(), probes_.slow_ring_bytes()),
        reported_(probes_.plan().possible_cpus),
        endless_(options.endless),
        task_id_limit_(options.task_id_limit),
        free_ids_{.before = task_id_limit_} {
    const bool switches = options.record_sched || !probes_.plan().records();
    header.facts = {.switches = switches,
                    .wakeups = switches,
                    .wakings = options.record_sched,
                    .calls = options.record_syscalls || options.syscalls_by.has_value(),
                    .pids = true,
                    .cgroups = true,
                    .throttling = probes_.shared_counters().counts_throttling};
    header.facts.stacks = probes_.plan().takes_stacks;
    if (probes_.plan().takes_stacks) prepare_stacks(options);
    if (options.sched_by) waits_.emplace(blank(&wait_table, *options.sched_by), options.endless);
    if (options.syscalls_by) calls_.emplace(blank(&call_table, *options.syscalls_by), options.endless);
    watch(probes_.slow_ring_fd());
    for (const Fd& ring : probes_.ring_fds()) watch(ring.get());
  }

  void start(EventSink* events, std::function<void(const SlowSpan&)> on_slow) {
    sink_ = events;
    on_slow_ = std::move(on_slow);
    if (stacks_) find_stacks();
    // Whatever was missed before the start is no loss.
    for (std::uint32_t cpu = 0; cpu < reported_.size(); ++cpu) reported_[cpu] = probes_.lost_on(cpu);
    skipped_runs_ = probes_.skipped_runs();

    header.start_ns = epoch_start_ns_ = interval_start_ns_ = now_ns();
    header.start_unix_ns = read_clock_ns(CLOCK_REALTIME);
    if (sink_ != nullptr) {
      sink_->begin(header);
      decoder_.emplace(*sink_, namer_, stacks_ ? &*stacks_ : nullptr, header.start_ns);
      decoder_->expect(probes_.plan().tracepoints);
    }
    const std::uint64_t early_until_ns = now_ns();
    probes_.set_start(header.start_ns);
    probes_.set_epoch(epoch_);
    // Threads are about to be introduced with stacks that were taken up to then.
    if (stacks_) drain(early_until_ns);
    probes_.visit_tasks(VISIT_FIND, [&](const visit& found) {
      if (decoder_) decoder_->introduce(found);
      if (calls_ && !endless_ && found.in_call && header.scope.has_cpu(found.cpu)) {
        CutCall call = call_so_far(found, header.start_ns);
        if (found.clock.state == STATE_BLOCKED) call.blocked_ns = call.ns = early_until_ns - header.start_ns;
        inherited_calls_.emplace(found.identity.tid, std::move(call));
      }
    });
  }

  void service() {
    // The rings are watched for edges, which last until they are fetched.
    std::array<epoll_event, 64> edges{};
    epoll_wait(poll_fd.get(), edges.data(), edges.size(), 0);
    follow_wall_clock();
    keep_task_ids_free();
    const std::uint64_t time_ns = now_ns();
    follow_scope_cgroups(time_ns);
    if (stacks_) stacks_->symbols().poll();
    drain(time_ns);
    if (stacks_) forget_old_stacks(time_ns);
    // A viewer's waits end where the stream tells of a full ring, so that must not be late.
    if (decoder_) time_ns - losses_checked_ns_ >= loss_check_period_ns ? collect_losses() : collect_counted_losses();
    const bool is_filling = ((waits_ || calls_) && bank_is_filling(probes_, epoch_)) ||
                            (stack_tally_ && stack_tally_->bank_is_filling(epoch_));
    if (is_filling || ((waits_ || calls_) && time_ns - epoch_start_ns_ >= max_epoch_ns)) {
      flip(epoch_after(epoch_));
    }
  }

  double backlog() const { return merger_.backlog(); }

  Snapshots take_interval() { return end_interval(flip(epoch_after(epoch_))); }

  Snapshots stop() {
    probes_.take_early_stacks(false);
    std::uint64_t end_ns = flip(0);
    if (decoder_) end_ns = std::max(end_ns, decoder_->time_ns());
    Snapshots last = end_interval(end_ns);
    if (sink_ != nullptr && header.facts.switches) tell_who_is_throttled(end_ns);
    if (stack_tally_) end_profile(end_ns);
    probes_.detach();
    if (sink_ != nullptr) sink_->end(end_ns);
    return last;
  }

  Snapshots totals() const {
    return {waits_ ? std::optional(waits_->total()) : std::nullopt,
            calls_ ? std::optional(calls_->total()) : std::nullopt};
  }

  std::map<TaskId, bool> waiting_since(std::uint64_t time_ns) {
    std::map<TaskId, bool> waiters;
    probes_.visit_tasks(VISIT_WAITING, [&](const visit& thread) {
      if (thread.clock.since_ns < time_ns) waiters[thread.identity.id] = thread.throttled;
    });
    return waiters;
  }

  std::vector<std::string> stack_warnings() {
    return stacks_ ? stacks_->symbols().warnings() : std::vector<std::string>{};
  }

  std::uint64_t outside_children() const { return std::atomic_ref(probes_.shared_counters().outside_children).load(); }
  bool may_skip_calls() const { return probes_.call_route() == CallRoute::shielded; }
  const std::string& named_calls_obstacle() const { return probes_.named_calls_obstacle(); }

  StreamHeader header;
  Fd poll_fd;
  Losses lost;
  StackProfile profile;

 private:
  std::uint64_t now_ns() const { return static_cast<std::uint64_t>(read_clock_ns(CLOCK_MONOTONIC) - clock_offset_ns_); }

  /// Otherwise a stream tells of throttling only as a wait ends.
  void tell_who_is_throttled(std::uint64_t end_ns) {
    const Limit unknown;
    for (const auto& [id, is_throttled] : waiting_since(end_ns)) {
      if (is_throttled) sink_->event({end_ns, no_cpu, id, Throttle{&unknown}});
    }
  }

  void follow_wall_clock() {
    // We may be preempted between the readings, so all that is known is that the second lies between the others.
    const std::int64_t earliest_ns = *header.unix_ns(now_ns());
    const std::int64_t wall_ns = read_clock_ns(CLOCK_REALTIME);
    const std::int64_t latest_ns = *header.unix_ns(now_ns());
    const std::int64_t step_ns = wall_ns - std::clamp(wall_ns, earliest_ns, latest_ns);
    if (std::abs(step_ns) >= min_clock_step_ns) *header.start_unix_ns += step_ns;
  }

  /// A service that restarts gets a new cgroup under the old path.
  void follow_scope_cgroups(std::uint64_t time_ns) {
    if (time_ns - scope_checked_ns_ < scope_check_period_ns) return;
    scope_checked_ns_ = time_ns;
    for (auto& [path, id] : scope_cgroups_) {
      const std::uint64_t current = cgroups_.find_id(path).value_or(id);
      if (current != id) probes_.replace_scope_cgroup(std::exchange(id, current), current);
    }
  }

  void keep_task_ids_free() {
    const std::atomic_ref last_id(probes_.shared_counters().last_task_id);
    const IdRange rest{last_id.load(), free_ids_.before};
    if (rest.after < free_ids_.middle()) return;
    std::vector<TaskId> live;
    probes_.visit_tasks(VISIT_LIST, [&](const visit& thread) { live.push_back(thread.identity.id); });
    std::ranges::sort(live);
    free_ids_ = widest_free_ids(live, rest, task_id_limit_);
    if (free_ids_.after != rest.after) last_id.store(free_ids_.after);
  }

  void prepare_stacks(const CaptureOptions& options) {
    stacks_.emplace(options, probes_.frame_rules_fd());
    stack_decoder_.emplace(no_events_, namer_, &*stacks_, 0);
    if (stacks_->symbols().fd() >= 0) watch(stacks_->symbols().fd());
    if (!options.stacks) return;
    profile = {.scope = header.scope, .facts = header.facts, .filter = *options.stacks};
    stack_tally_.emplace(probes_, namer_, *stacks_, profile);
  }

  /// Gives a stack to every thread that will be off the CPU at the start, however long that takes.
  void find_stacks() {
    stacks_->symbols().read_kernel_names();
    probes_.take_early_stacks(true);
    probes_.wait_for_running_probes();
    probes_.visit_stacks([&](const stack_record& found) {
      stacks_->define_found(found);
      merger_.drain(now_ns(), *stack_decoder_);
    });
    merger_.drain(now_ns(), *stack_decoder_);
  }

  void forget_old_stacks(std::uint64_t drained_ns) {
    stacks_->symbols().forget_before(drained_ns - std::min(drained_ns, mappings_kept_ns));
    if (!stacks_->needs_new_ids()) return;
    stacks_->retire_all();
    probes_.renew_stack_ids();
    probes_.wait_for_running_probes();
    probes_.visit_tasks(VISIT_LIST, [&](const visit& thread) { stacks_->keep(thread.stack); });
    flip(epoch_after(epoch_));
    stacks_->drop_retired();
  }

  void end_profile(std::uint64_t end_ns) {
    stack_tally_->add_open_spans(end_ns);
    profile.duration_ns = end_ns - header.start_ns;
    profile.end_unix_ns = header.unix_ns(end_ns);
    profile.lost += lost;
  }

  Snapshot blank(const TableKind* kind, const Grouping& by) const {
    return {.kind = kind,
            .by = by,
            .scope = header.scope,
            .facts = header.facts,
            .cpu_count = static_cast<std::uint32_t>(header.cpus.size())};
  }

  void watch(int ring_fd) {
    epoll_event edge{.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(poll_fd.get(), EPOLL_CTL_ADD, ring_fd, &edge) != 0) {
      throw errno_error("cannot watch a ring buffer", errno, "raise `ulimit -n`");
    }
  }

  void drain(std::uint64_t time_ns) {
    if (decoder_ || stack_decoder_) merger_.drain(time_ns, decoder_ ? *decoder_ : *stack_decoder_);
    slow_ring_.refresh();
    for (auto record = slow_ring_.next(); !record.empty(); record = slow_ring_.next()) {
      if (!on_slow_ || slow_texts_.add_if_slow_text(record)) continue;
      on_slow_(decode_slow_span(*reinterpret_cast<const slow_record*>(record.data()), slow_texts_, namer_, header));
    }
    slow_ring_.release(slow_ring_.position());
  }

  void add_loss(std::uint32_t cpu, LossReason reason, std::uint64_t count) {
    if (count == 0) return;
    lost[reason] += count;
    if (waits_) waits_->current().lost[reason] += count;
    if (calls_) calls_->current().lost[reason] += count;
    if (decoder_) decoder_->report(cpu, {reason, count});
  }

  /// Those that the probes count, which takes no system call.
  void collect_counted_losses() {
    for (std::uint32_t cpu = 0; cpu < reported_.size(); ++cpu) {
      const Losses before = std::exchange(reported_[cpu], probes_.lost_on(cpu));
      for (std::size_t reason = 0; reason < before.counts.size(); ++reason) {
        add_loss(cpu, static_cast<LossReason>(reason), reported_[cpu].counts[reason] - before.counts[reason]);
      }
    }
  }

  void collect_losses() {
    losses_checked_ns_ = now_ns();
    collect_counted_losses();
    const std::uint64_t skipped_before = std::exchange(skipped_runs_, probes_.skipped_runs());
    add_loss(no_cpu, LossReason::probe_skipped, skipped_runs_ - skipped_before);
    if (decoder_) add_loss(no_cpu, LossReason::bad_record, decoder_->take_bad_records());
  }

  /// Ends the epoch and empties its bank. Returns when it ended.
  std::uint64_t flip(std::uint32_t next_epoch) {
    const std::uint32_t ended = std::exchange(epoch_, next_epoch);
    probes_.set_epoch(epoch_);
    epoch_start_ns_ = now_ns();
    probes_.wait_for_running_probes();
    drain(now_ns());
    empty_bank(probes_, ended, namer_, waits_ ? &waits_->current() : nullptr, calls_ ? &calls_->current() : nullptr);
    if (stack_tally_) stack_tally_->empty_bank(ended);
    return epoch_start_ns_;
  }

  void add_open_spans(std::uint64_t end_ns) {
    std::unordered_map<std::uint32_t, holder> running;  // by CPU, at the flip
    Pending& pending = waits_->current().pending;
    probes_.visit_tasks(VISIT_REPORT, [&](const visit& thread) {
      if (thread.clock.since_ns == 0) return;
      if (thread.clock.state == STATE_RUNNING) running[thread.cpu] = thread.identity.process;
      if (!thread.identity.in_scope || !header.scope.has_cpu(thread.cpu)) return;
      const Task task = namer_.task(thread.identity);
      if (const auto waited_ns = waits_->add_open(task, thread.cpu, thread.clock, end_ns)) {
        const auto throttled = header.facts.throttling ? std::optional(thread.throttled) : std::nullopt;
        PendingWait wait{.task = task, .cpu = thread.cpu, .ns = *waited_ns, .throttled = throttled};
        if (endless_) {
          add_by_cgroup(pending, std::move(wait));
        } else {
          pending.add(std::move(wait));
        }
      }
    });
    if (endless_) return;  // metrics name no holder
    for (PendingWait& wait : pending.oldest) {
      const holder& current = running.try_emplace(wait.cpu, holder{.tgid = HOLDER_UNKNOWN}).first->second;
      if (const auto share = main_holder(*probes_.history_of(wait.cpu), current, {end_ns - wait.ns, end_ns})) {
        wait.holder = namer_.culprit(share->holder, wait.cpu, share->ns);
      }
    }
  }

  CutCall call_so_far(const visit& thread, std::uint64_t end_ns) {
    const Syscall call{static_cast<Abi>(thread.call_abi), thread.call_number};
    return {.task = namer_.task(thread.identity),
            .call = thread.in_call ? std::optional(call) : std::nullopt,
            .blocked_ns = thread.call_blocked_ns,
            .asleep_ns = thread.call_asleep_ns,
            .ns = thread.call_entry_ns != 0 ? elapsed_ns(thread.call_entry_ns, end_ns) : 0,
            .is_inherited = thread.call_entry_ns == 0};
  }

  void add_open_calls(std::uint64_t end_ns) {
    auto returned = std::exchange(inherited_calls_, {});
    probes_.visit_tasks(VISIT_CALLS, [&](const visit& thread) {
      if (thread.clock.since_ns == 0 || thread.call_entry_ns >= end_ns || !header.scope.has_cpu(thread.cpu)) return;
      const CutCall call = calls_->add_open_call(call_so_far(thread, end_ns), thread.clock, end_ns);
      if (!call.is_inherited || !call.call) return;
      inherited_calls_.emplace(call.task.tid, call);
      returned.erase(call.task.tid);
    });
    for (const auto& [tid, call] : returned) calls_->add_inherited_call(call);
  }

  Snapshots end_interval(std::uint64_t end_ns) {
    follow_wall_clock();
    collect_losses();
    if (waits_) waits_->current().outside_children = outside_children();
    if (calls_) calls_->current().outside_children = outside_children();
    if (waits_) add_open_spans(end_ns);
    if (calls_ && !endless_) add_open_calls(end_ns);
    const std::uint64_t duration_ns = end_ns - std::exchange(interval_start_ns_, end_ns);
    Snapshots interval;
    if (waits_) interval.sched = waits_->end_interval(duration_ns, header.unix_ns(end_ns));
    if (calls_) interval.syscalls = calls_->end_interval(duration_ns, header.unix_ns(end_ns));
    return interval;
  }

  std::int64_t clock_offset_ns_ = monotonic_offset_ns();
  CpuCgroups cgroups_;
  Probes probes_;
  std::map<std::string, std::uint64_t> scope_cgroups_ = probes_.plan().scope_cgroups;
  std::uint64_t scope_checked_ns_ = 0;
  Namer namer_;
  RingMerger merger_;
  Ring slow_ring_;
  CallTexts slow_texts_;
  EventSink* sink_ = nullptr;
  std::optional<RecordDecoder> decoder_;
  std::optional<StackResolver> stacks_;
  std::optional<StackTally> stack_tally_;
  NoEvents no_events_;
  std::optional<RecordDecoder> stack_decoder_;  // in place of the other, before the start and without a sink
  std::function<void(const SlowSpan&)> on_slow_;
  std::optional<Tally> waits_;
  std::optional<Tally> calls_;
  /// By tid, as last seen. No probe times the return of a call without its entry, so that is all that is known of it.
  std::unordered_map<std::int32_t, CutCall> inherited_calls_;
  std::uint32_t epoch_ = 1;
  std::uint64_t epoch_start_ns_ = 0;
  std::uint64_t interval_start_ns_ = 0;
  std::vector<Losses> reported_;  // by CPU
  bool endless_;
  std::uint64_t skipped_runs_ = 0;
  std::uint64_t losses_checked_ns_ = 0;
  TaskId task_id_limit_;
  IdRange free_ids_;  // where the probes take ids from
};

Capture::Capture(const CaptureOptions& options) : state_(std::make_unique<State>(options)) {}

Capture::~Capture() = default;

void Capture::start(EventSink* events, std::function<void(const SlowSpan&)> on_slow) {
  state_->start(events, std::move(on_slow));
}

const StreamHeader& Capture::header() const { return state_->header; }

std::string Capture::named_calls_obstacle() const { return state_->named_calls_obstacle(); }

int Capture::poll_fd() const { return state_->poll_fd.get(); }

void Capture::service() { state_->service(); }

double Capture::backlog() const { return state_->backlog(); }

Snapshots Capture::take_interval() { return state_->take_interval(); }

Snapshots Capture::stop() { return state_->stop(); }

Snapshots Capture::totals() const { return state_->totals(); }

const StackProfile& Capture::stack_profile() const { return state_->profile; }

StackProfile Capture::take_stack_profile() { return std::move(state_->profile); }

std::vector<std::string> Capture::stack_warnings() const { return state_->stack_warnings(); }

std::map<TaskId, bool> Capture::waiting_since(std::uint64_t time_ns) { return state_->waiting_since(time_ns); }

std::uint64_t Capture::outside_children() const { return state_->outside_children(); }

bool Capture::may_skip_calls() const { return state_->may_skip_calls(); }

Losses Capture::lost() const { return state_->lost; }

}  // namespace waitscope
