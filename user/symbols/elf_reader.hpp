#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "model/function_plan.hpp"
#include "model/function_query.hpp"
#include "symbols/elf_facts.hpp"

namespace waitscope {

/// An open ELF file, and what an ElfReader has found out about its soundness.
struct ElfHandle {
  Fd fd;
  std::uint64_t key = 0;     // under which the reader keeps it parsed; 0 before the first question
  std::uint8_t ruinous = 0;  // a bit for each kind of question that it must not be asked again
};

/// Descriptors that stay the caller's, or -1. See CodeFiles.
struct DebugFiles {
  int own = -1;
  int shared = -1;
};

/// Parses ELF files in a child process without privileges, with limits on its memory and time. A file that crashes
/// the child or passes a limit gives no more answers of that kind, and the next question starts a new child.
class ElfReader {
 public:
  explicit ElfReader(Appetite appetite);
  ~ElfReader();

  std::optional<ElfSummary> summary(ElfHandle& file);
  std::optional<std::uint32_t> crc(ElfHandle& file);
  std::string name_at(ElfHandle& file, std::uint64_t address);
  std::string variable_at(ElfHandle& file, std::uint64_t address);
  std::optional<TableRow> row_at(ElfHandle& file, std::uint64_t address);
  FilePlan plan(ElfHandle& file, const DebugFiles& debug_files, const FunctionQuery& query, bool lists_only);
  bool is_landing(ElfHandle& file, const DebugFiles& debug_files, std::uint64_t offset);
  /// Closes the file, in both processes.
  void close(ElfHandle& file);

  /// The errno that last kept a child from starting, or 0.
  int start_error() const { return start_error_; }

 private:
  enum class Question : std::uint8_t { summary, crc, name, variable, row, plan, landing, close };
  struct Request;
  [[noreturn]] void serve(int socket) const noexcept;
  bool start();
  /// Whether the child had run out of CPU time.
  bool stop();
  std::optional<std::string> exchange(const Request& request, int fd, const DebugFiles& debug_files,
                                      std::string_view text);
  std::string ask(Question question, ElfHandle& file, std::uint64_t address, const DebugFiles& debug_files = {},
                  std::string_view text = {});

  Appetite appetite_;
  Fd socket_;
  pid_t child_pid_ = 0;
  Fd child_;  // a pidfd
  bool child_is_fresh_ = false;
  std::uint64_t last_key_ = 0;
  int start_error_ = 0;
};

}  // namespace waitscope
