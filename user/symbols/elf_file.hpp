#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "symbols/elf_facts.hpp"

struct Elf;

namespace waitscope {

class GoTable;
class UnwindTables;

/// A symbol in a section of code.
struct FunctionSymbol {
  std::string_view name;  // mangled, with any `@VERSION`, and followed by a zero; it lasts as long as the file
  std::uint64_t start = 0;
  std::uint64_t size = 0;  // 0 if it is not known
  std::uint64_t section_end = 0;
  std::uint8_t type = 0;     // STT_FUNC, STT_GNU_IFUNC or STT_NOTYPE
  std::uint8_t binding = 0;  // STB_LOCAL, STB_GLOBAL or STB_WEAK
  bool is_dynamic = false;   // from .dynsym, so .symtab may have it too
};

/// Parses an ELF file as far as it is asked to. A damaged one can crash it, so only the ElfReader's process uses it.
/// Addresses are those that the file was linked for.
class ElfFile {
 public:
  ElfFile(Fd file, Appetite appetite);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  /// Null if the file could not be mapped.
  Elf* elf() const { return elf_; }
  /// The file's bytes, without the breakpoints of other tracers, which `elf` may show. Empty if it cannot be mapped.
  std::span<const std::uint8_t> image();
  /// Null unless it holds Go.
  const GoTable* go_table();
  /// Those of .symtab, .dynsym and .gnu_debugdata, in no order.
  void for_each_function(const std::function<void(const FunctionSymbol&)>& visit) { visit_functions({}, visit); }

  std::optional<ElfSummary> summary() const;
  /// The checksum that a debug link gives for its file.
  std::uint32_t crc() const;
  /// Demangled, and empty if no symbol covers the address.
  std::string name_at(std::uint64_t address);
  /// Likewise for a variable, as `name+0x10` past its start.
  std::string variable_at(std::uint64_t address) const;
  std::optional<TableRow> row_at(std::uint64_t address);

 private:
  struct Symbol {
    std::uint64_t start;
    std::uint64_t end;
    const char* name;
    bool sized;  // or else it ends at the next symbol
    bool local;
  };
  /// The small ELF file in .gnu_debugdata, which has the functions that .dynsym lacks; or null.
  Elf* embedded_symbols();
  /// All of them, or at least those that may decide the name of an address.
  void visit_functions(std::optional<std::uint64_t> near, const std::function<void(const FunctionSymbol&)>& visit);
  void read_symbols(std::optional<std::uint64_t> near);

  Fd file_;
  Appetite appetite_;
  Elf* elf_ = nullptr;
  std::span<std::uint8_t> image_;
  std::optional<std::string> embedded_bytes_;
  Elf* embedded_ = nullptr;
  std::optional<std::unique_ptr<GoTable>> go_table_;
  std::optional<std::vector<Symbol>> symbols_;  // by start
  std::unique_ptr<UnwindTables> tables_;
};

}  // namespace waitscope
