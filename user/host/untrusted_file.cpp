#include "host/untrusted_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <cerrno>

namespace waitscope {
namespace {

Fd reopen_if_regular(const Fd& place) {
  struct stat status{};
  // The kernel's own files are empty or a page long by their status, and reading some of them consumes or blocks.
  if (!place || fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return {};
  struct statfs system{};
  if (fstatfs(place.get(), &system) != 0 || system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC) {
    return {};
  }
  // Without O_NONBLOCK, a lease on the file would hold us up.
  return Fd(open(("/proc/self/fd/" + std::to_string(place.get())).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

Fd resolve_in_root(const Fd& root, const std::string& path, std::uint64_t flags, std::uint64_t resolve) {
  open_how how{.flags = O_PATH | O_CLOEXEC | flags, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve};
  // A rename or mount anywhere on the machine makes the kernel give up on a `..`.
  for (int attempt = 0; attempt < 4; ++attempt) {
    Fd place(static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
    if (place || errno != EAGAIN) return place;
  }
  return {};
}

}  // namespace

Fd open_regular(const std::string& path) { return reopen_if_regular(Fd(open(path.c_str(), O_PATH | O_CLOEXEC))); }

Fd locate_in(const Fd& root, const std::string& path, LastLink last_link) {
  return resolve_in_root(root, path, last_link == LastLink::refuse ? O_NOFOLLOW : 0, 0);
}

Fd locate_on_mount(const Fd& root, const std::string& path) { return resolve_in_root(root, path, 0, RESOLVE_NO_XDEV); }

Fd open_regular_in(const Fd& root, const std::string& path, LastLink last_link) {
  return reopen_if_regular(locate_in(root, path, last_link));
}

std::shared_ptr<const Fd> TaskRoot::open() const {
  if (held) return held;
  const std::string link = "/proc/" + std::to_string(tid) + "/root";
  return std::make_shared<const Fd>(::open(link.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

FileStamp stamp_of(const Fd& file) {
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace waitscope
