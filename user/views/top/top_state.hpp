#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/snapshot.hpp"
#include "views/sort_key.hpp"
#include "views/top/top_reasons.hpp"

namespace waitscope {

/// A byte that was typed, or one of these.
enum class TopKey : std::uint16_t {
  tab = '\t',
  enter = '\n',
  escape = 0x1b,
  backspace = 0x7f,
  up = 0x100,
  down,
  left,
  right,
  page_up,
  page_down,
  home,
  end,
};

constexpr TopKey typed_key(char byte) { return static_cast<TopKey>(static_cast<unsigned char>(byte)); }

/// How one of the two tables starts out.
struct TopTableSettings {
  Grouping by;
  SortKey sort = SortKey::standard;
};

struct TopSettings {
  TopTableSettings waits{{{GroupKey::comm}}};
  TopTableSettings calls{{{GroupKey::syscall}}};
  const TableKind* first = &wait_table;
  bool is_recording = false;  // it is fed once, and only the kinds that it has
  std::function<Findings(const Snapshot&)> diagnose;
};

inline constexpr std::array top_tabs{&wait_table, &call_table};

enum class TopPage : std::uint8_t { table, detail, help };

/// All that `top` knows and has been told, apart from any terminal.
class TopState {
 public:
  explicit TopState(TopSettings settings);
  TopState(const TopState&) = delete;
  TopState& operator=(const TopState&) = delete;

  /// The next interval of either kind, grouped at least as finely as its table's settings. An explanation is of the
  /// same interval of waits, by thread and cgroup.
  void feed(Snapshot interval, const Explanation* explanation = nullptr);
  /// Returns false for the key that quits.
  bool press(TopKey key);
  /// Told by the layout how many lines fit and how many there are, it returns the first to show.
  std::size_t scroll(std::size_t visible, std::size_t lines);

  const TableKind* kind() const { return kind_; }
  /// The one that Tab leads to.
  const TableKind* next_kind() const;
  TopPage page() const { return page_; }
  bool is_recording() const { return is_recording_; }
  bool is_paused() const { return paused_; }
  bool shows_totals() const { return shows_totals_; }
  bool is_typing_filter() const { return typing_filter_; }
  const std::string& filter() const { return filter_; }
  const Grouping& grouping() const { return table().groupings[table().grouping]; }
  SortKey sort() const { return table().sort; }
  std::string_view sort_name() const;

  /// Filtered and regrouped; null until the first interval.
  const std::optional<Snapshot>& shown() const { return shown_; }
  const std::vector<const KeyedRow*>& rows() const { return rows_; }
  /// Of those rows; empty if they have none.
  const RowReasons& reasons() const { return reasons_; }
  std::size_t cursor() const { return cursor_; }
  /// The row whose details are open. It may be missing from an interval.
  const std::optional<RowKey>& selected() const { return selected_; }
  /// Of the table, or of the row whose details are open.
  const Findings& findings() const { return findings_; }

 private:
  struct Figures {
    Snapshot latest;
    Snapshot total;
    RowReasons latest_reasons;
    RowReasons total_reasons;
    std::optional<Findings> findings;  // of the latest explanation
  };
  struct Table {
    std::vector<Grouping> groupings;
    std::size_t grouping = 0;
    SortKey sort = SortKey::standard;
    std::optional<Figures> live;
    std::optional<Figures> frozen;  // while paused
  };

  Table& table() { return tables_.at(kind_); }
  const Table& table() const { return tables_.at(kind_); }

  /// Then the standard order is by all time lost.
  bool has_reasons() const { return table().live && table().live->findings; }
  void sort_by_time_lost();
  void edit_filter(TopKey key);
  bool move(TopKey key);
  void command(char letter);
  void go_back();
  void open(TopPage page);
  void switch_to(const TableKind* kind);
  void step_sort(bool forward);
  void step_grouping(bool forward);
  void toggle_pause();
  void refresh();

  std::function<Findings(const Snapshot&)> diagnose_;
  std::map<const TableKind*, Table> tables_;
  const TableKind* kind_;
  bool is_recording_;
  TopPage page_ = TopPage::table;
  bool paused_ = false;
  bool shows_totals_ = false;
  bool typing_filter_ = false;
  std::string filter_;

  std::optional<Snapshot> shown_;
  std::vector<const KeyedRow*> rows_;  // into shown_
  RowReasons reasons_;
  Findings findings_;
  std::optional<RowKey> selected_;  // until the cursor is moved, it stays on whichever row is first
  std::size_t cursor_ = 0;
  std::size_t first_line_ = 0;
  std::size_t visible_lines_ = 1;
};

}  // namespace waitscope
