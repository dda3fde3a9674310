#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "views/metrics/blame_slots.hpp"
#include "views/metrics/exposition.hpp"
#include "views/metrics/wait_series.hpp"

namespace waitscope {

/// The series of stalls, by cgroup and reason. There is room for few such pairs, so all cgroups share one budget, which
/// goes to the pairs that have most to say. The rest count in the overflow of their reason.
class StallSeries {
 public:
  /// `cgroups` keeps the clock, and decides which cgroups may have series at all.
  StallSeries(const MetricsOptions& options, WaitSeries& cgroups);

  void add(const StallTotals& interval);
  /// After either kind of series has changed.
  void describe_culprits();
  void write(Exposition& out) const;
  /// A generous estimate for the text format.
  std::size_t text_bytes() const;

 private:
  struct Series {
    HistogramTotal stalls;
    std::uint64_t longest_pending_ns = 0;
    bool has_blame = false;
    BlameSlots blame;

    std::size_t size() const;
  };
  /// What is known of a pair, whether or not it has series.
  struct Pair {
    double weight_ns = 0;  // time stalled; it fades
    double peak_ns = 0;    // its worst interval; it fades
    std::optional<std::uint64_t> news_at_ns;
    bool is_minor = false;
    std::unique_ptr<Series> series;
  };
  using Pairs = std::map<std::string_view, Pair>;  // by reason

  /// One pair's part of an interval.
  struct Claim {
    const std::string* cgroup = nullptr;
    std::string_view reason;
    Pair* pair = nullptr;
    StallTotals::Entry stalls;
    bool is_news = false;

    bool outranks(const Claim& other) const;
  };
  struct Expired {
    std::uint64_t stalls = 0;
    TotalNs ns = 0;
  };

  using Visitor = std::function<void(std::string_view cgroup, std::string_view reason, const Series&)>;

  std::vector<Claim> claims_of(const StallTotals& interval);
  void weigh(Claim& claim, std::uint64_t duration_ns) const;
  void place_cgroups(const std::vector<Claim>& claims);
  void rank_holders();
  void admit(const Claim& claim);
  void count(const Claim& claim);
  /// Retires the holder that has least to say. If there is a rival, then only if that has far more.
  bool evict_for(const Claim* rival);
  void retire(const std::string& cgroup, std::string_view reason, Pair& pair);
  /// Retires the pairs of cgroups that have lost their place.
  void follow_cgroups();
  void settle(std::uint64_t duration_ns);
  void for_series(const Visitor& visit) const;

  MetricsOptions options_;
  WaitSeries& cgroups_;
  std::size_t budget_;
  std::size_t used_ = 0;  // series, in the text format
  std::uint64_t now_ns_ = 0;
  std::map<std::string, Pairs> pairs_;  // by cgroup
  std::vector<Claim> holders_;          // while an interval is added: the pairs that have series, the first to go last
  IdleSeries retired_;
  std::map<std::string_view, Expired> expired_;  // by reason
};

}  // namespace waitscope
