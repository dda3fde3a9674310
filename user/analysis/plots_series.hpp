#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "model/plots.hpp"

namespace waitscope {

/// Series that share a budget of values. Small series stay whole, and the others split what is left evenly. A thinned
/// series keeps each field's largest values, its extremes in each window of time, and an even sample of all points.
class SeriesPool {
 public:
  /// Outliers are sought in the first `ranked_fields` fields.
  SeriesPool(std::size_t max_values, std::size_t ranked_fields);

  std::size_t size() const { return entries_.size(); }
  /// Returns the new series' place.
  std::size_t add_series();
  /// The points so far lack the field.
  void add_field(std::size_t place, std::string name);
  /// `values` has one for each field.
  void add_point(std::size_t place, std::uint64_t time_ns, PlotThread thread, std::span<const PlotValue> values);
  /// Brings the series within the budget. Between calls they take up to twice as much.
  void thin();

  Series& operator[](std::size_t place) { return entries_[place].series; }

 private:
  struct Entry {
    Series series;
    std::vector<std::uint64_t> tickets;      // one for each point, as good as random
    std::uint64_t last_winner = UINT64_MAX;  // the sample is the points with tickets up to this
  };

  void thin(Entry& entry, std::size_t max_points) const;

  std::size_t max_values_;
  std::size_t ranked_fields_;
  std::size_t added_values_ = 0;  // since the last thinning
  std::deque<Entry> entries_;
};

}  // namespace waitscope
