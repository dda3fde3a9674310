#include "symbols/functions/code_file.hpp"

#include <dwarf.h>
#include <gelf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <utility>

#include "bpf/rules/sites.h"
#include "symbols/elf_sections.hpp"

namespace waitscope {
namespace {

/// How far back to look for a function that has other symbols inside it.
constexpr std::ptrdiff_t max_inner_code_symbols = 64;
/// A compiler keeps a name out of the table of strings if it is no longer than a reference would be.
constexpr std::size_t max_inline_dwarf_name = 3;

Elf_Scn* code_section_named(Elf* elf, std::string_view name) {
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return nullptr;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    const char* found = header != nullptr ? elf_strptr(elf, names, header->sh_name) : nullptr;
    if (found != nullptr && found == name && header->sh_type != SHT_NOBITS) return section;
  }
  return nullptr;
}

/// True also if that cannot be told.
bool debug_strings_may_hold(Elf* elf, std::string_view word) {
  Elf_Scn* section = code_section_named(elf, ".debug_str");
  if (section == nullptr) return true;
  if ((elf64_getshdr(section)->sh_flags & SHF_COMPRESSED) != 0 && elf_compress(section, 0, 0) < 0) return true;
  const Elf_Data* data = elf_getdata(section, nullptr);
  return data == nullptr || memmem(data->d_buf, data->d_size, word.data(), word.size()) != nullptr;
}

/// 0 past the end.
std::uint64_t signed_word_in(CodeBytes bytes, std::size_t at) {
  std::int32_t word = 0;
  if (at + sizeof word <= bytes.size()) std::memcpy(&word, &bytes[at], sizeof word);
  return static_cast<std::uint64_t>(word);
}

std::uint64_t start_of_code_symbol(const CodeSymbol& symbol) { return symbol.extent.start; }

/// Reads the call sites of a function's LSDA, in the form that GCC and LLVM write.
bool has_landing_pad(CodeBytes table, std::uint64_t offset) {
  std::size_t at = 0;
  const auto take = [&](std::size_t fixed_bytes) {
    std::uint64_t value = 0;
    const unsigned bits = fixed_bytes != 0 ? 8 : 7;
    for (unsigned index = 0; at < table.size() && index < (fixed_bytes != 0 ? fixed_bytes : 9); ++index) {
      const std::uint64_t byte = table[at++];
      value |= byte % (1U << bits) << (bits * index);
      if (fixed_bytes == 0 && byte < 0x80) break;
    }
    return value;
  };
  if (take(1) != DW_EH_PE_omit) return false;
  if (take(1) != DW_EH_PE_omit) take(0);
  const std::size_t width = take(1) == DW_EH_PE_uleb128 ? 0 : 4;
  const std::uint64_t bytes = take(0);
  for (const std::size_t end = std::min(at + bytes, table.size()); at < end; take(0)) {
    take(width);
    take(width);
    if (take(width) == offset) return true;
  }
  return false;
}

}  // namespace

CodeFile::CodeFile(const CodeFiles& files) : files_(files), header_(elf64_getehdr(elf())) {
  if (header_ == nullptr || header_->e_ident[EI_DATA] != ELFDATA2LSB) return;
  if (header_->e_type != ET_EXEC && header_->e_type != ET_DYN) return;
  if (header_->e_machine == EM_X86_64) instructions_ = make_x86_instructions();
  if (header_->e_machine == EM_AARCH64) instructions_ = make_arm64_instructions();

  image_ = files_.code.image();
  const std::size_t size = image_.size();
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_GNU_EH_FRAME) unwind_index_ = segment.p_vaddr;
    if (segment.p_type != PT_LOAD || segment.p_offset > size) continue;
    segment.p_filesz = std::min(segment.p_filesz, size - segment.p_offset);
    segments_.push_back(segment);
  }
  for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const Elf64_Shdr* stubs = elf64_getshdr(code_section_named(elf(), name));
    if (stubs != nullptr) import_stubs_.push_back({stubs->sh_addr, stubs->sh_addr + stubs->sh_size});
  }
}

CodeFile::~CodeFile() {
  dwarf_cfi_end(eh_frame_.value_or(nullptr));
  dwarf_end(dwarf_.value_or(nullptr));
  dwarf_end(shared_dwarf_);
}

const Elf64_Phdr* CodeFile::segment_at(std::uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (address - segment.p_vaddr < segment.p_filesz) return &segment;
  }
  return nullptr;
}

std::optional<std::uint64_t> CodeFile::offset_of(std::uint64_t address) const {
  const Elf64_Phdr* segment = segment_at(address);
  return segment != nullptr ? std::optional(address - segment->p_vaddr + segment->p_offset) : std::nullopt;
}

CodeBytes CodeFile::bytes_at(std::uint64_t address) const {
  const Elf64_Phdr* segment = segment_at(address);
  if (segment == nullptr) return {};
  return image_.subspan(segment->p_offset, segment->p_filesz).subspan(address - segment->p_vaddr);
}

