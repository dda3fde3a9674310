#include "analysis/why/call_split.hpp"

#include <algorithm>
#include <map>

#include "analysis/thresholds.hpp"
#include "analysis/why/chain_tree.hpp"

namespace waitscope {
namespace {

/// What the probes may have counted a told span as, the likeliest first.
constexpr std::array mistaken_sleeps{Reason::no_work, Reason::unexplained,  Reason::timer, Reason::child,
                                     Reason::peer,    Reason::backpressure, Reason::disk,  Reason::memory,
                                     Reason::lock,    Reason::stopped};
constexpr std::array mistaken_waits{Reason::unexplained, Reason::idle,  Reason::own,
                                    Reason::sibling,     Reason::other, Reason::throttled};

std::uint64_t draw_time(std::uint64_t& left_ns, std::uint64_t wanted_ns) {
  const std::uint64_t ns = std::min(left_ns, wanted_ns);
  left_ns -= ns;
  return ns;
}

/// Takes each piece's time out of `left_ns`, and cuts it to what was there.
void draw_pieces(std::vector<Piece>& pieces, ReasonTimes& left_ns) {
  std::vector<std::uint64_t> owed_ns;
  owed_ns.reserve(pieces.size());
  for (const Piece& piece : pieces) {
    owed_ns.push_back(piece.ns - draw_time(left_ns[index_of(piece.entry->reason)], piece.ns));
  }
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    using Reasons = std::span<const Reason>;
    for (const Reason reason : pieces[index].state == STATE_WAITING ? Reasons(mistaken_waits) : mistaken_sleeps) {
      // A sum may hold spans of the calls inside, whose time is rightly gone.
      if (pieces[index].entry->is_brief()) break;
      owed_ns[index] -= draw_time(left_ns[index_of(reason)], owed_ns[index]);
    }
    pieces[index].ns -= owed_ns[index];
  }
  std::erase_if(pieces, [](const Piece& piece) { return piece.ns == 0; });
}

/// What was not told is more like the short pieces than the long ones.
void stretch_pieces(std::vector<Piece>& pieces, ReasonTimes untold_ns) {
  ReasonTimes short_ns{};
  ReasonTimes all_ns{};
  for (const Piece& piece : pieces) (piece.ns < TOLD_SPAN_NS ? short_ns : all_ns)[index_of(piece.reason)] += piece.ns;
  for (Piece& piece : pieces) {
    const std::size_t reason = index_of(piece.reason);
    std::uint64_t& among_ns = short_ns[reason] > 0 ? short_ns[reason] : all_ns[reason];
    if (short_ns[reason] > 0 && piece.ns >= TOLD_SPAN_NS) continue;
    const std::uint64_t share_ns = scaled_time(untold_ns[reason], piece.ns, among_ns);
    among_ns -= piece.ns;
    piece.ns += draw_time(untold_ns[reason], share_ns);
  }
}

}  // namespace

CallSplit split_call(const Ledger& ledger, const ThreadHistory* thread, const FunctionCall& call,
                     const ReasonTimes& reasons_ns, ToldSpans spans) {
  CallSplit split{reasons_ns};
  if (thread == nullptr || is_untracked(call)) return split;
  const auto is_wanted = [&](const LedgerEntry& entry) { return spans == ToldSpans::all || !entry.is_claimed; };
  for (const LedgerEntry& sample : ending_within(thread->samples, call.start_ns, call.end_ns)) {
    if (is_wanted(sample)) split.samples.push_back(&sample);
  }
  if (call.time_ns[STATE_RUNNING] == call.ns()) return split;
  ledger.for_each_told(*thread, call.start_ns, call.end_ns, [&](const Piece& piece) {
    if (is_wanted(*piece.entry)) split.pieces.push_back(piece);
  });
  draw_pieces(split.pieces, split.reasons_ns);
  const ReasonTimes untold_ns = split.reasons_ns;
  for (const Piece& piece : split.pieces) split.reasons_ns[index_of(piece.reason)] += piece.ns;
  stretch_pieces(split.pieces, untold_ns);
  return split;
}

