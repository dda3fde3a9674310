#include "views/text_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/figures.hpp"
#include "views/functions/function_text.hpp"
#include "views/histogram_text.hpp"
#include "views/row_text.hpp"
#include "views/summary_text.hpp"

namespace waitscope {
namespace {

constexpr std::size_t rows_per_interval = 5;
constexpr std::size_t rows_per_run = 20;
constexpr std::size_t usual_call_histograms = 3;

bool only_slept(const Row& row) {
  return row.histogram.count() + row.never_returned + row.untimed == 0 && row.busy_ns() == 0;
}

std::string slow_wait_text(const SlowSpan& span) {
  std::string text = "waited " + format_duration(span.ns);
  if (span.cpu) text += fmt::format(" on CPU {}", *span.cpu);
  const std::string causes = wait_causes_text(span);
  return causes.empty() ? text : text + ": " + causes;
}

std::string slow_call_times(const SlowSpan& span, const Facts& facts) {
  const std::string states = states_text(span.time_ns, facts);
  return format_duration(span.ns) + (states.empty() ? "" : ": ") + states;
}

class TextView final : public TableView {
 public:
  TextView(const Facts& facts, const ViewOptions& options)
      : facts_(facts), options_(options), page_{options.style.width, options.style.blocks} {}

  void snapshot(const Snapshot& snapshot, const Findings& findings, std::string& out) override {
    if (has_written_) out += '\n';
    if (snapshot.final && elapsed_ns_ > 0) {
      write({{fmt::format("--- the whole run: {} ---", format_duration(snapshot.duration_ns)), Tone::heading}}, out);
    }
    elapsed_ns_ += snapshot.duration_ns;
    write(snapshot.final ? whole_run(snapshot, findings) : interval(snapshot, findings), out);
    follows_table_ = true;
  }

  void slow_span(const SlowSpan& span, std::string& out) override {
    if (std::exchange(follows_table_, false)) out += '\n';
    const std::string time =
        span.end_unix_ns ? format_clock_time(*span.end_unix_ns)
                         : fmt::format("{}.{:06}", span.end_ns / 1'000'000'000, span.end_ns % 1'000'000'000 / 1000);
    const auto tid = shown_pid(span.task.tid);
    const bool is_wait = span.kind->has_causes;
    const std::string home = span.owners.in_container(span.task.cgroup);
    const std::string start =
        fmt::format("{}  {} {}{}  ", time, terminal_safe(span.task.comm), tid ? std::to_string(*tid) : "-", home);
    if (span.function) return write({{start + slow_function_text(span, facts_)}}, out);
    std::string line = start + (is_wait ? slow_wait_text(span) : slow_call_times(span, facts_));
    // A file or a container is what a reader is looking for, so neither is cut, however long that makes the line.
    const auto is_contained = [&](const Culprit& one) { return span.owners.is_contained(one.cgroup.value_or("")); };
    const bool has_names = !home.empty() || std::ranges::any_of(span.culprits, is_contained);
    const std::size_t width = has_names ? SIZE_MAX : page_.width;
    // One span stays one line, for grep: its smallest parts go first.
    while (display_width(line) > width && line.rfind(", ") != std::string::npos &&
           line.rfind(", ") > line.rfind(": ")) {
      line.erase(line.rfind(", "));
    }
    write({{is_wait ? cut_to_width(line, width) : line.insert(start.size(), slow_call_text(span) + "  ")}}, out);
  }

 private:
  TextLines interval(const Snapshot& snapshot, const Findings& findings) const {
    const Row total = snapshot.total();
    std::string heading = snapshot.end_unix_ns ? format_clock_time(*snapshot.end_unix_ns)
                                               : fmt::format("+{:.3f} s", static_cast<double>(elapsed_ns_) / 1e9);
    heading += "  " + totals_text(total, snapshot);
    if (snapshot.kind->has_causes && total.histogram.count() > 0) {
      heading = fmt::format("{}  1 us |{}| 1 s", pad_right(heading, 48), sparkline(total.histogram, page_.blocks));
    }
    TextLines lines = {{heading, Tone::heading}};
    append_lines(lines, finding_lines({.list = findings.list}, false, page_.width));
    add_table(lines, snapshot, sorted_rows(snapshot, options_.sort), rows_per_interval);
    if (snapshot.lost.total() > 0) append_lines(lines, wrap_text(losses_text(snapshot.lost), page_.width));
    return lines;
  }

