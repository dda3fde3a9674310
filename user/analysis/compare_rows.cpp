#include "analysis/compare_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/findings_problem.hpp"
#include "analysis/thresholds.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

constexpr double ns_per_s = 1e9;
constexpr double million = 1e6;

std::uint64_t scaled(std::uint64_t amount, double factor, std::uint64_t divisor) {
  constexpr double largest = 9e18;
  if (divisor == 0) return 0;
  return static_cast<std::uint64_t>(
      std::min(static_cast<double>(amount) * factor / static_cast<double>(divisor), largest));
}

/// A way to make the totals of two recordings comparable.
struct Scale {
  std::string_view measure;
  std::uint64_t (*apply)(std::uint64_t total, const RowOverTime& side);
  std::string_view unit;  // what follows a figure in a sentence
};

std::uint64_t per_second(std::uint64_t ns, const RowOverTime& side) { return scaled(ns, ns_per_s, side.duration_ns); }
std::uint64_t per_span(std::uint64_t ns, const RowOverTime& side) { return scaled(ns, 1, side.row.histogram.count()); }
std::uint64_t per_million(std::uint64_t count, const RowOverTime& side) {
  return scaled(count, million, side.row.histogram.count());
}

constexpr Scale waiting_rate{"waiting_ns_per_s", per_second, " per second"};
constexpr Scale blocked_rate{"blocked_ns_per_s", per_second, " per second"};
constexpr Scale runnable_rate{"runnable_ns_per_s", per_second, " per second"};
constexpr Scale busy_rate{"busy_ns_per_s", per_second, " per second"};
constexpr Scale call_rate{"call_ns_per_s", per_second, " per second"};
constexpr Scale mean_wait{"mean_wait_ns", per_span, " per wait"};
constexpr Scale mean_call{"mean_call_ns", per_span, " per call"};
constexpr Scale mean_busy_call{"mean_busy_ns", per_span, " per call"};
constexpr Scale error_share{"errors_per_million", per_million, " of calls"};

Shift shift_of(const RowPair& pair, const Scale& scale, const auto& total_of) {
  return {scale.measure, scale.apply(total_of(pair.before.row), pair.before),
          scale.apply(total_of(pair.after.row), pair.after)};
}

std::uint64_t summed_ns(const Row& row) { return row.histogram.sum_ns(); }
std::uint64_t blocked_ns_of(const Row& row) { return row.time_ns[STATE_BLOCKED]; }

std::uint64_t fewer_spans(const RowPair& pair) {
  return std::min(pair.before.row.histogram.count(), pair.after.row.histogram.count());
}

bool rate_has_moved(Shift rate, const RowPair& pair) {
  // The lower figure may be low only because events were lost.
  const bool fell = rate.after < rate.before;
  std::uint64_t& low = fell ? rate.after : rate.before;
  const std::uint64_t high = fell ? rate.before : rate.after;
  const double seen_share = (fell ? pair.after : pair.before).seen_share;
  if (seen_share < threshold::least_seen_share) return false;
  low = std::min(high, scaled(low, 1 / seen_share, 1));
  // One hiccup in a short recording is a large rate.
  const std::uint64_t shorter_ns = std::min(pair.before.duration_ns, pair.after.duration_ns);
  return has_moved(rate, threshold::changed_rate_factor, threshold::changed_ns_per_s) &&
         threshold::reaches(rate.size(), static_cast<double>(threshold::least_ns) / static_cast<double>(shorter_ns),
                            static_cast<std::uint64_t>(ns_per_s));
}

bool mean_has_moved(const Shift& mean, const RowPair& pair, std::uint64_t amount_ns) {
  const std::uint64_t spans = fewer_spans(pair);
  const std::uint64_t total_ns = spans < threshold::spans_for_mean ? threshold::stall_ns : threshold::least_ns;
  return spans > 0 && has_moved(mean, threshold::changed_mean_factor, std::max(amount_ns, total_ns / spans));
}

std::string shown_amount(const Shift& shift, std::uint64_t amount) {
  if (shift.measure != error_share.measure) return format_duration(amount);
  return fmt::format("{:.1f}%", static_cast<double>(amount) * 100 / million);
}

/// "from 2 ms to 40 ms per second".
std::string from_to(const Shift& shift, std::string_view unit) {
  return fmt::format("from {} to {}{}", shown_amount(shift, shift.before), shown_amount(shift, shift.after), unit);
}

