#include "analysis/stall_watch.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "analysis/thresholds.hpp"
#include "analysis/why/chain_tree.hpp"
#include "analysis/why/disk_users.hpp"
#include "analysis/why/earnestness.hpp"
#include "model/reason_events.hpp"

namespace waitscope {
namespace {

/// A stall that a timeout may have ended is taken to go on for this many times the length of one that is always told.
constexpr std::uint64_t retry_patience = 2;

/// Fewer samples in a row may each have met a moment of a stall. They count as stalls of at most `sampled_stall_ns`.
constexpr std::uint32_t least_samples_in_a_row = 3;
constexpr std::uint64_t sampled_stall_ns = 10'000'000;
/// Event loops keep connections open on which nothing is due. A thread's habits there are learnt for this long.
constexpr std::uint64_t learning_ns = 60'000'000'000;

struct WatchedTask {
  Task task;
  std::uint64_t met_ns = 0;
  std::uint64_t counted_until_ns = 0;  // of a sleep that was under way
};

/// A stall in sleeps, or in samples, as far as it has been told.
struct OpenStall {
  Task task;
  Reason reason = Reason::unexplained;
  Obstacle on;
  std::uint64_t start_ns = 0;
  std::uint64_t until_ns = 0;
  std::array<std::uint64_t, 4> ns_by_earnestness{};
  std::uint64_t usual_remote_ns = 0;  // this and the next are from StallHabits, as it began
  std::uint64_t usual_doubtful_ns = 0;
  std::uint64_t between_ns = 0;  // since its last part
  std::uint64_t told_at_ns = 0;  // the last judgement that had a part of it
  std::uint32_t parts = 0;
  bool is_sampled = false;
  bool is_under_way = false;
  bool is_inherited = false;
  bool is_in_young_loop = false;
  bool was_noticed = false;

  std::uint64_t ns() const { return std::reduce(ns_by_earnestness.begin(), ns_by_earnestness.end()); }
  bool has_length() const { return !is_sampled || parts >= least_samples_in_a_row; }
  Earnestness earnestness() const {
    // Many locks show their holder only at the end.
    if (reason == Reason::lock && ns_by_earnestness[0] > 0) return Earnestness::earnest;
    return static_cast<Earnestness>(std::ranges::max_element(ns_by_earnestness) - ns_by_earnestness.begin());
  }
  std::string_view key() const {
    return earnestness() == Earnestness::long_poll ? long_poll_key : entry_of(reason).key;
  }
};

/// Any thread of an event loop may be the next to wait for the same reply.
bool is_loops_request(const Piece& piece) { return piece.reason == Reason::peer && piece.entry->is_in_loop; }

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
      const Task& task = *update->task;
      tasks_.try_emplace(event.task, WatchedTask{.met_ns = event.time_ns}).first->second.task = task;
      if (task.tid == task.pid || !by_pid_.contains(task.pid)) by_pid_[task.pid] = event.task;
    } else if (const auto* named = std::get_if<OwnerUpdate>(&event.payload)) {
      owners_.add(*named->cgroup);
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
    std::ranges::sort(requests_, {}, [](const auto& request) { return request.second.from_ns; });
    for (const auto& [thread, piece] : std::exchange(requests_, {})) extend(*thread, piece);
    for (auto stall = open_.begin(); stall != open_.end();) stall = review(stall);
    ledger_ = {};
    disks_ = {};
    for (const TaskId id : std::exchange(exited_, {})) forget(id);
    if (owners_.entries().size() > most_owners_) forget_owners();
  }

  StallTotals take_totals() { return std::exchange(totals_, {}); }

  void keep_only(const std::vector<TaskId>& live) {
    for (const auto& [id, task] : tasks_) {
      if (!std::ranges::binary_search(live, id)) exited_.push_back(id);
    }
  }

  Scope scope;

 private:
  /// By thread, or for an event loop's request by socket.
  using OpenStalls = std::map<std::pair<TaskId, std::uint64_t>, OpenStall>;

