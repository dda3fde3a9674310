#include "analysis/stall_watch.hpp"

#include <algorithm>
#include <unordered_map>

#include "analysis/why/chain_tree.hpp"
#include "analysis/why/disk_users.hpp"
#include "analysis/why/earnestness.hpp"
#include "model/reason_events.hpp"

namespace waitscope {
namespace {

/// A thread that runs for longer between two sleeps has done more than try again.
constexpr std::uint64_t retry_work_ns = 1'000'000;
/// A stall that a timeout may have ended is taken to go on for this many times the length of one that is always told.
constexpr std::uint64_t retry_patience = 2;

/// A stall in sleeps, or in samples, as far as it has been told.
struct OpenStall {
  Reason reason = Reason::unexplained;
  Obstacle on;
  std::uint64_t start_ns = 0;
  std::uint64_t until_ns = 0;
  std::array<std::uint64_t, 3> ns_by_earnestness{};
  std::uint64_t usual_ns = 0;    // see StallHabits; as it began
  std::uint64_t between_ns = 0;  // since its last part
  std::uint64_t told_at_ns = 0;  // the last judgement that had a part of it
  std::uint32_t parts = 0;
  bool is_under_way = false;
  bool is_inherited = false;
  bool was_noticed = false;

  std::uint64_t ns() const { return ns_by_earnestness[0] + ns_by_earnestness[1] + ns_by_earnestness[2]; }
  Earnestness earnestness() const {
    return static_cast<Earnestness>(std::ranges::max_element(ns_by_earnestness) - ns_by_earnestness.begin());
  }
  std::string_view key() const {
    return earnestness() == Earnestness::long_poll ? long_poll_key : entry_of(reason).key;
  }
};

}  // namespace

class StallWatch::State {
 public:
  explicit State(StallWatchOptions options) : options_(std::move(options)) {}

  void event(const Event& event) {
    if (const auto* change = std::get_if<Switch>(&event.payload)) {
      if (switch_is_exit(change->prev_state)) exited_.push_back(event.task);
    } else if (const ReasonSpan* span = decoder_.decode(event)) {
      add(event.task, *span);
    } else if (const auto* update = std::get_if<TaskUpdate>(&event.payload)) {
      tasks_[event.task] = *update->task;
      by_pid_[update->task->pid] = event.task;
    } else if (const auto* gap = std::get_if<Gap>(&event.payload); gap != nullptr && gap->ends_task) {
      exited_.push_back(event.task);
    }
  }

  void judge(std::uint64_t now_ns) {
    now_ns_ = now_ns;
    for (auto& [key, entry] : totals_.entries) entry.oldest_ns = 0;
    ledger_.prepare();
    for (const auto& [id, thread] : ledger_.threads()) {
      if (thread.task().in_scope) judge(thread);
    }
    for (auto stall = open_.begin(); stall != open_.end();) stall = review(stall);
    ledger_ = {};
    disks_ = {};
    for (const TaskId id : std::exchange(exited_, {})) forget(id);
  }

  StallTotals take_totals() { return std::exchange(totals_, {}); }

  void keep_only(const std::vector<TaskId>& live) {
    for (const auto& [id, task] : tasks_) {
      if (!std::ranges::binary_search(live, id)) exited_.push_back(id);
    }
  }

  Scope scope;

 private:
  using OpenStalls = std::map<TaskId, OpenStall>;

  void add(TaskId id, const ReasonSpan& span) {
    if (span.form == ReasonSpan::Form::io) return disks_.add(span);
    const auto task = tasks_.find(id);
    if (task == tasks_.end()) return ledger_.add({}, span);
    // A short one may yet be told among the sums.
    const bool may_be_summed = span.form == ReasonSpan::Form::under_way && span.ns < options_.long_ns;
    if (may_be_summed && is_stall(span.reason)) return;
    const auto stall = open_.find(id);
    if (stall == open_.end() || !stall->second.is_under_way || span.form > ReasonSpan::Form::under_way ||
        span.start_ns >= stall->second.until_ns) {
      return ledger_.add(task->second, span);
    }
    // What those behind it did up to the last judgement is forgotten.
    ReasonSpan rest = span;
    rest.start_ns = stall->second.until_ns;
    ledger_.add(task->second, rest);
  }

