#include "symbols/proc_maps.hpp"

#include <dirent.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "symbols/line_follower.hpp"

namespace waitscope {
namespace {

ProcessCode read_thread_code(pid_t tid, std::size_t max_bytes) {
  ProcessCode code{.tid = tid};
  const int error = for_each_line("/proc/" + std::to_string(tid) + "/maps", [&](std::string_view text) {
    const std::size_t rights = text.find(' ') + 1;
    if (rights + 2 >= text.size() || text[rights + 2] != 'x' || code.bytes >= max_bytes) return;
    const std::string line(text);
    CodeRegion region;
    unsigned major = 0;
    unsigned minor = 0;
    int path = 0;
    if (std::sscanf(line.c_str(), "%lx-%lx %*s %lx %x:%x %lu %n", &region.start, &region.end, &region.offset, &major,
                    &minor, &region.inode, &path) != 6) {
      return;
    }
    region.device = makedev(major, minor);
    region.path = line.substr(static_cast<std::size_t>(path));
    code.bytes += sizeof(region) + region.path.capacity();
    code.regions.push_back(std::move(region));
  });
  code.forbidden = error == EACCES || error == EPERM;
  return code;
}

}  // namespace

ProcessCode read_process_code(pid_t pid, std::size_t max_bytes) {
  ProcessCode code = read_thread_code(pid, max_bytes);
  if (!code.regions.empty() || code.forbidden) return code;
  // A main thread that has exited has no memory, though the others go on.
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir(("/proc/" + std::to_string(pid) + "/task").c_str()),
                                                  closedir);
  for (const dirent* task = nullptr; tasks && code.regions.empty() && (task = readdir(tasks.get())) != nullptr;) {
    if (const pid_t tid = std::atoi(task->d_name); tid > 0 && tid != pid) code = read_thread_code(tid, max_bytes);
  }
  return code;
}

std::vector<WritableRegion> read_writable_regions(pid_t pid) {
  std::vector<WritableRegion> regions;
  for_each_line("/proc/" + std::to_string(read_process_code(pid, 1).tid) + "/maps", [&](std::string_view text) {
    WritableRegion region{.is_main_stack = text.ends_with("[stack]")};
    char right = 0;
    const int read = std::sscanf(std::string(text).c_str(), "%lx-%lx %*c%c", &region.start, &region.end, &right);
    if (read == 3 && right == 'w') regions.push_back(region);
  });
  return regions;
}

}  // namespace waitscope
