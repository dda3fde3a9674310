#include "base/shortage.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "base/fd.hpp"

namespace waitscope {
namespace {

bool can_map(std::size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start != MAP_FAILED && munmap(start, bytes) == 0;
}

bool has_limit(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

std::size_t spare_descriptors(std::size_t wanted) {
  std::vector<Fd> spare;
  while (spare.size() < wanted) {
    Fd copy(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    if (!copy) break;
    spare.push_back(std::move(copy));
  }
  return spare.size();
}

std::optional<std::string> memory_limit_remedy(std::size_t wanted_bytes) {
  if (has_limit(RLIMIT_AS) && !can_map(wanted_bytes, PROT_NONE)) return "raise `ulimit -v`";
  if (has_limit(RLIMIT_DATA) && !can_map(wanted_bytes, PROT_READ | PROT_WRITE)) return "raise `ulimit -d`";
  return std::nullopt;
}

}  // namespace waitscope
