#include "views/stacks/stack_paths.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace waitscope {
namespace {

/// No label has this place.
constexpr std::uint32_t no_label = UINT32_MAX;

std::string state_label(std::size_t state) { return fmt::format("[{}]", state_names.at(state)); }

}  // namespace

/// Reads a path from its row. Paths are never kept, since together they outweigh the profile.
class StackPaths::Cursor {
 public:
  Cursor(const StackPaths& paths, const Entry& entry)
      : frames_(paths.frames_.data()), owner_(entry.owner), state_(paths.states_[entry.row->state]) {
    const Stack* stack = entry.row->stack.get();
    if (stack != nullptr) {
      next_ = stack->frames.begin();
      end_ = stack->frames.end();
    }
    if (next_ == end_) mark_ = paths.unknown_;
    if (stack != nullptr && stack->cut != StackCut::none) mark_ = paths.cut_;
  }

  /// `no_label` after the last.
  std::uint32_t take() {
    if (owner_ != no_label) return std::exchange(owner_, no_label);
    if (mark_ != no_label) return std::exchange(mark_, no_label);
    return next_ != end_ ? frames_[(next_++).number()] : std::exchange(state_, no_label);
  }

 private:
  const std::uint32_t* frames_;
  std::uint32_t owner_;
  std::uint32_t mark_ = no_label;
  Frames::Iterator next_;
  Frames::Iterator end_;
  std::uint32_t state_;
};

StackPaths::StackPaths(const StackProfile& profile, const Grouping& by) : grouped_(grouped_stacks(profile, by)) {
  std::vector<const Frame*> frames;  // by number
  for (const StackRow& row : grouped_.rows) {
    if (!row.stack) continue;
    for (auto frame = row.stack->frames.begin(); frame != row.stack->frames.end(); ++frame) {
      if (frame.number() >= frames.size()) frames.resize(frame.number() + 1);
      frames[frame.number()] = &*frame;
    }
  }

  labels_ = {std::string(cut_label), std::string(unknown_stack_label)};
  for (const Frame* frame : frames) {
    if (frame != nullptr) labels_.push_back(path_label(*frame));
  }
  for (const RowKey& owner : grouped_.owners) labels_.push_back(stack_owner_text(owner, by, profile.owners));
  for (std::size_t state = 0; state < STATE_COUNT; ++state) labels_.push_back(state_label(state));
  std::ranges::sort(labels_);
  labels_.erase(std::unique(labels_.begin(), labels_.end()), labels_.end());

  cut_ = place_of(cut_label);
  unknown_ = place_of(unknown_stack_label);
  for (std::size_t state = 0; state < STATE_COUNT; ++state) {
    // In folded stacks, a state also says that the weight is a time.
    const bool is_told = state != STATE_UNKNOWN && !profile.facts.counted_samples;
    states_.at(state) = is_told ? place_of(state_label(state)) : no_label;
  }
  for (const Frame* frame : frames) frames_.push_back(frame != nullptr ? place_of(path_label(*frame)) : no_label);
  entries_.reserve(grouped_.rows.size());
  for (const StackRow& row : grouped_.rows) {
    entries_.push_back(
        {&row, by.keys.empty() ? no_label : place_of(stack_owner_text(*row.thread, by, profile.owners))});
  }
  std::ranges::sort(entries_, [&](const Entry& first, const Entry& second) {
    for (Cursor one(*this, first), other(*this, second);;) {
      const std::uint32_t left = one.take();
      const std::uint32_t right = other.take();
      if (left != right || left == no_label) return left < right;
    }
  });
}

std::uint32_t StackPaths::place_of(std::string_view label) const {
  return static_cast<std::uint32_t>(std::lower_bound(labels_.begin(), labels_.end(), label) - labels_.begin());
}

void StackPaths::for_each(const Visit& visit) const {
  std::vector<std::uint32_t> path;
  std::vector<std::uint32_t> held;
  thread_state state = STATE_UNKNOWN;
  std::uint64_t ns = 0;
  for (const Entry& entry : entries_) {
    path.clear();
    Cursor cursor(*this, entry);
    for (std::uint32_t label = cursor.take(); label != no_label; label = cursor.take()) path.push_back(label);
    if (path != held) {
      if (!held.empty()) visit(held, state, std::exchange(ns, 0));
      held.swap(path);
      state = entry.row->state;
    }
    ns += entry.row->ns;
  }
  if (!held.empty()) visit(held, state, ns);
}

}  // namespace waitscope
