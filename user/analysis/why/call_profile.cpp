#include "analysis/why/call_profile.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/thresholds.hpp"
#include "analysis/why/code_tally.hpp"
#include "analysis/why/ledger.hpp"

namespace waitscope {
namespace {

constexpr std::size_t sampled_per_kept_call = 8;
constexpr std::size_t most_listed_calls = 10;
constexpr std::size_t most_call_differences = 3;
constexpr std::size_t most_telling_fields = 3;

using Readings = std::vector<const FieldReading*>;

/// The waits for a CPU are one difference, whoever had it.
Reason kin_of(Reason reason) { return is_wait_for_cpu(reason) && reason != Reason::throttled ? Reason::other : reason; }

/// Names a difference by the obstacle, and the chain behind it, that the slowest calls spent most on.
void describe_difference(const std::vector<const ExplainedCall*>& slow, CallPart& difference) {
  std::map<std::pair<Obstacle, std::string>, std::pair<std::uint64_t, const CallPart*>> alike;
  CodeTally code;
  for (const ExplainedCall* call : slow) {
    for (const CallPart& part : call->parts) {
      if (kin_of(part.reason) != difference.reason) continue;
      code.add(part.stack, part.ns);
      if (part.on == Obstacle() && part.chain.empty()) continue;
      alike.try_emplace({part.on, chain_text(part.chain, {})}, 0, &part).first->second.first += part.ns;
    }
  }
  difference.stack = difference.reason == Reason::running ? code.common() : code.heaviest();
  const auto most = std::ranges::max_element(alike, {}, [](const auto& entry) { return entry.second.first; });
  if (most == alike.end()) return;
  const CallPart& part = *most->second.second;
  difference.reason = part.reason;
  difference.on = part.on;
  difference.chain = part.chain;
  for (ChainLink& link : difference.chain) link.ns = scaled_time(link.ns, difference.ns, part.ns);
}

std::vector<CallPart> differences_of(const JudgedCalls& calls, const std::vector<const ExplainedCall*>& slow) {
  ReasonTimes more_ns{};
  ReasonTimes usual_ns{};
  for (const ReasonEntry& entry : reason_table) {
    more_ns[index_of(kin_of(entry.reason))] += calls.slowest.reasons_ns[index_of(entry.reason)];
    usual_ns[index_of(kin_of(entry.reason))] += calls.typical.reasons_ns[index_of(entry.reason)];
  }
  for (std::size_t reason = 0; reason < more_ns.size(); ++reason) {
    more_ns[reason] = elapsed_ns(usual_ns[reason], more_ns[reason]);
  }
  std::vector<CallPart> differences;
  while (differences.size() < most_call_differences) {
    auto* most = std::ranges::max_element(more_ns);
    if (*most == 0 || !threshold::reaches(*most, threshold::second_cause_share, calls.slowest.ns - calls.typical.ns))
      break;
    differences.push_back({.reason = static_cast<Reason>(most - more_ns.begin()), .ns = std::exchange(*most, 0)});
    describe_difference(slow, differences.back());
  }
  return differences;
}

/// Null for what has no order that means anything.
std::optional<long double> magnitude_of(const FieldReading& reading) {
  using enum FieldReading::Kind;
  if (reading.kind == signed_number) return static_cast<long double>(static_cast<std::int64_t>(reading.bits));
  if (reading.kind == unsigned_number) return static_cast<long double>(reading.bits);
  const auto number = std::bit_cast<double>(reading.bits);
  return reading.kind == real && !std::isnan(number) ? std::optional<long double>(number) : std::nullopt;
}

std::uint64_t count_passing(const Readings& readings, const TellingField& test) {
  return static_cast<std::uint64_t>(std::ranges::count_if(readings, [&](const FieldReading* reading) {
    if (test.relation == "==") return *reading == test.field.value;
    const auto magnitude = magnitude_of(*reading);
    return magnitude && (test.relation == ">=" ? magnitude >= magnitude_of(test.field.value)
                                               : magnitude <= magnitude_of(test.field.value));
  }));
}

/// How unlikely it is that so many slow calls pass by chance, as a negative logarithm by Chernoff's bound.
double surprise_of(const TellingField& test) {
  if (test.slow < threshold::telling_calls || 2 * test.slow < test.slow_sampled) return 0;
  const double slow = static_cast<double>(test.slow) / static_cast<double>(test.slow_sampled);
  const double others = static_cast<double>(test.others + 1) / static_cast<double>(test.others_sampled + 2);
  if (2 * test.others * test.slow_sampled > test.slow * test.others_sampled || others >= slow) return 0;
  const double rest = test.slow < test.slow_sampled ? (1 - slow) * std::log((1 - slow) / (1 - others)) : 0;
  return static_cast<double>(test.slow_sampled) * (slow * std::log(slow / others) + rest);
}

/// Tries each value of the slow calls, as it is and as a bound. Of equals, the plainest test wins.
TellingField best_test_of(const std::string& label, const Readings& slow, const Readings& others) {
  TellingField best;
  for (const std::string_view relation : {"==", ">=", "<="}) {
    for (const FieldReading* value : slow) {
      if (value->kind == FieldReading::Kind::none || (relation != "==" && !magnitude_of(*value))) continue;
      TellingField test{{label, *value}, relation, 0, slow.size(), 0, others.size()};
      test.slow = count_passing(slow, test);
      test.others = count_passing(others, test);
      if (surprise_of(test) > surprise_of(best)) best = std::move(test);
    }
  }
  return best;
}

std::vector<TellingField> telling_fields(const std::map<std::string, std::pair<Readings, Readings>>& by_label) {
  std::multimap<double, TellingField, std::greater<>> ranked;
  for (const auto& [label, readings] : by_label) {
    const TellingField test = best_test_of(label, readings.first, readings.second);
    if (surprise_of(test) >= -std::log(threshold::telling_chance)) ranked.emplace(surprise_of(test), test);
  }
  std::vector<TellingField> fields;
  for (const auto& [surprise, test] : ranked) {
    if (fields.size() < most_telling_fields) fields.push_back(test);
  }
  return fields;
}

}  // namespace

void CallProfile::add(const FunctionCall& call, const ReasonTimes& reasons_ns) {
  histogram_.add(call.ns());
  CallGroup& sum = sums_[bucket_of(call.ns())];
  ++sum.count;
  sum.ns += call.ns();
  for (std::size_t reason = 0; reason < reasons_ns.size(); ++reason) sum.reasons_ns[reason] += reasons_ns[reason];
  if (call.fields.empty()) return;
  if (sampled_.size() < most_kept_ * sampled_per_kept_call) return sampled_.push_back({call.ns(), call.fields});
  // Every so many calls would fall in step with a program's rhythm. Fixed dice keep a recording's answer the same.
  dice_ = dice_ * 6364136223846793005U + 1442695040888963407U;
  const std::uint64_t place = (dice_ >> 16U) % histogram_.count();
  if (place < sampled_.size()) sampled_[place] = {call.ns(), call.fields};
}

void CallProfile::keep(ExplainedCall call) {
  if (kept_.size() >= most_kept_) kept_.erase(kept_.begin());
  const std::uint64_t ns = call.call.ns();
  kept_.emplace(ns, std::move(call));
}

CallGroup CallProfile::mean_of(std::uint32_t first_bucket, std::uint32_t last_bucket) const {
  CallGroup group;
  for (const auto& [bucket, sum] : sums_) {
    if (bucket < first_bucket || bucket > last_bucket) continue;
    group.count += sum.count;
    group.ns += sum.ns;
    for (std::size_t reason = 0; reason < REASON_COUNT; ++reason) group.reasons_ns[reason] += sum.reasons_ns[reason];
  }
  if (group.count == 0) return group;
  group.ns /= group.count;
  for (std::uint64_t& ns : group.reasons_ns) ns /= group.count;
  return group;
}

/// A fixed hundredth would dilute a few slow calls with ordinary ones, and leave out most of many.
std::uint32_t CallProfile::first_slow_bucket(std::uint64_t typical_ns) const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> hundredth;  // a length, and all time beyond the typical there
  std::uint64_t excess_ns = 0;
  std::uint64_t left = (histogram_.count() + 99) / 100;
  for (auto sum = sums_.rbegin(); left > 0; ++sum) {
    const std::uint64_t count = std::min(left, sum->second.count);
    const std::uint64_t ns = sum->second.ns / sum->second.count;
    excess_ns += hundredth.emplace_back(ns, count * elapsed_ns(typical_ns, ns)).second;
    left -= count;
  }
  auto usual = hundredth.begin();
  for (std::uint64_t passed_ns = usual->second; 2 * passed_ns < excess_ns;) passed_ns += (++usual)->second;
  const auto least_ns =
      static_cast<std::uint64_t>(static_cast<double>(typical_ns) * threshold::slowest_per_typical_call);
  return bucket_of(std::max(least_ns, usual->first / threshold::slowest_spread)) + 1;
}

