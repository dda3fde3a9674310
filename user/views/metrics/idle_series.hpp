#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace waitscope {

/// How long a series stays away before its place or its name is used again: longer than scrapes are apart.
inline constexpr std::uint64_t scrape_margin_ns = 120'000'000'000;

/// Names whose series have ended. The next series of a name starts from 0, so scrapers must first see the old one gone.
class IdleSeries {
 public:
  void begin(const std::string& name, std::uint64_t now_ns) {
    std::erase_if(absences_, [&](const Absence& absence) { return absence.until_ns <= now_ns; });
    absences_.push_back({std::hash<std::string>{}(name), now_ns + scrape_margin_ns});
  }

  bool holds_back(const std::string& name, std::uint64_t now_ns) const {
    const std::size_t hash = std::hash<std::string>{}(name);
    return std::ranges::any_of(
        absences_, [&](const Absence& absence) { return absence.hash == hash && absence.until_ns > now_ns; });
  }

 private:
  struct Absence {
    std::size_t hash = 0;
    std::uint64_t until_ns = 0;
  };
  std::vector<Absence> absences_;
};

}  // namespace waitscope
