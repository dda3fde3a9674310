#pragma once

#include <string>
#include <vector>

#include "model/causes.hpp"
#include "model/chain.hpp"

namespace waitscope {

/// Something that deserves the reader's attention. The sentences are safe to print, and all but `text` may be empty.
struct Finding {
  Cause cause = Cause::unknown;
  std::string text;
  std::string limit;  // the quota behind `throttled`
  std::string remedy{entry_of(cause).remedy};
  std::string ruled_out;

  // Of a finding about stalls.
  std::optional<Reason> reason;
  std::uint64_t ns = 0;
  std::string on;         // raw bytes
  std::string on_cgroup;  // if that is a cgroup's limit
  Chain chain;
  std::vector<std::string> steps;  // a sentence for each link of the chain, to follow `text`

  void set_obstacle(Reason of, const Obstacle& obstacle) {
    on = obstacle_text(of, obstacle);
    on_cgroup = obstacles_cgroup(of, obstacle);
  }
  std::string_view key() const { return reason ? entry_of(*reason).key : entry_of(cause).key; }
  /// With the steps, so that it names the culprit.
  std::string whole_text() const {
    std::string whole = text;
    for (const std::string& step : steps) whole += " " + step;
    return whole;
  }
};

struct Findings {
  /// Where a command's time went, and if the list is empty, what was not judged and what was ruled out.
  std::vector<std::string> summary;
  /// Gravest first.
  std::vector<Finding> list;
  /// The first is about the stall that a flight recording was saved for.
  bool leads_with_incident = false;
  /// All of the time was judged, and nothing was found.
  bool is_all_clear = false;
  /// Follows a list that explains little of the time.
  std::string unjudged;

  /// All but the list.
  std::vector<std::string> sentences() const {
    std::vector<std::string> all = summary;
    if (!unjudged.empty()) all.push_back(unjudged);
    return all;
  }
};

}  // namespace waitscope
