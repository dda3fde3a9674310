#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "model/stack.hpp"
#include "symbols/unwinding.hpp"

namespace waitscope {

/// From what the kernel prints for `%ps`: `name`, `name [module]`, or the address if it is in no function.
Frame parse_kernel_name(std::string_view text);

/// Has the kernel name its own functions, and those of its modules and of BPF programs.
class KernelNames {
 public:
  /// The program `name_kernel_code`, and where it leaves its answer.
  KernelNames(int program_fd, const char* answer) : program_fd_(program_fd), answer_(answer) {}

  Frame frame_at(CodeAddress address, std::uint64_t time_ns);

 private:
  int program_fd_;
  const char* answer_;
  std::unordered_map<std::uint64_t, Frame> known_;
  std::uint64_t known_since_ns_ = 0;
};

}  // namespace waitscope