  void forget(TaskId id) {
    const auto task = tasks_.find(id);
    if (task == tasks_.end()) return;
    if (const auto stall = open_.find(id); stall != open_.end()) close(stall);
    if (const auto named = by_pid_.find(task->second.pid); named != by_pid_.end() && named->second == id) {
      by_pid_.erase(named);
    }
    tasks_.erase(task);
  }

  StallTotals::Entry& entry_for(const Task& task, std::string_view key) { return totals_.entries[{task.cgroup, key}]; }

  /// A sleep that nothing explains, and that a signal would end, may well
  /// be idle.
  bool counts(const Task& task, const Piece& piece) const {
    if (!is_stall(piece.reason) || piece.entry == nullptr) return false;
    if (piece.entry->cpu != UINT32_MAX && !scope.has_cpu(piece.entry->cpu)) return false;
    if (piece.reason == Reason::unexplained && piece.state != STATE_BLOCKED) return false;
    return piece.state == STATE_WAITING || scope.can_be_victim(task);
  }

  void judge(const ThreadHistory& thread) {
    auto sample = thread.samples.begin();
    const auto judge_samples = [&](std::uint64_t until_ns) {
      for (; sample != thread.samples.end() && sample->end_ns <= until_ns; ++sample) {
        const Piece piece{sample->reason, STATE_RUNNING, sample->start_ns, sample->end_ns, sample->ns, 1,
                          &*sample,       &*sample};
        if (counts(thread.task(), piece)) extend(thread, piece);
      }
    };
    const std::uint64_t end_ns = thread.entries.empty() ? 0 : thread.entries.back().end_ns;
    ledger_.for_each_piece(thread, 0, end_ns, false, [&](const Piece& piece) {
      judge_samples(piece.to_ns);
      // Most of the samples that would split a run are not here.
      const bool is_run = piece.state == STATE_RUNNING && piece.reason != Reason::steal;
      if (is_run || !counts(thread.task(), piece)) return interrupt(thread.task().id, piece);
      if (piece.state == STATE_WAITING || piece.entry->is_brief()) return add_up(thread, piece);
      extend(thread, piece);
    });
    judge_samples(UINT64_MAX);
  }

  /// For time that is no stall.
  void interrupt(TaskId id, const Piece& piece) {
    const auto stall = open_.find(id);
    if (stall == open_.end() || piece.entry == nullptr || piece.to_ns <= stall->second.until_ns) return;
    stall->second.between_ns += piece.ns;
  }

  Chain chain_of(const ThreadHistory& thread, const Piece& piece) const {
    ChainTree tree;
    tree.add(ledger_, thread, piece);
    Chain chain = tree.heaviest(piece.ns);
    disks_.extend(chain, {program_of(thread.task()), thread.task().cgroup}, piece.reason, piece.particulars().on, piece.ns);
    return chain;
  }

  void blame(const Task& task, std::string_view key, const Chain& chain, std::uint64_t ns) {
    if (chain.empty()) return;
    std::optional<std::string> cgroup = chain.front().cgroup;
    if (const auto named = by_pid_.find(chain.front().pid.value_or(0)); !cgroup && named != by_pid_.end()) {
      cgroup = tasks_.at(named->second).cgroup;
    }
    if (cgroup) entry_for(task, key).blame_ns[*cgroup] += ns;
  }

  /// For waits for a CPU and short sleeps, which are never parts of a longer stall.
  void add_up(const ThreadHistory& thread, const Piece& piece) {
    const Task& task = thread.identities[piece.entry->identity];
    const std::string_view key = entry_of(piece.reason).key;
    StallTotals::Entry& entry = entry_for(task, key);
    if (piece.entry->is_under_way()) {
      entry.oldest_ns = std::max(entry.oldest_ns, piece.entry->ns);
      return;
    }
    entry.ended.add(piece.ns, piece.count);
    if (piece.state != STATE_WAITING) blame(task, key, chain_of(thread, piece), piece.ns);
  }

  static bool is_part_of(const OpenStall& stall, const Piece& piece) {
    if (piece.reason != stall.reason) return false;
    if (piece.state == STATE_RUNNING) return piece.from_ns <= stall.until_ns + piece.ns / 2;
    if (stall.is_under_way) return piece.from_ns <= stall.until_ns;
    return stall.between_ns <= retry_work_ns && stall.on == piece.particulars().on &&
           (piece.reason == Reason::lock || piece.entry->is_retry);
  }

