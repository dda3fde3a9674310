#include "views/top/regroup.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "views/figures.hpp"

namespace waitscope {
namespace {

bool can_make(GroupKey key, const Grouping& source) {
  if (key == GroupKey::process) return source.has_pid();
  if (key == GroupKey::comm) return source.has_thread_comm();
  return source.has(key);
}

bool holds_in_any_case(std::string_view text, std::string_view part) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(text, part, {}, lower, lower).empty();
}

struct RowFilter {
  std::string_view text;
  const OwnerTable& owners;
};

bool passes_filter(const RowKey& key, const Grouping& by, const RowFilter& wanted) {
  const std::string_view filter = wanted.text;
  if (filter.empty() || (key.cgroup && holds_in_any_case(wanted.owners.name_of(*key.cgroup), filter))) return true;
  return std::ranges::any_of(key_fields(key, by), [&](const KeyField& field) {
    if (field.name == "abi" || field.name == "cpu") return false;
    if (const auto* number = std::get_if<std::int64_t>(&field.value)) return std::to_string(*number) == filter;
    const auto* text = std::get_if<std::string>(&field.value);
    return text != nullptr && holds_in_any_case(*text, filter);
  });
}

CutCalls filtered_calls(const CutCalls& calls, const Grouping& by, const RowFilter& filter) {
  if (filter.text.empty()) return calls;
  const auto passes = [&](const CutCall& cut) {
    return passes_filter(make_key(by, cut.task, std::nullopt, cut.call), by, filter);
  };
  CutCalls kept;
  for (const CutCall& cut : calls.longest) {
    if (passes(cut)) kept.add(cut);
  }
  if (calls.most_blocked && passes(*calls.most_blocked)) kept.most_blocked = calls.most_blocked;
  return kept;
}

using ProcessNames = std::map<std::int32_t, std::optional<std::string>>;

/// A process goes by its main thread's name or, if that thread has no row, by that of its lowest tid.
ProcessNames process_names(const Snapshot& fine) {
  ProcessNames names;
  for (const auto& [key, row] : fine.rows) {
    if (key.pid && (key.tid == key.pid || !names.contains(*key.pid))) names[*key.pid] = key.comm;
  }
  return names;
}

RowKey coarser_key(RowKey key, const Grouping& by) {
  if (!by.has_pid()) key.pid.reset();
  if (!by.has_tid()) key.tid.reset();
  if (!by.has_comm()) key.comm.reset();
  if (!by.has(GroupKey::cgroup)) key.cgroup.reset();
  if (!by.has(GroupKey::cpu)) key.cpu.reset();
  if (!by.has(GroupKey::syscall)) key.syscall.reset();
  return key;
}

/// Null if the filter leaves it out.
std::optional<RowKey> regrouped_key(const RowKey& fine_key, const Grouping& fine_by, const Grouping& by,
                                    const ProcessNames& names, const RowFilter& filter) {
  RowKey key = coarser_key(fine_key, by);
  if (by.has_comm() && !by.has_thread_comm() && fine_key.pid) {
    if (const auto name = names.find(*fine_key.pid); name != names.end()) key.comm = name->second;
  }
  if (passes_filter(fine_key, fine_by, filter) || passes_filter(key, by, filter)) return key;
  return std::nullopt;
}

}  // namespace

Grouping fine_grouping(const TableKind* kind, const Grouping& wanted) {
  Grouping fine{{kind->fine_keys.begin(), kind->fine_keys.end()}};
  for (const GroupKey key : wanted.keys) {
    if (!can_make(key, fine)) fine.keys.push_back(key == GroupKey::comm ? GroupKey::thread : key);
  }
  return fine;
}

std::vector<Grouping> offered_groupings(const TableKind* kind, const Grouping& source, const Grouping& first) {
  using enum GroupKey;
  const std::vector<Grouping> usual =
      kind->has_causes
          ? std::vector<Grouping>{{{comm}}, {{process}}, {{thread}}, {{cgroup}}, {{cpu}}}
          : std::vector<Grouping>{{{syscall}}, {{process, syscall}}, {{process}}, {{thread}}, {{cgroup}}, {{cpu}}};
  std::vector<Grouping> offered = {first};
  for (const Grouping& by : usual) {
    const bool possible = std::ranges::all_of(by.keys, [&](GroupKey key) { return can_make(key, source); });
    if (possible && by != first) offered.push_back(by);
  }
  return offered;
}

std::string grouping_name(const Grouping& by) {
  std::string name;
  for (const GroupKey key : by.keys) {
    name.append(name.empty() ? "" : ",").append(group_key_names[static_cast<std::size_t>(key)]);
  }
  return name.empty() ? "none" : name;
}

Snapshot regroup(const Snapshot& fine, const Grouping& by, std::string_view filter) {
  Snapshot coarse = fine.blank();
  coarse.by = by;
  coarse.end_unix_ns = fine.end_unix_ns;
  coarse.duration_ns = fine.duration_ns;
  coarse.lost = fine.lost;
  coarse.inherited = fine.inherited;
  coarse.open_calls = filtered_calls(fine.open_calls, fine.by, {filter, fine.owners});
  coarse.inherited_calls = filtered_calls(fine.inherited_calls, fine.by, {filter, fine.owners});
  coarse.pending = fine.pending;
  if (!filter.empty()) {
    coarse.pending = {};
    for (const PendingWait& wait : fine.pending.oldest) {
      if (passes_filter(make_key(fine.by, wait.task, wait.cpu), fine.by, {filter, fine.owners}))
        coarse.pending.add(wait);
    }
  }

  const auto names = process_names(fine);
  for (const auto& [fine_key, row] : fine.rows) {
    std::optional<RowKey> key = regrouped_key(fine_key, fine.by, by, names, {filter, fine.owners});
    if (!key) continue;
    if (by.names_programs && !row.waiter.program.empty()) key->comm = row.waiter.program;
    coarse.row(*key) += row;
  }
  // Nothing tells which of the merged rows the overflow was taken from.
  const auto is_kept = [&](GroupKey key) { return by.has(key); };
  if (fine.rows.contains({.overflow = true}) && !std::ranges::all_of(fine.by.keys, is_kept)) {
    for (auto& [key, row] : coarse.rows) row.partial = !key.overflow;
  }
  return coarse;
}

RowReasons regroup(const RowReasons& reasons, const Snapshot& fine, const Grouping& by, std::string_view filter) {
  RowReasons coarse;
  if (reasons.empty() || by.has(GroupKey::cpu)) return coarse;
  const ProcessNames names = process_names(fine);
  for (const auto& [fine_key, row] : reasons) {
    if (const auto key = regrouped_key(fine_key, fine.by, by, names, {filter, fine.owners}))
      add_explained_row(coarse[*key], row);
  }
  return coarse;
}

}  // namespace waitscope
