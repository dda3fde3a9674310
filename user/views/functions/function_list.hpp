#pragma once

#include <string>
#include <vector>

#include "model/function_plan.hpp"
#include "views/table_view.hpp"

namespace waitscope {

struct ListedFile {
  std::string path;  // empty for the kernel
  FilePlan plan;
};

/// What `functions --list` prints: the files in their order, and the functions of each by name.
std::string function_list(std::vector<ListedFile> files, TableFormat format, const TerminalStyle& style);

}  // namespace waitscope
