#include "formats/slices/nesting.hpp"

#include <algorithm>

namespace waitscope {

std::vector<Nesting::Extent>::iterator Nesting::first_past(std::uint64_t time_ns) {
  return std::ranges::upper_bound(outermost_, time_ns, {}, &Extent::end_ns);
}

std::optional<std::uint64_t> Nesting::fit(std::uint64_t start_ns, std::uint64_t end_ns) {
  if (start_ns == end_ns) return start_ns;
  if (end_ns < this->end_ns()) return std::nullopt;
  auto inner = first_past(start_ns);
  if (inner != outermost_.end() && inner->start_ns == start_ns && start_ns > 0) inner = first_past(--start_ns);
  if (inner != outermost_.end() && inner->start_ns <= start_ns) return std::nullopt;
  occupy(start_ns, end_ns);
  return start_ns;
}

void Nesting::occupy(std::uint64_t start_ns, std::uint64_t end_ns) {
  constexpr std::size_t max_extents = 2048;
  const auto first = first_past(start_ns);
  const Extent whole{first == outermost_.end() ? start_ns : std::min(start_ns, first->start_ns),
                     std::max(end_ns, this->end_ns())};
  outermost_.erase(first, outermost_.end());
  outermost_.push_back(whole);
  if (outermost_.size() >= max_extents) close_narrow_gaps();
}

/// A slice that is yet to end may have begun in any gap. It then no longer fits, so the wider ones stay: its own entry
/// took time too.
void Nesting::close_narrow_gaps() {
  const std::size_t closed = outermost_.size() / 2;
  std::vector<std::pair<std::uint64_t, std::size_t>> gaps;
  for (std::size_t at = 1; at < outermost_.size(); ++at) {
    gaps.emplace_back(outermost_[at].start_ns - outermost_[at - 1].end_ns, at);
  }
  std::ranges::nth_element(gaps, gaps.begin() + static_cast<std::ptrdiff_t>(closed));
  std::size_t last = 0;
  for (std::size_t at = 1; at < outermost_.size(); ++at) {
    if (std::pair(outermost_[at].start_ns - outermost_[last].end_ns, at) < gaps[closed]) {
      outermost_[last].end_ns = outermost_[at].end_ns;
    } else {
      outermost_[++last] = outermost_[at];
    }
  }
  outermost_.resize(last + 1);
}

std::optional<TrackPool::Place> TrackPool::try_on(Entries::iterator entry, std::uint64_t start_ns,
                                                  std::uint64_t end_ns) {
  const std::optional<std::uint64_t> fitted = entry->nesting.fit(start_ns, end_ns);
  if (!fitted) return std::nullopt;
  entries_.splice(entries_.end(), entries_, entry);
  return Place{&entry->track, *fitted};
}

std::optional<TrackPool::Place> TrackPool::place(std::uint64_t owner, std::uint64_t start_ns, std::uint64_t end_ns) {
  if (const auto own = by_owner_.find(owner); own != by_owner_.end()) {
    if (const auto placed = try_on(own->second, start_ns, end_ns)) return placed;
  }
  auto entry = entries_.begin();
  if (entries_.size() >= unshared_ && (entry->nesting.end_ns() <= start_ns || start_ns == end_ns)) {
    const auto former = by_owner_.find(entry->owner);
    if (former != by_owner_.end() && former->second == entry) by_owner_.erase(former);
    // The new owner's slices must not seem to hold the former's.
    entry->nesting.occupy(0, entry->nesting.end_ns());
  } else if (entries_.size() < max_tracks) {
    entry = entries_.insert(entries_.end(), Entry{.track = {home_, name_ + " " + std::to_string(entries_.size() + 1)}});
  } else {
    return std::nullopt;
  }
  entry->owner = owner;
  by_owner_[owner] = entry;
  return try_on(entry, start_ns, end_ns);
}

}  // namespace waitscope
