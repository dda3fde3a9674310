#include "symbols/go_table.hpp"

#include <gelf.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "symbols/elf_sections.hpp"

// The layouts are those of pcHeader, functab, _func and moduledata in Go's runtime.

namespace waitscope {
namespace {

constexpr std::uint32_t go_1_16_magic = 0xfffffffa, go_1_18_magic = 0xfffffff0, go_1_20_magic = 0xfffffff1;
constexpr std::uint64_t go_module_text_word = 22;
constexpr unsigned go_flag_top_frame = 1, go_flag_writes_sp = 2, go_flag_assembly = 4;

std::string_view go_bytes_from(std::string_view bytes, std::uint64_t offset) {
  return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()));
}

/// 0 past the end.
std::uint64_t go_number(std::string_view bytes, std::uint64_t offset, std::size_t size) {
  std::uint64_t number = 0;
  if (bytes = go_bytes_from(bytes, offset); bytes.size() >= size) std::memcpy(&number, bytes.data(), size);
  return number;
}

std::uint32_t take_go_varint(std::string_view& bytes) {
  std::uint32_t number = 0;
  for (unsigned shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= (byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return number;
}

/// In a position-independent file, a linker may leave a pointer's value to its relocation.
std::uint64_t go_pointer(Elf* elf, const SectionBytes& section, std::uint64_t offset, std::size_t size) {
  if (const std::uint64_t value = go_number(section.bytes, offset, size)) return value;
  for (const std::string_view name : {".rela.dyn", ".rela"}) {
    const std::string_view entries = section_ending_in(elf, name).value_or(SectionBytes()).bytes;
    for (std::size_t at = 0; at < entries.size(); at += 3 * size) {
      if (go_number(entries, at, size) == section.address + offset) return go_number(entries, at + 2 * size, size);
    }
  }
  return 0;
}

class GoPcTable final : public GoTable {
 public:
  /// Null unless the bytes start with a table.
  static std::unique_ptr<GoTable> at_start_of(Elf* elf, const SectionBytes& section) {
    const std::string_view bytes = section.bytes;
    const std::uint64_t magic = go_number(bytes, 0, 6);
    const std::uint64_t word_bytes = go_number(bytes, 7, 1);
    if (magic != go_1_16_magic && magic != go_1_18_magic && magic != go_1_20_magic) return nullptr;
    if (word_bytes != 4 && word_bytes != 8) return nullptr;
    const auto word = [&](std::uint64_t index) { return go_number(bytes, 8 + index * word_bytes, word_bytes); };

    auto table = std::make_unique<GoPcTable>();
    const bool is_relative = magic != go_1_16_magic;
    const std::uint64_t first_part = is_relative ? 3 : 2;
    table->instruction_bytes_ = go_number(bytes, 6, 1);
    table->entry_bytes_ = is_relative ? 4 : word_bytes;
    table->flags_offset_ = magic == go_1_20_magic ? 37 : 33;
    table->count_ = word(0);
    table->names_ = go_bytes_from(bytes, word(first_part));
    table->values_ = go_bytes_from(bytes, word(first_part + 3));
    table->functions_ = go_bytes_from(bytes, word(first_part + 4));
    if (word(first_part) >= word(first_part + 4) || table->count_ == 0 ||
        table->count_ >= table->functions_.size() / (2 * table->entry_bytes_)) {
      return nullptr;
    }
    if (is_relative) {
      // An external linker puts C before Go's code, so the section of code does not tell where that starts.
      // Since Go 1.26 only the module's description does.
      const auto module = section_ending_in(elf, ".go.module");
      table->base_ = module ? go_pointer(elf, *module, go_module_text_word * word_bytes, word_bytes)
                            : go_pointer(elf, section, 8 + 2 * word_bytes, word_bytes);
    }
    if (table->base_ == 0 && (is_relative || table->start_of(0) == 0)) return nullptr;
    return table;
  }

  std::optional<Function> function_at(std::uint64_t address) const override {
    const auto index = index_at(address);
    if (!index) return {};
    const Function found = function(*index);
    return address < found.end ? std::optional(found) : std::nullopt;
  }

  void for_each_function(const std::function<void(const Function&)>& visit) const override {
    for (std::uint64_t index = 0; index < count_; ++index) visit(function(index));
  }

  std::optional<std::int32_t> frame_bytes_at(std::uint64_t address) const override {
    const auto index = index_at(address);
    if (!index) return {};
    const Run run = frame_run(*index, address);
    return address < run.end ? std::optional(run.frame_bytes) : std::nullopt;
  }

 private:
  /// Instructions that have one size of frame.
  struct Run {
    std::uint64_t end = 0;
    std::int32_t frame_bytes = -1;
    bool any_had_frame = false;  // of the function's runs up to this one
  };

  std::uint64_t start_of(std::uint64_t index) const {
    return base_ + go_number(functions_, 2 * index * entry_bytes_, entry_bytes_);
  }

  /// What follows the address in a function's record.
  std::string_view fields_of(std::uint64_t index) const {
    return go_bytes_from(functions_,
                         go_number(functions_, (2 * index + 1) * entry_bytes_, entry_bytes_) + entry_bytes_);
  }

  /// The list has one more address, where the last function ends.
  std::optional<std::uint64_t> index_at(std::uint64_t address) const {
    if (address < start_of(0) || address >= start_of(count_)) return {};
    std::uint64_t low = 0;
    for (std::uint64_t high = count_; high - low > 1;) {
      const std::uint64_t middle = (low + high) / 2;
      (start_of(middle) <= address ? low : high) = middle;
    }
    return low;
  }

  /// The run that holds the address, or else the last. Each is coded as a change in value, and a length.
  Run frame_run(std::uint64_t index, std::uint64_t address) const {
    const std::uint64_t offset = go_number(fields_of(index), 12, 4);
    Run run{start_of(index)};
    std::string_view coded = offset != 0 ? go_bytes_from(values_, offset) : "";
    for (bool first = true; run.end <= address && !coded.empty(); first = false) {
      const std::uint32_t change = take_go_varint(coded);
      if (change == 0 && !first) break;
      run.frame_bytes =
          static_cast<std::int32_t>(static_cast<std::uint32_t>(run.frame_bytes) + (-(change & 1) ^ (change >> 1)));
      run.any_had_frame |= run.frame_bytes > 0;
      run.end += take_go_varint(coded) * instruction_bytes_;
    }
    return run;
  }

  Function function(std::uint64_t index) const {
    const std::string_view fields = fields_of(index);
    const std::string_view name = go_bytes_from(names_, go_number(fields, 0, 4));
    const std::uint64_t flags = go_number(fields, flags_offset_, 1);
    const std::uint64_t start = start_of(index);
    const std::uint64_t next = std::max(start, start_of(index + 1));
    // Padding comes between the last run and the next function. C that Go's own linker put in has no runs.
    const Run last = frame_run(index, next);
    return {.name = up_to_nul(name),
            .start = start,
            .end = last.end > start ? std::min(last.end, next) : next,
            .has_frame = last.any_had_frame,
            .is_outermost = (flags & go_flag_top_frame) != 0,
            .switches_stacks = (flags & go_flag_writes_sp) != 0,
            .is_assembly = (flags & go_flag_assembly) != 0};
  }

  std::string_view names_;
  std::string_view values_;
  std::string_view functions_;  // pairs of an address and a record's offset, and then the records
  std::uint64_t count_ = 0;
  std::uint64_t base_ = 0;
  std::uint64_t instruction_bytes_ = 0;
  std::size_t entry_bytes_ = 0;
  std::size_t flags_offset_ = 0;
};

}  // namespace

std::unique_ptr<GoTable> GoTable::open(Elf* elf) {
  if (const auto own = section_ending_in(elf, ".gopclntab")) return GoPcTable::at_start_of(elf, *own);
  // Before Go 1.26, an external linker merges a position-independent program's table with other data.
  const auto merged = section_ending_in(elf, ".data.rel.ro");
  if (!merged || !section_ending_in(elf, ".go.buildinfo")) return nullptr;
  for (std::size_t at = 0; at < merged->bytes.size(); at += 8) {
    if (auto table = GoPcTable::at_start_of(elf, {merged->address + at, merged->bytes.substr(at)})) return table;
  }
  return nullptr;
}

}  // namespace waitscope
