// What a file's symbols and relocations know about its functions and variables, and its DWARF does not.
#pragma once

#include <libelf.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace waitscope {

class LinkedFacts {
 public:
  /// Either may be null.
  LinkedFacts(Elf* code, Elf* debug) : code_(code), debug_(debug) {}

  /// Whether the function that starts there has a convention of its own, as GCC's clones and Go's ABI0 functions do.
  /// Null without a symbol table.
  std::optional<bool> has_own_convention(std::uint64_t address);
  /// Whether no other file can call it. Link-time optimization makes functions so that are declared otherwise.
  bool is_local(std::uint64_t address);
  /// Null if several have that name.
  std::optional<std::uint64_t> variable_address(std::string_view name);
  /// A program that uses a library's variable gets a copy of it, and the library then finds that through this slot.
  std::optional<std::uint64_t> slot_for(std::uint64_t variable);

 private:
  void read();
  void read_symbols(Elf* elf, Elf_Scn* table);
  void read_slots(Elf_Scn* relocations);

  Elf* code_;
  Elf* debug_;
  bool is_read_ = false;
  bool has_symbols_ = false;
  std::unordered_set<std::uint64_t> own_conventions_;
  std::unordered_set<std::uint64_t> global_functions_;
  std::unordered_map<std::string_view, std::optional<std::uint64_t>> variables_;
  std::unordered_map<std::uint64_t, std::uint64_t> slots_;
};

}  // namespace waitscope
