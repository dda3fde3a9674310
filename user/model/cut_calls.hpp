#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "abi/syscall.hpp"
#include "model/task.hpp"

namespace waitscope {

/// The part within a trace of a call that reaches past its start or end. Only whole calls are in rows.
struct CutCall {
  Task task;
  std::optional<Syscall> call;  // null if no entry was seen and nothing else tells; the thread may be in none
  std::uint64_t blocked_ns = 0;
  std::uint64_t asleep_ns = 0;
  std::uint64_t ns = 0;       // in all states
  bool is_inherited = false;  // it began before the trace
  bool is_asleep = false;     // as the snapshot ends
  std::uint64_t threads = 1;  // in a list: those of its name that are in the same call
  std::string function;       // in a table of functions, in place of `call`
};

struct CutCalls {
  static constexpr std::size_t max_listed = 8;

  std::uint64_t count = 0;
  std::uint64_t blocked_ns = 0;
  std::uint64_t asleep_ns = 0;
  std::vector<CutCall> longest;  // longest first; one for each name and call, so that a pool of threads hides no other
  std::optional<CutCall> most_blocked;

  void add(const CutCall& call);
  CutCalls& operator+=(const CutCalls& other);

 private:
  void rank(CutCall call);
  void rank_by_blocking(const CutCall& call);
};

}  // namespace waitscope
