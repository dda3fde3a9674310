#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/stack_profile.hpp"
#include "views/terminal_style.hpp"

// Each output of a profile. They are written in pieces, since the text of a profile far outweighs it.

namespace waitscope {

struct StackViewOptions {
  Grouping by{{GroupKey::comm}};  // of thread, process, comm and cgroup
  std::size_t top = 0;            // stacks in text; 0 leaves it to the view
  TerminalStyle style;
};

using WritePiece = std::function<void(std::string_view)>;

void stacks_text(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write);
void stacks_json(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write);
void stacks_csv(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write);
void stacks_folded(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write);
/// Gzipped. It keeps every thread apart, by labels, which pprof groups itself.
void stacks_pprof(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write);
void stacks_flame_graph(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write);

/// Why stacks are cut or missing, and what to do: a sentence for each reason, safe for a terminal.
std::vector<std::string> stack_notes(const StackProfile& profile);

}  // namespace waitscope
