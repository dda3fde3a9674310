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
    std::uint64_t end = 0;  // without the padding after it
    bool has_frame = false;
    // Go 1.16 tells none of these.
    bool is_outermost = false;
    bool switches_stacks = false;  // it sets the stack pointer in a way that `frame_bytes_at` does not follow
    bool is_assembly = false;
  };

  /// Null if the file has none, or one from before Go 1.16. It must not outlive `elf`.
  static std::unique_ptr<GoTable> open(Elf* elf);
  virtual ~GoTable() = default;

  virtual std::optional<Function> function_at(std::uint64_t address) const = 0;
  virtual void for_each_function(const std::function<void(const Function&)>& visit) const = 0;
  /// By how much the function has lowered the stack pointer before the instruction at this address.
  virtual std::optional<std::int32_t> frame_bytes_at(std::uint64_t address) const = 0;
};

}  // namespace waitscope