/// "rose from 2 ms to 40 ms per second (20x)".
std::string movement(const Shift& shift, std::string_view unit) {
  const auto [low, high] = std::minmax(shift.before, shift.after);
  std::string text = (shift.after > shift.before ? "rose " : "fell ") + from_to(shift, unit);
  if (low == 0) return text;
  const double factor = static_cast<double>(high) / static_cast<double>(low);
  return text + (factor < 10 ? fmt::format(" ({:.1f}x)", factor) : fmt::format(" ({}x)", format_count(high / low)));
}

/// What a total is made of, by kind and name.
struct Part {
  std::uint64_t amount = 0;
  std::string phrase;
};
using Parts = std::map<std::pair<std::string_view, std::string>, Part>;
using PartsOf = Parts (*)(const Row& row, const RowPair& pair);

Parts parts_of_waits(const Row& row, const RowPair& pair) {
  Parts parts;
  const auto add = [&](std::string_view kind, std::string name, std::uint64_t ns, std::string phrase) {
    Part& part = parts[{kind, std::move(name)}];
    // Culprits come heaviest first.
    if (part.phrase.empty()) part.phrase = std::move(phrase);
    part.amount += ns;
  };
  const OwnerTable& owners = *(&row == &pair.before.row ? pair.before : pair.after).owners;
  CauseTimes cause_ns = row.unlisted_ns();
  for (const Culprit& culprit : row.culprits) {
    if (!pair.facts.pids && culprit.comm == pair.name) {
      cause_ns[CAUSE_OWN] += culprit.ns;
    } else {
      add("culprit", culprit.comm, culprit.ns,
          "time behind " + terminal_safe(culprit.comm) + owners.in_container(culprit.cgroup.value_or("")));
    }
  }
  if (!pair.facts.throttling) cause_ns[CAUSE_IDLE] += std::exchange(cause_ns[CAUSE_THROTTLED], 0);
  for (std::size_t cause = 0; cause < CAUSE_COUNT; ++cause) {
    const CauseEntry& entry = cause_table[cause];
    std::string phrase(entry.compared);
    if (cause == CAUSE_OWN && !pair.facts.pids) phrase = "time behind threads of its own name";
    if (cause == CAUSE_IDLE && !pair.facts.throttling) phrase += " or throttled";
    add(cause == CAUSE_THROTTLED ? "quota" : "cause", std::string(entry.key), cause_ns[cause], std::move(phrase));
  }
  return parts;
}

Parts parts_of_calls(const Row& row, const RowPair& pair) {
  if (!pair.facts.sees_sleeps()) return {};
  return {{{"state", "running"}, {row.time_ns[STATE_RUNNING], "time running in the kernel"}},
          {{"state", "waiting"}, {row.time_ns[STATE_WAITING], "time waiting for a CPU"}},
          {{"state", "blocked"}, {row.time_ns[STATE_BLOCKED], "time blocked"}}};
}

Parts parts_of_errors(const Row& row, const RowPair& /*pair*/) {
  Parts parts;
  for (const auto& [code, count] : row.errnos) parts[{"errno", errno_name(code)}] = {count, errno_name(code)};
  return parts;
}

std::string limit_met(const RowOverTime& side) {
  if (side.row.throttled_by.empty()) return "none";
  const Limit& limit = side.row.throttled_by.front().limit;
  if (limit.cgroup.empty()) return "unknown";
  return fmt::format("{} on {}", quota_text(limit), cgroup_name_in_text(limit.cgroup, *side.owners));
}

void explain_change(Change& change, const RowPair& pair, const Scale& scale, PartsOf parts_of) {
  const bool rose = change.verdict == Verdict::worse;
  Parts before = parts_of(pair.before.row, pair);
  Parts after = parts_of(pair.after.row, pair);
  for (const auto& [key, part] : rose ? after : before) {
    const Shift shift{scale.measure, scale.apply(rose ? before[key].amount : part.amount, pair.before),
                      scale.apply(rose ? part.amount : after[key].amount, pair.after)};
    if ((shift.after > shift.before) != rose || shift.size() <= (change.reason ? change.reason->shift.size() : 0)) {
      continue;
    }
    change.reason = {key.first, key.second, shift};
    change.why = fmt::format("{} went {}.", part.phrase, from_to(shift, scale.unit));
  }
  if (!change.reason || change.reason->kind != "quota") return;
  const std::string old_limit = limit_met(pair.before);
  const std::string new_limit = limit_met(pair.after);
  change.why += old_limit == new_limit ? fmt::format(" The limit that it met is the same: {}.", new_limit)
                                       : fmt::format(" The limit that it met was {}, and is {}.", old_limit, new_limit);
}

