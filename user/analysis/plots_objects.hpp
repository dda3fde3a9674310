#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "model/plots.hpp"

namespace waitscope {

/// Keeps the calls on the objects that had the slowest ones. Any object may yet become one of those, so it also keeps
/// those that were used last.
class ObjectLogs {
 public:
  ObjectLogs(std::size_t objects, std::size_t calls_each) : max_objects_(objects), calls_each_(calls_each) {}

  /// The call has an object.
  void add(std::int32_t pid, PlotThread thread, const FunctionCall& call);
  /// Fills the plots' objects. Call it once.
  void finish(Plots& plots);

 private:
  struct Entry {
    PlotObject object;
    std::uint64_t slowest_number = 0;
    std::uint64_t last_use = 0;
    bool is_kept = false;
  };

  void trim(Entry& entry);
  /// Slowest first.
  std::vector<Entry*> ranked();
  void drop_the_stale();

  std::size_t max_objects_;
  std::size_t calls_each_;
  std::map<std::pair<std::int32_t, std::uint64_t>, Entry> entries_;
  std::size_t held_calls_ = 0;
  std::uint64_t uses_ = 0;
  bool has_dropped_ = false;
};

}  // namespace waitscope
