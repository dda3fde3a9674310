#include "cli/outputs/table_outputs.hpp"

#include <algorithm>

#include "analysis/findings.hpp"
#include "cli/run/diagnostics.hpp"

namespace waitscope {

TableOutputs::TableOutputs(const TableOptions& options) : view_options_(options.view) {
  for (const TableDestination& destination : options.destinations) {
    outputs_.push_back({destination.format, std::make_unique<OutputFile>(destination.path), nullptr});
  }
}

void TableOutputs::begin(const Snapshot& settings) {
  for (Output& output : outputs_) {
    ViewOptions options = view_options_;
    options.style = terminal_style(output.file->fd());
    output.view = make_table_view(output.format, settings, options);
  }
}

void TableOutputs::slow_span(const SlowSpan& span) {
  write_each([&](Output& output, std::string& text) { output.view->slow_span(span, text); });
}

void TableOutputs::interval(const Snapshot& snapshot) {
  had_interval_ = true;
  const Findings findings = diagnose(snapshot, true);
  write_each([&](Output& output, std::string& text) { output.view->snapshot(snapshot, findings, text); });
}

void TableOutputs::last_interval(const Snapshot& snapshot, bool command_running) {
  const Findings findings = diagnose(snapshot, command_running || had_interval_);
  write_each([&](Output& output, std::string& text) {
    // Programs add intervals up. To a person, the only one would just repeat the summary.
    if (had_interval_ || output.format != TableFormat::text) output.view->snapshot(snapshot, findings, text);
  });
}

void TableOutputs::finish(const Snapshot& totals, bool command_running) {
  const Findings findings = diagnose(totals, command_running);
  write_each([&](Output& output, std::string& text) { output.view->snapshot(totals, findings, text); }, true);
  if (failure_) std::rethrow_exception(failure_);
}

void TableOutputs::throw_if_all_failed() const {
  const auto works = [](const Output& output) { return output.view != nullptr; };
  if (failure_ && std::ranges::none_of(outputs_, works)) std::rethrow_exception(failure_);
}

std::vector<int> TableOutputs::stream_fds() const {
  std::vector<int> fds;
  for (const Output& output : outputs_) {
    if (output.file->is_stream()) fds.push_back(output.file->fd());
  }
  return fds;
}

void TableOutputs::write_each(const std::function<void(Output&, std::string&)>& render, bool commit) {
  for (Output& output : outputs_) {
    if (!output.view) continue;
    std::string text;
    render(output, text);
    try {
      output.file->write(text);
      if (output.file->is_stream()) output.file->flush();
      if (commit) output.file->commit();
    } catch (const Error&) {
      keep_failure(failure_, std::current_exception());
      output.view.reset();
    }
  }
}

}  // namespace waitscope
