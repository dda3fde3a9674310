#include "symbols/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <gelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>
#include <tuple>

#include "base/text.hpp"
#include "model/stack.hpp"
#include "symbols/demangle.hpp"
#include "symbols/elf_sections.hpp"
#include "symbols/go_table.hpp"
#include "symbols/unwind_tables.hpp"

namespace waitscope {
namespace {

/// How far back to look for a function that has other symbols inside it.
constexpr int max_nested_symbols = 64;
/// How far a function without a size is sought, where symbols have no index.
constexpr std::uint64_t max_unsized_symbol_bytes = 16 << 10;

std::string_view without_version(const char* name) {
  const std::string_view text(name, strnlen(name, max_frame_text_bytes));
  return text.substr(0, text.find('@'));
}

/// Where the section ends, if it holds code.
std::optional<std::uint64_t> end_of_code_section(Elf* elf, std::size_t index) {
  GElf_Shdr header;
  if (gelf_getshdr(elf_getscn(elf, index), &header) == nullptr || (header.sh_flags & SHF_EXECINSTR) == 0) return {};
  return header.sh_addr + header.sh_size;
}

/// libdw's own function for this would bring all of libdwfl, and its decompressors, into the program.
std::span<const unsigned char> build_id_of(Elf* elf) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_NOTE) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Nhdr note;
    for (std::size_t at = 0, name = 0, id = 0; (at = gelf_getnote(data, at, &note, &name, &id)) != 0;) {
      const auto* bytes = static_cast<const unsigned char*>(data->d_buf);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && std::memcmp(bytes + name, "GNU", 4) == 0) {
        return {bytes + id, note.n_descsz};
      }
    }
  }
  return {};
}

void write_build_id(std::span<const unsigned char> id, std::span<char> hex) {
  if (id.size() * 2 >= hex.size()) return;
  char* out = hex.data();
  for (const unsigned byte : id) {
    *out++ = "0123456789abcdef"[byte >> 4];
    *out++ = "0123456789abcdef"[byte & 15];
  }
}

std::vector<std::pair<Elf_Scn*, GElf_Shdr>> symbol_tables_of(Elf* elf) {
  std::vector<std::pair<Elf_Scn*, GElf_Shdr>> tables;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr table;
    if (gelf_getshdr(section, &table) == nullptr) continue;
    if (table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM) tables.emplace_back(section, table);
  }
  return tables;
}

/// A 64-bit file's table, which is several times quicker to search than through libelf's accessor.
std::span<const Elf64_Sym> wide_symbols_in(Elf* elf, const Elf_Data* data) {
  if (data == nullptr || data->d_type != ELF_T_SYM || gelf_getclass(elf) != ELFCLASS64) return {};
  return {static_cast<const Elf64_Sym*>(data->d_buf), data->d_size / sizeof(Elf64_Sym)};
}

void visit_functions_of(Elf* elf, std::optional<std::uint64_t> near,
                        const std::function<void(const FunctionSymbol&)>& visit) {
  for (const auto& [section, table] : symbol_tables_of(elf)) {
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    const std::span<const Elf64_Sym> wide = near ? wide_symbols_in(elf, data) : std::span<const Elf64_Sym>();
    const auto is_far = [&](const Elf64_Sym& other) {
      return *near - other.st_value >= std::max(other.st_size, max_unsized_symbol_bytes);
    };
    for (std::size_t i = 0;; ++i) {
      while (i < wide.size() && is_far(wide[i])) ++i;
      if (gelf_getsym(data, static_cast<int>(i), &symbol) == nullptr) break;
      const auto type = static_cast<std::uint8_t>(GELF_ST_TYPE(symbol.st_info));
      if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
      const auto section_end = end_of_code_section(elf, symbol.st_shndx);
      const char* name = section_end ? elf_strptr(elf, table.sh_link, symbol.st_name) : nullptr;
      // On arm64, $x and $d mark where code and data start.
      if (name == nullptr || *name == '\0' || (type == STT_NOTYPE && (*name == '$' || *name == '.'))) continue;
      visit({name, symbol.st_value, symbol.st_size, *section_end, type,
             static_cast<std::uint8_t>(GELF_ST_BIND(symbol.st_info)), table.sh_type == SHT_DYNSYM});
    }
  }
}

/// Empty if it is damaged, or longer than `max_bytes`.
std::string unpacked_xz(std::string_view packed, std::size_t max_bytes) {
  lzma_stream stream{};
  lzma_ret result = lzma_stream_decoder(&stream, UINT64_MAX, 0);
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string bytes;
  while (result == LZMA_OK && bytes.size() < max_bytes) {
    stream.avail_out = 64 << 10;
    bytes.resize(stream.total_out + stream.avail_out);
    stream.next_out = reinterpret_cast<std::uint8_t*>(&bytes[stream.total_out]);
    result = lzma_code(&stream, LZMA_FINISH);
  }
  bytes.resize(stream.total_out);
  lzma_end(&stream);
  return result == LZMA_STREAM_END ? std::move(bytes) : std::string();
}

}  // namespace

ElfFile::ElfFile(Fd file, Appetite appetite) : file_(std::move(file)), appetite_(appetite) {
  elf_version(EV_CURRENT);
  elf_ = elf_begin(file_.get(), ELF_C_READ_MMAP, nullptr);
}

ElfFile::~ElfFile() {
  tables_.reset();
  elf_end(embedded_);
  elf_end(elf_);
  if (!image_.empty()) munmap(image_.data(), image_.size());
}

