#include "model/limit.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {

std::string quota_text(const Limit& limit) {
  const auto exact = [](std::uint64_t us) {
    return us % 1000 == 0 ? fmt::format("{} ms", us / 1000) : fmt::format("{} us", us);
  };
  return exact(limit.quota_us) + " per " + exact(limit.period_us);
}

Limit quota_from_text(std::string_view text) {
  const std::vector<std::string_view> words = split(text, " ");
  if (words.size() != 5) return {};
  const auto us_at = [&](std::size_t at) {
    return to_number(words[at]).value_or(0) * (words[at + 1] == "ms" ? 1000 : words[at + 1] == "us" ? 1 : 0);
  };
  return {.quota_us = us_at(0), .period_us = us_at(3)};
}

}  // namespace waitscope