  TextLines whole_run(const Snapshot& snapshot, const Findings& findings) const {
    const std::vector<const KeyedRow*> rows = sorted_rows(snapshot, options_.sort);
    TextLines lines = finding_lines(findings, true, page_.width);
    if (snapshot.kind->has_causes) add_histogram(lines, snapshot.total().histogram, snapshot.kind);
    if (!rows.empty()) start_paragraph(lines);
    const std::size_t shown = add_table(lines, snapshot, rows, rows_per_run);
    if (shown < rows.size()) {
      lines.push_back(
          {fmt::format("... and {} more; --top {} shows all", format_count(rows.size() - shown), rows.size()),
           Tone::faint});
    }
    if (snapshot.kind->has_calls && snapshot.facts.times && !rows.empty() && options_.histograms) {
      const std::size_t detailed = snapshot.scope.syscalls.empty() ? std::min(shown, usual_call_histograms) : shown;
      for (const KeyedRow* row : std::span(rows).first(detailed)) add_call_detail(lines, *row, snapshot);
      start_paragraph(lines);
    }
    if (snapshot.kind->has_functions && !rows.empty())
      add_function_details(lines, snapshot, std::span(rows).first(shown));
    append_lines(lines, pending_lines(snapshot, page_.width));
    append_lines(lines, open_call_lines(snapshot, page_.width));
    append_lines(lines, source_notes(snapshot, page_.width));
    append_lines(lines, wrap_text(losses_text(snapshot.lost), page_.width));
    return lines;
  }

  static void start_paragraph(TextLines& lines) {
    if (!lines.empty()) lines.emplace_back();
  }

  /// Returns how many rows it shows.
  std::size_t add_table(TextLines& lines, const Snapshot& snapshot, std::span<const KeyedRow* const> rows,
                        std::size_t usual_top) const {
    std::size_t shown = std::min(rows.size(), options_.top > 0 ? options_.top : usual_top);
    if (options_.top == 0 && options_.sort == SortKey::standard) {
      while (shown > 1 && only_slept(rows[shown - 1]->second)) --shown;
    }
    if (shown == 0) return 0;
    append_lines(lines, snapshot.kind->has_functions ? function_row_table(snapshot, rows.first(shown), page_)
                                                     : row_table(snapshot, rows.first(shown), page_));
    if (has_partial_rows(rows.first(shown)))
      append_lines(lines, wrap_text(std::string(partial_note), page_.width, Tone::faint));
    return shown;
  }

  void add_histogram(TextLines& lines, const Histogram& histogram, const TableKind* kind) const {
    if (histogram.count() == 0 || !options_.histograms) return;
    start_paragraph(lines);
    append_lines(lines, histogram_lines(histogram, kind, page_));
  }

  void add_call_detail(TextLines& lines, const KeyedRow& keyed, const Snapshot& snapshot) const {
    const Row& row = keyed.second;
    std::string title = key_text(keyed.first, snapshot.by, snapshot.owners);
    std::string_view separator = ": ";
    for (const std::string& part : {states_text(row.time_ns, snapshot.facts), errors_text(row)}) {
      if (!part.empty()) title.append(std::exchange(separator, "; ")).append(part);
    }
    start_paragraph(lines);
    append_lines(lines, wrap_text(title, page_.width, Tone::heading));
    append_lines(lines, histogram_lines(row.histogram, snapshot.kind, page_, 8));
  }

  /// The table has all that a histogram of one call could show.
  void add_function_details(TextLines& lines, const Snapshot& snapshot, std::span<const KeyedRow* const> rows) const {
    for (const KeyedRow* row : rows.first(std::min(rows.size(), usual_call_histograms))) {
      if (row->second.histogram.count() < 2 || row->second.instants > 0) continue;
      start_paragraph(lines);
      append_lines(lines, wrap_text(function_row_title(*row, snapshot), page_.width, Tone::heading));
      append_lines(lines, histogram_lines(row->second.histogram, snapshot.kind, page_, 8));
    }
    start_paragraph(lines);
  }

  void write(const TextLines& lines, std::string& out) {
    out += printed(lines, options_.style.colour);
    has_written_ = true;
  }

  Facts facts_;
  ViewOptions options_;
  Page page_;
  std::uint64_t elapsed_ns_ = 0;
  bool has_written_ = false;
  bool follows_table_ = false;
};

}  // namespace

std::unique_ptr<TableView> make_text_view(const Snapshot& settings, const ViewOptions& options) {
  return std::make_unique<TextView>(settings.facts, options);
}

}  // namespace waitscope
