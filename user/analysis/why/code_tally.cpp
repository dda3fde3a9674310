#include "analysis/why/code_tally.hpp"

#include <algorithm>
#include <set>
#include <string_view>
#include <vector>

#include "analysis/thresholds.hpp"

namespace waitscope {

void CodeTally::add(const StackRef& stack, std::uint64_t ns) {
  if (!stack) return;
  // Whatever is frequent has come before the table is full.
  if (stacks_.size() >= most_stacks && !stacks_.contains(stack->hash)) return;
  stacks_.try_emplace(stack->hash, stack, 0).first->second.second += ns;
}

void CodeTally::add(const CodeTally& other) {
  for (const auto& [hash, share] : other.stacks_) add(share.first, share.second);
}

StackRef CodeTally::heaviest() const {
  const auto most = std::ranges::max_element(stacks_, {}, [](const auto& entry) { return entry.second.second; });
  return most != stacks_.end() ? most->second.first : nullptr;
}

StackRef CodeTally::common() const {
  std::map<std::string_view, std::uint64_t> ns_by_name;
  std::uint64_t all_ns = 0;
  for (const auto& [hash, share] : stacks_) {
    std::set<std::string_view> names;
    for (const Frame& frame : share.first->frames) {
      if (!frame.name.empty() && names.insert(frame.name).second) ns_by_name[frame.name] += share.second;
    }
    all_ns += share.second;
  }
  std::vector<Frame> best;
  StackCut cut = StackCut::none;
  std::pair<std::size_t, std::uint64_t> best_rank;
  for (const auto& [hash, share] : stacks_) {
    std::size_t shared = 0;
    Frames::Iterator end = share.first->frames.begin();
    for (auto frame = end; frame != share.first->frames.end(); ++frame) {
      if (frame->name.empty() || !threshold::reaches(ns_by_name[frame->name], threshold::common_code_share, all_ns))
        continue;
      shared += is_in_runtime(*frame) || frame->name == "_start" || frame->name == "main" ? 0U : 1U;
      end = std::next(frame);
    }
    if (shared == 0 || std::pair(shared, share.second) <= best_rank) continue;
    best_rank = {shared, share.second};
    best.assign(share.first->frames.begin(), end);
    cut = share.first->cut;
  }
  return best.empty() ? heaviest() : StackTable().intern(best, cut);
}

}  // namespace waitscope
