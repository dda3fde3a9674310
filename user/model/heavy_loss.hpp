#pragma once

#include <cstdint>
#include <string_view>

namespace waitscope {

/// Loss is heavy from 100 events on, if they are also 1% of the spans that were counted.
constexpr bool is_heavy_loss(std::uint64_t lost, std::uint64_t counted) { return lost >= 100 && lost >= counted / 100; }

/// Starts every headline that rests on such a trace.
inline constexpr std::string_view heavy_loss_mark = "Many events were lost, so this may mislead. ";

}  // namespace waitscope
