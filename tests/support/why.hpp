// The JSON of `waitscope why` as a consumer reads it, and the scenes of tests/stalls that it is run on.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/report.hpp"

namespace waitscope::test {

struct WhyLink {
  std::string comm;
  std::optional<std::int64_t> pid;
  std::string reason;
};

struct WhyFinding {
  std::string cause;
  std::string text;
  std::string on;
  std::string limit;
  std::string remedy;
  std::int64_t ns = 0;
  std::vector<WhyLink> chain;
};

struct WhyRow {
  Amounts time_ns;
  Amounts reasons_ns;
};

struct WhyStep {
  std::string command;
  std::string reason;
  std::string on;
  std::int64_t start_ns = 0;
  std::int64_t ns = 0;
};

struct WhyAnswer {
  std::int64_t duration_ns = 0;
  std::vector<WhyFinding> findings;
  std::vector<WhyRow> rows;
  std::vector<WhyStep> critical_path;
  /// The JSON without its stacks and buckets, for a failure to show.
  std::string digest;

  /// Over all rows.
  std::int64_t ns_in(const std::vector<std::string>& reasons) const;
  std::int64_t waiting_ns() const { return ns_in({"throttled", "idle", "own", "sibling", "other"}); }
  std::int64_t stalled_ns() const;
};

WhyAnswer parse_why(const std::string& text);

/// Fails the running test unless each row's reasons add up to its time, and under 5% of stalled time is unexplained.
void expect_all_time_explained(const WhyAnswer& answer);

struct SceneRun {
  WhyAnswer answer;
  /// What the scene told of itself, such as its `device`.
  std::map<std::string, std::string> told;

  /// Replaces each {NAME} with what was told.
  std::string filled(std::string text) const;
};

/// `tests/stalls/run SCENE -- WHY_ARGS`. Throws unless it ends well.
SceneRun run_scene(const Args& scene, const Args& why_args = {});

}  // namespace waitscope::test