// A linker moves what it discards to address 0, where the headers of a library may share a segment with its code.
bool CodeFile::is_code(std::uint64_t address) const {
  const Elf64_Phdr* segment = segment_at(address);
  return segment != nullptr && (segment->p_flags & PF_X) != 0 && address >= sizeof(Elf64_Ehdr);
}

const std::vector<CodeSymbol>& CodeFile::symbols() {
  if (symbols_) return *symbols_;
  auto& symbols = symbols_.emplace();
  const auto add = [&](const FunctionSymbol& symbol) {
    has_own_symbols_ |= !symbol.is_dynamic;
    symbols.push_back({.name = symbol.name.substr(0, symbol.name.find('@')),
                       .extent = {symbol.start, symbol.start + symbol.size},
                       .obscurity = symbol.binding == STB_LOCAL,
                       .is_resolver = symbol.type == STT_GNU_IFUNC,
                       .is_label = symbol.type == STT_NOTYPE && symbol.size == 0});
  };
  files_.code.for_each_function(add);
  if (files_.debug != nullptr) files_.debug->for_each_function(add);
  if (const GoTable* table = files_.code.go_table()) {
    has_own_symbols_ = true;
    table->for_each_function([&](const GoTable::Function& function) {
      symbols.push_back({.name = function.name, .extent = {function.start, function.end}, .obscurity = 2});
    });
  }
  return symbols;
}

bool CodeFile::has_own_symbols() {
  symbols();
  return has_own_symbols_;
}

void CodeFile::sort_symbols() {
  symbols();
  if (!std::exchange(symbols_are_sorted_, true)) std::ranges::sort(*symbols_, {}, start_of_code_symbol);
}

std::span<const CodeSymbol> CodeFile::symbols_at(std::uint64_t start) {
  sort_symbols();
  return std::ranges::equal_range(*symbols_, start, {}, start_of_code_symbol);
}

// libdw gives the extent of a row, but not of its FDE. Linkers write the index in one encoding, and the FDE's is
// confirmed by its giving the same start.
std::optional<CodeFile::UnwindEntry> CodeFile::unwind_entry_at(std::uint64_t address) const {
  constexpr std::uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
  const CodeBytes index = bytes_at(unwind_index_);
  if (unwind_index_ == 0 || index.size() < 12 || !std::ranges::equal(index.first(4), usual)) return {};
  const auto column = [&](std::size_t row, std::size_t at) {
    return unwind_index_ + signed_word_in(index, 12 + row * 8 + at);
  };
  std::size_t low = 0;
  for (std::size_t high = std::min(signed_word_in(index, 8), index.size() / 8); high - low > 1;) {
    const std::size_t middle = (low + high) / 2;
    (column(middle, 0) <= address ? low : high) = middle;
  }
  const std::uint64_t start = column(low, 0);
  const CodeBytes entry = bytes_at(column(low, 4));
  const CodeExtent extent{start, start + signed_word_in(entry, 12)};
  if (column(low, 4) + 8 + signed_word_in(entry, 8) != start || !extent.holds(address)) return {};
  return UnwindEntry{extent, column(low, 4)};
}

bool CodeFile::starts_handler(std::uint64_t address) const {
  const auto unwound = unwind_entry_at(address);
  const CodeBytes entry = unwound ? bytes_at(unwound->address) : CodeBytes();
  constexpr std::size_t pointer_at = 17;  // after the length of the augmentation, which holds nothing else
  if (entry.size() <= pointer_at || entry[pointer_at - 1] == 0) return false;
  const std::uint64_t pointer = signed_word_in(entry, pointer_at);
  if (pointer == 0) return false;
  // The CIE's augmentation "zPLR" ends with the encodings of that pointer and of addresses.
  const CodeBytes common = bytes_at(unwound->address + 4 - signed_word_in(entry, 4));
  constexpr std::size_t length_at = 17;
  if (common.size() <= length_at || common.size() <= length_at + common[length_at]) return false;
  const bool is_relative = (common[length_at + common[length_at] - 1] & DW_EH_PE_pcrel) != 0;
  return has_landing_pad(bytes_at(pointer + (is_relative ? unwound->address + pointer_at : 0)),
                         address - unwound->extent.start);
}

std::optional<CodeExtent> CodeFile::extent_at(std::uint64_t address) {
  if (const auto function = go_function_at(address)) return CodeExtent{function->start, function->end};
  // A signal trampoline's FDE starts a byte before its first instruction.
  if (const auto entry = unwind_entry_at(address); entry && !is_signal_trampoline(address)) return entry->extent;
  sort_symbols();
  const auto after = std::ranges::upper_bound(*symbols_, address, {}, start_of_code_symbol);
  for (auto at = after; at != symbols_->begin() && after - at < max_inner_code_symbols;) {
    if ((--at)->extent.holds(address)) return at->extent;
  }
  return {};
}

