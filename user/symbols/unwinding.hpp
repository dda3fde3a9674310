#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "model/stack.hpp"

namespace waitscope {

/// A thread's registers, by their DWARF numbers. Those that were not set are unknown.
struct Registers {
#if defined(__aarch64__)
  static constexpr unsigned count = 33, fp = 29, sp = 31, link = 30;  // x0 to x30, sp, a saved pc
#else
  static constexpr unsigned count = 17, fp = 6, sp = 7, link = 16;  // ax dx cx bx si di bp sp, r8 to r15
#endif
  std::uint64_t pc = 0;
  std::array<std::uint64_t, count> values{};
  std::uint64_t known = 0;  // a bit for each

  void set(unsigned number, std::uint64_t value) {
    values[number] = value;
    known |= std::uint64_t{1} << number;
  }
  bool has(std::uint64_t number) const { return number < count && (known >> number & 1) != 0; }
};

/// A return address without the bits that arm64 signs it with.
constexpr std::uint64_t code_address(std::uint64_t value) {
#if defined(__aarch64__)
  return value & ((std::uint64_t{1} << 48) - 1);
#else
  return value;
#endif
}

struct CodeAddress {
  std::uint64_t pc = 0;
  bool is_return = false;  // it follows a call, which may have been the last instruction of its function

  bool operator==(const CodeAddress&) const = default;
};

/// How to find a function's caller from the stack and frame pointers alone. The CFA is the caller's stack pointer.
struct SimpleRule {
  enum class Kind : std::uint8_t {
    none,       // no table covers the address
    from_sp,    // CFA = sp + cfa_offset
    from_fp,    // CFA = fp + cfa_offset
    outermost,  // it has no caller
    complex,    // only a full unwind can follow it, as with a signal frame
  };
  Kind kind = Kind::none;
  bool fp_saved = false;      // at CFA + fp_offset; otherwise the register still has the caller's value
  bool return_saved = false;  // at CFA + return_offset; otherwise it is in arm64's link register
  std::int32_t cfa_offset = 0;
  std::int32_t fp_offset = 0;
  std::int32_t return_offset = 0;
};

inline std::optional<std::uint64_t> word_in(std::span<const std::byte> bytes, std::uint64_t offset) {
  std::uint64_t word = 0;
  if (bytes.size() < sizeof word || offset > bytes.size() - sizeof word) return {};
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return word;
}

/// Gives the word at an address, for callers that are on another stack than the code that they call.
using OtherStack = std::function<std::optional<std::uint64_t>(std::uint64_t)>;

struct Unwound {
  std::vector<CodeAddress> addresses;  // innermost first
  StackCut cut = StackCut::none;
};

}  // namespace waitscope
