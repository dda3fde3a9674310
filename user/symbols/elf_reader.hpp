#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "symbols/elf_facts.hpp"

namespace waitscope {

/// An open ELF file, and what an ElfReader has found out about its soundness.
struct ElfHandle {
  Fd fd;
  std::uint64_t key = 0;     // under which the reader keeps it parsed; 0 before the first question
  std::uint8_t ruinous = 0;  // a bit for each kind of question that it must not be asked again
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
  /// Closes the file, in both processes.
  void close(ElfHandle& file);

  /// The errno that last kept a child from starting, or 0.
  int start_error() const { return start_error_; }

 private:
  enum class Question : std::uint8_t { summary, crc, name, variable, row, close };
  struct Request;
  [[noreturn]] void serve(int socket) const noexcept;
  bool start();
  /// Whether the child had run out of CPU time.
  bool stop();
  std::optional<std::string> exchange(const Request& request, int fd);
  std::string ask(Question question, ElfHandle& file, std::uint64_t address);

  Appetite appetite_;
  Fd socket_;
  pid_t child_pid_ = 0;
  Fd child_;  // a pidfd
  bool child_is_fresh_ = false;
  std::uint64_t last_key_ = 0;
  int start_error_ = 0;
};

}  // namespace waitscope
