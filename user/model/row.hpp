#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abi/syscall.hpp"
#include "model/causes.hpp"
#include "model/function_call.hpp"
#include "model/histogram.hpp"
#include "model/limit.hpp"
#include "model/task.hpp"

namespace waitscope {

enum class GroupKey : std::uint8_t { process, thread, comm, cgroup, cpu, syscall, function, field };
inline constexpr auto group_key_names =
    std::to_array<std::string_view>({"process", "thread", "comm", "cgroup", "cpu", "syscall", "function", "field"});

/// What `--by` asks for. No keys is `none`.
struct Grouping {
  std::vector<GroupKey> keys;
  bool names_programs = false;  // `comm` is the name of a thread's process, not its own

  bool has(GroupKey key) const;
  // Which fields a key then holds. A thread has a tid, a pid and its name; a process has a pid and its main
  // thread's name.
  bool has_tid() const { return has(GroupKey::thread); }
  bool has_pid() const { return has(GroupKey::thread) || has(GroupKey::process); }
  bool has_thread_comm() const { return has(GroupKey::thread) || (has(GroupKey::comm) && !names_programs); }
  bool has_comm() const { return has_pid() || has(GroupKey::comm); }

  bool operator==(const Grouping&) const = default;
};

/// A field is unset if the grouping does not call for it, and also, to be shown as null, if it is not known.
struct RowKey {
  bool overflow = false;
  std::optional<std::int32_t> pid;
  std::optional<std::int32_t> tid;
  std::optional<std::string> comm;
  std::optional<std::string> cgroup;
  std::optional<std::uint32_t> cpu;
  std::optional<Syscall> syscall;
  std::optional<std::string> function;
  std::vector<CallField> fields;  // in the order of the flags

  auto operator<=>(const RowKey&) const = default;
};

RowKey make_key(const Grouping& by, const Task& task, std::optional<std::uint32_t> cpu,
                std::optional<Syscall> call = std::nullopt);

/// Indexed by thread_state.
using StateTimes = std::array<std::uint64_t, STATE_COUNT>;
inline constexpr auto state_names =
    std::to_array<std::string_view>({"running", "waiting", "blocked", "asleep", "unknown"});

/// The processes of one name in one cgroup, and how long they held a CPU that the row's threads waited for.
struct Culprit {
  std::string comm;
  std::optional<std::string> cgroup;
  std::optional<std::int32_t> pid;   // null for several, or one outside our pid namespace
  std::optional<std::uint32_t> cpu;  // null for several
  std::uint64_t ns = 0;
  std::uint64_t scope_ns = 0;   // the part of that for which they were in a scope of CMD, pids or names
  std::uint64_t credit_ns = 0;  // in a full list, the most that it may have had before it got its place
  struct standing standing{};   // that of the heaviest part

  bool operator==(const Culprit&) const = default;
};

/// What a remedy must know of those who wait. Empty strings are unknown.
struct Waiter {
  std::string program;  // the name of its process
  std::string cgroup;
  struct standing standing{};
  std::uint64_t lead_ns = 0;  // by how much it outweighs the others of its row

  bool operator==(const Waiter&) const = default;
};

Waiter waiter_of(const Task& task, std::uint64_t waited_ns = 0);

struct LimitShare {
  Limit limit;
  std::uint64_t ns = 0;
  std::uint64_t credit_ns = 0;  // as a culprit's

  bool operator==(const LimitShare&) const = default;
};

/// The totals of waits or of calls under one key.
struct Row {
  /// Past this many culprits or limits, the lightest are dropped. Their time stays in `cause_ns`.
  static constexpr std::size_t max_listed = 64;

  Histogram histogram;
  /// For waits: all the time of the row's threads, so waiting exceeds the histogram's sum by the waits that were
  /// under way at either end. For calls: the histogram's sum, split.
  StateTimes time_ns{};

  CauseTimes cause_ns{};                 // adds up to the histogram's sum
  std::vector<Culprit> culprits;         // heaviest first
  std::vector<LimitShare> throttled_by;  // heaviest first
  Waiter waiter;                         // the one with most of the time waited, if any has

  std::uint64_t errors = 0;
  std::uint64_t restarts = 0;
  std::map<std::uint32_t, std::uint64_t> errnos;  // in the overflow row it may fall short of `errors`

  /// For functions: the histogram's sum by reason, with REASON_COUNT entries. It is empty in other rows.
  std::vector<std::uint64_t> reasons_ns;
  std::uint64_t never_returned = 0;  // these two are not in the histogram; see FunctionCall::Outcome
  std::uint64_t untimed = 0;
  std::uint64_t instants = 0;  // these are, with no length

  bool partial = false;  // some of what belongs to its key may be in the overflow row

  void add_culprit(const Culprit& culprit);
  void add_waiter(const Waiter& other);
  void add_limit(const LimitShare& share);
  /// Counts calls that returned this errno or restart code; 0 is success.
  void add_error_code(std::uint32_t code, std::uint64_t count);
  Row& operator+=(const Row& other);

  /// What is left of each cause once the culprits are listed. The rest of `sibling` counts in `other`.
  CauseTimes unlisted_ns() const;
  /// Running, waiting and blocked.
  std::uint64_t busy_ns() const { return time_ns[STATE_RUNNING] + time_ns[STATE_WAITING] + time_ns[STATE_BLOCKED]; }
  std::uint64_t all_ns() const { return busy_ns() + time_ns[STATE_ASLEEP] + time_ns[STATE_UNKNOWN]; }

  bool operator==(const Row&) const = default;
};

}  // namespace waitscope
