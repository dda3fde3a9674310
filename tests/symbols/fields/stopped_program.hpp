// Does what the probes do, to a program that is stopped under ptrace.
#pragma once

#include <libelf.h>

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "symbols/fields/function_fields.hpp"

namespace waitscope::test {

/// One of tests/functions/fields.cmake.
class FieldProgram {
 public:
  using Texts = std::vector<std::string>;

  explicit FieldProgram(const std::string& name);
  ~FieldProgram();
  FieldProgram(const FieldProgram&) = delete;
  FieldProgram& operator=(const FieldProgram&) = delete;

  /// Runs it to the first call of a function or inlined copy. Gives the fields' values with ` | ` between them,
  /// `dropped`, or the first problem's cause and hint.
  std::string read(const std::string& function, const Texts& fields, const Texts& conditions = {});
  std::string signature(const std::string& function);

 private:
  FieldPlace find(const std::string& function);
  void set_frame(FieldPlace& place);

  std::string path_;
  Fd file_;
  Elf* elf_;
  Dwarf* dwarf_;
  Elf64_Ehdr header_;
};

}  // namespace waitscope::test
