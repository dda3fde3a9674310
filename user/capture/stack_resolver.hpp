#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "bpf/stack_records.h"
#include "capture/frame_rules.hpp"
#include "capture/kernel_names.hpp"
#include "capture/options.hpp"
#include "model/stack.hpp"
#include "symbols/symbols.hpp"

struct probes_bpf;

namespace waitscope {

/// Knows which stack each of the probes' ids stands for. It finishes the walks that they hand over, and teaches them
/// the rules that this took.
class StackResolver {
 public:
  StackResolver(const CaptureOptions& options, probes_bpf& object);

  Symbols& symbols() { return symbols_; }

  /// Returns whether the record was sound.
  bool define(std::span<const std::byte> record);
  /// For a thread that was off the CPU before the start. Its memory is read while it runs on, or sleeps on.
  void define_found(const stack_record& record);
  /// Null for an id that is unknown.
  const Stack* find(std::uint64_t id) const;
  /// See Symbols::data_name.
  std::string data_name(pid_t pid, std::uint64_t time_ns, std::uint64_t address);
  /// What has cost names so far, a sentence each with its remedy.
  std::vector<std::string> warnings() const;
  /// What would name the runtimes' frames, for a recording, which has them as they were at first.
  std::vector<std::string> recording_notes();
  /// See Capture::name_late.
  Hindsight name_late();

  // When there are too many ids, or their addresses have other names: call `retire_all`, have the probes make new ones,
  // `keep` those that threads hold, take in whatever has been counted or sent, and `drop_retired`.
  bool needs_new_ids() const;
  void retire_all();
  void keep(std::uint64_t id);
  void drop_retired();

 private:
  void resolve(const stack_record& record, std::span<const __u64> user_frames, std::span<const std::byte> copy,
               const OtherStack& other);
  /// Valid until the next call.
  std::span<const std::byte> read_live_stack(const stack_record& record);
  Unwound finish_walk(const stack_record& record, std::span<const std::byte> copy, const OtherStack& other);
  void teach_rules(const stack_record& record, std::span<const std::byte> copy, std::span<const CodeAddress> addresses);
  void teach_dead_end(const stack_record& record);
  void add_kernel_frames(const stack_record& record, std::vector<Frame>& frames);

  std::function<void()> before_naming_;
  std::optional<Mapping> exec_notes_;  // only in an endless run
  Symbols symbols_;
  KernelNames kernel_names_;
  std::optional<FrameRules> rules_;  // absent if every stack is copied
  StackTable table_;
  std::unordered_map<std::uint64_t, StackRef> stacks_;
  std::unordered_map<std::uint64_t, StackRef> retired_;
  std::size_t kept_ = 0;
  std::size_t most_new_bytes_;  // of frames and stacks, between two changes of ids
  std::size_t kept_bytes_ = 0;
  bool has_met_outsider_ = false;
  std::uint64_t renamings_ = 0;  // that the ids allow for
  std::vector<std::byte> memory_;
};

}  // namespace waitscope
