#include "serve/flight_verdict.hpp"

#include <fmt/format.h>

#include "analysis/aggregator.hpp"
#include "analysis/findings.hpp"
#include "analysis/findings_causes.hpp"
#include "base/units.hpp"
#include "model/heavy_loss.hpp"
#include "timeline/timeline.hpp"
#include "views/figures.hpp"

namespace waitscope {
namespace {

/// Finds the causes of one wait, which may reach past either end of the recording.
class WaitFinder : public EventSink, private TimelineObserver {
 public:
  explicit WaitFinder(const LongWait& wait) : wait_(wait) { timeline_.add_observer(*this, true); }

  void begin(const StreamHeader& header) override { timeline_.begin(header); }
  /// What follows the wait says nothing of it, and its losses do not count.
  void event(const Event& event) override {
    if (!span_) timeline_.event(event);
  }
  void end(std::uint64_t end_ns) override {
    if (span_ || wait_.is_over) return;
    timeline_.with_open_wait(wait_.task.id, end_ns, [&](const Wait& wait) { on_wait(wait); });
  }

  const StreamHeader& header() const { return timeline_.header(); }
  bool has_heavy_loss() const {
    return is_heavy_loss(timeline_.lost()[LossReason::ring_full], timeline_.event_count());
  }
  /// The part of the wait that the recording holds.
  const std::optional<SlowSpan>& span() const { return span_; }
  /// The waits that ended before it in the same cgroup.
  const Row& earlier() const { return earlier_; }

 private:
  void on_inherited_wait(const Wait& wait) override {
    if (wait.task.id == wait_.task.id && wait.end_ns > wait_.start_ns) on_wait(wait);
  }
  void on_wait(const Wait& wait) override {
    if (wait.task.id == wait_.task.id && wait.end_ns > wait_.start_ns) {
      span_ = slow_span_of(wait, timeline_);
    } else if (wait.task.cgroup == wait_.task.cgroup) {
      earlier_.histogram.add(wait.ns());
      earlier_.cause_ns[CAUSE_THROTTLED] += wait.breakdown.cause_ns[CAUSE_THROTTLED];
    }
  }

  const LongWait& wait_;
  Timeline timeline_;
  std::optional<SlowSpan> span_;
  Row earlier_;
};

Grouping grouping_of(const LongWait& wait) {
  return wait.task.cgroup == "/" ? Grouping{{GroupKey::thread}} : Grouping{{GroupKey::thread, GroupKey::cgroup}};
}

std::string verdict_on_wait(const std::function<void(EventSink&)>& play, const LongWait& wait) {
  WaitFinder finder(wait);
  play(finder);
  const StreamHeader& header = finder.header();
  Snapshot snapshot{.by = grouping_of(wait),
                    .facts = header.facts,
                    .cpu_count = static_cast<std::uint32_t>(header.cpus.size()),
                    .duration_ns = wait.ns()};
  const RowKey key = make_key(snapshot.by, wait.task, std::nullopt);
  const std::string opening = std::string(finder.has_heavy_loss() ? heavy_loss_mark : "") + describe_long_wait(wait);
  const std::optional<SlowSpan>& span = finder.span();
  if (wait.throttled.value_or(false)) return opening + " A CPU quota is throttling it.";
  if (!span) return opening + " The cause is unknown: events were lost.";
  if (const std::string quota = likely_quota(finder.earlier()); !wait.is_over && !wait.throttled && !quota.empty())
    return opening + " " + quota;

  Row row = row_of(*span);
  row.waiter = waiter_of(wait.task);
  // Throttled time is told only when a wait ends.
  snapshot.facts.throttling &= wait.is_over || wait.throttled.has_value();
  const Finding cause = main_cause_of_waits(key, row, snapshot);
  const bool is_cut = wait.start_ns < header.start_ns;
  const bool may_be_quota = !wait.is_over && !wait.throttled && cause.cause != Cause::idle && wait.task.cgroup != "/";
  return fmt::format("{} {}{}{}", opening,
                     is_cut ? fmt::format("The recording has the last {}. ", format_duration(span->ns)) : "",
                     cause.text, may_be_quota ? fmt::format(" {}", unseen_quota) : "");
}

std::string verdict_on_all(const std::function<void(EventSink&)>& play) {
  Timeline timeline;
  Aggregator programs({.by = {{GroupKey::comm, GroupKey::cgroup}}});
  timeline.add_observer(programs, true);
  play(timeline);
  const Findings findings = diagnose(programs.total());
  return findings.list.empty() ? fmt::to_string(fmt::join(findings.summary, " ")) : findings.list.front().text;
}

}  // namespace

std::string describe_long_wait(const LongWait& wait) {
  return fmt::format("{} {} {} for a CPU.", subject_name(make_key(grouping_of(wait), wait.task, std::nullopt), {}),
                     wait.is_over ? "waited" : "has been waiting", format_duration(wait.ns()));
}

std::string flight_verdict(const std::function<void(EventSink&)>& play, const std::optional<LongWait>& wait) {
  return wait ? verdict_on_wait(play, *wait) : verdict_on_all(play);
}

}  // namespace waitscope
