// Exits at the places that a function's calls return to.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "symbols/functions/site_slide.hpp"

namespace waitscope {

class LandingPlanner {
 public:
  /// No exit is moved in a function that holds one of `copy_starts`, where calls would no longer nest.
  LandingPlanner(CodeGraph& graph, const std::set<std::uint64_t>& copy_starts)
      : graph_(graph), copy_starts_(copy_starts) {}

  /// An `exit` after each direct call that is found of the function at `start`, or of one that jumps to it.
  std::vector<SiteDraft> after_calls(std::uint64_t start, const SiteDraft& exit);
  /// Exits to use instead of returns that the kernel steps over. There are none unless every call is a direct one in
  /// this file, and is followed by an instruction that is cheap to probe and that nothing else leads to.
  std::vector<SiteDraft> instead_of_returns(std::uint64_t start, const SiteDraft& exit);

 private:
  std::optional<SiteDraft> cheap_exit_after(const Instruction& call, SiteDraft exit);
  bool may_be_pointed_to(std::uint64_t address);

  CodeGraph& graph_;
  CodeFile& file_ = graph_.file();
  const std::set<std::uint64_t>& copy_starts_;
  std::uint64_t code_start_ = 0;
  std::vector<bool> pointed_to_;  // for each byte of code
};

}  // namespace waitscope
