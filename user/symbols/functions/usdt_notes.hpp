#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/functions/code_file.hpp"

namespace waitscope {

/// One place of a USDT probe. A compiler that copies code copies its notes.
struct UsdtNote {
  std::string name;  // PROVIDER:NAME
  std::string_view arguments;
  Instruction nop;
  std::uint64_t semaphore = 0;     // in the file; 0 for none
  bool is_semaphore_lost = false;  // it has one, which the file does not hold
};

std::vector<UsdtNote> read_usdt_notes(CodeFile& file);

}  // namespace waitscope
