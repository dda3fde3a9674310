#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

struct Elf;

namespace waitscope {

struct SectionBytes {
  std::uint64_t address = 0;
  std::string_view bytes;  // as the file has them, and for as long as it is open
};

/// The first section whose name ends so, and whose bytes the file has.
std::optional<SectionBytes> section_ending_in(Elf* elf, std::string_view ending);

}  // namespace waitscope
