#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace waitscope {

/// A CPU quota that throttled.
struct Limit {
  std::string cgroup;
  std::uint64_t quota_us = 0;
  std::uint64_t period_us = 0;
  std::string file;  // where it is set; empty if the cgroup is outside every mount

  auto operator<=>(const Limit&) const = default;
};

/// "20 ms per 100 ms": exact, since it is a setting.
std::string quota_text(const Limit& limit);
/// The two numbers of such a text; 0 where it is not one.
Limit quota_from_text(std::string_view text);

}  // namespace waitscope
