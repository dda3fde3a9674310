#include "capture/capture.hpp"

#include <sys/epoll.h>

#include <atomic>
#include <ctime>
#include <set>

#include "capture/cgroup_scope.hpp"
#include "capture/ring_merger.hpp"
#include "capture/sources/list.hpp"
#include "capture/stack_resolver.hpp"
#include "capture/task_ids.hpp"
#include "host/machine.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t loss_check_interval_ns = 100'000'000;
constexpr std::uint64_t scope_check_interval_ns = 100'000'000;
/// The wall clock and ours are slewed alike. They part only when it is set, or the machine is suspended.
constexpr std::int64_t min_clock_step_ns = 1'000'000;

std::int64_t read_clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

Session::Session(CaptureOptions wanted)
    : options(std::move(wanted)),
      header{.cpus = read_topology(), .machine = read_machine(), .scope = options.scope},
      probes(plan_probes(options, cgroups, static_cast<std::uint32_t>(header.cpus.size()))) {}

Tally& Session::add_tally(const TableKind* kind, const Grouping& by) {
  const auto cpus = static_cast<std::uint32_t>(header.cpus.size());
  const Snapshot blank{.kind = kind,
                       .by = by,
                       .scope = header.scope,
                       .facts = header.facts,
                       .cpu_count = cpus,
                       .asked = options.functions.query};
  return tallies.try_emplace(kind, blank, options.endless).first->second;
}

std::vector<TaskId> Session::live_tasks() {
  std::vector<TaskId> live;
  probes.visit_tasks(VISIT_LIST, [&](const visit& thread) { live.push_back(thread.identity.id); });
  std::ranges::sort(live);
  return live;
}

std::vector<pid_t> Session::processes_in_scope() {
  std::set<pid_t> pids;
  probes.visit_tasks(VISIT_LIST, [&](const visit& thread) {
    if (thread.identity.calls_in_scope && thread.identity.pid < FIRST_OUTSIDE_TID) pids.insert(thread.identity.pid);
  });
  return {pids.begin(), pids.end()};
}

class Capture::State final : public Session {
 public:
  explicit State(const CaptureOptions& wanted) : Session(wanted) {
    header.facts = {.pids = true, .cgroups = true};
    for (SourceMaker* make : source_makers) {
      if (auto source = make(*this)) sources.push_back(std::move(source));
    }
    do {
      probes.open();
      for (const auto& source : sources) source->configure(probes.object());
      try {
        probes.load();
      } catch (const Error&) {
        if (failure) throw Error(*failure);
        throw;
      }
    } while (!std::ranges::all_of(sources, [&](const auto& source) { return source->accept(probes.object()); }));
    probes.attach();
    cgroups.set_namespace_top(namer.machine_path(shared_counters().namespace_top).value_or(""));
    header.scope = cgroup_scope_.begin(header.scope, now_ns());
    namer.owners().poll(now_ns());
    for (const Fd& ring : probes.rings) {
      merger.add(ring.get(), probes.plan().ring_bytes);
      watch(ring.get());
    }
    // Only a recording can lack them.
    if (!probes.object().rodata->settings.sends_events) header.facts.switches = header.facts.wakeups = true;
    header.facts.throttling = shared_counters().counts_throttling;
    header.facts.steal = options.reasons && shared_counters().counts_steal;
    for (const auto& source : sources) source->attach(probes.object());
  }

  void start(EventSink* events) {
    for (const auto& source : sources) source->start();
    // Whatever was missed before the start is no loss.
    for (std::uint32_t cpu = 0; cpu < reported_.size(); ++cpu) reported_[cpu] = probes.lost_on(cpu);
    skipped_runs_ = probes.skipped_runs();

    header.start_ns = epoch_start_ns_ = interval_start_ns_ = now_ns();
    header.start_unix_ns = read_clock_ns(CLOCK_REALTIME);
    if (events != nullptr) stream.begin(*events, header);
    const std::uint64_t early_ns = now_ns();
    probes.object().bss->control.start_ns = header.start_ns;
    probes.set_epoch(epoch_);
    // Threads are about to be introduced with stacks that were taken up to then.
    if (header.facts.stacks) merger.drain(early_ns, stream);
    probes.visit_tasks(VISIT_FIND, [&](const visit& thread) {
      if (events != nullptr) stream.introduce(thread);
      for (const auto& source : sources) source->found(thread, early_ns);
    });
  }

