#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abi/event_fields.hpp"
#include "model/function_call.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {

struct Absence;

/// From this length on, a wait gets a slice that tells its cause, and an absence one that tells its stack.
inline constexpr std::uint64_t explained_wait_ns = 1'000'000;

/// Viewers group threads by process, so a thread whose process is not known stands for one.
inline std::int32_t viewed_pid(const Task& task) { return task.pid > 0 ? task.pid : task.tid; }

inline const std::string& viewed_process_name(const Task& task) {
  return task.tid == viewed_pid(task) || task.process_comm.empty() ? task.comm : task.process_comm;
}

/// Viewers order a name and an event of the same time as they please.
inline std::uint64_t just_before(std::uint64_t time_ns) { return time_ns > 0 ? time_ns - 1 : 0; }

enum class SliceKind : std::uint8_t { syscall, wait, loss, off_cpu, function, sample, typed };
inline constexpr auto slice_categories =
    std::to_array<std::string_view>({"syscall", "wait", "loss", "off_cpu", "function", "sample"});

/// The keys from `waiting_ns` follow thread_state, and those from `first_cause_ns` the table of causes.
enum class SliceKey : std::uint8_t {
  args,
  result,
  errno_name,
  interrupted,
  file,
  abi,
  waiting_ns,
  blocked_ns,
  asleep_ns,
  cause,
  culprit,
  culprit_pid,
  culprit_cgroup,
  culprit_cgroup_name,
  culprit_ns,
  throttled_by,
  throttled_by_name,
  cgroup_name,
  first_cause_ns,
  cpu = first_cause_ns + CAUSE_COUNT,
  stack,
  cut,
  count,
  named,  // it is not listed: the field has its own name
};
/// In the order of SliceKey.
std::span<const std::string_view> slice_keys();

/// JavaScript holds integers exactly up to here.
inline constexpr std::int64_t largest_exact_number = std::int64_t{1} << 53;

struct SliceField {
  enum class Type : std::uint8_t { number, text, flag, real };

  SliceKey key;
  Type type;
  std::int64_t number;    // a real one's are the bits of a finite double
  std::string_view text;  // raw bytes
  std::string_view name;  // likewise; of one whose key is `named`
};

/// A span as timeline viewers show it: a name, and fields that appear on a click.
struct ShownSlice {
  SliceKind kind;
  std::uint64_t start_ns;
  std::uint64_t end_ns;
  std::string_view name;  // raw bytes
  std::span<const SliceField> fields;
  std::string_view category;  // raw bytes; of a typed event, since the others go by their kind
};

/// A slice is valid until the next one is made, and no longer than what it is made from.
class SliceMaker {
 public:
  ShownSlice of_call(const Call& call);
  /// "waiting for backup", after the cause that has the largest share.
  ShownSlice of_wait(const Wait& wait, const Timeline& timeline);
  /// "off CPU in flush_log", after the innermost named frame outside the kernel and, if it can be, libc.
  ShownSlice of_absence(const Absence& absence);
  /// Its fields, then its stack. A sample has no length.
  ShownSlice of_typed(const Event& event, const TypedEvent& typed);
  /// Its fields, and what of its time was not running. A mark has no length, and tells it in a field.
  ShownSlice of_function(const FunctionCall& call, const Facts& facts, bool as_mark);
  /// It has no length.
  ShownSlice of_loss(const Event& event, const Loss& loss);

 private:
  void add(SliceKey key, std::string_view text) { fields_.push_back({key, SliceField::Type::text, 0, text}); }
  void add(SliceKey key, std::uint64_t number) {
    fields_.push_back({key, SliceField::Type::number, static_cast<std::int64_t>(number), {}});
  }
  /// Adds those that are not 0, under the keys from `first` on.
  template <typename Times>
  void add_times(SliceKey first, const Times& times_ns);
  void add_reading(std::string_view name, const FieldReading& reading);
  void add_stack(const Stack& stack);
  bool add_culprit(const Wait& wait, const Timeline& timeline);

  std::string name_;
  std::string args_;
  std::string errno_name_;
  std::string victims_name_;
  std::string culprits_name_;
  std::string limits_name_;
  Culprit culprit_;
  std::vector<SliceField> fields_;
  FieldReader reader_;
  std::deque<std::string> texts_;  // of named fields
};

}  // namespace waitscope
