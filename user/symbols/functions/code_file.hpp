// An ELF file with its debug files, as planning reads it. Addresses are those that it was linked for.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "symbols/functions/instruction.hpp"
#include "symbols/functions/planner.hpp"
#include "symbols/go_table.hpp"

namespace waitscope {

struct CodeExtent {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool holds(std::uint64_t address) const { return address >= start && address < end; }
  auto operator<=>(const CodeExtent&) const = default;
};

struct CodeSymbol {
  std::string_view name;       // mangled, without its version
  CodeExtent extent;           // empty if its size is not known
  std::uint8_t obscurity = 0;  // 0 if it is exported, 1 if local, 2 if from Go's table
  bool is_resolver = false;    // of an IFUNC
  bool is_label = false;       // it has no type
};

/// The CFA, as a register plus an offset.
struct CodeFrame {
  std::uint8_t base = 0;
  std::int32_t offset = 0;

  bool operator==(const CodeFrame&) const = default;
};

class CodeFile {
 public:
  explicit CodeFile(const CodeFiles& files);
  CodeFile(const CodeFile&) = delete;
  CodeFile& operator=(const CodeFile&) = delete;
  ~CodeFile();

  Elf* elf() const { return files_.code.elf(); }
  /// Null unless it is a 64-bit program or library whose instructions this build can decode. Nothing else works then.
  const Elf64_Ehdr* header() const { return instructions_ ? header_ : nullptr; }
  InstructionSet& instructions() { return *instructions_; }

  std::span<const Elf64_Phdr> segments() const { return segments_; }
  std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  /// Up to the end of its segment.
  CodeBytes bytes_at(std::uint64_t address) const;
  bool is_code(std::uint64_t address) const;

  /// In no order, which the next two change.
  const std::vector<CodeSymbol>& symbols();
  std::span<const CodeSymbol> symbols_at(std::uint64_t start);
  /// Of the function, or the part of one, that holds the address: by the unwind table, or else by a symbol.
  std::optional<CodeExtent> extent_at(std::uint64_t address);
  bool has_own_symbols();

  /// Null unless Go's toolchain made the code there.
  std::optional<GoTable::Function> go_function_at(std::uint64_t address);
  /// Before the instruction at this address. Null if no table has it in that form.
  std::optional<CodeFrame> frame_at(std::uint64_t address);
  /// At a function's first instruction, and at a return.
  CodeFrame bare_frame() const;
  bool has_unwind_row(std::uint64_t address) { return unwind_row_at(address) != nullptr; }
  bool is_signal_trampoline(std::uint64_t address);
  /// Whether exceptions land there. That can be right after a call that is not expected to return.
  bool starts_handler(std::uint64_t address) const;

  bool is_import_stub(std::uint64_t address) const;
  /// The name of what a call reaches through the PLT or GOT, if it does and that can be told.
  std::string_view import_called_by(const Instruction& call);

  /// Null without debug information. Opening it unpacks all of it.
  Dwarf* dwarf();
  /// False only if no name in the debug information has this in it.
  bool may_describe(std::string_view word);

 private:
  struct UnwindEntry {
    CodeExtent extent;
    std::uint64_t address = 0;  // of the FDE
  };
  using UnwindRow = std::unique_ptr<Dwarf_Frame, void (*)(void*)>;
  const Elf64_Phdr* segment_at(std::uint64_t address) const;
  Elf* debug_elf() const;
  void sort_symbols();
  std::optional<UnwindEntry> unwind_entry_at(std::uint64_t address) const;
  UnwindRow unwind_row_at(std::uint64_t address);
  void read_imports();

  CodeFiles files_;
  const Elf64_Ehdr* header_ = nullptr;
  std::unique_ptr<InstructionSet> instructions_;
  CodeBytes image_;
  std::vector<Elf64_Phdr> segments_;  // those that are loaded
  std::uint64_t unwind_index_ = 0;
  std::vector<CodeExtent> import_stubs_;
  std::optional<std::unordered_map<std::uint64_t, std::string_view>> imports_;  // by their slots
  std::optional<std::vector<CodeSymbol>> symbols_;
  bool symbols_are_sorted_ = false;
  bool has_own_symbols_ = false;
  std::optional<Dwarf_CFI*> eh_frame_;
  std::optional<Dwarf*> dwarf_;
  Dwarf* shared_dwarf_ = nullptr;
};

}  // namespace waitscope
