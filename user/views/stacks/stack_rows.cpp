#include "views/stacks/stack_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/nearest.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/heavy_loss.hpp"
#include "views/row_text.hpp"
#include "views/stacks/stack_view.hpp"

namespace waitscope {
namespace {

/// By pid: the name of the main thread, or else of the first one that has a row.
std::map<std::int32_t, const RowKey*> process_namers_in(const StackProfile& profile) {
  const auto rank = [](const RowKey& thread) {
    return std::tuple<bool, const RowKey&>(thread.tid != thread.pid, thread);
  };
  std::map<std::int32_t, const RowKey*> namers;
  for (const StackRow& row : profile.rows) {
    if (!row.thread->pid) continue;
    const RowKey*& namer = namers[*row.thread->pid];
    if (namer == nullptr || rank(*row.thread) < rank(*namer)) namer = row.thread;
  }
  return namers;
}

/// The same in every run, as an address is not.
auto place_of_stack_row(const StackRow& row) {
  return std::tuple<const RowKey&, thread_state, std::uint64_t>(*row.thread, row.state,
                                                                row.stack ? row.stack->hash : 0);
}

std::string stack_filter_text(const StackFilter& filter) {
  if (filter.states == StackFilter().states) return "off the CPU";
  std::vector<std::string> states;
  for (std::size_t state = 0; state < STATE_COUNT; ++state) {
    if (filter.states.at(state)) states.emplace_back(state_names.at(state));
  }
  return join_alternatives(states);
}

}  // namespace

GroupedStacks grouped_stacks(const StackProfile& profile, const Grouping& by) {
  const auto process_namers = process_namers_in(profile);
  GroupedStacks grouped;
  std::vector<StackRow>& rows = grouped.rows;
  rows.assign(profile.rows.begin(), profile.rows.end());
  for (StackRow& row : rows) {
    const RowKey& thread = *row.thread;
    RowKey owner;
    if (thread.overflow && (by.has_pid() || by.has(GroupKey::cgroup) || !thread.comm)) {
      owner.overflow = !by.keys.empty();
    } else {
      if (by.has_pid()) owner.pid = thread.pid;
      if (by.has_tid()) owner.tid = thread.tid;
      if (by.has(GroupKey::cgroup)) owner.cgroup = thread.cgroup;
      if (by.has_comm())
        owner.comm = by.has_thread_comm() || !thread.pid ? thread.comm : process_namers.at(*thread.pid)->comm;
    }
    row.thread = &*grouped.owners.insert(std::move(owner)).first;
  }
  const auto address = [](const StackRow& row) { return std::tuple(row.thread, row.state, row.stack.get()); };
  std::ranges::sort(rows, {}, address);
  std::size_t kept = 0;
  for (const StackRow& row : rows) {
    if (kept > 0 && address(rows[kept - 1]) == address(row)) {
      rows[kept - 1].ns += row.ns;
      rows[kept - 1].count += row.count;
    } else {
      rows[kept++] = row;
    }
  }
  rows.resize(kept);
  std::ranges::sort(rows, [](const StackRow& a, const StackRow& b) {
    return a.ns != b.ns ? a.ns > b.ns : place_of_stack_row(a) < place_of_stack_row(b);
  });
  return grouped;
}

std::vector<const StackRow*> ordered_stack_rows(const StackProfile& profile) {
  std::vector<const StackRow*> rows;
  rows.reserve(profile.rows.size());
  for (const StackRow& row : profile.rows) rows.push_back(&row);
  std::ranges::sort(rows, {}, [](const StackRow* row) { return place_of_stack_row(*row); });
  return rows;
}

StateTimes stack_state_times(const StackProfile& profile) {
  StateTimes times{};
  for (const StackRow& row : profile.rows) times.at(row.state) += row.ns;
  return times;
}

std::string stack_weight_text(const StackProfile& profile, std::uint64_t ns) {
  return profile.facts.counted_samples ? format_count(ns) : format_duration(ns);
}

std::string stack_totals_text(const StackProfile& profile) {
  const StackFilter& filter = profile.filter;
  const std::uint64_t total_ns = profile.total_ns();
  std::string text = profile.facts.counted_samples ? "A count of " + format_count(total_ns)
                     : total_ns > 0                ? format_duration(total_ns)
                                                   : "No time";
  if (!filter.states[STATE_UNKNOWN]) text += " " + stack_filter_text(filter);
  if (profile.duration_ns > 0 || !profile.facts.is_profile()) text += " during " + format_duration(profile.duration_ns);
  std::uint64_t spans = 0;
  for (const StackRow& row : profile.rows) spans += row.count;
  const Losses& lost = profile.lost;
  // Other losses cost a span its stack, which its row shows; these cost the span.
  const std::uint64_t dropped =
      lost[LossReason::ring_full] + lost[LossReason::bad_record] + lost[LossReason::no_task_storage];
  if (is_heavy_loss(dropped, spans)) text.insert(0, heavy_loss_mark);
  if (filter.slower_ns > 0) text += ", in spans longer than " + format_duration(filter.slower_ns);
  if (total_ns == 0 || std::ranges::count(filter.states, true) == 1 || profile.facts.counted_samples) return text;
  return text + ": " +
         states_text(stack_state_times(profile),
                     profile.facts.switches ? profile.facts : Facts{.switches = true, .wakeups = true});
}

std::string stack_owner_text(const RowKey& key, const Grouping& by, const OwnerTable& owners) {
  if (by.keys.empty()) return "";
  if (key.overflow) return "(overflow)";
  constexpr std::size_t longest_path = 40;
  const std::string cgroup = key.cgroup ? terminal_safe(owners.label(*key.cgroup, longest_path)) : "";
  if (!by.has_comm()) return cgroup.empty() ? "(unknown)" : cgroup;
  const std::string name = trim(key.comm.value_or("")).empty() ? "(unnamed)" : terminal_safe(*key.comm);
  const auto number = by.has_tid() ? key.tid : key.pid;
  return (number ? fmt::format("{} {}", name, *number) : name) + (cgroup.empty() ? "" : " in " + cgroup);
}

std::string path_label(const Frame& frame) {
  return terminal_safe(frame_label(frame)).append(frame.in_kernel ? "_[k]" : "");
}

std::vector<std::string> stack_labels(const Stack* stack) {
  std::vector<std::string> labels;
  if (stack != nullptr) {
    if (stack->cut != StackCut::none) labels.emplace_back(cut_label);
    for (const Frame& frame : stack->frames) labels.push_back(path_label(frame));
  }
  if (labels.empty()) labels.emplace_back(unknown_stack_label);
  return labels;
}

std::vector<std::string> stack_notes(const StackProfile& profile) {
  std::array<std::uint64_t, stack_cut_names.size()> cut_ns{};
  std::uint64_t unknown_ns = 0;
  for (const StackRow& row : profile.rows) {
    (row.stack ? cut_ns.at(static_cast<std::size_t>(row.stack->cut)) : unknown_ns) += row.ns;
  }
  const std::uint64_t total_ns = profile.total_ns();
  const auto share = [&](std::uint64_t ns) {
    return fmt::format("{} ({})", stack_weight_text(profile, ns), format_percent(ns, total_ns));
  };
  std::vector<std::string> notes;
  for (std::size_t cut = 1; cut < cut_ns.size(); ++cut) {
    if (cut_ns.at(cut) == 0) continue;
    notes.push_back(fmt::format("{} is in stacks that lack their outer frames, marked {}: {}", share(cut_ns.at(cut)),
                                cut_label, stack_cut_remedy(static_cast<StackCut>(cut))));
  }
  std::ranges::move(profile.naming_notes(), std::back_inserter(notes));
  if (unknown_ns > 0) {
    std::string why = "a sample has no stack if its walk failed";
    if (profile.filter.has_spans() && !profile.facts.has_only_profile()) {
      why = "a thread has no stack until it is seen to leave a CPU";
      if (profile.lost.total() > 0) why += ", or if that was lost";
    }
    notes.push_back(fmt::format("{} is under {}: {}", share(unknown_ns), unknown_stack_label, why));
  }
  return notes;
}

}  // namespace waitscope
