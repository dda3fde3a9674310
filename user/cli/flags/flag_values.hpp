#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "usage/arguments.hpp"

namespace waitscope {

/// The items of a flag's comma-separated lists, in order and without repeats. Refuses an empty list.
std::vector<std::string> list_items(const Arguments& arguments, std::string_view name);

/// The last value of a flag that takes a duration.
std::optional<std::chrono::nanoseconds> duration_value(const Arguments& arguments, std::string_view name);

/// The values of --output. Refuses two that lead to the same file.
std::vector<std::string> output_paths(const Arguments& arguments);
/// The same, or "-" if there are none.
std::vector<std::string> output_paths_or_stdout(const Arguments& arguments);

/// Throws if any of the outputs leads to the input, by whatever path or link. "-" is stdin, or stdout.
void refuse_to_replace(const std::string& input, const std::vector<std::string>& outputs);

}  // namespace waitscope
