#include "model/function_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "model/chain.hpp"
#include "model/function_plan.hpp"

namespace waitscope {
namespace {

constexpr std::size_t longest_whole_function_name = 40;
constexpr std::string_view cpu_wait_share = "CPU wait";

std::vector<CallShare> shares_by_state(const StateTimes& time_ns) {
  return {{Reason::running, "running", "was running", time_ns[STATE_RUNNING]},
          {Reason::other, cpu_wait_share, entry_of(Reason::other).phrase, time_ns[STATE_WAITING]},
          {Reason::unexplained, "blocked", "was blocked", time_ns[STATE_BLOCKED]},
          {Reason::no_work, "asleep", "slept", time_ns[STATE_ASLEEP]},
          {Reason::unexplained, "unknown", "", time_ns[STATE_UNKNOWN]}};
}

std::vector<CallShare> shares_by_reason(const std::vector<std::uint64_t>& reasons_ns) {
  std::vector<CallShare> shares;
  CallShare for_cpu{Reason::other, cpu_wait_share, entry_of(Reason::other).phrase};
  for (const ReasonEntry& entry : reason_table) {
    const std::uint64_t ns = reasons_ns[index_of(entry.reason)];
    if (is_wait_for_cpu(entry.reason) && entry.reason != Reason::throttled) {
      for_cpu.ns += ns;
      if (ns > reasons_ns[index_of(for_cpu.reason)]) for_cpu.reason = entry.reason;
    } else if (entry.reason == Reason::no_work) {
      // Whether a sleep inside a call is a wait for work, only its author knows.
      shares.push_back({entry.reason, "asleep", "slept", ns});
    } else {
      shares.push_back({entry.reason, entry.key, entry.phrase, ns});
    }
  }
  shares.push_back(for_cpu);
  return shares;
}

}  // namespace

RowKey function_row_key(const Grouping& by, const Task& task, std::optional<std::uint32_t> cpu,
                        const FunctionCall& call) {
  RowKey key = make_key(by, task, cpu);
  if (by.has(GroupKey::function)) key.function = call.function;
  if (by.has(GroupKey::field)) key.fields = call.fields;
  return key;
}

void add_function_call(Row& row, const FunctionCall& call) {
  using enum FunctionCall::Outcome;
  row.reasons_ns.resize(REASON_COUNT);
  row.never_returned += call.outcome == never_returned ? 1 : 0;
  row.untimed += call.outcome == untimed ? 1 : 0;
  if (call.outcome == instant) {
    ++row.instants;
    row.histogram.add(0);
  }
  if (call.outcome != returned) return;
  row.histogram.add(call.ns());
  for (std::size_t state = 0; state < STATE_COUNT; ++state) row.time_ns[state] += call.time_ns[state];
  for (std::size_t reason = 0; reason < REASON_COUNT; ++reason) row.reasons_ns[reason] += call.reasons_ns[reason];
}

std::vector<CallShare> call_shares_of(const Row& row, bool has_reasons) {
  std::vector<CallShare> shares =
      has_reasons && !row.reasons_ns.empty() ? shares_by_reason(row.reasons_ns) : shares_by_state(row.time_ns);
  std::erase_if(shares, [](const CallShare& share) { return share.ns == 0; });
  std::ranges::sort(
      shares, [](const CallShare& a, const CallShare& b) { return std::tie(b.ns, a.name) < std::tie(a.ns, b.name); });
  return shares;
}

bool applies_to_its_function(const CallField& field) {
  static const FieldReading absent = read_field({}, FIELD_NOT_HERE, 0, "");
  return field.value != absent;
}

std::string call_fields_text(const std::vector<CallField>& fields) {
  std::string text;
  for (const CallField& field : fields) {
    if (!applies_to_its_function(field)) continue;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", terminal_safe(field.label), reading_text(field.value));
  }
  return text;
}

std::string brief_function_name(std::string_view name) {
  if (name.size() <= longest_whole_function_name) return terminal_safe(name);
  // Slashes within brackets belong to a generic function's types, and one after `::` is an operator.
  const std::size_t slash = name.substr(0, name.find_first_of("[<(:")).rfind('/');
  if (slash != std::string_view::npos) name.remove_prefix(slash + 1);
  return terminal_safe(short_symbol(name));
}

}  // namespace waitscope