Change change_in(const RowPair& pair, std::string_view subject_kind, const Shift& shift, std::string_view what,
                 std::string_view unit, std::uint64_t weight) {
  return {.verdict = shift.after > shift.before ? Verdict::worse : Verdict::better,
          .subject_kind = subject_kind,
          .subject = pair.name,
          .shift = shift,
          .weight = weight,
          .text = fmt::format("{}: {} {}.", terminal_safe(pair.name), what, movement(shift, unit))};
}

/// What a change in the mean costs per second, at the later recording's pace.
std::uint64_t weight_of_mean(const Shift& mean, const RowPair& pair) {
  return scaled(mean.size(), static_cast<double>(pair.after.row.histogram.count()) * ns_per_s, pair.after.duration_ns);
}

std::optional<Change> change_in_waits(const RowPair& pair) {
  // Unlike the histogram, this has the wait of a thread that is still starved at the end.
  const Shift rate = shift_of(pair, waiting_rate, [](const Row& row) { return row.time_ns[STATE_WAITING]; });
  const Shift mean = shift_of(pair, mean_wait, summed_ns);
  const Shift tail{"p99_wait_ns", pair.before.row.histogram.percentile_ns(990).value_or(0),
                   pair.after.row.histogram.percentile_ns(990).value_or(0)};
  Change change;
  if (rate_has_moved(rate, pair)) {
    change = change_in(pair, "program", rate, "waiting for a CPU", waiting_rate.unit, rate.size());
    explain_change(change, pair, waiting_rate, [](const Row& row, const RowPair& both) {
      Parts parts = parts_of_waits(row, both);
      parts[{"cause", "partial"}] = {row.time_ns[STATE_WAITING] - std::min(row.time_ns[STATE_WAITING], summed_ns(row)),
                                     "time in waits that reach past an end of the recording"};
      return parts;
    });
    return change;
  }
  if (mean_has_moved(mean, pair, threshold::changed_mean_wait_ns)) {
    change = change_in(pair, "program", mean, "the mean wait for a CPU", "", weight_of_mean(mean, pair));
  } else if (fewer_spans(pair) >= threshold::spans_for_tail &&
             has_moved(tail, threshold::changed_tail_factor, threshold::changed_tail_ns)) {
    change = change_in(pair, "program", tail, "the p99 wait for a CPU", "", weight_of_mean(mean, pair));
  } else {
    return std::nullopt;
  }
  explain_change(change, pair, mean_wait, parts_of_waits);
  return change;
}

std::optional<Change> change_in_blocking(const RowPair& pair, std::string_view subject_kind) {
  const Shift rate = shift_of(pair, blocked_rate, blocked_ns_of);
  if (!pair.facts.sees_sleeps() || !rate_has_moved(rate, pair)) return std::nullopt;
  return change_in(pair, subject_kind, rate, "time blocked", blocked_rate.unit, rate.size());
}

/// A program that only one recording has got neither better nor worse, but it may be why others did.
std::optional<Change> arrival_or_departure(const RowPair& pair, bool has_arrived) {
  const Shift rate = shift_of(pair, runnable_rate,
                              [](const Row& row) { return row.time_ns[STATE_RUNNING] + row.time_ns[STATE_WAITING]; });
  if (rate.size() < threshold::newcomer_ns_per_s || !rate_has_moved(rate, pair)) return std::nullopt;
  const RowOverTime& side = has_arrived ? pair.after : pair.before;
  const auto time = [&](thread_state state) { return format_duration(per_second(side.row.time_ns[state], side)); };
  return Change{.verdict = has_arrived ? Verdict::appeared : Verdict::gone,
                .subject_kind = "program",
                .subject = pair.name,
                .shift = rate,
                .weight = rate.size(),
                .text = fmt::format("{}: it ran {} and waited {} per second{}.", terminal_safe(pair.name),
                                    time(STATE_RUNNING), time(STATE_WAITING), has_arrived ? "" : " in the baseline")};
}

std::optional<Change> change_in_call_time(const RowPair& pair) {
  // Where sleep can be told apart it is left out: a longer epoll_wait means less work, not a slower call.
  const bool by_busy = pair.facts.sees_sleeps();
  const Scale& scale = by_busy ? mean_busy_call : mean_call;
  const Shift mean = shift_of(pair, scale, [&](const Row& row) { return by_busy ? row.busy_ns() : summed_ns(row); });
  if (mean_has_moved(mean, pair, threshold::changed_mean_call_ns)) {
    Change change = change_in(pair, "syscall", mean, by_busy ? "busy time" : "time, sleep included,", scale.unit,
                              weight_of_mean(mean, pair));
    explain_change(change, pair, scale, parts_of_calls);
    return change;
  }
  std::optional<Change> change = change_in_blocking(pair, "syscall");
  if (change) {
    const auto pace = [](const RowOverTime& side) {
      return fmt::format("{} in {}", counted(side.row.histogram.count(), "call"), format_duration(side.duration_ns));
    };
    change->why = fmt::format("it went from {} to {}.", pace(pair.before), pace(pair.after));
  }
  return change;
}

