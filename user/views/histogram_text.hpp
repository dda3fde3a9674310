#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "model/histogram.hpp"
#include "model/snapshot.hpp"
#include "views/text_layout.hpp"

namespace waitscope {

/// A title line and at most `max_bars` bars. They show time, since a histogram by count hides the rare long spans.
TextLines histogram_lines(const Histogram& histogram, const TableKind* kind, const Page& page,
                          std::size_t max_bars = 12);

inline constexpr std::size_t sparkline_width = 22;
inline constexpr std::string_view sparkline_title = "1 us     1 ms      1 s";

/// A character per doubling from 1 us to 1 s, and one for all above, as high as its count. Nothing else is blank.
std::string sparkline(const Histogram& histogram, bool blocks);

}  // namespace waitscope
