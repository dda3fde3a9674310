#include "analysis/aggregator.hpp"

#include <array>
#include <bit>
#include <utility>

#include "model/function_events.hpp"
#include "model/function_rows.hpp"
#include "timeline/tally.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

/// Shorter waits are too many to copy names for, and seldom decide who a row's waiter is.
constexpr std::uint64_t least_voting_wait_ns = 100'000;

Snapshot blank_snapshot_of(const Timeline& timeline, const AggregatorOptions& options) {
  const StreamHeader& header = timeline.header();
  return {.kind = options.kind,
          .by = options.by,
          .scope = header.scope.narrowed_by(timeline.narrower()),
          .facts = header.facts,
          .cpu_count = static_cast<std::uint32_t>(header.cpus.size()),
          .asked = options.picker != nullptr ? options.picker->query() : FunctionQuery()};
}

std::optional<std::uint32_t> known_cpu(std::uint32_t cpu) { return cpu == no_cpu ? std::nullopt : std::optional(cpu); }

/// Building a key and finding its row takes far longer than the rest of an event, so recent answers are kept.
struct CachedRow {
  TaskId task = no_task;
  std::uint32_t cpu = 0;
  Syscall call;
  std::uint32_t task_version = 0;
  Row* row = nullptr;
};

/// Compared without a call.
struct HolderWords {
  std::uint64_t a, b, c, d, e;
  bool operator==(const HolderWords&) const = default;
};

/// Likewise a culprit's time is summed here, and given its names only when the entry is needed for another.
struct CachedBlame {
  Row* row = nullptr;
  culprit_share share{};
  std::optional<std::uint32_t> cpu;
};

SlowSpan bare_span(const TableKind* kind, const auto& span, const Timeline& timeline) {
  return {.kind = kind,
          .task = span.task,
          .cpu = known_cpu(span.cpu),
          .end_ns = span.end_ns,
          .end_unix_ns = timeline.header().unix_ns(span.end_ns),
          .ns = span.end_ns - span.start_ns,
          .stack = keep(span.stack)};
}

}  // namespace

SlowSpan slow_span_of(const Wait& wait, const Timeline& timeline) {
  const wait_breakdown& breakdown = wait.breakdown;
  const std::optional<std::uint32_t> cpu = wait.migrated ? std::nullopt : std::optional(wait.cpu);
  SlowSpan slow = bare_span(&wait_table, wait, timeline);
  Row ranked;
  for (std::size_t i = 0; i < breakdown.culprit_count; ++i) {
    ranked.add_culprit(timeline.culprit(breakdown.culprits[i], cpu));
  }
  slow.culprits = std::move(ranked.culprits);
  std::ranges::copy(breakdown.cause_ns, slow.cause_ns.begin());
  if (wait.throttled_by != nullptr) slow.throttled_by = *wait.throttled_by;
  slow.find_owners(timeline.owners());
  return slow;
}

SlowSpan slow_span_of(const Call& call, const Timeline& timeline) {
  SlowSpan slow = bare_span(&call_table, call, timeline);
  slow.call = call.entry.call;
  slow.args = call.entry.args;
  if (call.entry.detail != nullptr) slow.detail = *call.entry.detail;
  slow.result = call.result;
  slow.error_code = call.error_code;
  slow.time_ns = call.time_ns;
  slow.find_owners(timeline.owners());
  return slow;
}

class Aggregator::State {
 public:
  State(const Timeline& timeline, AggregatorOptions options)
      : timeline_(timeline),
        options_(std::move(options)),
        tally_(blank_snapshot_of(timeline, options_)),
        by_cpu_(options_.by.has(GroupKey::cpu)),
        by_call_(options_.by.has(GroupKey::syscall)),
        interval_start_ns_(timeline.header().start_ns) {
    request_alarm();
  }

  void alarm(std::uint64_t time_ns) {
    if (options_.interval_ns != 0 && time_ns >= interval_start_ns_ + options_.interval_ns) end_interval(time_ns);
    request_alarm();
  }

  void event(const Event& event) {
    std::visit(
        Overloaded{
            [&](const TaskUpdate& update) { ++task_versions_[update.task->id % task_versions_.size()]; },
            [&](const Loss& loss) { tally_.current().lost[loss.reason] += loss.count; },
            [&](const TypedEvent&) {
              if (options_.kind->has_functions) add_function_event(event);
            },
            [](const OneOf<TaskFound, Switch, Wake, Migrate, Throttle, CallEnter, CallExit, Gap, OwnerUpdate> auto&) {
            }},
        event.payload);
  }

