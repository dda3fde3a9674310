#include "base/spool_file.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/file_io.hpp"

namespace waitscope {
namespace {

/// Returns a descriptor, or -1 with errno set.
int create_nameless(int base, const std::string& folder) {
  const int nameless = openat(base, folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (nameless >= 0) return nameless;
  const std::string path = folder + "/" + temporary_name();
  const int named = openat(base, path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (named >= 0) unlinkat(base, path.c_str(), 0);
  return named;
}

}  // namespace

SpoolFile::SpoolFile(const OutputFile& beside) {
  if (beside.is_stream()) {
    open_in_scratch_folder();
    return;
  }
  description_ = beside.path();
  const int fd = create_nameless(beside.folder_fd(), ".");
  if (fd < 0 && errno != ENOENT) throw write_error(description_, errno);
  file_ = Fd(fd);
  // The folder has been deleted, which the output may yet survive.
  if (!file_) open_in_scratch_folder();
}

void SpoolFile::open_in_scratch_folder() {
  const std::string folder = scratch_folder();
  description_ = "a scratch file in " + folder;
  const int fd = create_nameless(AT_FDCWD, folder);
  const int code = errno;
  if (fd < 0) throw errno_error("cannot write " + description_, code, "set TMPDIR to a folder that you can write to");
  file_ = Fd(fd);
}

std::uint64_t SpoolFile::append(std::string_view bytes) {
  if (const int code = write_all(file_.get(), bytes)) throw write_error(description_, code);
  return std::exchange(size_, size_ + bytes.size());
}

void SpoolFile::pread(std::uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t length = ::pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset));
    const int code = length < 0 ? errno : ENODATA;
    if (length > 0) {
      into = into.subspan(static_cast<std::size_t>(length));
      offset += static_cast<std::uint64_t>(length);
    } else if (code != EINTR) {
      throw errno_error("cannot read back " + description_, code, "check the disk, or write to another with -o");
    }
  }
}

}  // namespace waitscope
