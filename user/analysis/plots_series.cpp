#include "analysis/plots_series.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace waitscope {
namespace {

using KeptPoints = std::vector<std::uint8_t>;

std::size_t values_per_point(const Series& series) { return series.fields.size() + 2; }

std::size_t value_count(const Series& series) { return series.size() * values_per_point(series); }

/// The SplitMix64 finalizer. Every Nth point would not do, as workloads are periodic.
std::uint64_t ticket_of(std::uint64_t number) {
  number = (number ^ (number >> 30)) * 0xbf58476d1ce4e5b9;
  number = (number ^ (number >> 27)) * 0x94d049bb133111eb;
  return number ^ (number >> 31);
}

void keep_largest(const std::vector<PlotValue>& values, std::size_t count, KeptPoints& kept) {
  if (count == 0) return;
  // A heap of the best so far, with the least on top: most points lose to it at once.
  const auto better = [&](std::size_t a, std::size_t b) { return values[a] > values[b]; };
  std::vector<std::size_t> best;
  for (std::size_t point = 0; point < values.size(); ++point) {
    if (!values[point].is_number()) continue;
    if (best.size() == count) {
      if (!better(point, best.front())) continue;
      std::ranges::pop_heap(best, better);
      best.pop_back();
    }
    best.push_back(point);
    std::ranges::push_heap(best, better);
  }
  for (const std::size_t point : best) kept[point] = 1;
}

/// Windows are powers of two wide, so that the extremes of a wider one are among those kept from narrower ones.
void keep_extremes(const Series& series, const std::vector<PlotValue>& values, std::size_t windows, KeptPoints& kept) {
  const std::uint64_t last_ns = *std::ranges::max_element(series.time_ns);
  const std::uint64_t least_width_ns = last_ns / windows;
  const auto shift = static_cast<unsigned>(std::bit_width(least_width_ns));
  constexpr std::size_t none = SIZE_MAX;
  std::vector<std::pair<std::size_t, std::size_t>> extremes(windows, {none, none});
  for (std::size_t point = 0; point < values.size(); ++point) {
    if (!values[point].is_number()) continue;
    auto& [least, most] = extremes[shift < 64 ? series.time_ns[point] >> shift : 0];
    if (least == none || values[point] < values[least]) least = point;
    if (most == none || values[point] > values[most]) most = point;
  }
  for (const auto& [least, most] : extremes) {
    if (least != none) kept[least] = kept[most] = 1;
  }
}

template <typename Value>
void drop_unkept(std::vector<Value>& column, const KeptPoints& kept) {
  std::size_t size = 0;
  for (std::size_t point = 0; point < column.size(); ++point) {
    if (kept[point] != 0) column[size++] = column[point];
  }
  column.resize(size);
  // A series that has gone quiet must give back the room that it took while it was busy.
  column.shrink_to_fit();
}

}  // namespace

SeriesPool::SeriesPool(std::size_t max_values, std::size_t ranked_fields)
    : max_values_(max_values), ranked_fields_(ranked_fields) {}

std::size_t SeriesPool::add_series() {
  entries_.emplace_back();
  return entries_.size() - 1;
}

void SeriesPool::add_field(std::size_t place, std::string name) {
  Series& series = entries_[place].series;
  series.fields.push_back({std::move(name), std::vector<PlotValue>(series.size())});
  added_values_ += series.size();
}

void SeriesPool::add_point(std::size_t place, std::uint64_t time_ns, PlotThread thread,
                           std::span<const PlotValue> values) {
  Entry& entry = entries_[place];
  Series& series = entry.series;
  entry.tickets.push_back(ticket_of(++series.total));
  series.time_ns.push_back(time_ns);
  series.threads.push_back(thread);
  for (std::size_t field = 0; field < values.size(); ++field) series.fields[field].values.push_back(values[field]);
  added_values_ += values_per_point(series);
  if (added_values_ > max_values_) thin();
}

void SeriesPool::thin() {
  added_values_ = 0;
  std::vector<Entry*> by_size;
  for (Entry& entry : entries_) by_size.push_back(&entry);
  std::ranges::sort(by_size, {}, [](const Entry* entry) { return value_count(entry->series); });
  std::size_t values_left = max_values_;
  std::size_t series_left = by_size.size();
  for (Entry* entry : by_size) {
    const std::size_t max_points = values_left / series_left-- / values_per_point(entry->series);
    if (entry->series.size() > max_points) thin(*entry, max_points);
    values_left -= std::min(values_left, value_count(entry->series));
  }
}

/// A quarter of the points go to the largest values, a quarter to the extremes, and the rest to the sample. Each
/// field's least and greatest value stay even if they exceed `max_points`.
void SeriesPool::thin(Entry& entry, std::size_t max_points) const {
  Series& series = entry.series;
  KeptPoints kept(series.size());
  std::vector<const PlotField*> ranked;
  for (const PlotField& field : std::span(series.fields).first(std::min(ranked_fields_, series.fields.size()))) {
    if (std::ranges::any_of(field.values, &PlotValue::is_number)) ranked.push_back(&field);
  }
  for (const PlotField* field : ranked) {
    const std::size_t quarter = max_points / 4 / ranked.size();
    keep_largest(field->values, quarter, kept);
    keep_extremes(series, field->values, std::max<std::size_t>(quarter / 2, 1), kept);
  }

  const std::size_t outliers = std::accumulate(kept.begin(), kept.end(), std::size_t{0});
  const std::size_t room = max_points - std::min(max_points, outliers);
  std::vector<std::uint64_t> entrants;
  for (std::size_t point = 0; point < series.size(); ++point) {
    if (kept[point] == 0 && entry.tickets[point] <= entry.last_winner) entrants.push_back(entry.tickets[point]);
  }
  if (entrants.size() > room) {
    std::ranges::nth_element(entrants, entrants.begin() + static_cast<std::ptrdiff_t>(room));
    entry.last_winner = entrants[room] - 1;
  }
  for (std::size_t point = 0; point < series.size(); ++point) {
    if (entry.tickets[point] <= entry.last_winner) kept[point] = 1;
  }

  drop_unkept(entry.tickets, kept);
  drop_unkept(series.time_ns, kept);
  drop_unkept(series.threads, kept);
  for (PlotField& field : series.fields) drop_unkept(field.values, kept);
}

}  // namespace waitscope
