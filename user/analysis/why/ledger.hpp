#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "model/reason_span.hpp"
#include "model/task.hpp"

namespace waitscope {

inline const std::string& program_of(const Task& task) {
  return task.process_comm.empty() ? task.comm : task.process_comm;
}

/// What many spans have in common.
struct Particulars {
  Obstacle on;
  std::uint64_t object = 0;
  StackRef stack;
  std::string behind_comm;
  std::string behind_cgroup;

  bool operator==(const Particulars&) const = default;
};

/// A ReasonSpan, as the ledger keeps it. Briefs that share their start and end make one group.
struct LedgerEntry {
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint64_t ns = 0;
  std::shared_ptr<const Particulars> particulars;  // never null
  std::int32_t behind_pid = 0;
  std::int32_t behind_tid = 0;
  std::uint32_t behind_ran_ns = 0;
  std::uint32_t count = 1;
  std::uint32_t identity = 0;  // in its history's `identities`
  std::uint32_t cpu = UINT32_MAX;
  ReasonSpan::Form form = ReasonSpan::Form::whole;
  Reason reason = Reason::unexplained;
  std::uint8_t state = STATE_UNKNOWN;
  bool is_unsure = false;
  bool is_inherited = false;
  bool is_in_loop = false;
  bool is_retry = false;
  bool goes_on = false;     // a timeout ended it, and the next sleep is the same stall
  bool is_claimed = false;  // by the innermost call that it lies in

  bool is_brief() const { return form == ReasonSpan::Form::brief; }
  bool is_told_sleep() const { return !is_brief() && (state == STATE_ASLEEP || state == STATE_BLOCKED); }
  bool is_under_way() const { return form == ReasonSpan::Form::under_way; }
};

/// All that is remembered of one thread.
struct ThreadHistory {
  std::vector<Task> identities;  // never empty; the last is the newest
  std::vector<LedgerEntry> entries;
  std::vector<LedgerEntry> samples;
  std::vector<std::pair<Reason, std::uint32_t>> exemplars;  // its whole stalls, as sorted places in `entries`
  std::int32_t creator_tid = 0;
  std::uint64_t counted_until_ns = 0;
  std::uint64_t stall_so_far_ns = 0;         // of one that goes on
  std::uint64_t first_call_ns = UINT64_MAX;  // the earliest start among its calls that have been counted

  const Task& task() const { return identities.back(); }
};

/// A part of a thread's time with one reason: `ns` somewhere from `from_ns` to `to_ns`.
struct Piece {
  Reason reason = Reason::unexplained;
  thread_state state = STATE_UNKNOWN;
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
  std::uint64_t ns = 0;
  std::uint64_t count = 1;
  const LedgerEntry* entry = nullptr;  // that it is cut from; null where nothing was told
  /// What describes it: that same entry, or for short spans and running time the nearest span or sample of its kind.
  const LedgerEntry* exemplar = nullptr;

  bool is_exact() const { return entry != nullptr && entry == exemplar && !entry->is_brief(); }
  const Particulars& particulars() const;
};

/// `ns` times `part` over `whole`; 0 if that is 0.
std::uint64_t scaled_time(std::uint64_t ns, std::uint64_t part, std::uint64_t whole);
/// Those that end after `from_ns`, and no later than `to_ns`.
std::span<const LedgerEntry> ending_within(const std::vector<LedgerEntry>& samples, std::uint64_t from_ns,
                                           std::uint64_t to_ns);

/// The recent past of all threads that a stream has told of.
class Ledger {
 public:
  using PieceVisitor = std::function<void(const Piece&)>;

  void add(const Task& task, const ReasonSpan& span);
  /// Comes between adding and asking. It draws the conclusions that take later spans.
  void prepare();

  /// With `is_busy`, the thread is known to have had work, so short idle sleeps near the edges are taken to lie
  /// outside.
  void for_each_piece(const ThreadHistory& thread, std::uint64_t from_ns, std::uint64_t to_ns, bool is_busy,
                      const PieceVisitor& visit) const;
  /// Only what is known to lie in the window, and off a CPU: no share of a sum that reaches beyond it.
  void for_each_told(const ThreadHistory& thread, std::uint64_t from_ns, std::uint64_t to_ns,
                     const PieceVisitor& visit) const;
  /// For time that the thread is known to have spent on a CPU.
  void for_each_run(const ThreadHistory& thread, const Piece& run, const PieceVisitor& visit) const;
  /// The thread that an entry names or, if it names a process, the one there that was busiest. Null if it is unknown.
  const ThreadHistory* behind(const ThreadHistory& asker, const LedgerEntry& entry, std::uint64_t from_ns,
                              std::uint64_t to_ns) const;
  const ThreadHistory* thread_at(std::int32_t tid, std::uint64_t time_ns) const;
  /// The command line of a process at some time; null if none was told.
  const std::string* command_of(std::int32_t pid, std::uint64_t time_ns) const;

  std::map<TaskId, ThreadHistory>& threads() { return threads_; }
  const std::map<TaskId, ThreadHistory>& threads() const { return threads_; }

  bool is_full() const { return size_ >= capacity; }
  /// About half of the entries end before this time.
  std::uint64_t middle_ns() const;
  /// Of what has been counted, keeps the longest spans and some samples, and adds up the rest.
  void blur_counted();
  /// The same, for whoever counts by windows and not by threads.
  void blur_before(std::uint64_t until_ns);

 private:
  static constexpr std::size_t capacity = 160'000;

  std::shared_ptr<const Particulars> intern(const ReasonSpan& span);
  void for_each_wait(const Piece& wait, const PieceVisitor& visit) const;
  void refine(const ThreadHistory& thread, Piece piece, const PieceVisitor& visit) const;
  void settle_unsure(ThreadHistory& thread);

  std::map<TaskId, ThreadHistory> threads_;
  std::unordered_multimap<std::int32_t, const ThreadHistory*> by_tid_;
  std::unordered_map<std::int32_t, std::vector<const ThreadHistory*>> by_pid_;  // the busiest few
  std::map<std::uint32_t, std::vector<LedgerEntry>> interrupts_;                // samples, by CPU
  std::map<std::pair<std::int32_t, std::uint64_t>, std::string> commands_;      // by pid and time
  std::unordered_map<std::uint64_t, std::shared_ptr<const Particulars>> particulars_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const Particulars>> locks_;  // by object
  std::size_t size_ = 0;
};

}  // namespace waitscope
