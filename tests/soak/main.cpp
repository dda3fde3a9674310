// usage: soak_driver jobs|pods MINUTES CGROUP_FOLDER SCRATCH_FOLDER, both of which scripts/soak makes and removes.
#include <fmt/core.h>

#include <cstdio>
#include <string_view>

#include "soak/loads.hpp"

int main(int argc, char** argv) {
  namespace soak = waitscope::soak;
  if (argc != 5) {
    fmt::print(stderr, "run this through scripts/soak\n");
    return 2;
  }
  soak::catch_interrupts();
  try {
    const soak::Setting setting{std::stoll(argv[2]), argv[3], argv[4]};
    return (std::string_view(argv[1]) == "pods" ? soak::soak_pods(setting) : soak::soak_jobs(setting)) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "soak: {}\n", error.what());
    return 1;
  }
}