void split_by_ledger(const Ledger& ledger, const ThreadHistory* thread, FunctionCall& call) {
  call.time_ns = {};
  call.reasons_ns = {};
  std::uint64_t untold_ns = call.ns();
  const auto add = [&](const Piece& piece) {
    const std::uint64_t ns = draw_time(untold_ns, piece.ns);
    call.time_ns.at(piece.state) += ns;
    call.reasons_ns[index_of(piece.entry != nullptr ? piece.entry->reason : piece.reason)] += ns;
  };
  if (thread != nullptr) ledger.for_each_piece(*thread, call.start_ns, call.end_ns, false, add);
  add({.ns = untold_ns});
}

ReasonTimes sampled_reasons(const CallSplit& split) {
  ReasonTimes reasons_ns = split.reasons_ns;
  if (split.samples.size() < threshold::telling_samples) return reasons_ns;
  std::array<std::size_t, REASON_COUNT> counts{};
  for (const LedgerEntry* sample : split.samples) ++counts[index_of(sample->reason)];
  for (std::size_t reason = 0; reason < counts.size(); ++reason) {
    if (counts[reason] < threshold::telling_samples) continue;
    const std::uint64_t ns = scaled_time(split.reasons_ns[REASON_RUNNING], counts[reason], split.samples.size());
    reasons_ns[REASON_RUNNING] -= ns;
    reasons_ns[reason] += ns;
  }
  return reasons_ns;
}

std::vector<PieceBundle> bundle_pieces(const std::vector<Piece>& pieces) {
  std::vector<PieceBundle> bundles;
  std::map<std::pair<Reason, Obstacle>, std::size_t> places;
  for (const Piece& piece : pieces) {
    const auto [place, is_new] = places.try_emplace({piece.reason, obstacle_of(piece)}, bundles.size());
    if (is_new) bundles.push_back({piece.reason, place->first.second});
    bundles[place->second].ns += piece.ns;
    bundles[place->second].pieces.push_back(piece);
  }
  return bundles;
}

Piece piece_of_sample(const LedgerEntry& sample, std::uint64_t ns) {
  return {sample.reason, STATE_RUNNING, sample.start_ns, sample.end_ns, ns, 1, nullptr, &sample};
}

std::vector<CallPart> parts_of_call(const Ledger& ledger, const DiskUsers& disks, const ThreadHistory* thread,
                                    const CallSplit& split, std::size_t most) {
  std::vector<Piece> pieces = split.pieces;
  for (const LedgerEntry* sample : split.samples) {
    pieces.push_back(piece_of_sample(*sample, split.reasons_ns[REASON_RUNNING] / split.samples.size()));
  }
  const std::vector<PieceBundle> bundles = bundle_pieces(pieces);
  std::vector<CallPart> parts;
  for (ReasonTimes left_ns = sampled_reasons(split); parts.size() < most;) {
    auto* heaviest = std::ranges::max_element(left_ns);
    if (*heaviest == 0) break;
    CallPart& part = parts.emplace_back(
        CallPart{.reason = static_cast<Reason>(heaviest - left_ns.begin()), .ns = std::exchange(*heaviest, 0)});
    const auto bundle = std::ranges::max_element(
        bundles, {}, [&](const PieceBundle& each) { return std::pair(each.reason == part.reason, each.ns); });
    if (bundle == bundles.end() || bundle->reason != part.reason) continue;
    ChainTree chains;
    CodeTally code;
    for (const Piece& piece : bundle->pieces) {
      if (part.reason != Reason::running) chains.add(ledger, *thread, piece);
      code.add(piece.particulars().stack, piece.ns);
    }
    part.on = bundle->on;
    part.stack = part.reason == Reason::running ? code.common() : code.heaviest();
    part.chain = chains.heaviest(bundle->ns);
    disks.extend(part.chain, {program_of(thread->task()), thread->task().cgroup}, part.reason, part.on, bundle->ns);
  }
  return parts;
}

}  // namespace waitscope
