#include "analysis/why/call_books.hpp"

#include <algorithm>

#include "analysis/why/unseen_calls.hpp"

namespace waitscope {
namespace {

using CallOutcome = FunctionCall::Outcome;

constexpr std::size_t most_judged_functions = 4096;
constexpr std::size_t most_fully_profiled = 32;
constexpr std::size_t most_lane_exemplars = 16;
constexpr std::size_t most_parts_of_a_call = 3;

void claim_spans(ThreadHistory& thread, const CallSplit& split) {
  const auto claim = [](std::vector<LedgerEntry>& entries, const LedgerEntry* entry) {
    entries[static_cast<std::size_t>(entry - entries.data())].is_claimed = true;
  };
  for (const Piece& piece : split.pieces) claim(thread.entries, piece.entry);
  for (const LedgerEntry* sample : split.samples) claim(thread.samples, sample);
}

/// The shortest are most like the spans that were not told.
void note_exemplar(std::vector<Piece>& exemplars, Piece piece) {
  piece.ns = piece.to_ns - piece.from_ns;
  if (exemplars.size() < most_lane_exemplars) return exemplars.push_back(piece);
  Piece& longest = *std::ranges::max_element(exemplars, {}, &Piece::ns);
  if (piece.ns < longest.ns) longest = piece;
}

}  // namespace

CallBooks::Function& CallBooks::function_named(const std::string& name) {
  if (const auto known = functions_.find(name); known != functions_.end()) return known->second;
  const std::string kept = functions_.size() < most_judged_functions ? name : "(other functions)";
  const bool is_lesser = functions_.size() >= most_fully_profiled;
  return functions_.try_emplace(kept, Function{{{kept}}, CallProfile(is_lesser)}).first->second;
}

const std::shared_ptr<CallBooks::Lane>& CallBooks::lane_of(const Task& task, const std::string& function) {
  Function& named = function_named(function);
  std::shared_ptr<Lane>& lane = lanes_[{task.id, &named}];
  if (!lane || lane->task != task) lane = std::make_shared<Lane>(Lane{task, &named});
  return lane;
}

void CallBooks::add(const Task& task, const FunctionCall& call, std::uint64_t told_ns) {
  hidden.has_goroutines |= call.strand != 0 && !call.is_marker;
  if (call.is_marker) function_named(call.function).account.is_marker = true;
  if (call.outcome == CallOutcome::returned) return enqueue(task, call);
  if (call.outcome == CallOutcome::under_way) return under_way_.push_back({task, call});
  Function& function = function_named(call.function);
  JudgedCalls& calls = function.account.calls;
  ++(call.outcome == CallOutcome::instant   ? calls.instants
     : call.outcome == CallOutcome::untimed ? calls.untimed
                                            : calls.never_returned);
  if (call.outcome == CallOutcome::instant || call.strand != 0 || task.id == no_task) return;
  waiting_.push_back({lane_of(task, call.function), {"", call.outcome, call.start_ns, told_ns}});
}

void CallBooks::enqueue(const Task& task, const FunctionCall& call) {
  const std::shared_ptr<Lane>& lane = lane_of(task, call.function);
  std::uint64_t& newest = newest_[{strand_of(task, call), lane->function}];
  std::uint64_t earlier = newest;
  while (earlier >= first_waiting_ && waiting_[earlier - first_waiting_].call.start_ns >= call.start_ns) {
    Waiting& inner = waiting_[earlier - first_waiting_];
    inner.is_recursive = true;
    earlier = inner.earlier;
  }
  newest = first_waiting_ + waiting_.size();
  waiting_.push_back({lane,
                      {"", call.outcome, call.start_ns, call.end_ns, call.time_ns, call.reasons_ns, call.object,
                       call.strand, call.fields},
                      earlier,
                      false,
                      call.start_ns < from_ns});
}

/// All that a call spent on one obstacle is one stall.
void CallBooks::count_stalls(Lane& lane, const CallSplit& split, bool is_under_way) {
  ReasonTimes untold_ns = split.reasons_ns;
  const std::string& function = lane.function->account.calls.function;
  for (const PieceBundle& bundle : bundle_pieces(split.pieces)) {
    untold_ns[index_of(bundle.reason)] -= bundle.ns;
    if (!books_.is_listed(bundle.ns)) continue;
    StallSum& sum = books_.sum_for(lane.task, function, bundle.reason, bundle.on, bundle.ns);
    sum.histogram.add(bundle.ns);
    if (is_under_way && bundle.pieces.back().entry->is_under_way()) ++sum.under_way;
    for (const Piece& piece : bundle.pieces) {
      sum.describe(ledger_, *lane.thread, lane.task, piece);
      // A thread sleeps in the same few places, but its rivals for a CPU come and go.
      if (piece.state != STATE_WAITING || piece.reason == Reason::throttled)
        note_exemplar(lane.exemplars[piece.reason], piece);
      if (piece.entry->is_unsure)
        books_.program_times(lane.task, function).unsure_ns[piece.particulars().on.kind] += piece.ns;
    }
  }
  for (const ReasonEntry& entry : reason_table) {
    const std::uint64_t ns = untold_ns[index_of(entry.reason)];
    if (ns > 0 && entry.reason != Reason::running && books_.is_listed(ns)) lane.untold[entry.reason].add(ns);
  }
}

CallBooks::Lane& CallBooks::open_lane(const std::shared_ptr<Lane>& lane) {
  if (lane->calls++ > 0) return *lane;
  const auto thread = ledger_.threads().find(lane->task.id);
  lane->thread = thread != ledger_.threads().end() ? &thread->second : nullptr;
  return *busy_lanes_.emplace_back(lane);
}

CallSplit CallBooks::count_window(Lane& lane, const FunctionCall& window, const CallTimes& own) {
  CallSplit split = split_call(ledger_, lane.thread, window, own.reasons_ns, ToldSpans::unclaimed);
  if (lane.thread != nullptr) {
    claim_spans(*lane.thread, split);
    lane.thread->first_call_ns = std::min(lane.thread->first_call_ns, window.start_ns);
  }
  lane.times.add({own.time_ns, split.reasons_ns});
  lane.samples.insert(lane.samples.end(), split.samples.begin(), split.samples.end());
  count_stalls(lane, split, window.outcome == CallOutcome::under_way);
  return split;
}

/// A request that ends in a timeout's exception, or in a kill, is the very one to explain.
void CallBooks::count_unended(const Waiting& waiting) {
  Lane& lane = open_lane(waiting.lane);
  if (lane.thread == nullptr) return;
  const std::string& function = lane.function->account.calls.function;
  for (const FunctionCall& sleep :
       sleeps_of_unended(*lane.thread, function, waiting.call.start_ns, waiting.call.end_ns)) {
    nests_.insert(strand_of(lane.task, sleep), sleep);
    count_window(lane, sleep, {sleep.time_ns, sleep.reasons_ns});
  }
}

void CallBooks::count_call(Waiting& waiting) {
  FunctionCall& call = waiting.call;
  const bool is_under_way = call.outcome == CallOutcome::under_way;
  if (!is_under_way && call.outcome != CallOutcome::returned) return count_unended(waiting);
  Lane& lane = open_lane(waiting.lane);
  // A call's own split is of no use once a slice has cut it.
  if (call.start_ns < from_ns || (is_under_way && is_untracked(call))) {
    call.start_ns = std::max(call.start_ns, from_ns);
    split_by_ledger(ledger_, call.strand == 0 ? lane.thread : nullptr, call);
  }
  const Strand strand = strand_of(lane.task, call);
  const CallTimes own = waiting.is_unseen ? nests_.left_of_first(strand, call) : nests_.take(strand, call);
  CallSplit split = count_window(lane, call, own);

  FunctionAccount& account = lane.function->account;
  CallProfile& profile = lane.function->profile;
  account.longest_running_ns = std::max(account.longest_running_ns, split.reasons_ns[REASON_RUNNING]);
  if (call.strand != 0 && is_untracked(call)) {
    ++account.untracked;
    account.untracked_ns += own.time_ns[STATE_UNKNOWN];
  }
  account.calls.recursive += waiting.is_recursive ? 1 : 0;
  if (waiting.is_recursive) return;
  account.calls.under_way += is_under_way ? 1 : 0;
  account.calls.inherited += waiting.is_inherited ? 1 : 0;
  if (is_under_way || waiting.is_inherited) return;

  if (own.reasons_ns != call.reasons_ns)
    split = split_call(ledger_, lane.thread, call, call.reasons_ns, ToldSpans::all);
  call.reasons_ns = sampled_reasons(split);
  profile.add(call, call.reasons_ns);
  if (!profile.would_keep(call.ns())) return;
  call.function = account.calls.function;
  call.start_ns -= from_ns;
  call.end_ns -= from_ns;
  profile.keep(
      {lane.task, std::move(call), parts_of_call(ledger_, books_.disks, lane.thread, split, most_parts_of_a_call)});
}

void CallBooks::count_untold(Lane& lane) {
  for (const auto& [reason, histogram] : lane.untold) {
    std::vector<Piece>& exemplars = lane.exemplars[reason];
    const auto is_long = [](const Piece& piece) { return piece.ns >= TOLD_SPAN_NS; };
    if (!std::ranges::all_of(exemplars, is_long)) std::erase_if(exemplars, is_long);
    const std::vector<PieceBundle> bundles = bundle_pieces(exemplars);
    const auto usual = std::ranges::max_element(bundles, {}, [](const auto& bundle) { return bundle.pieces.size(); });
    const PieceBundle like = usual != bundles.end() ? *usual : PieceBundle{.pieces = {{.reason = reason}}};
    StallSum& sum = books_.sum_for(lane.task, lane.function->account.calls.function, reason, like.on,
                                   histogram.max_ns().value_or(0));
    sum.histogram += histogram;
    static const ThreadHistory nobody;
    for (Piece piece : like.pieces) {
      piece.ns = histogram.sum_ns() / like.pieces.size();
      sum.describe(ledger_, lane.thread != nullptr ? *lane.thread : nobody, lane.task, piece);
    }
  }
}

/// Most calls are shorter than the time between two samples, so those split the running time of many.
void CallBooks::count_samples(Lane& lane, const std::map<std::pair<const Function*, Reason>, std::size_t>& samples) {
  const std::string& function = lane.function->account.calls.function;
  ProgramTimes& program = books_.program_times(lane.task, function);
  const std::uint64_t running_ns = lane.times.reasons_ns[REASON_RUNNING];
  for (const LedgerEntry* sample : lane.samples) {
    const Piece piece = piece_of_sample(*sample, std::min(sample->ns, running_ns / lane.samples.size()));
    if (piece.reason == Reason::running) program.code.add(piece.particulars().stack, piece.ns);
    if (piece.reason == Reason::running || piece.ns == 0 ||
        samples.at({lane.function, piece.reason}) < threshold::telling_samples)
      continue;
    lane.times.reasons_ns[REASON_RUNNING] -= piece.ns;
    lane.times.reasons_ns[index_of(piece.reason)] += piece.ns;
    const std::uint64_t count = std::max<std::uint64_t>(scaled_time(piece.ns, lane.calls, running_ns), 1);
    if (!books_.is_listed(piece.ns / count)) continue;
    StallSum& sum = books_.sum_for(lane.task, function, piece.reason, piece.particulars().on, piece.ns / count);
    sum.histogram.add(piece.ns, count);
    sum.describe(ledger_, *lane.thread, lane.task, piece);
  }
}

void CallBooks::count(std::uint64_t until_ns) {
  while (waiting_.size() > capacity / 2 || (!waiting_.empty() && waiting_.front().call.end_ns <= until_ns)) {
    count_call(waiting_.front());
    waiting_.pop_front();
    ++first_waiting_;
  }
  std::map<std::pair<const Function*, Reason>, std::size_t> samples;
  for (const std::shared_ptr<Lane>& lane : busy_lanes_) {
    for (const LedgerEntry* sample : lane->samples) ++samples[{lane->function, sample->reason}];
  }
  for (const std::shared_ptr<Lane>& lane : std::exchange(busy_lanes_, {})) {
    count_untold(*lane);
    count_samples(*lane, samples);
    JudgedCalls& calls = lane->function->account.calls;
    ExplainedRow& row = books_.row_of(lane->task, calls.function);
    row.is_of_calls = true;
    for (std::size_t state = 0; state < STATE_COUNT; ++state) row.time_ns[state] += lane->times.time_ns[state];
    for (ReasonTimes* sum :
         {&row.reasons_ns, &calls.reasons_ns, &books_.program_times(lane->task, calls.function).reasons_ns}) {
      for (std::size_t reason = 0; reason < REASON_COUNT; ++reason) (*sum)[reason] += lane->times.reasons_ns[reason];
    }
    *lane = {std::move(lane->task), lane->function};
  }
  std::erase_if(lanes_, [](const auto& lane) { return lane.second.use_count() == 1; });
  std::erase_if(newest_, [&](const auto& newest) { return newest.second < first_waiting_; });
}

std::vector<FunctionAccount> CallBooks::close(const FunctionQuery& query, std::uint64_t end_ns) {
  // They all end at once, so the order of their events says nothing.
  std::multimap<std::uint64_t, const std::pair<Task, FunctionCall>*, std::greater<>> inner_first;
  for (const auto& open : under_way_) inner_first.emplace(open.second.start_ns, &open);
  for (const auto& [start_ns, open] : inner_first) enqueue(open->first, open->second);
  count(UINT64_MAX);

  UnseenCalls unseen(ledger_, query.targets);
  // Nothing tells whether a call that no probe saw meets a condition, and those that do not are unseen by design.
  const bool has_conditions = std::ranges::any_of(query.fields, &FieldQuery::allowed);
  std::map<std::string, std::uint64_t> unseen_ns;
  for (const auto& [id, thread] : ledger_.threads()) {
    if (!thread.task().in_scope) continue;
    const std::optional<FunctionCall> call = unseen.inherited_by(thread, from_ns, end_ns);
    if (!call) {
      hidden.stalled_threads += UnseenCalls::may_be_stalled_in_one(thread, from_ns) ? 1 : 0;
      continue;
    }
    if (!has_conditions) {
      waiting_.push_back(
          {.lane = lane_of(thread.task(), call->function), .call = *call, .is_inherited = true, .is_unseen = true});
    } else if (thread.entries.front().is_told_sleep()) {
      unseen_ns[call->function] += std::min(thread.entries.front().ns, call->ns());
    }
  }
  count(UINT64_MAX);
  for (const auto& [id, thread] : ledger_.threads()) {
    if (thread.task().in_scope && !has_conditions) unseen.add_sleeps(thread, from_ns, unseen_ns);
  }
  for (const auto& [function, ns] : unseen_ns) function_named(function).account.unseen_ns += ns;

  std::multimap<std::uint64_t, Function*, std::greater<>> by_time;
  for (auto& [name, function] : functions_) by_time.emplace(function.account.calls.judged_ns(), &function);
  std::vector<FunctionAccount> accounts;
  for (const auto& [ns, function] : by_time) function->profile.compare(accounts.emplace_back(function->account).calls);
  return accounts;
}

}  // namespace waitscope
