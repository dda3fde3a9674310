#include "base/file_io.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <functional>
#include <random>
#include <utility>

namespace waitscope {
namespace {

const char* write_remedy(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
      return "free some space, or write to another file system with -o";
    case EFBIG:
      return "raise the file size limit (ulimit -f), or trace for less time";
    case ENOENT:
    case ENOTDIR:
      return "create the folder first, or choose another with -o";
    case EISDIR:
      return "give -o the name of a file";
    case EACCES:
    case EPERM:
    case EROFS:
      return "choose a place that you can write to with -o";
    default:
      return "choose another path with -o";
  }
}

}  // namespace

int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

Error write_error(std::string_view what, int code) {
  return errno_error(fmt::format("cannot write {}", what), code, write_remedy(code));
}

std::string temporary_name() {
  std::random_device random;
  return fmt::format(".waitscope-{:08x}{:08x}", random(), random());
}

std::string scratch_folder() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

std::optional<ReservedName> reserve_name(const std::string& path) {
  // A lock on the byte of the folder that the name picks leaves nothing behind, however we end. A folder takes only
  // shared locks, so each run locks first and then looks for another's.
  const std::size_t name_at = path.rfind('/') + 1;
  Fd folder(open((path.substr(0, name_at) + ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto byte = static_cast<off_t>(std::hash<std::string>{}(path.substr(name_at)) >> 2U);
  struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  if (fcntl(folder.get(), F_OFD_SETLK, &lock) == 0) {
    lock.l_type = F_WRLCK;
    if (fcntl(folder.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_len == 1) return std::nullopt;
  }
  struct stat status{};
  if (lstat(path.c_str(), &status) == 0) return std::nullopt;
  return ReservedName{path, std::move(folder)};
}

std::optional<std::string> read_small_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 4096> chunk{};
  for (;;) {
    const ssize_t length = read(file.get(), chunk.data(), chunk.size());
    if (length == 0) return text;
    if (length > 0) {
      text.append(chunk.data(), static_cast<std::size_t>(length));
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

}  // namespace waitscope
