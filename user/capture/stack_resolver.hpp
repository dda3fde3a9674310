#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "bpf/stack_records.h"
#include "capture/frame_rules.hpp"
#include "capture/options.hpp"
#include "model/stack.hpp"
#include "symbols/symbols.hpp"

namespace waitscope {

/// Knows which stack each of the probes' ids stands for. It finishes the walks that they hand over, and teaches them
/// the rules that this took.
class StackResolver {
 public:
  StackResolver(const CaptureOptions& options, int rules_fd);

  Symbols& symbols() { return symbols_; }

  /// Returns whether the record was sound.
  bool define(std::span<const std::byte> record);
  /// For a thread that was off the CPU before the start. Its memory is read while it runs on, or sleeps on.
  void define_found(const stack_record& record);
  /// Null for an id that is unknown.
  const Stack* find(std::uint64_t id) const;

  // When there are too many ids, or their addresses have other names: call `retire_all`, have the probes make new ones,
  // `keep` those that threads hold, take in whatever has been counted or sent, and `drop_retired`.
  bool needs_new_ids() const;
  void retire_all();
  void keep(std::uint64_t id);
  void drop_retired() { retired_ = {}; }

 private:
  void resolve(const stack_record& record, std::span<const __u64> user_frames, std::span<const std::byte> copy);
  /// Valid until the next call.
  std::span<const std::byte> read_live_stack(const stack_record& record);
  Unwound finish_walk(const stack_record& record, std::span<const std::byte> copy);
  void teach_rules(const stack_record& record, std::span<const std::byte> copy, std::span<const CodeAddress> addresses);
  void add_kernel_frames(const stack_record& record, std::vector<Frame>& frames);

  std::function<void()> before_naming_;
  Symbols symbols_;
  std::optional<FrameRules> rules_;  // absent if every stack is copied
  StackTable table_;
  std::unordered_map<std::uint64_t, StackRef> stacks_;
  std::unordered_map<std::uint64_t, StackRef> retired_;
  std::size_t kept_ = 0;
  std::uint64_t renamings_ = 0;  // that the ids allow for
  std::vector<std::byte> memory_;
};

}  // namespace waitscope
