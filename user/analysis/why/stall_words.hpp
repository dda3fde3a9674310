// The sentences of a finding on stalls. All text here is safe to print.
#pragma once

#include <string>

#include "analysis/why/stall_books.hpp"
#include "model/snapshot.hpp"

namespace waitscope {

/// One program's stalls of one kind.
struct StallCase {
  ProgramKey program;  // by its home
  ChainLink victim;    // with the reason, the obstacle and the time
  Histogram histogram;
  Chain chain;
  std::uint64_t under_way = 0;
  bool is_one_thread = false;
  bool was_answered = false;
  std::uint64_t incident_ns = 0;  // 0 in all but the case that has most of a flight recording's incident

  /// The peer had no work itself, and the request was not given up.
  bool may_be_long_poll() const {
    const bool may_be_answered =
        victim.on.kind != datagram_kind && victim.on.kind != "connection" && (was_answered || under_way > 0);
    return victim.reason == Reason::peer && may_be_answered && !chain.empty() &&
           chain.back().reason == Reason::no_work &&
           std::ranges::none_of(chain, [](const ChainLink& link) { return link.reason == Reason::lock; });
  }
};

/// All but what is ruled out.
Finding describe_stalls(const StallCase& stalls, const Snapshot& waits);

}  // namespace waitscope
