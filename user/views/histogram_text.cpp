#include "views/histogram_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/histogram_slice.hpp"

namespace waitscope {
namespace {

constexpr std::uint32_t buckets_per_octave = 8;
constexpr std::uint32_t bucket_of_microsecond = BUCKET_OF_ONE_SECOND - 20 * buckets_per_octave;
constexpr std::uint32_t bucket_of_millisecond = BUCKET_OF_ONE_SECOND - 10 * buckets_per_octave;

/// The last bucket of each bar. However wide the bars are, one ends at the millisecond.
std::vector<std::uint32_t> bar_ends(const Histogram& histogram, std::uint32_t step) {
  const std::uint32_t first = histogram.buckets().front().index;
  const std::uint32_t last = histogram.buckets().back().index;
  std::vector<std::uint32_t> ends;
  for (std::uint32_t end = bucket_of_millisecond % step; ends.empty() || ends.back() < last; end += step) {
    if (end >= first) ends.push_back(std::min<std::uint32_t>(end, BUCKET_BOUNDS));
  }
  return ends;
}

std::string bar(double share, std::size_t width, bool blocks) {
  constexpr auto eighths = std::to_array<std::string_view>({"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"});
  const auto length = static_cast<std::size_t>(std::lround(share * static_cast<double>(width) * 8));
  if (!blocks) return length < 4 ? "." : std::string((length + 4) / 8, '#');
  std::string text;
  for (std::size_t cell = 0; cell < length / 8; ++cell) text += "█";
  return text.append(eighths[length == 0 ? 1 : length % 8]);
}

}  // namespace

TextLines histogram_lines(const Histogram& histogram, const TableKind* kind, const Page& page, std::size_t max_bars) {
  if (histogram.count() == 0) return {};
  std::vector<std::uint32_t> ends;
  for (std::uint32_t octaves = 1; ends.empty() || ends.size() > std::max<std::size_t>(max_bars, 2); ++octaves) {
    ends = bar_ends(histogram, octaves * buckets_per_octave);
  }

  TextTable table{{{.title = std::string(kind->noun), .left = true, .usual_width = 11},
                   {.title = "count", .usual_width = 10},
                   {.title = "time", .usual_width = 5},
                   {.title = std::string(kind->time_title), .left = true, .cut_width = 8}}};
  const std::size_t bar_width = std::clamp<std::size_t>(page.width - std::min<std::size_t>(page.width, 34), 4, 40);
  std::uint32_t first = 0;
  for (const std::uint32_t end : ends) {
    const HistogramSlice slice = slice_of(histogram, first, end);
    const auto bound_ns = upper_bound_ns(end);
    const double share =
        static_cast<double>(slice.ns) / static_cast<double>(std::max<std::uint64_t>(histogram.sum_ns(), 1));
    const std::string label = bound_ns ? "  <= " + format_duration(*bound_ns) : "  longer";
    if (slice.count == 0) {
      table.rows.push_back({label, "0", "", ""});
    } else {
      table.rows.push_back({label, format_count(slice.count), format_percent(slice.ns, histogram.sum_ns()),
                            bar(share, bar_width, page.blocks)});
    }
    first = end + 1;
  }
  return lay_out(table, page.width);
}

std::string sparkline(const Histogram& histogram, bool blocks) {
  constexpr auto block_levels = std::to_array<std::string_view>({" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  constexpr auto ascii_levels = std::to_array<std::string_view>({" ", ".", ".", ":", ":", "+", "+", "#", "#"});
  std::array<std::uint64_t, sparkline_width> counts{};
  for (const Histogram::Bucket& bucket : histogram.buckets()) {
    const std::uint32_t above = std::max(bucket.index, bucket_of_microsecond) - bucket_of_microsecond;
    counts[std::min<std::size_t>((above + buckets_per_octave - 1) / buckets_per_octave, counts.size() - 1)] +=
        bucket.count;
  }
  const auto most = static_cast<double>(std::max<std::uint64_t>(std::ranges::max(counts), 1));
  std::string line;
  for (const std::uint64_t count : counts) {
    const auto level = static_cast<std::size_t>(std::ceil(static_cast<double>(count) / most * 8));
    line += (blocks ? block_levels : ascii_levels)[level];
  }
  return line;
}

}  // namespace waitscope
