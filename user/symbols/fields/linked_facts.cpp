#include "symbols/fields/linked_facts.hpp"

#include <gelf.h>

#include <algorithm>
#include <array>
#include <utility>

namespace waitscope {
namespace {

constexpr auto own_convention_marks = std::to_array<std::string_view>(
    {".isra.", ".constprop.", ".part.", ".specialized.", ".argprom", ".argelim", ".abi0", "._Cfunc_", "._C2func_"});

}  // namespace

void LinkedFacts::read_symbols(Elf* elf, Elf_Scn* table) {
  GElf_Shdr header;
  gelf_getshdr(table, &header);
  Elf_Data* data = elf_getdata(table, nullptr);
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const char* text = elf_strptr(elf, header.sh_link, symbol.st_name);
    if (text == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string_view name = text;
    if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && GELF_ST_BIND(symbol.st_info) != STB_LOCAL)
      global_functions_.insert(symbol.st_value);
    if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT) {
      const auto [known, is_new] = variables_.try_emplace(name, symbol.st_value);
      if (known->second != symbol.st_value) known->second.reset();
    } else if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && name.find('.') != name.npos &&
               std::ranges::any_of(own_convention_marks, [&](auto mark) { return name.find(mark) != name.npos; })) {
      own_conventions_.insert(symbol.st_value);
    }
  }
}

void LinkedFacts::read_slots(Elf_Scn* relocations) {
  GElf_Shdr header;
  gelf_getshdr(relocations, &header);
  Elf_Data* data = elf_getdata(relocations, nullptr);
  Elf_Data* symbols = elf_getdata(elf_getscn(code_, header.sh_link), nullptr);
  GElf_Rela relocation;
  for (int i = 0; gelf_getrela(data, i, &relocation) != nullptr; ++i) {
    const std::uint64_t type = GELF_R_TYPE(relocation.r_info);
    GElf_Sym symbol;
    // Neither machine has another use for the other's number.
    if ((type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT) &&
        gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)), &symbol) != nullptr &&
        symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT) {
      slots_.emplace(symbol.st_value, relocation.r_offset);
    }
  }
}

void LinkedFacts::read() {
  if (std::exchange(is_read_, true)) return;
  for (Elf* elf : {code_, debug_ == code_ ? nullptr : debug_}) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) continue;
      has_symbols_ |= header.sh_type == SHT_SYMTAB;
      if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) read_symbols(elf, section);
      if (header.sh_type == SHT_RELA && elf == code_) read_slots(section);
    }
  }
}

std::optional<bool> LinkedFacts::has_own_convention(std::uint64_t address) {
  read();
  return has_symbols_ ? std::optional(own_conventions_.contains(address)) : std::nullopt;
}

bool LinkedFacts::is_local(std::uint64_t address) {
  read();
  return has_symbols_ && !global_functions_.contains(address);
}

std::optional<std::uint64_t> LinkedFacts::variable_address(std::string_view name) {
  read();
  const auto found = variables_.find(name);
  return found == variables_.end() ? std::nullopt : found->second;
}

std::optional<std::uint64_t> LinkedFacts::slot_for(std::uint64_t variable) {
  read();
  const auto found = slots_.find(variable);
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace waitscope
