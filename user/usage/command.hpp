#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "usage/arguments.hpp"

namespace waitscope {

class Supervisor;

struct FlagGroup {
  std::string_view title;
  std::vector<Flag> flags;
};

struct Example {
  std::string_view line;
  std::string_view purpose;
};

/// All that there is to know about one command. Help is made from it.
struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view operand;  // the file that it takes in place of CMD, as help shows it; or empty
  std::string_view targets;  // likewise, the words that it takes beside CMD
  std::vector<FlagGroup> groups;
  std::vector<Example> examples;
  /// Throws if it fails.
  void (*run)(const Arguments& arguments, Supervisor& supervisor) = nullptr;
};

}  // namespace waitscope