  void extend(const ThreadHistory& thread, const Piece& piece) {
    const Task& task = thread.task();
    auto found = open_.find(task.id);
    if (found != open_.end() && !is_part_of(found->second, piece)) close(std::exchange(found, open_.end()));
    if (found == open_.end()) {
      const Obstacle& on = piece.particulars().on;
      found = open_
                  .try_emplace(task.id, OpenStall{.reason = piece.reason,
                                                  .start_ns = piece.from_ns,
                                                  .usual_ns = habits_.longest_ns(task.cgroup, on, now_ns_),
                                                  .is_inherited = piece.entry->is_inherited})
                  .first;
    }
    OpenStall& stall = found->second;
    const Chain chain = chain_of(thread, piece);
    // Too little is told of what others do during a short one.
    const bool is_long = piece.to_ns - stall.start_ns >= options_.long_ns;
    const Earnestness earnestness =
        is_long ? earnestness_of(ledger_, piece, chain, stall.start_ns) : Earnestness::doubtful;
    stall.ns_by_earnestness.at(static_cast<std::size_t>(earnestness)) += piece.ns;
    stall.on = piece.particulars().on;
    stall.until_ns = piece.to_ns;
    stall.between_ns = 0;
    stall.told_at_ns = now_ns_;
    stall.is_under_way = piece.entry->is_under_way();
    ++stall.parts;
    blame(task, stall.key(), chain, piece.ns);
    // Whoever is behind a stall ends it, and a timeout does not.
    const bool may_go_on =
        piece.state == STATE_RUNNING ||
        ((piece.reason == Reason::lock || piece.reason == Reason::peer) && piece.entry->behind_ran_ns == 0);
    if (!stall.is_under_way && !may_go_on) close(found);
  }

  OpenStalls::iterator review(OpenStalls::iterator found) {
    OpenStall& stall = found->second;
    const bool goes_on =
        stall.is_under_way ? stall.told_at_ns == now_ns_ : stall.until_ns + retry_patience * options_.long_ns > now_ns_;
    if (!goes_on) return close(found);
    if (stall.is_under_way || stall.parts > 1) {
      const Task& task = tasks_.at(found->first);
      std::uint64_t& oldest_ns = entry_for(task, stall.key()).oldest_ns;
      oldest_ns = std::max(oldest_ns, stall.until_ns - stall.start_ns);
      notice(task, stall, false);
    }
    return std::next(found);
  }

  OpenStalls::iterator close(OpenStalls::iterator found) {
    const Task& task = tasks_.at(found->first);
    entry_for(task, found->second.key()).ended.add(found->second.ns());
    notice(task, found->second, true);
    return open_.erase(found);
  }

  /// A doubtful stall is news only if it is twice as long as its like have been. One from before the start has a length
  /// that nobody knows.
  void notice(const Task& task, OpenStall& stall, bool is_over) {
    const std::uint64_t ns = stall.until_ns - stall.start_ns;
    if (ns <= options_.trigger_ns || task.pid == options_.own_pid) return;
    const Earnestness earnestness = stall.earnestness();
    if (earnestness != Earnestness::earnest) habits_.note(task.cgroup, stall.on, ns, now_ns_);
    const bool is_unusual = earnestness == Earnestness::doubtful && !stall.is_inherited && ns > 2 * stall.usual_ns;
    if (earnestness != Earnestness::earnest && !is_unusual) return;
    options_.on_long_wait(
        {task, stall.start_ns, stall.until_ns, is_over, !std::exchange(stall.was_noticed, true), stall.reason});
  }

  StallWatchOptions options_;
  ReasonDecoder decoder_;
  std::unordered_map<TaskId, Task> tasks_;
  std::unordered_map<std::int32_t, TaskId> by_pid_;  // any of its threads
  std::vector<TaskId> exited_;
  // These two hold what has come since the last judgement.
  Ledger ledger_;
  DiskUsers disks_;
  OpenStalls open_;
  StallHabits habits_;
  StallTotals totals_;
  std::uint64_t now_ns_ = 0;
};

StallWatch::StallWatch(StallWatchOptions options) : state_(std::make_unique<State>(std::move(options))) {}
StallWatch::~StallWatch() = default;

void StallWatch::begin(const StreamHeader& header) { state_->scope = header.scope; }
void StallWatch::event(const Event& event) { state_->event(event); }
void StallWatch::judge(std::uint64_t now_ns) { state_->judge(now_ns); }
StallTotals StallWatch::take_totals() { return state_->take_totals(); }
void StallWatch::keep_only(const std::vector<TaskId>& live) { state_->keep_only(live); }

}  // namespace waitscope
