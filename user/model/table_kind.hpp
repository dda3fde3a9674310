// The kinds of table that a snapshot can be. Flags, views and findings ask these, not which kind they have.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "model/row.hpp"

namespace waitscope {

struct TableKind {
  std::string_view key;         // in JSON and CSV
  std::string_view slow_key;    // likewise, of one span above --slower
  std::string_view noun;        // what a row counts
  std::string_view tab;         // in `top`
  std::string_view traced;      // "Tracing ..."
  std::string_view time_title;  // above a histogram's bars
  std::string_view usual_sort;
  GroupKey usual_key;
  std::span<const GroupKey> fine_keys;  // from which `top` regroups; finer would overflow a large machine's rows
  bool has_causes = false;     // it counts waits for a CPU: rows have causes and culprits, and some are pending
  bool has_calls = false;      // it counts syscalls: rows have errors, and some calls are unreturned
  bool has_functions = false;  // it counts calls of functions: rows have reasons, and some calls are unreturned
};

inline constexpr std::array fine_wait_keys{GroupKey::thread, GroupKey::cgroup};
inline constexpr TableKind wait_table{.key = "sched",
                                      .slow_key = "slow_wait",
                                      .noun = "wait",
                                      .tab = "waits",
                                      .traced = "waits for a CPU",
                                      .time_title = "share of the time waited",
                                      .usual_sort = "total",
                                      .usual_key = GroupKey::comm,
                                      .fine_keys = fine_wait_keys,
                                      .has_causes = true};

inline constexpr std::array fine_call_keys{GroupKey::process, GroupKey::cgroup, GroupKey::syscall};
inline constexpr TableKind call_table{.key = "syscalls",
                                      .slow_key = "slow_call",
                                      .noun = "call",
                                      .tab = "syscalls",
                                      .traced = "syscalls",
                                      .time_title = "share of the time in calls",
                                      .usual_sort = "busy",
                                      .usual_key = GroupKey::syscall,
                                      .fine_keys = fine_call_keys,
                                      .has_calls = true};

inline constexpr TableKind function_table{.key = "functions",
                                          .slow_key = "slow_function",
                                          .noun = "call",
                                          .traced = "functions",
                                          .time_title = "share of the time in calls",
                                          .usual_sort = "total",
                                          .usual_key = GroupKey::function,
                                          .has_functions = true};

}  // namespace waitscope