// The kernel puts a uprobe into every private mapping of its file, such as libelf's, but into no shared one.
std::span<const std::uint8_t> ElfFile::image() {
  std::size_t size = 0;
  if (image_.empty() && elf_rawfile(elf_, &size) != nullptr) {
    void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file_.get(), 0);
    if (start != MAP_FAILED) image_ = {static_cast<std::uint8_t*>(start), size};
  }
  return image_;
}

std::optional<ElfSummary> ElfFile::summary() const {
  GElf_Ehdr header;
  if (gelf_getehdr(elf_, &header) == nullptr) return {};
  ElfSummary summary{.entry = header.e_entry};

  std::size_t used = 0;
  GElf_Phdr segment;
  for (int i = 0; i < header.e_phnum && used < summary.code.size() && gelf_getphdr(elf_, i, &segment); ++i) {
    if (segment.p_type == PT_INTERP && segment.p_filesz <= summary.interpreter.size() &&
        pread(file_.get(), summary.interpreter.data(), segment.p_filesz, static_cast<off_t>(segment.p_offset)) < 0) {
      return {};
    }
    if (segment.p_type != PT_LOAD) continue;
    summary.end = std::max(summary.end, segment.p_vaddr + segment.p_memsz);
    if ((segment.p_flags & PF_X) != 0) summary.code[used++] = {segment.p_offset, segment.p_filesz, segment.p_vaddr};
  }

  write_build_id(build_id_of(elf_), summary.build_id);
  if (const auto link = section_ending_in(elf_, ".gnu_debugaltlink")) {
    const std::string_view path = up_to_nul(link->bytes);
    const std::string_view id = link->bytes.substr(std::min(path.size() + 1, link->bytes.size()));
    path.copy(summary.shared_debug_path.data(), summary.shared_debug_path.size() - 1);
    write_build_id({reinterpret_cast<const unsigned char*>(id.data()), id.size()}, summary.shared_debug_id);
  }
  if (const char* link = dwelf_elf_gnu_debuglink(elf_, &summary.debug_link_crc)) {
    std::string_view(link).copy(summary.debug_link.data(), summary.debug_link.size() - 1);
  }
  return summary;
}

std::uint32_t ElfFile::crc() const {
  std::size_t size = 0;
  const char* bytes = elf_rawfile(elf_, &size);
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size));
}

const GoTable* ElfFile::go_table() {
  if (!go_table_) go_table_ = GoTable::open(elf_);
  return go_table_->get();
}

Elf* ElfFile::embedded_symbols() {
  if (embedded_bytes_) return embedded_;
  std::string& bytes = embedded_bytes_.emplace();
  if (const auto packed = section_ending_in(elf_, ".gnu_debugdata")) {
    bytes = unpacked_xz(packed->bytes, appetite_ == Appetite::small ? 4 << 20 : 128 << 20);
    embedded_ = elf_memory(bytes.data(), bytes.size());
  }
  return embedded_;
}

void ElfFile::visit_functions(std::optional<std::uint64_t> near,
                              const std::function<void(const FunctionSymbol&)>& visit) {
  visit_functions_of(elf_, near, visit);
  visit_functions_of(embedded_symbols(), near, visit);
}

void ElfFile::read_symbols(std::optional<std::uint64_t> near) {
  auto& symbols = symbols_.emplace();
  visit_functions(near, [&](const FunctionSymbol& symbol) {
    const bool sized = symbol.size != 0;
    // Among the exported symbols alone, the next one says nothing about where this one ends.
    if (!sized && symbol.is_dynamic) return;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a zero follows the name
    symbols.push_back({symbol.start, sized ? symbol.start + symbol.size : symbol.section_end, symbol.name.data(), sized,
                       symbol.binding == STB_LOCAL});
  });
  std::ranges::sort(symbols, {}, &Symbol::start);
}

std::string ElfFile::name_at(std::uint64_t address) {
  if (appetite_ == Appetite::small) read_symbols(address);
  if (!symbols_) read_symbols(std::nullopt);
  // Of a function's aliases, the least is the one that its callers wrote.
  const auto rank = [](const Symbol& symbol) {
    const std::string_view name = without_version(symbol.name);
    return std::tuple(!symbol.sized, ~symbol.start, symbol.local, name.find_first_not_of('_'), name.size(), name);
  };
  const Symbol* best = nullptr;
  const auto after = std::ranges::upper_bound(*symbols_, address, {}, &Symbol::start);
  for (auto at = after; at != symbols_->begin() && after - at < max_nested_symbols;) {
    const Symbol& symbol = *--at;
    if (address >= symbol.end || (!symbol.sized && symbol.start != after[-1].start)) continue;
    if (best == nullptr || rank(symbol) < rank(*best)) best = &symbol;
  }
  if (best != nullptr) return demangle(std::string(without_version(best->name)));
  const auto function = go_table() != nullptr ? go_table()->function_at(address) : std::nullopt;
  return function ? std::string(function->name.substr(0, max_frame_text_bytes)) : std::string();
}

// Few variables are ever asked for, so they get no index.
std::string ElfFile::variable_at(std::uint64_t address) const {
  for (const auto& [section, table] : symbol_tables_of(elf_)) {
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const std::uint64_t offset = address - symbol.st_value;
      if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF || offset >= symbol.st_size)
        continue;
      const char* name = elf_strptr(elf_, table.sh_link, symbol.st_name);
      if (name == nullptr || *name == '\0') continue;
      return demangle(std::string(without_version(name))) + (offset != 0 ? fmt::format("+{:#x}", offset) : "");
    }
  }
  return {};
}

std::optional<TableRow> ElfFile::row_at(std::uint64_t address) {
  if (!tables_) tables_ = std::make_unique<UnwindTables>(elf_, go_table(), appetite_);
  return tables_->row_at(address);
}

}  // namespace waitscope
