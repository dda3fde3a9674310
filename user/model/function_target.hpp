// The parts of a target's pattern, for those who search files with it. See also function_query.hpp.
#pragma once

#include <string>
#include <string_view>

namespace waitscope {

struct NameAndParameters {
  std::string_view name;
  std::string_view parameters;  // from the opening parenthesis on, with any qualifiers; empty if there are none
};

NameAndParameters split_parameters(std::string_view text);

/// `*` and `?` are wild, unless a backslash precedes them. So that Go's `(*T)` means itself, `(*` is not.
bool is_function_glob(std::string_view pattern);
bool function_glob_matches(std::string_view pattern, std::string_view name);

/// Without ABI tags and the arguments of templates and generics.
std::string bare_function_name(std::string_view name);

}  // namespace waitscope
