#include "formats/import/backlog.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/units.hpp"

namespace waitscope::import {

Backlog::StackNumber Backlog::keep_stack(const std::vector<Frame>& frames, StackCut cut) {
  if (frames.empty()) return no_stack;
  StackRef stack = table_.intern(frames, cut);
  if (const auto known = stack_numbers_.find(stack.get()); known != stack_numbers_.end()) return known->second;
  if (table_.bytes() > max_stack_bytes) {
    ++lost_[LossReason::stacks_full];
    return no_stack;
  }
  stacks_.push_back(std::move(stack));
  return stack_numbers_[stacks_.back().get()] = static_cast<StackNumber>(stacks_.size() - 1);
}

void Backlog::go_blind(std::uint32_t number) {
  Cpu& cpu = cpu_at(number);
  if (!std::exchange(cpu.is_blind, true)) sorter_.add(cpu.last_ns.value_or(0), bytes_of(Head{number, blind_mark}));
}

void Backlog::resume(std::uint32_t number, std::uint64_t time_ns) {
  Cpu& cpu = cpus_[number];
  cpu.is_blind = false;
  sorter_.add(time_ns, bytes_of(Head{number, resumed_mark}), bytes_of(std::exchange(cpu.dropped, 0)));
}

void Backlog::note_dropped(std::uint32_t cpu, std::uint64_t count) {
  count = std::max<std::uint64_t>(count, 1);
  dropped_ += count;
  if (cpu == no_cpu) return note_missing(LossReason::ring_full, count);
  go_blind(cpu);
  cpus_[cpu].dropped += count;
}

void Backlog::note_missing(LossReason reason, std::uint64_t count) {
  lost_[reason] += count;
  for (std::uint32_t cpu = 0; cpu < cpus_.size(); ++cpu) {
    if (has_events_on(cpu)) go_blind(cpu);
  }
  // Events of no CPU may be among them.
  if (cpus_.empty()) sorter_.add(latest_ns_, bytes_of(Head{no_cpu, resumed_mark}), bytes_of(std::uint64_t{0}));
}

void Backlog::note_late_start() {
  for (std::uint32_t cpu = 0; cpu < cpus_.size(); ++cpu) sorter_.add(0, bytes_of(Head{cpu, blind_mark}));
}

std::vector<CpuPlace> Backlog::cpus() const { return plain_cpus(cpus_.size()); }

std::vector<std::string> Backlog::play(Importer& importer, const ReadOptions& options, const Take& take) {
  for (std::uint32_t cpu = 0; cpu < cpus_.size(); ++cpu) {
    if (cpus_[cpu].is_blind) resume(cpu, latest_ns_);
  }
  std::uint64_t unread = 0;
  const auto play_one = [&](std::uint64_t time_ns, std::string_view record) {
    const auto head = take_value<Head>(record);
    if (head.stack == blind_mark) return importer.note_blind(head.cpu);
    if (head.stack == resumed_mark)
      return importer.note_damage(LossReason::ring_full, take_value<std::uint64_t>(record), head.cpu);
    Origin at{.time_ns = time_ns, .cpu = head.cpu, .stack = stacks_[head.stack].get()};
    if (take(at, record)) return;
    ++unread;
    importer.note_damage(LossReason::bad_record, 1, head.cpu);
  };
  sorter_.play(play_one, options.on_progress);
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    const std::uint64_t count = lost_.counts.at(reason);
    if (count == 0) continue;
    importer.has_events() ? importer.note_loss(static_cast<LossReason>(reason), count)
                          : importer.note_damage(static_cast<LossReason>(reason), count);
  }
  std::vector<std::string> notes = importer.finish();
  if (unread > 0) notes.push_back(fmt::format("{}: left out {} that cannot be read", name_, counted(unread, "event")));
  if (lost_[LossReason::stacks_full] > 0) {
    notes.push_back(
        fmt::format("{}: its stacks take over {} MiB, so later ones are unknown", name_, max_stack_bytes >> 20U));
  }
  return notes;
}

}  // namespace waitscope::import
