#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "views/metrics/blame_slots.hpp"
#include "views/metrics/exposition.hpp"

namespace waitscope {

/// The series of each cgroup, from its first interval until it expires.
class WaitSeries {
 public:
  explicit WaitSeries(const MetricsOptions& options) : options_(options) {}

  void add(const Snapshot& interval);
  void write(Exposition& out) const;
  /// A generous estimate for the text format.
  std::size_t text_bytes() const;

  std::uint64_t now_ns() const { return now_ns_; }
  bool has_series(const std::string& label) const { return cgroups_.contains(label); }
  bool lives(const std::string& label) const { return cgroups_.contains(label) || unplaced_.contains(label); }
  /// Stalls keep a cgroup alive, and their weight keeps it from being displaced. News gets it a place.
  void note_stalls(const std::string& label, double weight_ns, bool is_news);
  /// Displaces the calmest cgroup if need be, however calm that is.
  void make_room_for(const std::string& label);
  void add_owners(const OwnerTable& owners) { owners_.add(owners); }
  /// Gives `cgroup_info` to the culprits without series, ours and those in `weights`, heaviest first. They take the
  /// places of the blame counters that are not in use, and `room` more.
  void describe_culprits(CulpritWeights weights, std::size_t room);

 private:
  struct Series {
    HistogramTotal waits;
    std::array<TotalNs, CAUSE_COUNT> cause_ns{};
    TotalNs running_ns = 0;
    TotalNs blocked_ns = 0;
    BlameSlots blame;
    Owner owner;
    std::uint64_t longest_pending_ns = 0;
    std::uint64_t seen_at_ns = 0;
    double recent_wait_ns = 0;   // it fades
    double stall_weight_ns = 0;  // so does this
    std::optional<std::uint64_t> news_at_ns;
  };
  using Table = std::map<std::string, Series>;
  using FirstSeen = std::map<std::string, std::uint64_t>;

  /// Finds or adds a cgroup's series. One that gets none of its own is noted in `unplaced`.
  Series& place(const std::string& label, FirstSeen& unplaced);
  /// Makes room for the cgroups that have no series and waited far longer than one that has.
  void admit_sufferers(const Snapshot& interval, const std::vector<std::string>& labels);
  /// The one to displace: a dead one if there is any, and none that is news in this interval. It may be the end.
  Table::iterator calmest();
  bool is_full() const;
  void add_row(Series& series, const std::string& label, const RowKey& key, const Row& row);
  void expire();
  Table::iterator retire(Table::iterator cgroup);

  MetricsOptions options_;
  std::uint64_t now_ns_ = 0;
  Table cgroups_;
  OwnerTable owners_;                      // of the last interval
  FirstSeen unplaced_;                     // those that the last interval counted in `(overflow)`
  std::map<std::string, Owner> culprits_;  // those that have `cgroup_info` alone
  IdleSeries retired_;
  std::uint64_t expired_waits_ = 0;
  TotalNs expired_ns_ = 0;
  TotalNs unknown_ns_ = 0;
};

}  // namespace waitscope