void CallProfile::compare(JudgedCalls& calls) const {
  calls.histogram = histogram_;
  if (histogram_.count() == 0) return;
  for (auto kept = kept_.rbegin(); kept != kept_.rend() && calls.longest.size() < most_listed_calls; ++kept) {
    calls.longest.push_back(kept->second);
  }
  auto median = sums_.begin();
  for (std::uint64_t passed = median->second.count; 2 * passed < histogram_.count();)
    passed += (++median)->second.count;
  calls.typical = mean_of(median->first, median->first);
  if (histogram_.count() < threshold::calls_for_typical) return;
  const std::uint32_t first_slow = first_slow_bucket(calls.typical.ns);
  calls.slowest = mean_of(first_slow, BUCKET_BOUNDS);
  if (calls.slowest.count == 0) return;

  std::vector<const ExplainedCall*> slow;
  std::map<std::string, std::pair<Readings, Readings>> by_label;  // of the slow calls, and of others
  for (auto kept = kept_.rbegin(); kept != kept_.rend() && bucket_of(kept->first) >= first_slow; ++kept) {
    slow.push_back(&kept->second);
    for (const CallField& field : kept->second.call.fields) by_label[field.label].first.push_back(&field.value);
  }
  for (const Sampled& call : sampled_) {
    if (bucket_of(call.ns) >= first_slow) continue;
    for (const CallField& field : call.fields) by_label[field.label].second.push_back(&field.value);
  }
  calls.differences = differences_of(calls, slow);
  calls.fields = telling_fields(by_label);
}

}  // namespace waitscope
