#pragma once

#include <array>
#include <deque>
#include <memory>
#include <set>
#include <unordered_map>

#include "capture/sources/reasons/sleep_reader.hpp"
#include "model/reason_events.hpp"

namespace waitscope {

/// Turns the probes' accounts into spans, each thread's in order and without overlap, and decides whom to follow.
///
/// The accounts of threads outside the scope are held back, for as long as there is room. They enter the stream only
/// if their process turns out to be behind a stall, so a recording tells nothing of bystanders.
class Bookkeeper {
 public:
  explicit Bookkeeper(Session& session);

  /// With `tells_all`, an open account is told even if it has no stall.
  void add(Account account, bool tells_all = false);
  void send(TaskId task, ReasonSpan& span);
  /// Takes note of who is behind a span of a followed process.
  void note_behind(std::int32_t pid, const ReasonSpan& span, bool is_in_call = false);
  /// Follows those who have been found behind stalls. Returns whether any was new.
  bool follow_more();
  void end_visit(std::uint64_t began_ns);
  /// Forgets the threads whose exits were lost.
  void keep_only(const std::vector<TaskId>& live);

  SleepReader sleeps;

 private:
  using BriefSums = std::array<__u64, BRIEF_SLOTS>;

  struct ThreadBook {
    std::uint64_t told_until_ns = 0;
    std::uint64_t briefs_since_ns = 0;
    std::unique_ptr<BriefSums> told;   // what visits have told of the sums since then
    std::unique_ptr<ReasonSpan> open;  // the sleep under way, if it is a stall
    std::uint64_t open_since_ns = 0;
    std::uint64_t read_at_ns = 0;    // when the reader last made `open`
    std::uint64_t timed_out_ns = 0;  // in its latest stalls, if nobody ended them
  };

  struct Followed {
    std::uint32_t hops = 0;
    std::uint64_t named_ns = 0;  // when it was last behind a stall; 0 once it has exited
  };

  /// A thread that has had no event has none of its own.
  std::uint64_t briefs_since_ns(const account_record& record) const {
    return std::max<std::uint64_t>(record.briefs.since_ns, session_.header.start_ns);
  }
  void tell(const Account& account, bool tells_all);
  void tell_briefs(const Account& account, ThreadBook& book);
  void tell_sleep(const Account& account, ThreadBook& book, bool tells_all);
  void tell_last(const Account& account, ThreadBook& book);
  void tell_span(const Account& account, ThreadBook& book, ReasonSpan& span);

  Session& session_;
  bool is_sparing_ = session_.options.endless;
  ReasonEncoder encoder_;
  std::unordered_map<TaskId, ThreadBook> books_;
  std::vector<TaskId> exited_;  // a visit that is under way may still tell of them
  std::set<TaskId> settled_;    // in a stall that only its frames show, so that visits pass over it
  std::deque<Account> held_back_;
  std::unordered_map<std::int32_t, Followed> followed_;  // by pid
  std::unordered_map<std::int32_t, std::uint32_t> to_follow_;
  std::uint64_t last_visit_ns_ = 0;
};

}  // namespace waitscope