  void service() {
    // The rings are watched for edges, which last until they are fetched.
    std::array<epoll_event, 64> edges{};
    epoll_wait(poll_fd.get(), edges.data(), edges.size(), 0);
    follow_wall_clock();
    keep_task_ids_free();
    const std::uint64_t time_ns = now_ns();
    if (time_ns - scope_checked_ns_ >= scope_check_interval_ns) {
      scope_checked_ns_ = time_ns;
      cgroup_scope_.follow(time_ns);
    }
    namer.owners().poll(time_ns);
    for (const auto& source : sources) source->poll();
    merger.drain(time_ns, stream);
    for (const auto& source : sources) source->service(time_ns);
    stream.send_owners();
    // A viewer's waits end where the stream tells of a full ring, so that must not be late.
    if (stream.sink() != nullptr) {
      time_ns - losses_checked_ns_ >= loss_check_interval_ns ? collect_losses() : collect_counted_losses();
    }
    const std::uint64_t age_ns = elapsed_ns(epoch_start_ns_, time_ns);
    if (std::ranges::any_of(sources, [&](const auto& source) { return source->needs_flip(epoch_, age_ns); })) flip();
  }

  Snapshots end_interval(std::uint64_t end_ns) {
    follow_wall_clock();
    collect_losses();
    for (auto& [kind, tally] : tallies) tally.current().outside_children = outside_children();
    for (const auto& source : sources) source->end_interval(end_ns);
    const std::uint64_t duration_ns = end_ns - std::exchange(interval_start_ns_, end_ns);
    Snapshots ended = snapshots([&](Tally& tally) { return tally.end_interval(duration_ns, header.unix_ns(end_ns)); });
    if (options.endless) namer.owners().forget_unused();
    return ended;
  }

  Snapshots stop() {
    std::uint64_t end_ns = flip_to(0);
    if (stream.sink() != nullptr) end_ns = std::max(end_ns, stream.time_ns());
    namer.owners().poll(now_ns(), true);
    stream.send_owners();
    Snapshots last = end_interval(end_ns);
    for (const auto& source : sources) source->stop(end_ns);
    probes.detach();
    if (stream.sink() != nullptr) stream.sink()->end(end_ns);
    return last;
  }

  Snapshots snapshots(const std::function<Snapshot(Tally&)>& take) {
    const auto of = [&](const TableKind* kind) {
      std::optional<Snapshot> snapshot;
      if (tallies.contains(kind)) snapshot.emplace(take(tallies.at(kind))).owners = namer.owners().table();
      return snapshot;
    };
    return {of(&wait_table), of(&call_table), of(&function_table)};
  }

  std::uint64_t outside_children() const { return std::atomic_ref(shared_counters().outside_children).load(); }

  void watch(int fd) override {
    epoll_event edge{.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(poll_fd.get(), EPOLL_CTL_ADD, fd, &edge) != 0) {
      throw errno_error("cannot watch a ring buffer", errno, "raise `ulimit -n`");
    }
  }

  std::uint64_t drain_rings() override { return merger.drain(now_ns(), stream); }
  /// 0 would stop the probes, and the lowest bit must alternate.
  std::uint64_t flip() override { return flip_to(epoch_ == UINT32_MAX ? 2 : epoch_ + 1); }

  Fd poll_fd{epoll_create1(EPOLL_CLOEXEC)};
  RingMerger merger;
  std::vector<std::unique_ptr<DataSource>> sources;

 private:
  counters& shared_counters() const { return probes.object().bss->counters; }
  std::uint64_t now_ns() const override {
    return static_cast<std::uint64_t>(read_clock_ns(CLOCK_MONOTONIC) - clock_offset_ns_);
  }

  void follow_wall_clock() {
    // We may be preempted between the readings, so all that is known is that the second lies between the others.
    const std::int64_t earliest_ns = *header.unix_ns(now_ns());
    const std::int64_t wall_ns = read_clock_ns(CLOCK_REALTIME);
    const std::int64_t latest_ns = *header.unix_ns(now_ns());
    const std::int64_t step_ns = wall_ns - std::clamp(wall_ns, earliest_ns, latest_ns);
    if (std::abs(step_ns) >= min_clock_step_ns) *header.start_unix_ns += step_ns;
  }

  void keep_task_ids_free() {
    const std::atomic_ref last_id(shared_counters().last_task_id);
    const IdRange rest{last_id.load(), free_ids_.before};
    if (rest.after < free_ids_.middle()) return;
    free_ids_ = widest_free_ids(live_tasks(), rest, options.task_id_limit);
    if (free_ids_.after != rest.after) last_id.store(free_ids_.after);
  }

