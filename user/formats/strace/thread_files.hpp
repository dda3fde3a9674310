// `strace -ff -o log` writes log.TID for each thread.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/extract.hpp"
#include "formats/readers.hpp"

namespace waitscope::strace {

/// `untold_tid` if it is no such name.
std::int32_t tid_in_name(std::string_view name);

/// Whether two paths are those of different threads of one run.
bool is_sibling_file(std::string_view path, std::string_view other);

/// `path` and `more`; or, if there is no such file, those that it is the start of. Empty where it is a file on its own.
std::vector<std::string> thread_files(const std::string& path, const std::vector<std::string>& more);

/// Makes one log of them, as -f would have written it. Throws an Error if one is no such log.
Input& merge_thread_files(const std::vector<std::string>& paths, Extract& merged, const ReadOptions& options);

}  // namespace waitscope::strace
