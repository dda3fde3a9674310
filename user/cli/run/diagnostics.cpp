#include "cli/run/diagnostics.hpp"

#include <unistd.h>

#include <cstdint>
#include <new>
#include <string>
#include <utility>

#include "base/file_io.hpp"
#include "base/output_file.hpp"
#include "base/shortage.hpp"
#include "base/text.hpp"
#include "host/child.hpp"

namespace waitscope {

void print_to_stderr(std::string_view text) { write_all(STDERR_FILENO, text); }

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) print_to_stderr("waitscope: " + terminal_safe(note) + "\n");
}

void print_failure(const std::exception& failure) {
  std::string cause = failure.what();
  std::string hint = "this is a fault in waitscope; please report it with the command that you ran";
  if (const auto* error = dynamic_cast<const Error*>(&failure)) {
    hint = error->hint();
  } else if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) {
    cause = "out of memory";
    hint = "narrow the scope, or " + memory_limit_remedy(SIZE_MAX / 2).value_or("raise the memory limit");
  }
  print_to_stderr("waitscope: " + terminal_safe(cause) + (hint.empty() ? "" : "\nhint: " + terminal_safe(hint)) + "\n");
}

void keep_failure(std::exception_ptr& kept, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const ClosedPipe&) {
    if (!kept) kept = failure;
    return;
  } catch (const std::exception&) {
    // Ignored: it is thrown or printed later.
  }
  try {
    if (const std::exception_ptr earlier = std::exchange(kept, failure)) std::rethrow_exception(earlier);
  } catch (const std::exception& earlier) {
    if (dynamic_cast<const ClosedPipe*>(&earlier) == nullptr) print_failure(earlier);
  }
}

int failure_status(const std::exception& failure, bool has_command) {
  if (const auto* error = dynamic_cast<const ExecError*>(&failure)) return error->status();
  if (has_command) return status_own_failure;
  return dynamic_cast<const UsageError*>(&failure) != nullptr ? 2 : 1;
}

}  // namespace waitscope