  void add(TaskId id, const ReasonSpan& span) {
    if (span.form == ReasonSpan::Form::io) return disks_.add(span);
    const auto task = tasks_.find(id);
    if (task == tasks_.end()) return ledger_.add({}, span);
    // A short one may yet be told among the sums.
    const bool may_be_summed = span.form == ReasonSpan::Form::under_way && span.ns < options_.long_ns;
    if (may_be_summed && is_stall(span.reason)) return;
    const WatchedTask& watched = task->second;
    if (span.form > ReasonSpan::Form::under_way || span.start_ns >= watched.counted_until_ns) {
      return ledger_.add(watched.task, span);
    }
    // What those behind it did up to the last judgement is forgotten.
    ReasonSpan rest = span;
    rest.start_ns = watched.counted_until_ns;
    ledger_.add(watched.task, rest);
  }

  /// Keeps those of live tasks. The stream tells the others again if it needs them.
  void forget_owners() {
    constexpr std::size_t spare_owners = 1024;
    const OwnerTable all = std::exchange(owners_, {});
    for (const auto& [id, watched] : tasks_) owners_.copy_line(all, watched.task.cgroup);
    most_owners_ = owners_.entries().size() + spare_owners;
  }

  void forget(TaskId id) {
    const auto task = tasks_.find(id);
    if (task == tasks_.end()) return;
    if (const auto named = by_pid_.find(task->second.task.pid); named != by_pid_.end() && named->second == id) {
      by_pid_.erase(named);
    }
    tasks_.erase(task);
  }

  StallTotals::Entry& entry_for(const Task& task, std::string_view key) { return totals_.entries[{task.cgroup, key}]; }

