// Calls of functions as rows of a table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/row.hpp"

namespace waitscope {

RowKey function_row_key(const Grouping& by, const Task& task, std::optional<std::uint32_t> cpu,
                        const FunctionCall& call);
/// A call that is still under way counts in no row.
void add_function_call(Row& row, const FunctionCall& call);

/// Those that returned, and so have a length.
inline std::uint64_t timed_calls_of(const Row& row) { return row.histogram.count() - row.instants; }

/// A part of the time in calls. The waits for a CPU, but for throttling, are one, under the heaviest of their reasons.
struct CallShare {
  Reason reason = Reason::running;
  std::string_view name;    // "lock", "CPU wait"
  std::string_view phrase;  // "waited for a lock"
  std::uint64_t ns = 0;
};

/// Largest first, without those that are zero. Without `has_reasons`, time off the CPU goes by its state.
std::vector<CallShare> call_shares_of(const Row& row, bool has_reasons);

/// Safe to print: "order->id=7 tier=GOLD".
std::string call_fields_text(const std::vector<CallField>& fields);
/// With several functions, most fields mean something in only some of them. Text leaves the others out.
bool applies_to_its_function(const CallField& field);

/// Safe to print. A long name loses its template arguments, and the path of its Go package.
std::string brief_function_name(std::string_view name);

}  // namespace waitscope
