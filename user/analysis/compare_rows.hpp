#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/comparison.hpp"
#include "model/snapshot.hpp"

// The rules that compare one program, or one syscall, between two recordings.

namespace waitscope {

/// All that one recording has under a name; an empty row if it lacks the name.
struct RowOverTime {
  const Row& row;
  std::uint64_t duration_ns = 0;
  double seen_share = 1;               // of what happened, given the recording's losses
  const OwnerTable* owners = nullptr;  // of its recording; only totals go without
};

struct RowPair {
  const std::string& name;
  RowOverTime before;
  RowOverTime after;
  const Facts& facts;  // those that both have
};

void compare_program(const RowPair& pair, std::vector<Change>& changes);
void compare_syscall(const RowPair& pair, std::vector<Change>& changes);

/// Two amounts, each per second of its recording.
Shift rate_of(std::string_view measure, std::uint64_t before_ns, std::uint64_t after_ns, const RowPair& pair);
/// "from 2 ms to 40 ms per second".
std::string rate_text(const Shift& rate);
/// For rows whose histograms hold the stalls of one reason, and the time lost to it.
std::optional<Change> change_in_stalls(const RowPair& pair, const Shift& rate, std::string_view mean_measure,
                                       std::string_view topic);

/// Whether the larger side is `factor` times the smaller, and `amount` above it.
bool has_moved(const Shift& shift, double factor, std::uint64_t amount);

}  // namespace waitscope
