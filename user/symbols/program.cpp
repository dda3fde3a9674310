#include "symbols/program.hpp"

#include <algorithm>
#include <ctime>

#include "host/machine.hpp"

namespace waitscope {

bool may_be_jit(const CodeRegion& region, bool has_file) {
  // Some JITs write their code to a memfd, and map that a second time to run it.
  return has_file ? region.path.starts_with("/memfd:") : !region.path.starts_with("[v") && region.path != "[uprobes]";
}

std::size_t jit_room(std::size_t bytes_for_all, std::size_t bytes_of_others) {
  return (bytes_for_all - std::min(bytes_of_others, bytes_for_all)) / 2;
}

Programs::Programs() : clock_offset_ns_(monotonic_offset_ns()) {}

std::uint64_t Programs::now_ns() const {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec - clock_offset_ns_);
}

}  // namespace waitscope