  /// A sleep that nothing explains, and that a signal would end, may well be idle.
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
      if (!is_loops_request(piece)) return extend(thread, piece);
      requests_.emplace_back(&thread, piece);
    });
    judge_samples(UINT64_MAX);
  }

  /// For time that is no stall.
  void interrupt(TaskId id, const Piece& piece) {
    const auto stall = open_.find({id, 0});
    if (stall == open_.end() || piece.entry == nullptr || piece.to_ns <= stall->second.until_ns) return;
    stall->second.between_ns += piece.ns;
  }

  Chain chain_of(const ThreadHistory& thread, const Piece& piece) const {
    ChainTree tree;
    tree.add(ledger_, thread, piece);
    Chain chain = tree.heaviest(piece.ns);
    disks_.extend(chain, {program_of(thread.task()), thread.task().cgroup}, piece.reason, piece.particulars().on,
                  piece.ns);
    return chain;
  }

  void blame(const Task& task, std::string_view key, const Chain& chain, std::uint64_t ns) {
    if (chain.empty()) return;
    std::optional<std::string> cgroup = chain.front().cgroup;
    if (const auto named = by_pid_.find(chain.front().pid.value_or(0)); !cgroup && named != by_pid_.end()) {
      cgroup = tasks_.at(named->second).task.cgroup;
    }
    if (!cgroup) return;
    const auto [blamed, is_new] = entry_for(task, key).blame_ns.try_emplace(*cgroup);
    blamed->second += ns;
    if (is_new) totals_.owners.copy_line(owners_, *cgroup);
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
    if (piece.reason != stall.reason || stall.is_sampled != (piece.state == STATE_RUNNING)) return false;
    if (stall.is_sampled) return piece.from_ns <= stall.until_ns + piece.ns / 2;
    if (stall.is_under_way && piece.from_ns <= stall.until_ns) return true;
    return stall.between_ns <= threshold::retry_work_ns && stall.on == piece.particulars().on &&
           (piece.reason == Reason::lock || piece.entry->is_retry);
  }

  OpenStalls::iterator stall_with(const WatchedTask& watched, const Piece& piece) {
    const bool is_in_loop = is_loops_request(piece);
    const auto key =
        is_in_loop ? std::pair(no_task, piece.particulars().object) : OpenStalls::key_type(watched.task.id, 0);
    if (const auto found = open_.find(key); found != open_.end()) {
      if (is_part_of(found->second, piece)) return found;
      close(found);
    }
    const OpenStall stall{
        .reason = piece.reason,
        .start_ns = piece.from_ns,
        .usual_remote_ns = remote_habits_.longest_ns(watched.task.cgroup, piece.particulars().on, now_ns_),
        .usual_doubtful_ns = doubtful_habits_.longest_ns(watched.task.cgroup, piece.particulars().on, now_ns_),
        .is_sampled = piece.state == STATE_RUNNING,
        .is_inherited = piece.entry->is_inherited,
        .is_in_young_loop = is_in_loop && now_ns_ < watched.met_ns + learning_ns};
    return open_.try_emplace(key, stall).first;
  }

  void extend(const ThreadHistory& thread, const Piece& piece) {
    WatchedTask& watched = tasks_.at(thread.task().id);
    const auto found = stall_with(watched, piece);
    OpenStall& stall = found->second;
    const Chain chain = chain_of(thread, piece);
    // Too little is told of what others do during a short one.
    const bool is_long = piece.entry->is_retry || piece.to_ns - stall.start_ns >= options_.long_ns;
    const Earnestness earnestness =
        is_long ? earnestness_of(ledger_, piece, chain, stall.start_ns) : Earnestness::doubtful;
    stall.ns_by_earnestness.at(static_cast<std::size_t>(earnestness)) += piece.ns;
    stall.task = thread.task();
    stall.on = piece.particulars().on;
    stall.until_ns = std::max(stall.until_ns, piece.to_ns);
    stall.between_ns = 0;
    stall.told_at_ns = now_ns_;
    stall.is_under_way = piece.entry->is_under_way();
    if (stall.is_under_way) watched.counted_until_ns = piece.to_ns;
    ++stall.parts;
    blame(stall.task, stall.key(), chain, piece.ns);
    // Whoever is behind a stall ends it, and a timeout does not.
    const bool may_go_on = stall.is_sampled || ((piece.reason == Reason::lock || piece.reason == Reason::peer) &&
                                                piece.entry->behind_ran_ns == 0);
    if (!stall.is_under_way && !may_go_on) close(found);
  }

  OpenStalls::iterator review(OpenStalls::iterator found) {
    OpenStall& stall = found->second;
    const bool goes_on =
        stall.is_under_way ? stall.told_at_ns == now_ns_ : stall.until_ns + retry_patience * options_.long_ns > now_ns_;
    if (!goes_on) return close(found);
    if ((stall.is_under_way || stall.parts > 1) && stall.has_length()) {
      std::uint64_t& oldest_ns = entry_for(stall.task, stall.key()).oldest_ns;
      oldest_ns = std::max(oldest_ns, stall.until_ns - stall.start_ns);
      notice(stall, false);
    }
    return std::next(found);
  }

  OpenStalls::iterator close(OpenStalls::iterator found) {
    OpenStall& stall = found->second;
    const std::uint64_t count = stall.has_length() ? 1 : (stall.ns() + sampled_stall_ns - 1) / sampled_stall_ns;
    entry_for(stall.task, stall.key()).ended.add(stall.ns(), count);
    if (stall.has_length()) notice(stall, true);
    return open_.erase(found);
  }

  /// One that may be meant is news only if it is twice as long as its like have been. One from before the start has a
  /// length that nobody knows.
  void notice(OpenStall& stall, bool is_over) {
    const std::uint64_t ns = stall.until_ns - stall.start_ns;
    if (ns <= options_.trigger_ns || stall.task.pid == options_.own_pid) return;
    const Earnestness earnestness = stall.earnestness();
    if (earnestness == Earnestness::long_poll) return;
    if (earnestness == Earnestness::remote) {
      remote_habits_.note(stall.task.cgroup, stall.on, ns, now_ns_);
      if (stall.is_inherited || stall.is_in_young_loop || ns <= 2 * stall.usual_remote_ns) return;
    } else if (earnestness == Earnestness::doubtful) {
      // Here a habit begins with one that was news, or a run of them would leave no evidence at all.
      if (stall.is_inherited) return;
      doubtful_habits_.note(stall.task.cgroup, stall.on, ns, now_ns_);
      if (ns <= 2 * stall.usual_doubtful_ns) return;
    }
    options_.on_long_wait(
        {stall.task, stall.start_ns, stall.until_ns, is_over, !std::exchange(stall.was_noticed, true), stall.reason});
  }

  StallWatchOptions options_;
  ReasonDecoder decoder_;
  std::unordered_map<TaskId, WatchedTask> tasks_;
  std::unordered_map<std::int32_t, TaskId> by_pid_;  // its main thread, or else any
  OwnerTable owners_;
  std::size_t most_owners_ = 0;
  std::vector<TaskId> exited_;
  // These two hold what has come since the last judgement.
  Ledger ledger_;
  DiskUsers disks_;
  std::vector<std::pair<const ThreadHistory*, Piece>> requests_;  // during a judgement
  OpenStalls open_;
  StallHabits remote_habits_;
  StallHabits doubtful_habits_;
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
