#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/stack.hpp"

namespace waitscope {

/// What a live run can tell of frames without names, once it has ended. For a recording, all are null.
struct Hindsight {
  Renaming late_frame;                                                  // with the name that its JIT listed later
  std::function<std::optional<std::int32_t>(const Frame&)> process_of;  // generated code
  std::function<std::string(const std::string& path)> remedy_for;       // a file; empty if there is only the usual one
};

/// Adds up the code in stacks that has no name, by runtime and by file, to say what would name it.
class UnnamedCode {
 public:
  explicit UnnamedCode(Hindsight hindsight = {}) : hindsight_(std::move(hindsight)) {}

  void add(const Stack* stack, std::optional<std::int32_t> pid, std::uint64_t weight);

  // A sentence each, without its full stop, heaviest first. They are safe to print.
  std::vector<std::string> runtime_notes() const;
  /// Only for the few files that much of the weight is in.
  std::vector<std::string> file_notes() const;
  std::vector<std::string> notes() const;

 private:
  struct Process {
    std::optional<std::size_t> runtime;  // a row of the table of them
    std::uint64_t weight = 0;            // of its stacks with generated code that has no name
  };

  Hindsight hindsight_;
  std::map<std::optional<std::int32_t>, Process> processes_;
  std::map<std::string, std::uint64_t> files_;
  std::uint64_t python_weight_ = 0;
  std::uint64_t weight_ = 0;
};

struct Explanation;

/// For the stacks that it shows. Files matter only if something was found.
std::vector<std::string> naming_notes(const Explanation& explanation, Hindsight hindsight = {});

}  // namespace waitscope
