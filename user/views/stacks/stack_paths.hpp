#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "views/stacks/stack_rows.hpp"

namespace waitscope {

/// A profile as a flame graph stacks it: each path is an owner, the labels of a stack, and a state in brackets.
class StackPaths {
 public:
  StackPaths(const StackProfile& profile, const Grouping& by);

  /// Each label of any path once, safe for a terminal, and sorted.
  const std::vector<std::string>& labels() const { return labels_; }

  /// A path is places in `labels`.
  using Visit = std::function<void(std::span<const std::uint32_t> path, thread_state state, std::uint64_t ns)>;
  /// In sorted order, with the rows that read the same added up.
  void for_each(const Visit& visit) const;

 private:
  struct Entry {
    const StackRow* row;
    std::uint32_t owner;
  };
  class Cursor;

  std::uint32_t place_of(std::string_view label) const;

  GroupedStacks grouped_;
  std::vector<Entry> entries_;
  std::vector<std::string> labels_;
  // Places in `labels_`.
  std::vector<std::uint32_t> frames_;  // by the frame's number
  std::array<std::uint32_t, STATE_COUNT> states_{};
  std::uint32_t cut_ = 0;
  std::uint32_t unknown_ = 0;
};

}  // namespace waitscope
