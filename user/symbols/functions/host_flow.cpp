#include "symbols/functions/host_flow.hpp"

#include <algorithm>
#include <utility>

namespace waitscope {

HostFlow::HostFlow(CodeGraph& graph, const std::vector<CodeExtent>& extents) {
  for (const CodeExtent& extent : extents) pieces_.push_back(&graph.piece(extent));
  if (pieces_.empty() || std::ranges::any_of(pieces_, [](const CodePiece* it) { return !it->fault.empty(); })) return;
  const InstructionSet::Conventions& conventions = graph.file().instructions().conventions;
  const auto middle_frame = graph.file().frame_at(pieces_[0]->code[pieces_[0]->code.size() / 2].address);
  const std::uint8_t frame_base = middle_frame ? middle_frame->base : conventions.stack_register;
  CodePieces in_order = pieces_;
  std::ranges::sort(in_order, {}, &CodePiece::extent);
  for (const CodePiece* piece : in_order) {
    for (const Instruction& step : piece->code) {
      const bool is_spill = step.base == conventions.stack_register || step.base == frame_base;
      const bool has_effect = step.flow == Instruction::Flow::next
                                  ? step.access == Instruction::Access::store && !is_spill
                                  : step.flow != Instruction::Flow::jump && step.flow != Instruction::Flow::ret;
      nodes_.push_back({.step = &step,
                        .has_effect = has_effect,
                        .resumes_unwinding = step.flow == Instruction::Flow::call && graph.resumes_unwinding(step)});
    }
  }
  start_ = node_at(extents[0].start).value_or(0);

  std::vector<std::uint32_t> blind_jumps;
  link_jumps(graph, blind_jumps);
  link_falls(graph);
  has_blind_jumps_ = !blind_jumps.empty();
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    if (at != start_ && nodes_[at].previous.empty() && !nodes_[at].step->is_padding) handlers_.push_back(at);
  }
  // Where a jump's targets are unknown, they are taken to be all that nothing else leads to.
  for (const std::uint32_t jump : blind_jumps) {
    for (const std::uint32_t target : handlers_) link(jump, target);
  }
  if (has_blind_jumps_) handlers_.clear();
}

std::optional<std::uint32_t> HostFlow::node_at(std::uint64_t address) const {
  const auto found = std::ranges::lower_bound(nodes_, address, {}, [](const Node& it) { return it.step->address; });
  if (found == nodes_.end() || found->step->address != address) return {};
  return static_cast<std::uint32_t>(found - nodes_.begin());
}

const CodePiece* HostFlow::piece_at(std::uint64_t address) const {
  const auto found = std::ranges::find_if(pieces_, [&](const CodePiece* it) { return it->extent.holds(address); });
  return found != pieces_.end() ? *found : nullptr;
}

bool HostFlow::is_straight(std::uint64_t address) const {
  const auto node = node_at(address);
  return node && !nodes_[*node].is_target && !has_blind_jumps_;
}

void HostFlow::link(std::uint32_t from, std::uint32_t to) {
  nodes_[from].next.push_back(to);
  nodes_[to].previous.push_back(from);
}

void HostFlow::link_jumps(CodeGraph& graph, std::vector<std::uint32_t>& blind_jumps) {
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    const Instruction& step = *nodes_[at].step;
    std::vector<std::uint64_t> targets;
    if (step.jumps_directly()) targets.push_back(step.target);
    if (step.flow == Instruction::Flow::indirect_jump) {
      const CodePiece& piece = *piece_at(step.address);
      targets = graph.table_targets(piece, step, pieces_);
      nodes_[at].leaves = targets.empty();
      if (targets.empty() && graph.stays_inside(piece, step)) blind_jumps.push_back(at);
    }
    for (const std::uint64_t target : targets) {
      if (const auto node = node_at(target)) {
        link(at, *node);
        nodes_[*node].is_target = true;
      } else {
        nodes_[at].leaves = nodes_[at].has_effect = true;
      }
    }
  }
}

// What follows a call that does not return is another block, which some jump leads to.
void HostFlow::link_falls(CodeGraph& graph) {
  for (std::uint32_t at = 0; at + 1 < nodes_.size(); ++at) {
    const Node& node = nodes_[at];
    if (!node.step->falls_through() || nodes_[at + 1].step->address != node.step->end()) continue;
    if (node.step->is_padding && node.previous.empty() && at != start_) continue;
    if (node.step->flow == Instruction::Flow::call) {
      std::uint32_t after = at + 1;
      while (after + 1 < nodes_.size() && nodes_[after].step->is_padding && !nodes_[after].is_target) ++after;
      if (graph.never_returns(*node.step, nodes_[after].is_target)) continue;
    }
    link(at, at + 1);
  }
}

