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
  /// A stack's number; 0 for none.
  using StackNumber = std::uint32_t;

  explicit Backlog(std::string name) : name_(std::move(name)) {}

  /// `cpu` may be no_cpu. The reader gets `head` and `rest` back as one record.
  void add(std::uint64_t time_ns, std::uint32_t cpu, std::string_view head, std::string_view rest = {},
           StackNumber stack = 0);
  /// Past the limit it gives 0, and counts the loss.
  StackNumber keep_stack(const std::vector<Frame>& frames, StackCut cut);

  /// Events are missing between that CPU's last and its next. A count of 0 is one that the file does not give.
  void note_dropped(std::uint32_t cpu, std::uint64_t count);
  /// The same for every CPU that has had events.
  void note_missing(LossReason reason, std::uint64_t count);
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
  enum class Mark : std::uint32_t { event, blind, resumed };
  struct Head {
    Mark mark;
    std::uint32_t cpu;
    StackNumber stack;
  };
  struct Cpu {
    std::optional<std::uint64_t> last_ns;
    bool is_blind = false;
    std::uint64_t dropped = 0;
  };

  Cpu& cpu_at(std::uint32_t number);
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
