// Puts a site on an instruction. A probe costs a tenth as much where the kernel emulates the instruction.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "model/function_plan.hpp"
#include "symbols/functions/code_graph.hpp"

namespace waitscope {

/// A site that is not yet on an instruction. Its frame and steps are for the state before `step` runs.
struct SiteDraft {
  const Instruction* step = nullptr;
  site_role role = SITE_ENTRY;
  CodeFrame frame;
  std::vector<field_step> steps;
  std::uint32_t copy = 0;
  std::uint8_t flags = 0;
  std::uint32_t depth = 0;  // of the calls that begin or end at one place, the inner ones have more
  bool ends_frame = false;
  std::uint64_t landing = 0;
};

constexpr std::uint32_t innermost_site_depth = ~0U;

bool is_cheap_to_probe(const Instruction& step);
bool reads_memory(const std::vector<field_step>& steps);

/// Makes the steps give the same values at an instruction `distance` bytes on, where the stack pointer has changed.
void move_steps(std::vector<field_step>& steps, std::int64_t distance, std::uint8_t stack_register,
                std::int64_t stack_change);

/// Moves the site forward in its piece, to the first instruction that is cheap to probe, if it reads the same there.
/// It passes no access to memory but the stack's, so that the call keeps its page faults, unless it could not be probed
/// otherwise, or is a landing and the access is to a variable. `may_advance` is asked of each instruction that it would
/// pass. False if it cannot be probed.
bool slide_site(CodeFile& file, const CodePiece& piece, SiteDraft& site,
                const std::function<bool(const Instruction&)>& may_advance);

ProbeSite finish_site(CodeFile& file, SiteDraft site);

}  // namespace waitscope