  void add_loss(std::uint32_t cpu, LossReason reason, std::uint64_t count) {
    if (count == 0) return;
    lost[reason] += count;
    for (auto& [kind, tally] : tallies) tally.current().lost[reason] += count;
    stream.send(cpu, no_task, Loss{reason, count});
  }

  /// Those that the probes count, which takes no system call.
  void collect_counted_losses() {
    for (std::uint32_t cpu = 0; cpu < reported_.size(); ++cpu) {
      const Losses before = std::exchange(reported_[cpu], probes.lost_on(cpu));
      for (std::size_t reason = 0; reason < before.counts.size(); ++reason) {
        add_loss(cpu, static_cast<LossReason>(reason), reported_[cpu].counts[reason] - before.counts[reason]);
      }
    }
  }

  void collect_losses() {
    losses_checked_ns_ = now_ns();
    collect_counted_losses();
    const std::uint64_t skipped_before = std::exchange(skipped_runs_, probes.skipped_runs());
    add_loss(no_cpu, LossReason::probe_skipped, skipped_runs_ - skipped_before);
    if (stream.sink() != nullptr) add_loss(no_cpu, LossReason::bad_record, stream.take_bad_records());
  }

  std::uint64_t flip_to(std::uint32_t next_epoch) {
    const std::uint32_t ended = std::exchange(epoch_, next_epoch);
    probes.set_epoch(epoch_);
    epoch_start_ns_ = now_ns();
    probes.wait_for_running_probes();
    drain_rings();
    for (const auto& source : sources) source->empty_bank(ended);
    return epoch_start_ns_;
  }

  std::int64_t clock_offset_ns_ = monotonic_offset_ns();
  CgroupScope cgroup_scope_{probes, namer, cgroups};
  std::uint32_t epoch_ = 1;
  std::uint64_t epoch_start_ns_ = 0;
  std::uint64_t interval_start_ns_ = 0;
  std::uint64_t scope_checked_ns_ = 0;
  std::uint64_t losses_checked_ns_ = 0;
  std::vector<Losses> reported_ = std::vector<Losses>(probes.plan().possible_cpus);  // by CPU
  std::uint64_t skipped_runs_ = 0;
  IdRange free_ids_{.before = options.task_id_limit};  // where the probes take ids from
};

Capture::Capture(const CaptureOptions& options) : state_(std::make_unique<State>(options)) {}
Capture::~Capture() = default;

void Capture::start(EventSink* events, std::function<void(const SlowSpan&)> on_slow) {
  state_->on_slow = std::move(on_slow);
  state_->start(events);
}

std::vector<std::string> Capture::stack_warnings() const {
  std::vector<std::string> all;
  for (const auto& source : state_->sources) std::ranges::move(source->warnings(), std::back_inserter(all));
  return all;
}

Hindsight Capture::name_late() { return state_->stacks->name_late(); }

void Capture::tell_all() {
  for (const auto& source : state_->sources) source->tell_all();
}

std::vector<TaskId> Capture::live_tasks() { return state_->live_tasks(); }
std::vector<pid_t> Capture::processes_in_scope() { return state_->processes_in_scope(); }
const StreamHeader& Capture::header() const { return state_->header; }
const std::string& Capture::cgroup_top() const { return state_->cgroups.namespace_top(); }
std::string Capture::named_calls_obstacle() const { return state_->named_calls_obstacle; }
bool Capture::may_skip_calls() const { return state_->may_skip_calls; }
int Capture::poll_fd() const { return state_->poll_fd.get(); }
void Capture::service() { state_->service(); }
double Capture::backlog() const { return state_->merger.backlog(); }
Snapshots Capture::take_interval() { return state_->end_interval(state_->flip()); }
Snapshots Capture::stop() { return state_->stop(); }
Snapshots Capture::totals() const { return state_->snapshots(&Tally::total); }
const StackProfile& Capture::stack_profile() const { return state_->profile; }
StackProfile Capture::take_stack_profile() { return std::move(state_->profile); }
std::map<TaskId, bool> Capture::waiting_since(std::uint64_t time_ns) { return state_->probes.waiting_since(time_ns); }
std::uint64_t Capture::outside_children() const { return state_->outside_children(); }
const std::optional<Error>& Capture::failure() const { return state_->failure; }
Losses Capture::lost() const { return state_->lost; }

}  // namespace waitscope
