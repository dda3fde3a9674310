#include "base/nearest.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <numeric>

namespace waitscope {
namespace {

constexpr std::size_t max_suggestions = 3;

/// Insertions, deletions, replacements and swaps of neighbours each count as one.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> two_back(to.size() + 1);
  std::vector<std::size_t> previous(to.size() + 1);
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    two_back.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1];
      if (swapped) row[j] = std::min(row[j], two_back[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> nearest_names(std::string_view typed, const std::vector<std::string>& candidates) {
  const std::string wanted = boost::to_lower_copy(std::string(typed));
  const std::size_t tolerance = std::clamp<std::size_t>(wanted.size() / 3, 1, 3);
  std::size_t best = SIZE_MAX;
  std::vector<std::string> nearest;
  for (const std::string& candidate : candidates) {
    const std::string name = boost::to_lower_copy(candidate);
    const std::size_t distance = edit_distance(wanted, name);
    // A name that was only begun, as "redis" for "redis.service", is far by edits but still a good guess.
    const bool is_part = wanted.size() >= 3 && name.find(wanted) != std::string::npos;
    if ((distance > tolerance && !is_part) || distance > best) continue;
    if (distance < best) nearest.clear();
    best = distance;
    if (nearest.size() < max_suggestions && std::find(nearest.begin(), nearest.end(), candidate) == nearest.end()) {
      nearest.push_back(candidate);
    }
  }
  return nearest;
}

std::string join_alternatives(const std::vector<std::string>& names) {
  std::string text;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " or " : ", ";
    text += names[i];
  }
  return text;
}

std::string suggest(std::string_view typed, const std::vector<std::string>& candidates, std::string_view otherwise) {
  const std::vector<std::string> nearest = nearest_names(typed, candidates);
  return nearest.empty() ? std::string(otherwise) : "did you mean " + join_alternatives(nearest) + "?";
}

}  // namespace waitscope
