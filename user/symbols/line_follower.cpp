#include "symbols/line_follower.hpp"

#include <fcntl.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>

namespace waitscope {
namespace {

/// From `offset`, which it moves on, to `end` or the end of the file.
void read_chunks(const Fd& file, std::uint64_t& offset, std::uint64_t end, const auto& take) {
  char buffer[16384];
  while (offset < end) {
    const ssize_t size =
        pread(file.get(), buffer, std::min<std::uint64_t>(sizeof buffer, end - offset), static_cast<off_t>(offset));
    if (size <= 0) return;
    offset += static_cast<std::uint64_t>(size);
    take(std::string_view(buffer, static_cast<std::size_t>(size)));
  }
}

std::uint32_t extended_checksum(std::uint32_t checksum, std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace

void LineFollower::read(const Fd& file, std::uint64_t max_size, const LineTaker& take) {
  constexpr std::size_t max_line_bytes = 8192;
  read_chunks(file, offset_, max_size, [&](std::string_view rest) {
    checksum_ = extended_checksum(checksum_, rest);
    for (;;) {
      const std::size_t end = rest.find('\n');
      unended_ += rest.substr(0, std::min(end, max_line_bytes - unended_.size()));
      if (end == std::string_view::npos) break;
      take(unended_);
      unended_.clear();
      rest.remove_prefix(end + 1);
    }
  });
}

bool LineFollower::is_continued_by(const Fd& file) const {
  std::uint64_t offset = 0;
  std::uint32_t checksum = 0;
  read_chunks(file, offset, offset_, [&](std::string_view bytes) { checksum = extended_checksum(checksum, bytes); });
  return offset == offset_ && checksum == checksum_;
}

int for_each_line(const std::string& path, const LineTaker& take) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return errno;
  LineFollower().read(file, UINT64_MAX, take);
  return 0;
}

}  // namespace waitscope
