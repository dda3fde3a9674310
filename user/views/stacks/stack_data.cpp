// The outputs for programs that are text: JSON, CSV and folded stacks.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/units.hpp"
#include "views/csv_view.hpp"
#include "views/json_view.hpp"
#include "views/stack_json.hpp"
#include "views/stacks/stack_paths.hpp"
#include "views/stacks/stack_rows.hpp"
#include "views/stacks/stack_view.hpp"

namespace waitscope {
namespace {

/// Empty for a whole or missing stack.
std::string_view cut_name_of(const StackRow& row) {
  if (!row.stack || row.stack->cut == StackCut::none) return "";
  return stack_cut_names.at(static_cast<std::size_t>(row.stack->cut));
}

std::optional<std::uint64_t> stack_time_of(const StackProfile& profile, std::uint64_t ns) {
  return profile.facts.counted_samples ? std::nullopt : std::optional(ns);
}

std::optional<std::uint64_t> stack_count_of(const StackRow& row) {
  return row.count > 0 ? std::optional(row.count) : std::nullopt;
}

void write_stack_row(JsonWriter& json, const StackRow& row, const Grouping& by, const StackProfile& profile) {
  write_key(json, *row.thread, by, profile.owners);
  json.key("state").value(state_names.at(row.state));
  json.key("ns").value(stack_time_of(profile, row.ns));
  json.key("count").value(stack_count_of(row));
  write_stack(json, row.stack.get());
}

/// The format has no escapes, so what it would misread is spelled out as control characters are: `;` parts frames,
/// and some readers skip a line that starts with `#`.
void append_folded(std::string& text, std::string_view label) {
  if (!text.empty()) text += ';';
  for (const char byte : label) {
    if (byte == ';' || (byte == '#' && text.empty())) {
      text += fmt::format("\\x{:02x}", static_cast<int>(byte));
    } else {
      text += byte;
    }
  }
}

std::string folded_text(const Stack* stack) {
  std::string text;
  for (const std::string& label : stack_labels(stack)) append_folded(text, label);
  return text;
}

/// Without a row, only what holds for the whole run is filled in.
CsvLine stack_csv_line(const StackProfile& profile, const StackRow* row, const Grouping& by) {
  CsvLine line;
  line.add("time", profile.end_unix_ns ? format_iso_time(*profile.end_unix_ns) : "");
  add_key_cells(line, row != nullptr ? *row->thread : RowKey(), by);
  line.add("state", row != nullptr ? state_names.at(row->state) : "");
  line.add_figure("ns", stack_time_of(profile, row != nullptr ? row->ns : 0));
  line.add_figure("count", row != nullptr ? stack_count_of(*row) : 0);
  line.add("cut", row != nullptr ? cut_name_of(*row) : "");
  line.add("stack", row != nullptr ? csv_text(folded_text(row->stack.get())) : "");
  line.add_figure("duration_ns", profile.duration_ns);
  line.add_figure("lost", profile.lost.total());
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    line.add_figure(fmt::format("lost_{}", loss_names.at(reason)), profile.lost.counts.at(reason));
  }
  add_name_cell(line, row != nullptr ? *row->thread : RowKey(), by, profile.owners);
  return line;
}

}  // namespace

void stacks_json(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    write_kind(json, "stacks");
    json.key("final").value(true);
    write_time(json, profile.end_unix_ns);
    json.key("duration_ns").value(profile.duration_ns);
    json.key("by").array([&] {
      for (const GroupKey key : options.by.keys) json.value(group_key_names.at(static_cast<std::size_t>(key)));
    });
    write_losses(json, profile.lost);
    json.key("slower_ns").value(profile.filter.slower_ns);
    json.key("total_ns").value(stack_time_of(profile, profile.total_ns()));
    json.key("time_ns").object([&] {
      const StateTimes times = stack_state_times(profile);
      for (const thread_state state : {STATE_RUNNING, STATE_WAITING, STATE_BLOCKED, STATE_ASLEEP}) {
        json.key(state_names.at(state));
        profile.filter.states.at(state) ? json.value(stack_time_of(profile, times.at(state))) : json.null();
      }
    });
    json.key("rows").array([&] {
      const GroupedStacks grouped = grouped_stacks(profile, options.by);
      for (const StackRow& row : grouped.rows) {
        json.object([&] { write_stack_row(json, row, options.by, profile); });
        write(out);
        out.clear();
      }
    });
  });
  write(out + '\n');
}

void stacks_csv(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write) {
  const CsvLine blank = stack_csv_line(profile, nullptr, options.by);
  write(blank.header());
  const GroupedStacks grouped = grouped_stacks(profile, options.by);
  for (const StackRow& row : grouped.rows) write(stack_csv_line(profile, &row, options.by).cells());
  // Losses need a line to stand on.
  if (profile.rows.empty() && profile.lost.total() > 0) write(blank.cells());
}

void stacks_folded(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write) {
  // There are no comments either. A line without weight changes no total.
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    const std::uint64_t count = profile.lost.counts.at(reason);
    if (count > 0) write(fmt::format("(lost);{}={} 0\n", loss_names.at(reason), count));
  }
  // Sorted, for diff and for tools that merge only neighbours.
  const StackPaths paths(profile, options.by);
  paths.for_each([&](std::span<const std::uint32_t> path, thread_state /*state*/, std::uint64_t ns) {
    std::string text;
    for (const std::uint32_t label : path) append_folded(text, paths.labels()[label]);
    write(fmt::format("{} {}\n", text, ns));
  });
}

}  // namespace waitscope