  void add(const Task& task, const Span& span) {
    if (!options_.kind->has_causes) return;
    row_of(task, span.cpu, {}).time_ns[span.state] += span.ns();
  }

  void add(const Wait& wait) {
    if (!options_.kind->has_causes) return;
    const wait_breakdown& breakdown = wait.breakdown;
    const std::optional<std::uint32_t> cpu = wait.migrated ? std::nullopt : std::optional(wait.cpu);
    Row& row = row_of(wait.task, wait.cpu, {});
    const std::uint64_t ns = wait.ns();
    row.histogram.add(ns);
    if (ns >= least_voting_wait_ns || row.waiter.lead_ns == 0) row.add_waiter(waiter_of(wait.task, ns));
    for (std::size_t cause = 0; cause < CAUSE_COUNT; ++cause) row.cause_ns[cause] += breakdown.cause_ns[cause];
    for (std::size_t i = 0; i < breakdown.culprit_count; ++i) blame(row, wait.task.id, breakdown.culprits[i], cpu);
    if (wait.throttled_by != nullptr) row.add_limit({*wait.throttled_by, breakdown.cause_ns[CAUSE_THROTTLED]});
    if (is_slow(ns)) options_.on_slow(slow_span_of(wait, timeline_));
  }

  void add_inherited(const Wait& wait) {
    if (!options_.kind->has_causes || wait.ns() == 0) return;
    const bool was_throttled = wait.breakdown.cause_ns[CAUSE_THROTTLED] > wait.ns() / 2;
    tally_.current().inherited.add({.task = wait.task,
                                    .cpu = wait.cpu,
                                    .ns = wait.ns(),
                                    .holder = timeline_.main_holder_of(wait.cpu, {wait.start_ns, wait.end_ns}),
                                    .throttled = was_throttled ? std::optional(true) : std::nullopt});
  }

  void add(const Call& call) {
    if (!options_.kind->has_calls) return;
    Row& row = row_of(call.task, call.cpu, call.entry.call);
    row.histogram.add(call.end_ns - call.start_ns);
    for (std::size_t state = 0; state < STATE_COUNT; ++state) row.time_ns[state] += call.time_ns[state];
    row.add_error_code(call.error_code, 1);
    if (is_slow(call.end_ns - call.start_ns)) options_.on_slow(slow_span_of(call, timeline_));
  }

  void add(const CutCall& call) {
    if (options_.kind->has_calls) tally_.add_inherited_call(call);
  }

  void end(std::uint64_t end_ns) {
    end_interval(end_ns);
    total = tally_.total();
    tally_ = Tally(total.blank());
  }

  Snapshot total;

 private:
  void request_alarm() {
    if (options_.interval_ns != 0) timeline_.set_alarm(interval_start_ns_ + options_.interval_ns);
  }

  void add_function_event(const Event& event) {
    const FunctionCall* call = decoder_.decode(event);
    if (call != nullptr && options_.picker != nullptr) call = options_.picker->pick(*call);
    if (call == nullptr) return;
    const Task& task = timeline_.caller(event);
    Snapshot& current = tally_.current();
    if (call->outcome == FunctionCall::Outcome::under_way) {
      current.open_calls.add({.task = task,
                              .blocked_ns = call->time_ns[STATE_BLOCKED],
                              .asleep_ns = call->time_ns[STATE_ASLEEP],
                              .ns = call->ns(),
                              .function = call->function});
      return;
    }
    current.trim();
    add_function_call(current.row(function_row_key(options_.by, task, known_cpu(event.cpu), *call)), *call);
  }

  Row& row_of(const Task& task, std::uint32_t cpu, Syscall call) {
    if (!by_cpu_) cpu = 0;
    if (!by_call_) call = {};
    const std::uint32_t version = task_versions_[task.id % task_versions_.size()];
    CachedRow& cached = rows_[(task.id + cpu * 67 + static_cast<std::uint32_t>(call.number) * 131) % rows_.size()];
    if (cached.task != task.id || cached.cpu != cpu || cached.call != call || cached.task_version != version) {
      cached = {task.id, cpu, call, version, &find_row(task, cpu, call)};
    }
    return *cached.row;
  }

