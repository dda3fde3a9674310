#include "model/stack_profile.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace waitscope {
namespace {

// With their nodes, and what the allocator adds; a thread also has its cgroup's path.
constexpr std::size_t stack_row_bytes = sizeof(StackRow) + 32;
constexpr std::size_t stack_owner_bytes = sizeof(RowKey) + 80 + 128;

bool has_detail(const StackRow& row) { return row.stack || row.thread->comm; }

}  // namespace

std::size_t StackRows::Place::operator()(const StackRow& row) const noexcept {
  return (row.stack ? row.stack->hash : 0) + reinterpret_cast<std::uintptr_t>(row.thread) * STATE_COUNT + row.state;
}

bool StackRows::Place::operator()(const StackRow& one, const StackRow& other) const noexcept {
  return one.thread == other.thread && one.state == other.state && one.stack == other.stack;
}

void StackRows::add(const RowKey& thread, thread_state state, const Stack* stack, std::uint64_t ns,
                    std::uint64_t count) {
  const StackRow& row =
      *rows_.insert({&*threads_.insert(thread).first, state, stack != nullptr ? stacks_.intern(*stack) : nullptr})
           .first;
  row.ns += ns;
  row.count += count;
}

void StackRows::rename(const Renaming& renaming) {
  const auto is_renamed = [&](const Frame& frame) { return renaming(frame).has_value(); };
  std::vector<StackRow> taken;
  for (auto row = rows_.begin(); row != rows_.end();) {
    const auto next = std::next(row);
    if (row->stack && std::ranges::any_of(row->stack->frames, is_renamed))
      taken.push_back(std::move(rows_.extract(row).value()));
    row = next;
  }
  for (StackRow& row : taken) {
    const StackRef old = std::move(row.stack);
    std::vector<Frame> frames;
    for (const Frame& frame : old->frames) frames.push_back(renaming(frame).value_or(frame));
    add(*row.thread, row.state, stacks_.intern(frames, old->cut).get(), row.ns, row.count);
  }
}

std::size_t StackRows::bytes() const {
  return stacks_.bytes() + rows_.size() * stack_row_bytes + threads_.size() * stack_owner_bytes;
}

std::uint64_t StackRows::shrink_to(std::size_t max_bytes) {
  std::uint64_t stacks_lost = 0;
  while (bytes() > max_bytes && std::ranges::any_of(rows_, has_detail)) {
    stacks_lost += blur_lightest();
    std::unordered_set<const RowKey*> used;
    for (const StackRow& row : rows_) used.insert(row.thread);
    std::erase_if(threads_, [&](const RowKey& thread) { return !used.contains(&thread); });
  }
  return stacks_lost;
}

std::uint64_t StackRows::blur_lightest() {
  std::vector<const StackRow*> light;
  std::unordered_map<const Stack*, std::uint64_t> stack_ns;
  for (const StackRow& row : rows_) {
    if (has_detail(row)) light.push_back(&row);
    stack_ns[row.stack.get()] += row.ns;
  }
  // Addresses settle no tie, so that the same events give the same profile.
  const auto last = light.begin() + std::ssize(light) / 8;
  std::ranges::nth_element(light, last, {}, [](const StackRow* row) {
    return std::tuple<std::uint64_t, std::uint64_t, thread_state, const RowKey&>(
        row->ns, row->stack ? row->stack->hash : 0, row->state, *row->thread);
  });
  const std::uint64_t light_ns = (*last)->ns;
  std::vector<StackRow> taken;
  std::for_each(light.begin(), last + 1,
                [&](const StackRow* row) { taken.push_back(std::move(rows_.extract(*row).value())); });

  std::uint64_t stacks_lost = 0;
  for (const StackRow& row : taken) {
    // A stack can be heavy through many light threads, and a program through many light stacks.
    const bool keeps_stack = row.stack && row.thread->comm && stack_ns.at(row.stack.get()) > light_ns;
    RowKey thread = *row.thread;
    if (row.stack && !keeps_stack) {
      stacks_lost += row.count;
    } else {
      thread = {.overflow = true, .comm = thread.overflow ? std::nullopt : thread.comm};
    }
    add(thread, row.state, keeps_stack ? row.stack.get() : nullptr, row.ns, row.count);
  }
  return stacks_lost;
}

void StackProfile::add(const Task* task, thread_state state, const Stack* stack, std::uint64_t ns,
                       std::uint64_t count) {
  static const Grouping by_thread{{GroupKey::thread, GroupKey::cgroup}};
  add(task != nullptr ? make_key(by_thread, *task, std::nullopt) : RowKey{.overflow = true}, state, stack, ns, count);
}

void StackProfile::add(const RowKey& thread, thread_state state, const Stack* stack, std::uint64_t ns,
                       std::uint64_t count) {
  rows.add(thread, state, stack, ns, count);
  if (rows.bytes() > max_bytes) lost[LossReason::stacks_full] += rows.shrink_to(max_bytes / 4 * 3);
}

std::vector<std::string> StackProfile::naming_notes(const Hindsight& hindsight) const {
  if (live_naming_notes) return *live_naming_notes;
  UnnamedCode unnamed(hindsight);
  for (const StackRow& row : rows) unnamed.add(row.stack.get(), row.thread->pid, row.ns);
  return unnamed.notes();
}

std::uint64_t StackProfile::total_ns() const {
  std::uint64_t ns = 0;
  for (const StackRow& row : rows) ns += row.ns;
  return ns;
}

}  // namespace waitscope