std::optional<GoTable::Function> CodeFile::go_function_at(std::uint64_t address) {
  const GoTable* table = files_.code.go_table();
  return table != nullptr && table->frame_bytes_at(address) ? table->function_at(address) : std::nullopt;
}

CodeFile::UnwindRow CodeFile::unwind_row_at(std::uint64_t address) {
  if (!eh_frame_) eh_frame_ = dwarf_getcfi_elf(elf());
  Dwarf_Frame* row = nullptr;
  if (dwarf_cfi_addrframe(*eh_frame_, address, &row) != 0 && section_ending_in(debug_elf(), "debug_frame")) {
    dwarf_cfi_addrframe(dwarf_getcfi(dwarf()), address, &row);
  }
  return {row, std::free};
}

CodeFrame CodeFile::bare_frame() const {
  return {instructions_->conventions.stack_register, instructions_->conventions.pushed_by_call};
}

std::optional<CodeFrame> CodeFile::frame_at(std::uint64_t address) {
  const GoTable* table = files_.code.go_table();
  if (const auto bytes = table != nullptr ? table->frame_bytes_at(address) : std::nullopt) {
    return CodeFrame{bare_frame().base, bare_frame().offset + *bytes};
  }
  const UnwindRow row = unwind_row_at(address);
  Dwarf_Op* rule = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(row.get(), &rule, &count) != 0 || count != 1 || rule->atom != DW_OP_bregx) return {};
  const auto offset = static_cast<std::int64_t>(rule->number2);
  if (rule->number >= SITE_REGISTERS || !std::in_range<std::int32_t>(offset)) return {};
  return CodeFrame{static_cast<std::uint8_t>(rule->number), static_cast<std::int32_t>(offset)};
}

bool CodeFile::is_signal_trampoline(std::uint64_t address) {
  bool is_signal = false;
  if (const UnwindRow row = unwind_row_at(address)) dwarf_frame_info(row.get(), nullptr, nullptr, &is_signal);
  return is_signal;
}

bool CodeFile::is_import_stub(std::uint64_t address) const {
  return std::ranges::any_of(import_stubs_, [&](const CodeExtent& stubs) { return stubs.holds(address); });
}

void CodeFile::read_imports() {
  auto& imports = imports_.emplace();
  for (const std::string_view name : {".rela.plt", ".rela.dyn"}) {
    Elf_Scn* section = code_section_named(elf(), name);
    Elf_Scn* table = section != nullptr ? elf_getscn(elf(), elf64_getshdr(section)->sh_link) : nullptr;
    if (elf64_getshdr(table) == nullptr) continue;
    Elf_Data* relocations = elf_getdata(section, nullptr);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
      const auto index = static_cast<int>(GELF_R_SYM(relocation.r_info));
      if (index == 0 || gelf_getsym(elf_getdata(table, nullptr), index, &symbol) == nullptr) continue;
      const char* imported = elf_strptr(elf(), elf64_getshdr(table)->sh_link, symbol.st_name);
      if (imported != nullptr) imports.emplace(relocation.r_offset, imported);
    }
  }
}

std::string_view CodeFile::import_called_by(const Instruction& call) {
  std::uint64_t slot = call.reference;
  if (is_import_stub(call.target)) {
    // The stub may start with a landing pad. On arm64 it then takes the slot's page, and loads from that.
    std::uint64_t at = call.target;
    std::optional<Instruction> step;
    for (int i = 0; i < 3 && (step = instructions_->decode(bytes_at(at), at)); ++i, at = step->end()) {
      if (step->reference != 0) slot = step->reference;
      if (step->access != Instruction::Access::load) continue;
      if (step->reference == 0) slot += static_cast<std::uint64_t>(step->displacement);
      break;
    }
  }
  if (slot == 0) return {};
  if (!imports_) read_imports();
  const auto found = imports_->find(slot);
  return found != imports_->end() ? found->second : std::string_view();
}

Elf* CodeFile::debug_elf() const {
  if (section_ending_in(elf(), "debug_info")) return elf();
  return files_.debug != nullptr ? files_.debug->elf() : elf();
}

Dwarf* CodeFile::dwarf() {
  if (dwarf_) return *dwarf_;
  dwarf_ = dwarf_begin_elf(debug_elf(), DWARF_C_READ, nullptr);
  if (*dwarf_ != nullptr && files_.shared_debug != nullptr) {
    shared_dwarf_ = dwarf_begin_elf(files_.shared_debug->elf(), DWARF_C_READ, nullptr);
    if (shared_dwarf_ != nullptr) dwarf_setalt(*dwarf_, shared_dwarf_);
  }
  return *dwarf_;
}

bool CodeFile::may_describe(std::string_view word) {
  if (!section_ending_in(debug_elf(), "debug_info")) return false;
  // Go writes every name in its place.
  if (word.size() <= max_inline_dwarf_name || files_.code.go_table() != nullptr) return true;
  return debug_strings_may_hold(debug_elf(), word) ||
         (files_.shared_debug != nullptr && debug_strings_may_hold(files_.shared_debug->elf(), word));
}

}  // namespace waitscope
