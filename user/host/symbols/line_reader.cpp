#include "host/symbols/line_reader.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

namespace waitscope {

void LineFollower::read(const Fd& file, std::uint64_t max_size, const LineTaker& take) {
  constexpr std::size_t max_line_bytes = 8192;
  char buffer[16384];
  while (offset_ < max_size) {
    const ssize_t size = pread(file.get(), buffer, std::min<std::uint64_t>(sizeof buffer, max_size - offset_),
                               static_cast<off_t>(offset_));
    if (size <= 0) return;
    offset_ += static_cast<std::uint64_t>(size);
    for (std::string_view rest(buffer, static_cast<std::size_t>(size));;) {
      const std::size_t end = rest.find('\n');
      unended_ += rest.substr(0, std::min(end, max_line_bytes - unended_.size()));
      if (end == std::string_view::npos) break;
      take(unended_);
      unended_.clear();
      rest.remove_prefix(end + 1);
    }
  }
}

int for_each_line(const std::string& path, const LineTaker& take) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return errno;
  LineFollower().read(file, UINT64_MAX, take);
  return 0;
}

}  // namespace waitscope
