#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

/// A failure to write to stderr has nowhere to be reported, so it is ignored.
void print_to_stderr(std::string_view text);

/// "waitscope: note" for each, made safe for a terminal.
void print_notes(const std::vector<std::string>& notes);

/// "waitscope: cause", then "hint: remedy". Both quote what was typed or read, so they are made safe first.
void print_failure(const std::exception& failure);

/// Makes `failure` the one to throw in the end, and prints the one that was. A closed pipe ends the run quietly, so
/// it is not printed, and hides no real failure.
void keep_failure(std::exception_ptr& kept, const std::exception_ptr& failure);

/// The exit status for a failure. With CMD, 1 and 2 could be CMD's own.
int failure_status(const std::exception& failure, bool has_command);

}  // namespace waitscope