  [[gnu::noinline]] Row& find_row(const Task& task, std::uint32_t cpu, Syscall call) {
    if (tally_.current().is_crowded()) {
      empty_caches();
      tally_.current().trim();
    }
    return tally_.current().row(make_key(options_.by, task, known_cpu(cpu), call));
  }

  void blame(Row& row, TaskId victim, const culprit_share& share, std::optional<std::uint32_t> cpu) {
    CachedBlame& cached = blames_[(share.holder.tgid + victim * 31) % blames_.size()];
    if (cached.row != &row ||
        std::bit_cast<HolderWords>(cached.share.holder) != std::bit_cast<HolderWords>(share.holder)) {
      settle(cached);
      cached = {&row, {share.holder, 0}, cpu};
    }
    if (cached.cpu != cpu) cached.cpu.reset();
    cached.share.ns += share.ns;
  }

  void settle(CachedBlame& cached) {
    if (cached.row != nullptr) cached.row->add_culprit(timeline_.culprit(cached.share, cached.cpu));
    cached.row = nullptr;
  }

  bool is_slow(std::uint64_t ns) const { return options_.slower_ns && ns > *options_.slower_ns && options_.on_slow; }

  void add_open(const LiveThread& thread, std::uint64_t end_ns) {
    const std::optional<std::uint64_t> waited_ns = tally_.add_open(thread.task, thread.cpu, thread.clock, end_ns);
    if (!waited_ns) return;
    const auto throttled = thread.is_throttled ? std::optional(true) : std::nullopt;
    tally_.current().pending.add({.task = thread.task, .cpu = thread.cpu, .ns = *waited_ns, .throttled = throttled});
  }

  /// Before rows move or go.
  void empty_caches() {
    for (CachedBlame& cached : blames_) settle(cached);
    rows_.fill({});
  }

  void end_interval(std::uint64_t end_ns) {
    empty_caches();
    if (options_.kind->has_causes) {
      timeline_.for_each_thread([&](const LiveThread& thread) { add_open(thread, end_ns); });
      for (PendingWait& wait : tally_.current().pending.oldest) {
        wait.holder = timeline_.main_holder_of(wait.cpu, {end_ns - wait.ns, end_ns});
      }
    } else if (options_.kind->has_calls && timeline_.header().facts.times) {
      timeline_.for_each_open_call(
          end_ns, [&](const CutCall& call, const thread_clock& clock) { tally_.add_open_call(call, clock, end_ns); });
    }
    tally_.current().owners = timeline_.owners();
    tally_.current().outside_children = timeline_.outside_children();
    const std::uint64_t duration_ns = elapsed_ns(std::exchange(interval_start_ns_, end_ns), end_ns);
    const Snapshot interval = tally_.end_interval(duration_ns, timeline_.header().unix_ns(end_ns));
    if (options_.interval_ns != 0 && options_.on_interval) options_.on_interval(interval);
  }

  const Timeline& timeline_;
  AggregatorOptions options_;
  Tally tally_;
  FunctionDecoder decoder_;
  bool by_cpu_;
  bool by_call_;
  std::uint64_t interval_start_ns_;
  std::array<CachedRow, 4096> rows_{};
  std::array<std::uint32_t, 4096> task_versions_{};
  std::array<CachedBlame, 1024> blames_{};
};

Aggregator::Aggregator(AggregatorOptions options) : options_(std::move(options)) {}

Aggregator::~Aggregator() = default;

void Aggregator::on_begin(const Timeline& timeline) { state_ = std::make_unique<State>(timeline, options_); }

void Aggregator::on_alarm(std::uint64_t time_ns) { state_->alarm(time_ns); }

void Aggregator::on_event(const Event& event) { state_->event(event); }

void Aggregator::on_span(const Task& task, const Span& span) { state_->add(task, span); }

void Aggregator::on_wait(const Wait& wait) { state_->add(wait); }

void Aggregator::on_inherited_wait(const Wait& wait) { state_->add_inherited(wait); }

void Aggregator::on_call(const Call& call) { state_->add(call); }

void Aggregator::on_inherited_call(const CutCall& call) { state_->add(call); }

void Aggregator::on_end(std::uint64_t end_ns) { state_->end(end_ns); }

const Snapshot& Aggregator::total() const { return state_->total; }

}  // namespace waitscope
