#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/why/code_tally.hpp"
#include "analysis/why/ledger.hpp"
#include "model/chain.hpp"

namespace waitscope {

/// What a piece waited on, also where no span describes it.
Obstacle obstacle_of(const Piece& piece);

/// All chains of a group of stalls, merged where they run through the same names, reasons and obstacles.
class ChainTree {
 public:
  /// Follows a piece of a thread's time to whoever is behind it.
  void add(const Ledger& ledger, const ThreadHistory& thread, const Piece& piece);
  void add(const ChainTree& other);

  /// The heaviest way through. It is empty if too little of `stalled_ns` leads to anybody.
  Chain heaviest(std::uint64_t stalled_ns) const;

 private:
  struct Walk;
  /// The program, the thread's name and cgroup, and what it did.
  using NodeKey = std::tuple<std::string, std::string, std::string, bool, Reason, Obstacle>;

  struct Node {
    NodeKey key;
    std::uint64_t ns = 0;
    std::map<std::pair<std::int32_t, std::int32_t>, std::uint64_t> ns_by_thread;  // pid and tid
    CodeTally code;
    std::uint64_t unsure_ns = 0;
    bool closes_cycle = false;
    std::vector<Node> next;
  };

  static Node& branch(Node& node, NodeKey key);
  static void merge(Node& node, const Node& other);

  Node root_;
};

}  // namespace waitscope
