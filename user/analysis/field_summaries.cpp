#include "analysis/field_summaries.hpp"

#include <algorithm>

#include "model/call_fields.hpp"

namespace waitscope {

void FieldSummaries::add(const FunctionCall& call) {
  if (call.fields.empty() || (field_count_ == max_fields && !by_function_.contains(call.function))) return;
  std::vector<Entry>& entries = by_function_[call.function];
  for (const CallField& field : call.fields) {
    auto entry = std::ranges::find_if(entries, [&](const Entry& each) { return each.summary.label == field.label; });
    if (entry == entries.end()) {
      if (field_count_ == max_fields) continue;
      ++field_count_;
      entry = entries.insert(entry, Entry{.summary = {call.function, field.label}});
    }
    const std::optional<long double> amount = amount_of(field.value);
    entry->is_enum |= field.value.kind == FieldReading::Kind::enumerator;
    if (!amount || entry->is_enum || field.value.kind == FieldReading::Kind::boolean) continue;
    FieldSummary& summary = entry->summary;
    if (summary.count == 0 || amount < amount_of(summary.min)) summary.min = field.value;
    if (summary.count == 0 || amount > amount_of(summary.max)) summary.max = field.value;
    ++summary.count;
    summary.sum += *amount;
  }
}

std::vector<FieldSummary> FieldSummaries::numeric() const {
  std::vector<FieldSummary> summaries;
  for (const auto& [function, entries] : by_function_) {
    for (const Entry& entry : entries) {
      if (entry.summary.count > 0 && !entry.is_enum) summaries.push_back(entry.summary);
    }
  }
  return summaries;
}

}  // namespace waitscope
