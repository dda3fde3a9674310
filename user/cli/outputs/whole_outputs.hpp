#pragma once

#include <exception>

#include "base/output_file.hpp"
#include "cli/run/diagnostics.hpp"

namespace waitscope {

/// Has `fill` write to each output's `file`, and commits it. One that fails does not cost the others.
void fill_outputs(const auto& outputs, const auto& fill) {
  std::exception_ptr failure;
  for (const auto& output : outputs) {
    try {
      fill(output);
      output.file->commit();
    } catch (const Error&) {
      keep_failure(failure, std::current_exception());
    }
  }
  if (failure) std::rethrow_exception(failure);
}

/// The same, with the text that `render` makes for each.
void write_whole_outputs(const auto& outputs, const auto& render) {
  fill_outputs(outputs, [&](const auto& output) { output.file->write(render(output)); });
}

}  // namespace waitscope
