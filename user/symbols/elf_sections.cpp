#include "symbols/elf_sections.hpp"

#include <gelf.h>

namespace waitscope {

std::optional<SectionBytes> section_ending_in(Elf* elf, std::string_view ending) {
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return {};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    const char* name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (name == nullptr || !std::string_view(name).ends_with(ending) || header.sh_type == SHT_NOBITS) continue;
    std::size_t size = 0;
    const char* file = elf_rawfile(elf, &size);
    if (file == nullptr || header.sh_offset > size) return {};
    return SectionBytes{header.sh_addr, std::string_view(file, size).substr(header.sh_offset, header.sh_size)};
  }
  return {};
}

}  // namespace waitscope
