#include "symbols/code_map.hpp"

#include <algorithm>

namespace waitscope {
namespace {

constexpr std::size_t max_covered_mappings = 1024;

bool same_contents(const CodeMapping& one, const CodeMapping& other) {
  return one.module == other.module && (!one.module || one.bias == other.bias);
}

}  // namespace

bool CodeMap::add(const CodeMapping& mapping, std::uint64_t time_ns) {
  if (mapping.start >= mapping.end) return false;
  auto at = current_.upper_bound(mapping.start);
  if (at != current_.end() && at->second.start <= mapping.start && at->second.end >= mapping.end &&
      same_contents(at->second, mapping)) {
    return false;
  }
  if (covered_.size() >= max_covered_mappings) forget_before(covered_[covered_.size() / 2].until_ns + 1);
  while (at != current_.end() && at->second.start < mapping.end) {
    const CodeMapping old = at->second;
    at = current_.erase(at);
    if (old.start < mapping.start) current_[mapping.start] = {old.start, mapping.start, old.bias, old.module};
    if (old.end > mapping.end) current_[old.end] = {mapping.end, old.end, old.bias, old.module};
    if (same_contents(old, mapping)) continue;
    covered_.push_back(
        {{std::max(old.start, mapping.start), std::min(old.end, mapping.end), old.bias, old.module}, time_ns});
  }
  current_[mapping.end] = mapping;
  return true;
}

const CodeMapping* CodeMap::find(std::uint64_t address, std::uint64_t time_ns) const {
  if (time_ns < covered_ns()) {
    for (const auto& [mapping, until_ns] : covered_) {
      if (time_ns < until_ns && address >= mapping.start && address < mapping.end) return &mapping;
    }
  }
  const auto at = current_.upper_bound(address);
  return at != current_.end() && at->second.start <= address ? &at->second : nullptr;
}

const CodeMapping* CodeMap::find_before(std::uint64_t address, std::uint64_t time_ns) const {
  const auto after = current_.upper_bound(address);
  const CodeMapping* mapping = after != current_.begin() ? find(std::prev(after)->first - 1, time_ns) : nullptr;
  return mapping != nullptr && mapping->end <= address ? mapping : nullptr;
}

void CodeMap::forget_before(std::uint64_t time_ns) {
  std::erase_if(covered_, [&](const Covered& covered) { return covered.until_ns < time_ns; });
}

}  // namespace waitscope