HostFlow::Marks HostFlow::reach(std::vector<std::uint32_t> roots, std::uint32_t barrier,
                                std::vector<std::uint32_t> Node::* edges) const {
  Marks marks(nodes_.size());
  while (!roots.empty()) {
    const std::uint32_t at = roots.back();
    roots.pop_back();
    if (at == barrier || marks[at] != 0) continue;
    marks[at] = 1;
    roots.insert(roots.end(), (nodes_[at].*edges).begin(), (nodes_[at].*edges).end());
  }
  return marks;
}

// Compilers merge the blocks that report the same error.
bool HostFlow::is_dead_end(std::uint32_t node) const {
  while (nodes_[node].step->flow == Instruction::Flow::next && !nodes_[node].next.empty()) ++node;
  const Instruction::Flow flow = nodes_[node].step->flow;
  return nodes_[node].next.empty() && (flow == Instruction::Flow::call || flow == Instruction::Flow::halt);
}

// The region is what lies between the entry and the copy's effects.
std::optional<HostFlow::Marks> HostFlow::region_of(const Marks& own, std::uint32_t entry) const {
  const Marks without_entry = reach({start_}, entry, &Node::next);
  const Marks after_entry = reach(nodes_[entry].next, entry, &Node::next);
  std::uint32_t block_start = entry;
  while (block_start > 0 && !nodes_[block_start].is_target &&
         nodes_[block_start - 1].step->flow == Instruction::Flow::next)
    --block_start;
  std::uint32_t block_end = entry + 1;
  while (block_end < nodes_.size() && !nodes_[block_end].is_target &&
         nodes_[block_end - 1].step->flow == Instruction::Flow::next)
    ++block_end;

  std::vector<std::uint32_t> effects;
  bool is_in_block = true;
  bool has_code = false;
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    if (own[at] == 0 || nodes_[at].step->is_padding) continue;
    const bool is_near = at >= block_start && at < block_end;
    is_in_block &= is_near || own[at] == shared_mark;
    has_code = true;
    if (!nodes_[at].has_effect || (is_near && at < entry)) continue;
    if (without_entry[at] != 0 && own[at] == own_mark && !is_dead_end(at)) return {};  // there is a second way in
    if (at == entry || after_entry[at] != 0) effects.push_back(at);
  }
  // Without an effect, nothing shows that scattered code runs once for each call.
  if (!has_code || (effects.empty() && !is_in_block)) return {};

  Marks region = reach(effects, entry, &Node::previous);
  for (std::uint32_t at = 0; at < nodes_.size(); ++at)
    region[at] = at == entry || (region[at] != 0 && after_entry[at] != 0);
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    const Node& node = nodes_[at];
    if (region[at] == 0) continue;
    if (own[at] == 0 && node.has_effect && node.step->flow != Instruction::Flow::next) return {};
    // It may be the copy's loop or its host's.
    if (std::ranges::count(node.next, entry) != 0) return {};
    // The copy's last loads and sums belong to it.
    for (std::uint32_t last : node.next) {
      while (region[last] == 0 && own[last] != 0 && without_entry[last] == 0 && last + 1 != entry &&
             nodes_[last].step->flow == Instruction::Flow::next && nodes_[last].next.size() == 1 &&
             !nodes_[last + 1].is_target) {
        region[last++] = 1;
      }
    }
  }
  return region;
}

// Where a compiler has merged the ends of two copies, one of them jumps into the other for the rest of its work.
bool HostFlow::joins_sibling(const CopyCode& copy, const Marks& own, std::uint32_t exit, bool has_effects) const {
  if (own[exit] != 0 && nodes_[exit].step->flow == Instruction::Flow::jump && !nodes_[exit].leaves)
    exit = nodes_[exit].next[0];
  const std::uint64_t address = nodes_[exit].step->address;
  if (!nodes_[exit].is_target || own[exit] != 0 || nodes_[exit].step->flow == Instruction::Flow::ret) return false;
  if (std::ranges::count(copy.sibling_entries, address) != 0) return !has_effects;
  while (!nodes_[exit].has_effect && nodes_[exit].next.size() == 1 &&
         nodes_[exit].step->flow == Instruction::Flow::next) {
    if (std::ranges::count(copy.sibling_entries, nodes_[++exit].step->address) != 0) return false;
  }
  const auto holds = [&](const CodeExtent& extent) { return extent.holds(nodes_[exit].step->address); };
  return nodes_[exit].has_effect && std::ranges::any_of(copy.siblings, holds);
}

