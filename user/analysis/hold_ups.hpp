#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/sleep.hpp"
#include "model/sleep_judge.hpp"

namespace waitscope {

/// Adds up the sleeps in which a thread was held up by its waker, as opposed to waiting for work.
class HoldUps {
 public:
  /// Past twice this many places, those with the shortest sleeps are dropped.
  static constexpr std::size_t max_places = 2048;

  void consider(const Sleep& sleep);
  /// Longest first, and without those whose total is noise.
  std::vector<HoldUp> ranked() const;

 private:
  /// The process's name, the state, the stack's hash or 0, and the call.
  using Place = std::tuple<std::string, thread_state, std::uint64_t, std::optional<Syscall>>;

  void drop_shortest();

  std::map<Place, HoldUp> places_;
  SleepJudge judge_;
};

}  // namespace waitscope
