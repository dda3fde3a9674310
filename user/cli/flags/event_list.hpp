#pragma once

#include <string>
#include <vector>

#include "usage/arguments.hpp"

namespace waitscope {

/// The items of --events.
struct EventList {
  std::vector<std::string> functions;  // the targets that follow `function:`
  std::vector<std::string> others;
};

/// A comma between the brackets of a function's name ends no item. Throws a UsageError.
EventList read_event_list(const Arguments& arguments);

}  // namespace waitscope
