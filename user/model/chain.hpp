#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/reason_span.hpp"

namespace waitscope {

/// A thread behind a stall, and what it mostly did meanwhile. Names are raw bytes.
struct ChainLink {
  std::string comm;
  std::string program;              // the name of its process
  std::optional<std::int32_t> pid;  // null for several of that name, or if unknown
  std::optional<std::int32_t> tid;
  std::optional<std::string> cgroup;
  Reason reason = Reason::unexplained;
  Obstacle on;
  std::uint64_t ns = 0;  // the part of the stall that leads here
  StackRef stack;        // null if unknown
  /// It competed for the CPU or the device of the link before, and nothing more is told of it.
  bool is_rival = false;
  bool is_unsure = false;     // it slept, and the source shows nothing of what for
  bool closes_cycle = false;  // it is the victim or an earlier link again, and all of them still wait
};

/// Outward from the victim, who is not in it, unless a deadlock leads back there. Each link is the heaviest one.
using Chain = std::vector<ChainLink>;

inline bool ends_in_deadlock(const Chain& chain) { return !chain.empty() && chain.back().closes_cycle; }

/// Without parameters, template arguments and anonymous namespaces.
std::string short_symbol(std::string_view name);
/// "app < redis-server in shop/db-0/redis, running"; empty for an empty chain. It is safe to print.
std::string chain_text(const Chain& chain, const OwnerTable& owners);
/// OwnerTable::in_home of a link, unless the link before it has said the same.
std::string in_new_home(const ChainLink& link, const ChainLink* before, const OwnerTable& owners);
/// The innermost frames that say what the code is doing: "keysCommand < call < processCommand". It is safe to print.
std::string code_text(const Stack& stack);

}  // namespace waitscope
