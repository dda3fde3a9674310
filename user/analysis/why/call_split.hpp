// A call knows its own time by reason, exactly. The ledger knows obstacles, stacks and chains. This joins the two.
#pragma once

#include <vector>

#include "analysis/why/disk_users.hpp"
#include "analysis/why/ledger.hpp"
#include "model/explanation.hpp"

namespace waitscope {

struct CallSplit {
  /// A sleep that was told has the ledger's reason, since its frames may know better than the probes did.
  ReasonTimes reasons_ns{};
  /// Each is stretched by its share of the spans of its reason that were too short to be told.
  std::vector<Piece> pieces;
  std::vector<const LedgerEntry*> samples;
};

enum class ToldSpans : std::uint8_t { all, unclaimed };

/// `reasons_ns` is the call's, or what the calls inside it have left of that. `thread` may be null.
CallSplit split_call(const Ledger& ledger, const ThreadHistory* thread, const FunctionCall& call,
                     const ReasonTimes& reasons_ns, ToldSpans spans);

/// For a window that has no split of its own: gives it the ledger's, in which short spans are shares of sums.
void split_by_ledger(const Ledger& ledger, const ThreadHistory* thread, FunctionCall& call);

/// The split of a whole call, in which samples have told spinning, reclaim and interrupts from running.
ReasonTimes sampled_reasons(const CallSplit& split);

/// The pieces of one reason on one obstacle.
struct PieceBundle {
  Reason reason = Reason::unexplained;
  Obstacle on;
  std::uint64_t ns = 0;
  std::vector<Piece> pieces;
};
std::vector<PieceBundle> bundle_pieces(const std::vector<Piece>& pieces);

/// The reasons that took most of a call, heaviest first.
std::vector<CallPart> parts_of_call(const Ledger& ledger, const DiskUsers& disks, const ThreadHistory* thread,
                                    const CallSplit& split, std::size_t most);

Piece piece_of_sample(const LedgerEntry& sample, std::uint64_t ns);

/// Whether its thread did other work meanwhile, so that the ledger says nothing of it.
inline bool is_untracked(const FunctionCall& call) { return call.ns() > 0 && call.time_ns[STATE_UNKNOWN] >= call.ns(); }

}  // namespace waitscope
