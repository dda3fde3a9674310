// From a query and an ELF file to the places where probes go. Only the ElfReader's process uses it.
#pragma once

#include <cstdint>

#include "symbols/elf_file.hpp"
#include "symbols/functions/plan_wire.hpp"

namespace waitscope {

struct CodeFiles {
  ElfFile& code;
  ElfFile* debug = nullptr;
  ElfFile* shared_debug = nullptr;  // what dwz has moved out of several debug files
};

FilePlan plan_file(const CodeFiles& files, const PlanRequest& request);

/// See Module::is_landing.
bool is_landing_in(const CodeFiles& files, std::uint64_t offset);

}  // namespace waitscope
