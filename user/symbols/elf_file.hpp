#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "symbols/elf_facts.hpp"

struct Elf;

namespace waitscope {

class UnwindTables;

/// Parses an ELF file as far as it is asked to. A damaged one can crash it, so only the ElfReader's process uses it.
/// Addresses are those that the file was linked for.
class ElfFile {
 public:
  ElfFile(Fd file, Appetite appetite);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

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
  /// All of them, or only those that may decide the name of an address.
  void read_symbols(std::optional<std::uint64_t> near);

  Fd file_;
  Appetite appetite_;
  Elf* elf_ = nullptr;
  std::optional<std::vector<Symbol>> symbols_;  // by start
  std::unique_ptr<UnwindTables> tables_;
};

}  // namespace waitscope