/// The same for a call, by its time or else by its failures.
std::optional<Change> new_or_gone_call(const RowPair& pair, bool has_arrived) {
  const RowOverTime& side = has_arrived ? pair.after : pair.before;
  const bool by_busy = pair.facts.sees_sleeps();
  const auto time_of = [&](const Row& row) { return by_busy ? row.busy_ns() : summed_ns(row); };
  const Shift rate = shift_of(pair, by_busy ? busy_rate : call_rate, time_of);
  const bool takes_time = pair.facts.times && rate.size() >= threshold::newcomer_ns_per_s && rate_has_moved(rate, pair);
  if (!takes_time && side.row.errors < threshold::changed_errors) return std::nullopt;
  const std::string time =
      fmt::format(", {} {} per second", by_busy ? "busy for" : "taking", format_duration(rate.size()));
  return Change{
      .verdict = has_arrived ? Verdict::appeared : Verdict::gone,
      .subject_kind = "syscall",
      .subject = pair.name,
      .shift = takes_time ? rate : Shift{"errors", pair.before.row.errors, pair.after.row.errors},
      .weight = takes_time ? rate.size() : 0,
      .text = fmt::format("{}: {}{}{}{}.", pair.name, counted(side.row.histogram.count(), "call"),
                          has_arrived ? "" : " in the baseline", takes_time ? time : "",
                          side.row.errors > 0 ? fmt::format("; {} failed", format_count(side.row.errors)) : "")};
}

std::optional<Change> change_in_errors(const RowPair& pair) {
  const Shift share = shift_of(pair, error_share, [](const Row& row) { return row.errors; });
  if (!has_moved(share, threshold::changed_mean_factor, threshold::changed_errors_per_million) ||
      scaled(share.size(), static_cast<double>(fewer_spans(pair)), 1'000'000) < threshold::changed_errors) {
    return std::nullopt;
  }
  Change change = change_in(pair, "syscall", share, "failures", error_share.unit, 0);
  explain_change(change, pair, error_share, parts_of_errors);
  return change;
}

void keep_change(std::optional<Change> change, std::vector<Change>& changes) {
  if (change) changes.push_back(std::move(*change));
}

}  // namespace

bool has_moved(const Shift& shift, double factor, std::uint64_t amount) {
  const auto [low, high] = std::minmax(shift.before, shift.after);
  return shift.size() >= amount && threshold::reaches(high, factor, low);
}

Shift rate_of(std::string_view measure, std::uint64_t before_ns, std::uint64_t after_ns, const RowPair& pair) {
  return {measure, per_second(before_ns, pair.before), per_second(after_ns, pair.after)};
}

std::string rate_text(const Shift& rate) { return from_to(rate, blocked_rate.unit); }

std::optional<Change> change_in_stalls(const RowPair& pair, const Shift& rate, std::string_view mean_measure,
                                       std::string_view topic) {
  if (rate_has_moved(rate, pair)) {
    return change_in(pair, "program", rate, fmt::format("time lost to {}", topic), blocked_rate.unit, rate.size());
  }
  // Threads that queue all the time lose as much to a lock that is held ten times as long.
  const Shift mean = shift_of(pair, {mean_measure, per_span, ""}, summed_ns);
  if (!mean_has_moved(mean, pair, threshold::changed_mean_stall_ns)) return std::nullopt;
  return change_in(pair, "program", mean, fmt::format("time lost to {}", topic), " per stall",
                   weight_of_mean(mean, pair));
}

void compare_program(const RowPair& pair, std::vector<Change>& changes) {
  const bool has_arrived = pair.before.row == Row{};
  if (has_arrived || pair.after.row == Row{}) return keep_change(arrival_or_departure(pair, has_arrived), changes);
  keep_change(change_in_waits(pair), changes);
  keep_change(change_in_blocking(pair, "program"), changes);
}

void compare_syscall(const RowPair& pair, std::vector<Change>& changes) {
  std::optional<Change> change = pair.facts.times ? change_in_call_time(pair) : std::nullopt;
  if (!change && fewer_spans(pair) == 0) change = new_or_gone_call(pair, pair.before.row.histogram.count() == 0);
  keep_change(std::move(change), changes);
  keep_change(change_in_errors(pair), changes);
}

}  // namespace waitscope
