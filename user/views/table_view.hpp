#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/snapshot.hpp"
#include "views/sort_key.hpp"
#include "views/terminal_style.hpp"

namespace waitscope {

enum class TableFormat : std::uint8_t { text, json, csv };

struct ViewOptions {
  SortKey sort = SortKey::standard;
  /// Rows in text; 0 leaves it to the view, which shows fewer for an interval than for the whole run.
  std::size_t top = 0;
  TerminalStyle style;
  bool histograms = true;                 // in text
  std::vector<std::string> field_labels;  // of functions: CSV must name its columns before any value is known
};

/// Turns the snapshots and slow spans of one run into one output. Each call appends whole lines to `out`.
class TableView {
 public:
  virtual ~TableView() = default;
  virtual void snapshot(const Snapshot& snapshot, const Findings& findings, std::string& out) = 0;
  virtual void slow_span(const SlowSpan& span, std::string& out) = 0;
};

/// `settings` is any snapshot of the run, even a blank one: its kind, grouping and facts decide the columns.
std::unique_ptr<TableView> make_table_view(TableFormat format, const Snapshot& settings, const ViewOptions& options);

}  // namespace waitscope
