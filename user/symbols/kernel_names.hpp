#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "model/stack.hpp"

namespace waitscope {

/// The functions of the kernel, its modules and BPF programs. They are read at the latest by the first lookup.
class KernelNames {
 public:
  /// For when they are hidden.
  static constexpr std::string_view remedy = "grant CAP_SYSLOG, and set kernel.kptr_restrict below 2";

  explicit KernelNames(std::string kallsyms = "/proc/kallsyms") : path_(std::move(kallsyms)) {}

  void read();
  /// Without a name or an offset if the address is in no function.
  Frame frame_at(std::uint64_t address);
  /// Whether it was read, and gave no addresses.
  bool hidden() const { return read_s_ != 0 && functions_.empty(); }

 private:
  struct Function {
    std::uint64_t start;
    std::uint32_t name;    // in `text_`; an empty one marks the end of the function before
    std::uint32_t module;  // likewise
  };
  void add_line(std::string_view line);

  std::string path_;
  std::vector<Function> functions_;  // by start
  std::string text_;
  std::uint32_t last_module_ = 0;
  std::uint64_t core_start_ = 0;
  std::uint64_t core_end_ = 0;
  std::int64_t read_s_ = 0;
  std::unordered_set<std::uint64_t> seen_outside_core_;
};

}  // namespace waitscope
