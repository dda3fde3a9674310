#pragma once

#include <cstring>
#include <functional>
#include <unordered_map>
#include <vector>

#include "formats/import/importer.hpp"
#include "formats/import/sorter.hpp"
#include "formats/readers.hpp"
#include "model/stack.hpp"

namespace waitscope::import {

/// The bytes of a value without pointers, for a record.
template <typename Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// Takes such a value off the front of a record.
template <typename Value>
Value take_value(std::string_view& record) {
  Value value;
  std::memcpy(&value, &record.front(), sizeof(value));
  record.remove_prefix(sizeof(value));
  return value;
}

/// For files that hold their events out of order, or describe them only at the end. A reader adds them as it meets
/// them, each CPU's in order, and learns the facts meanwhile. Then they are played into an importer.
class Backlog {
 public:
  /// Of the different stacks in one file.
  static constexpr std::size_t max_stack_bytes = std::size_t{256} << 20U;
  using StackNumber = std::uint32_t;
  static constexpr StackNumber no_stack = 0;

  explicit Backlog(std::string name) : name_(std::move(name)) {}

  /// `cpu` may be no_cpu. The reader gets the parts back as one record.
  [[gnu::always_inline]] void add(std::uint64_t time_ns, std::uint32_t cpu, StackNumber stack, const auto&... parts) {
    if (cpu != no_cpu) {
      Cpu& known = cpu_at(cpu);
      if (known.is_blind) resume(cpu, time_ns);
      known.last_ns = std::max(known.last_ns.value_or(0), time_ns);
    }
    latest_ns_ = std::max(latest_ns_, time_ns);
    sorter_.add(time_ns, bytes_of(Head{cpu, stack}), parts...);
  }
  /// Past the limit it gives no_stack, and counts the loss.
  StackNumber keep_stack(const std::vector<Frame>& frames, StackCut cut);

  /// Events are missing between that CPU's last and its next. A count of 0 is one that the file does not give.
  void note_dropped(std::uint32_t cpu, std::uint64_t count);
  /// The same for every CPU that has had events.
  void note_missing(LossReason reason, std::uint64_t count);
  /// Each CPU's oldest events may have been overwritten, and each to another point.
  void note_late_start();
  bool has_events_on(std::uint32_t cpu) const { return cpu < cpus_.size() && cpus_[cpu].last_ns; }
  /// The counts that `note_dropped` was given.
  std::uint64_t dropped() const { return dropped_; }
  /// All up to the highest that has had an event.
  std::vector<CpuPlace> cpus() const;

  /// `at` has the time, the CPU and the stack. Returning false counts the record as bad.
  using Take = std::function<bool(Origin& at, std::string_view record)>;
  /// Once only. Ends the stream, and returns notes for the user.
  std::vector<std::string> play(Importer& importer, const ReadOptions& options, const Take& take);

 private:
  /// These stand in place of a stack, in a record that is no event.
  static constexpr StackNumber blind_mark = UINT32_MAX;
  static constexpr StackNumber resumed_mark = UINT32_MAX - 1;
  struct Head {
    std::uint32_t cpu;
    StackNumber stack;
  };
  struct Cpu {
    std::optional<std::uint64_t> last_ns;
    bool is_blind = false;
    std::uint64_t dropped = 0;
  };

  Cpu& cpu_at(std::uint32_t number) {
    if (number >= cpus_.size()) [[unlikely]] {
      check_cpu_limit(name_, number);
      cpus_.resize(std::size_t{number} + 1);
    }
    return cpus_[number];
  }
  void go_blind(std::uint32_t number);
  void resume(std::uint32_t number, std::uint64_t time_ns);

  std::string name_;
  Sorter sorter_;
  std::vector<Cpu> cpus_;
  std::uint64_t latest_ns_ = 0;
  std::uint64_t dropped_ = 0;
  Losses lost_;  // but for those of one CPU
  StackTable table_;
  std::vector<StackRef> stacks_{nullptr};
  std::unordered_map<const Stack*, StackNumber> stack_numbers_;
};

}  // namespace waitscope::import
