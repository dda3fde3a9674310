// Where the inlined copies in one function begin and end, by its control flow.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "symbols/functions/code_graph.hpp"

namespace waitscope {

struct CopyBounds {
  const Instruction* entry = nullptr;
  std::vector<const Instruction*> exits;
  std::vector<std::uint64_t> tail_calls;  // the targets of jumps by which the copy ends its host's call too
};

struct CopyCode {
  std::vector<CodeExtent> extents;
  std::vector<CodeExtent> shared;    // with other copies
  std::vector<CodeExtent> siblings;  // the function's other copies in this host
  std::vector<std::uint64_t> sibling_entries;
  bool has_stated_entry = false;
  /// See `entry_marks_near`.
  std::function<std::vector<std::uint64_t>()> entry_marks;
  /// Whether two of its instructions were made of one place in the source.
  std::function<bool(std::uint64_t, std::uint64_t)> have_one_source;
};

class HostFlow {
 public:
  /// The first extent starts at the function's entry.
  HostFlow(CodeGraph& graph, const std::vector<CodeExtent>& extents);

  /// Null unless each run of the copy passes `entry` once, and then one of the exits, with none of its host's calls
  /// or decisions between. With `exit_sees_stores`, no exit comes before a store of the copy.
  std::optional<CopyBounds> bound(const CopyCode& copy, std::uint64_t entry, bool exit_sees_stores) const;

  const CodePiece* piece_at(std::uint64_t address) const;
  /// Whether only the instruction before it leads there.
  bool is_straight(std::uint64_t address) const;

 private:
  using Marks = std::vector<char>;  // for each node
  static constexpr char own_mark = 1, shared_mark = 2;
  struct Node {
    const Instruction* step = nullptr;
    std::vector<std::uint32_t> next;
    std::vector<std::uint32_t> previous;
    bool is_target = false;
    bool leaves = false;  // the function, or for somewhere unknown
    /// A call, a decision or a store. A compiler moves all else freely, and it takes next to no time.
    bool has_effect = false;
    bool resumes_unwinding = false;
  };

  std::optional<std::uint32_t> node_at(std::uint64_t address) const;
  void link(std::uint32_t from, std::uint32_t to);
  void link_jumps(CodeGraph& graph, std::vector<std::uint32_t>& blind_jumps);
  void link_falls(CodeGraph& graph);
  /// Marks the roots and what they lead to, but never `barrier`.
  Marks reach(std::vector<std::uint32_t> roots, std::uint32_t barrier, std::vector<std::uint32_t> Node::* edges) const;
  std::optional<Marks> region_of(const Marks& own, std::uint32_t entry) const;
  bool is_dead_end(std::uint32_t node) const;
  bool joins_sibling(const CopyCode& copy, const Marks& own, std::uint32_t exit, bool has_effects) const;
  bool enters_own_loop(const Marks& own, const Marks& region, std::uint32_t entry) const;
  bool is_unrolled(const CopyCode& copy, const Marks& own, const Marks& region, std::uint32_t entry) const;

  CodePieces pieces_;
  std::vector<Node> nodes_;  // by address; none if any piece has a fault
  std::uint32_t start_ = 0;
  std::vector<std::uint32_t> handlers_;  // that only an exception leads to
  bool has_blind_jumps_ = false;
};

}  // namespace waitscope
