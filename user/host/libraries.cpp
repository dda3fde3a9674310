#include "host/libraries.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <sstream>

#include "base/file_io.hpp"
#include "host/child.hpp"

namespace waitscope {

std::vector<std::string> files_of_command(const std::string& name, const std::optional<User>& user) {
  std::string program;
  if (const int code = find_program(name, program)) {
    throw errno_error("cannot read '" + name + "'", code, "check the name, or give its path");
  }
  std::vector<std::string> paths{program};
  const Fd listing(memfd_create("libraries", MFD_CLOEXEC));
  try {
    // Only the dynamic loader knows its own search. It may run code that the program names, so it gets no more
    // privileges than the program would.
    Child lister({"sh", "-c", "exec ldd -- \"$0\" 2>/dev/null", program}, user, listing.get());
    lister.release();
    lister.wait();
  } catch (const ExecError&) {
    return paths;
  }
  std::istringstream lines(read_small_file(fmt::format("/proc/self/fd/{}", listing.get())).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t arrow = line.find(" => ");
    const std::size_t start = arrow != std::string::npos ? arrow + 4 : line.find('/');
    const std::size_t end = line.rfind(" (0x");
    if (start < end && end != std::string::npos) paths.push_back(line.substr(start, end - start));
  }
  return paths;
}

}  // namespace waitscope