// The entry may head a loop of the copy. It is then the copy's decisions alone that repeat it, or do not.
bool HostFlow::enters_own_loop(const Marks& own, const Marks& region, std::uint32_t entry) const {
  bool repeats = false;
  bool goes_on = false;
  Marks seen = region;
  std::vector<std::uint32_t> pending;
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    if (region[at] != 0) pending.push_back(at);
  }
  while (!pending.empty()) {
    const Node& node = nodes_[pending.back()];
    const bool is_hosts = own[pending.back()] == 0;
    pending.pop_back();
    if ((is_hosts && node.next.size() > 1) || node.leaves || node.step->flow == Instruction::Flow::ret) {
      goes_on = true;
      continue;
    }
    for (const std::uint32_t next : node.next) {
      repeats |= next == entry;
      if (next == entry && !is_hosts && node.step->flow == Instruction::Flow::jump) return true;
      if (std::exchange(seen[next], 1) == 0) pending.push_back(next);
    }
  }
  return repeats && goes_on;
}

// Where its host's loop is unrolled, one copy stands for several calls. Its first effect then comes again, and not in a
// loop of its own. A macro may look the same, but then GCC does not mark a second entry.
bool HostFlow::is_unrolled(const CopyCode& copy, const Marks& own, const Marks& region, std::uint32_t entry) const {
  std::optional<std::uint32_t> first;
  for (std::uint32_t at = entry, count = 0; region[at] != 0 && count < nodes_.size();
       at = nodes_[at].next[0], ++count) {
    if (own[at] != 0 && (!first || nodes_[at].has_effect)) first = at;
    if ((own[at] != 0 && nodes_[at].has_effect) || nodes_[at].next.size() != 1) break;
  }
  if (!first) return false;
  const Instruction& original = *nodes_[*first].step;
  const Marks later = reach(nodes_[*first].next, entry, &Node::next);
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    const Instruction& step = *nodes_[at].step;
    if (own[at] == 0 || later[at] == 0 || at == *first || step.flow != original.flow || step.access != original.access)
      continue;
    const bool is_alike = step.flow == Instruction::Flow::next
                              ? step.operation == original.operation
                              : step.flow != Instruction::Flow::call || step.target == original.target;
    if (is_alike && copy.have_one_source(original.address, step.address) &&
        reach(nodes_[at].next, entry, &Node::next)[at] == 0) {
      return !copy.has_stated_entry || std::ranges::any_of(copy.entry_marks(), [&](std::uint64_t mark) {
        const auto marked = node_at(mark);
        return marked && *marked != entry && (region[*marked] != 0 || own[*marked] != 0);
      });
    }
  }
  return false;
}

std::optional<CopyBounds> HostFlow::bound(const CopyCode& copy, std::uint64_t entry_address,
                                          bool exit_sees_stores) const {
  const auto entry = node_at(entry_address);
  if (!entry || nodes_[*entry].step->flow == Instruction::Flow::ret) return {};
  Marks own(nodes_.size());
  for (const char mark : {shared_mark, own_mark}) {
    for (const CodeExtent& extent : mark == own_mark ? copy.extents : copy.shared) {
      const auto first = node_at(extent.start);
      if (!first) return {};
      for (std::uint32_t at = *first; at < nodes_.size() && nodes_[at].step->address < extent.end; ++at) own[at] = mark;
    }
  }
  // Clang gives the end of a handler to the last destructor in it.
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    if (nodes_[at].resumes_unwinding) own[at] = 0;
  }
  const auto region = region_of(own, *entry);
  if (!region || is_unrolled(copy, own, *region, *entry)) return {};
  if (enters_own_loop(own, *region, *entry)) return {};

  bool may_throw = false;
  bool has_effects = false;
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    may_throw |= (*region)[at] != 0 && nodes_[at].step->flow == Instruction::Flow::call;
    has_effects |= (*region)[at] != 0 && nodes_[at].has_effect;
  }
  const Marks after_catch = reach(may_throw ? handlers_ : std::vector<std::uint32_t>(), *entry, &Node::next);
  CopyBounds bounds{nodes_[*entry].step};
  for (std::uint32_t at = 0; at < nodes_.size(); ++at) {
    const Node& node = nodes_[at];
    if ((*region)[at] == 0) continue;
    if (node.leaves && node.step->target == 0) return {};
    if (node.leaves) bounds.tail_calls.push_back(node.step->target);
    for (const std::uint32_t next : node.next) {
      if ((*region)[next] != 0) continue;
      if (joins_sibling(copy, own, next, has_effects)) return {};
      // Where a handler joins the way out, a call that threw would seem to return. The exit then comes a step earlier.
      const bool is_early = after_catch[next] != 0;
      const bool is_last = node.step->flow == Instruction::Flow::jump ||
                           (node.step->flow == Instruction::Flow::next && !(node.has_effect && exit_sees_stores));
      if (is_early && (!is_last || at == *entry || after_catch[at] != 0)) return {};
      const Instruction* exit = nodes_[is_early ? at : next].step;
      if (std::ranges::count(bounds.exits, exit) == 0) bounds.exits.push_back(exit);
    }
  }
  return bounds;
}

}  // namespace waitscope
