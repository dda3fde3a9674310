#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

struct Elf;

namespace waitscope {

/// The table of functions that every Go program has, even a stripped one. Addresses are those that it was linked for.
class GoTable {
 public:
  struct Function {
    std::string_view name;
    std::uint64_t start = 0;
    std::uint64_t end = 0;
  };

  /// Null if the file has none.
  static std::unique_ptr<GoTable> open(Elf* elf);
  virtual ~GoTable() = default;

  virtual std::optional<Function> function_at(std::uint64_t address) const = 0;
  virtual void for_each_function(const std::function<void(const Function&)>& visit) const = 0;
  /// By how much the function has lowered the stack pointer before the instruction at this address.
  virtual std::optional<std::int32_t> frame_bytes_at(std::uint64_t address) const = 0;
};

}  // namespace waitscope
