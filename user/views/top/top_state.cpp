#include "views/top/top_state.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "views/top/regroup.hpp"

namespace waitscope {
namespace {

constexpr std::size_t longest_filter = 200;
constexpr std::string_view time_lost_order = "lost";

std::size_t step_around(std::size_t index, std::size_t count, bool forward) {
  return (index + (forward ? 1 : count - 1)) % count;
}

}  // namespace

TopState::TopState(TopSettings settings)
    : diagnose_(std::move(settings.diagnose)),
      tables_{{&wait_table, {.groupings = {settings.waits.by}, .sort = settings.waits.sort}},
              {&call_table, {.groupings = {settings.calls.by}, .sort = settings.calls.sort}}},
      kind_(settings.first),
      is_recording_(settings.is_recording),
      shows_totals_(settings.is_recording) {}

void TopState::feed(Snapshot interval, const Explanation* explanation) {
  Table& fed = tables_.at(interval.kind);
  if (!fed.live) {
    fed.groupings = offered_groupings(interval.kind, interval.by, fed.groupings.front());
    fed.live = {.total = interval.blank()};
  }
  Figures& live = *fed.live;
  if (explanation != nullptr) {
    live.findings = explanation->findings;
    live.latest_reasons.clear();
    for (const ExplainedRow& row : explanation->rows) {
      // On a whole machine, a thread that sleeps throughout has no row of waits, even if it is stalled.
      if (other_stalls_ns(row) > 0 && !interval.by.has(GroupKey::cpu))
        interval.rows.try_emplace(row.key, Row{.time_ns = row.time_ns});
      if (!interval.by.has(GroupKey::cpu) && !interval.rows.contains(row.key)) continue;
      add_explained_row(live.latest_reasons[row.key], row);
      add_explained_row(live.total_reasons[row.key], row);
    }
    if (live.total_reasons.size() > Snapshot::max_rows) {
      std::erase_if(live.total_reasons, [&](const auto& row) { return !live.latest_reasons.contains(row.first); });
    }
  }
  live.total.append(interval);
  live.latest = std::move(interval);
  if (!paused_ && live.latest.kind == kind_) refresh();
}

std::string_view TopState::sort_name() const {
  return has_reasons() && sort() == SortKey::standard ? time_lost_order : sort_key_name(sort(), kind_);
}

bool TopState::press(TopKey key) {
  if (typing_filter_) {
    edit_filter(key);
  } else if (key == typed_key('q')) {
    return false;
  } else if (move(key)) {
    return true;
  } else if (key == TopKey::escape || key == TopKey::left || key == TopKey::backspace) {
    go_back();
  } else if (key == TopKey::enter || key == TopKey::right) {
    if (page_ == TopPage::table && !rows_.empty()) {
      selected_ = rows_[cursor_]->first;
      open(TopPage::detail);
    } else if (key == TopKey::enter) {
      open(TopPage::table);
    }
  } else {
    command(static_cast<char>(key));
  }
  refresh();
  return true;
}

std::size_t TopState::scroll(std::size_t visible, std::size_t lines) {
  visible_lines_ = std::max<std::size_t>(visible, 1);
  if (page_ == TopPage::table) {
    first_line_ = std::clamp(first_line_, cursor_ - std::min(cursor_, visible_lines_ - 1), cursor_);
  }
  first_line_ = std::min(first_line_, lines - std::min(lines, visible_lines_));
  return first_line_;
}

void TopState::edit_filter(TopKey key) {
  if (key == TopKey::enter || key == TopKey::escape) typing_filter_ = false;
  if (key == TopKey::escape) filter_.clear();
  if (key == TopKey::backspace) {
    // A whole character goes: its continuation bytes, then the byte that leads them.
    while (!filter_.empty() && (static_cast<unsigned char>(filter_.back()) & 0xc0U) == 0x80) filter_.pop_back();
    if (!filter_.empty()) filter_.pop_back();
  } else if (key >= typed_key(' ') && key < TopKey::up && filter_.size() < longest_filter) {
    filter_ += static_cast<char>(key);
  }
}

bool TopState::move(TopKey key) {
  const bool is_up = key == TopKey::up || key == typed_key('k') || key == TopKey::page_up || key == TopKey::home;
  const bool is_down = key == TopKey::down || key == typed_key('j') || key == TopKey::page_down || key == TopKey::end;
  if (!is_up && !is_down) return false;
  std::size_t distance = 1;
  if (key == TopKey::page_up || key == TopKey::page_down) distance = visible_lines_;
  if (key == TopKey::home || key == TopKey::end) distance = std::numeric_limits<std::int32_t>::max();

  std::size_t& position = page_ == TopPage::table ? cursor_ : first_line_;
  position = is_up ? position - std::min(position, distance) : position + distance;
  if (page_ == TopPage::table) {
    cursor_ = rows_.empty() ? 0 : std::min(cursor_, rows_.size() - 1);
    selected_ = cursor_ == 0 ? std::nullopt : std::optional(rows_[cursor_]->first);
  }
  return true;
}

void TopState::command(char letter) {
  switch (letter) {
    case '\t':
      switch_to(next_kind());
      break;
    case 's':
    case 'S':
      step_sort(letter == 's');
      break;
    case 'g':
    case 'G':
      step_grouping(letter == 'g');
      break;
    case '/':
      open(TopPage::table);
      typing_filter_ = true;
      break;
    case ' ':
    case 'p':
      toggle_pause();
      break;
    case 't':
      shows_totals_ = !shows_totals_;
      break;
    case 'z':
      for (auto& [kind, each] : tables_) {
        if (!each.live) continue;
        each.live->total = each.live->latest;
        each.live->total_reasons = each.live->latest_reasons;
      }
      break;
    case '?':
    case 'h':
      open(page_ == TopPage::help ? TopPage::table : TopPage::help);
      break;
    default:
      break;
  }
}

void TopState::go_back() {
  if (page_ == TopPage::table) filter_.clear();
  open(TopPage::table);
}

void TopState::open(TopPage page) {
  page_ = page;
  first_line_ = 0;
  if (page == TopPage::table && cursor_ == 0) selected_.reset();
}

const TableKind* TopState::next_kind() const {
  const auto* const next = std::ranges::find(top_tabs, kind_) + 1;
  return next != top_tabs.end() ? *next : top_tabs.front();
}

void TopState::switch_to(const TableKind* kind) {
  kind_ = kind;
  cursor_ = 0;
  open(TopPage::table);
}

void TopState::step_sort(bool forward) {
  std::vector<std::string_view> names = sort_key_names(kind_);
  if (has_reasons()) names.push_back(time_lost_order);
  const auto at = static_cast<std::size_t>(std::ranges::find(names, sort_name()) - names.begin());
  const std::string_view next = names[step_around(at, names.size(), forward)];
  table().sort = next == time_lost_order ? SortKey::standard : parse_sort_key(next, kind_);
  switch_to(kind_);
}

void TopState::step_grouping(bool forward) {
  table().grouping = step_around(table().grouping, table().groupings.size(), forward);
  switch_to(kind_);
}

void TopState::toggle_pause() {
  paused_ = !paused_;
  for (auto& [kind, each] : tables_) each.frozen = paused_ ? each.live : std::nullopt;
}

void TopState::sort_by_time_lost() {
  std::multimap<std::uint64_t, const KeyedRow*, std::greater<>> ranked;
  for (const KeyedRow* row : rows_) {
    const auto found = reasons_.find(row->first);
    ranked.emplace(row->second.time_ns[STATE_WAITING] + (found != reasons_.end() ? other_stalls_ns(found->second) : 0),
                   row);
  }
  rows_.clear();
  for (const auto& [ns, row] : ranked) rows_.push_back(row);
}

void TopState::refresh() {
  reasons_.clear();
  rows_.clear();
  shown_.reset();
  findings_ = {};
  const std::optional<Figures>& figures = paused_ ? table().frozen : table().live;
  if (!figures) return;
  const Snapshot& fine = shows_totals_ ? figures->total : figures->latest;
  shown_ = regroup(fine, grouping(), filter_);
  reasons_ = regroup(shows_totals_ ? figures->total_reasons : figures->latest_reasons, fine, grouping(), filter_);
  rows_ = sorted_rows(*shown_, sort());
  if (has_reasons() && sort() == SortKey::standard) sort_by_time_lost();

  const auto found = std::ranges::find_if(rows_, [&](const KeyedRow* row) { return row->first == selected_; });
  if (found != rows_.end()) cursor_ = static_cast<std::size_t>(found - rows_.begin());
  cursor_ = rows_.empty() ? 0 : std::min(cursor_, rows_.size() - 1);

  if (page_ != TopPage::detail) {
    // An explanation judges all threads, over one interval.
    const bool is_judged = figures->findings && filter_.empty() && fine.duration_ns == figures->latest.duration_ns;
    findings_ = is_judged ? *figures->findings : diagnose_(*shown_);
    if (is_judged && !findings_.list.empty()) findings_.summary.clear();
  } else if (found != rows_.end()) {
    Snapshot alone = shown_->blank();
    alone.scope.command.clear();  // or the row would be taken for all of CMD
    alone.duration_ns = shown_->duration_ns;
    alone.rows.insert(**found);
    for (const PendingWait& wait : shown_->pending.oldest) {
      if (make_key(alone.by, wait.task, wait.cpu) == (*found)->first) alone.pending.add(wait);
    }
    findings_ = diagnose_(alone);
  }
}

}  // namespace waitscope
