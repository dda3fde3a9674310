#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "model/snapshot.hpp"
#include "model/stall_totals.hpp"

namespace waitscope {

enum class MetricsFormat : std::uint8_t { text, protobuf };

/// Protobuf if an Accept header names it and likes it at least as well as text. Anything else gets text.
MetricsFormat negotiate(std::string_view accept_header);
std::string_view content_type(MetricsFormat format);

/// Which cgroup's series a thread counts in.
struct CgroupRollUp {
  enum class Rule : std::uint8_t { service, depth, none };

  Rule rule = Rule::service;
  std::size_t depth = 0;  // for Rule::depth: how many parts of the path stay
  std::string top;        // of our cgroup namespace; empty for the machine's own
};

/// Takes "service", "none" or a depth. Throws a UsageError for anything else.
CgroupRollUp parse_roll_up(std::string_view text);

struct MetricsOptions {
  CgroupRollUp roll_up;
  /// Further ones count in `(overflow)`.
  std::size_t max_cgroups = 300;
  /// How long a cgroup's series outlast its last thread.
  std::uint64_t expiry_ns = 300'000'000'000;
};

enum class RecordingOutcome : std::uint8_t { saved, failed, skipped };

/// Adds intervals up to Prometheus metrics, in bounded memory. It has no clock but the intervals' durations.
class Metrics {
 public:
  explicit Metrics(const MetricsOptions& options = {});
  ~Metrics();

  /// Takes waits by cgroup, or calls by syscall. A cgroup lives for as long as it has a row, even an idle one.
  /// Both kinds carry the same losses, so only the kind that came first has them counted.
  void add(const Snapshot& interval);
  /// Follows the waits of the same interval.
  void add(const StallTotals& interval);
  void set_feature(std::string_view name, bool available);
  /// Starts a trigger's counters at 0, so that `increase()` sees their first step.
  void expect_trigger(std::string_view trigger);
  /// `skipped` is for a trigger that the rate limit held back.
  void count_recording(std::string_view trigger, RecordingOutcome outcome = RecordingOutcome::saved,
                       std::uint64_t count = 1);

  std::string render(MetricsFormat format) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
