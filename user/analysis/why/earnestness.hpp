// Whether a stall is meant. A long poll, a standby's wait for its lock and an outage look alike in the one who waits.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "analysis/why/ledger.hpp"
#include "model/chain.hpp"

namespace waitscope {

enum class Earnestness : std::uint8_t {
  earnest,    // it leads to somebody who is held up or asleep over it, or it is of a kind that nobody chooses
  doubtful,   // the peer runs, perhaps for others; or the lock's holder is idle or unknown
  remote,     // it leads off this machine
  long_poll,  // the peer had no work
};

/// For a piece of a stall that began at `start_ns`, in a stream that is silent about idle threads.
Earnestness earnestness_of(const Ledger& ledger, const Piece& piece, const Chain& chain, std::uint64_t start_ns);

/// How long each cgroup's doubtful stalls on each obstacle have lately been.
class StallHabits {
 public:
  /// 0 if it has had none for an hour.
  std::uint64_t longest_ns(const std::string& cgroup, const Obstacle& on, std::uint64_t now_ns) const;
  void note(const std::string& cgroup, const Obstacle& on, std::uint64_t ns, std::uint64_t now_ns);

 private:
  struct Habit {
    std::uint64_t longest_ns = 0;
    std::uint64_t until_ns = 0;
  };

  std::map<std::pair<std::string, std::string>, Habit> habits_;
};

}  // namespace waitscope
