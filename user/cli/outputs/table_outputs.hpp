#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "base/output_file.hpp"
#include "cli/flags/table_flags.hpp"

namespace waitscope {

/// Sends one run's tables to each of its destinations. One that fails is dropped, so that the others still get whole.
class TableOutputs {
 public:
  /// Throws if a destination cannot be written.
  explicit TableOutputs(const TableOptions& options);

  /// `settings` is a snapshot of the run, even a blank one.
  void begin(const Snapshot& settings);
  void slow_span(const SlowSpan& span);
  void interval(const Snapshot& snapshot);
  /// The interval that the end of the run cut short.
  void last_interval(const Snapshot& snapshot, bool command_running);
  /// Writes the summary and puts the files in place. Then throws the failure of any that was dropped.
  void finish(const Snapshot& totals, bool command_running);

  bool has_failed() const { return failure_ != nullptr; }
  /// For a recording, which is read to its end for as long as any output is left.
  void throw_if_all_failed() const;
  /// Those of pipes and terminals, whose readers may go.
  std::vector<int> stream_fds() const;

 private:
  struct Output {
    TableFormat format;
    std::unique_ptr<OutputFile> file;
    std::unique_ptr<TableView> view;  // null once it has failed
  };

  /// Writes what `render` appends for each output.
  void write_each(const std::function<void(Output&, std::string&)>& render, bool commit = false);

  ViewOptions view_options_;
  std::vector<Output> outputs_;
  std::exception_ptr failure_;
  bool had_interval_ = false;
};

}  // namespace waitscope
