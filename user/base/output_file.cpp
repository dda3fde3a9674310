#include "base/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "base/file_io.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

constexpr std::size_t output_buffer_bytes = std::size_t{64} * 1024;
constexpr int max_links = 40;  // as in the kernel

/// SUDO_UID or SUDO_GID, which count only when sudo has made us root.
std::optional<std::uint32_t> sudo_id(const char* variable) {
  const char* text = geteuid() == 0 ? std::getenv(variable) : nullptr;
  const auto id = text != nullptr ? to_number(text) : std::nullopt;
  if (!id || *id >= UINT32_MAX) return std::nullopt;
  return static_cast<std::uint32_t>(*id);
}

bool is_trusted(uid_t owner) { return owner == 0 || owner == geteuid() || owner == sudo_id("SUDO_UID"); }

bool is_on_procfs(const Fd& folder) {
  struct statfs info{};
  return fstatfs(folder.get(), &info) == 0 && info.f_type == PROC_SUPER_MAGIC;
}

bool same_inode(int one, int other) {
  struct stat first{};
  struct stat second{};
  return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

std::string proc_path(const Fd& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

/// Where a path leads.
struct Destination {
  Fd folder;
  std::string name;
  Fd existing;  // an O_PATH descriptor, if something has that name
  struct stat status{};
};

Fd open_start(const std::string& path) {
  return Fd(open(path.starts_with('/') ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC));
}

std::string trusted_link_target(const Destination& link, const std::string& path) {
  if (!is_trusted(link.status.st_uid)) {
    throw Error(fmt::format("cannot write {}: '{}' is a symbolic link of another user (uid {})", path, link.name,
                            link.status.st_uid),
                "if you mean to write where it leads, give that path to -o");
  }
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlinkat(link.existing.get(), "", target.data(), target.size());
  if (length < 0) throw write_error(path, errno);
  return {target.data(), static_cast<std::size_t>(length)};
}

/// Walks a step at a time through descriptors, so that no link can be swapped between its check and its use.
Destination find_destination(const std::string& path) {
  Destination at{.folder = open_start(path)};
  if (!at.folder) throw write_error(path, errno);
  std::string rest = path;
  for (int links = 0; links <= max_links;) {
    rest.erase(0, rest.find_first_not_of('/'));
    if (rest.empty()) throw write_error(path, EISDIR);
    at.name = rest.substr(0, rest.find('/'));
    rest.erase(0, at.name.size());

    // The links in /proc are the kernel's own, and only it can follow them.
    const int follow = is_on_procfs(at.folder) ? 0 : O_NOFOLLOW;
    const int found = openat(at.folder.get(), at.name.c_str(), O_PATH | O_CLOEXEC | follow);
    if (found < 0 && (errno != ENOENT || !rest.empty())) throw write_error(path, errno);
    at.existing = Fd(found);
    if (!at.existing) return at;
    if (fstat(found, &at.status) != 0) throw write_error(path, errno);

    if (S_ISLNK(at.status.st_mode)) {
      rest.insert(0, trusted_link_target(at, path));
      if (rest.starts_with('/')) at.folder = open_start(rest);
      ++links;
    } else if (rest.empty()) {
      return at;
    } else {
      at.folder = std::move(at.existing);
    }
  }
  throw write_error(path, ELOOP);
}

/// Null if the way there is gone or barred.
std::optional<Destination> find_destination_again(const std::string& path) {
  try {
    return find_destination(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool leads_to(const std::string& path, const Fd& file) {
  const auto to = find_destination_again(path);
  return to && same_inode(to->existing.get(), file.get());
}

/// /dev/stdout and /dev/fd/N lead to one of our descriptors. Opening it anew would lose its offset.
std::optional<int> own_descriptor(const Destination& to) {
  const auto number = to_number(to.name);
  if (!number || *number > INT_MAX || !is_on_procfs(to.folder)) return std::nullopt;
  const int fd = static_cast<int>(*number);
  return same_inode(fd, to.existing.get()) ? std::optional(fd) : std::nullopt;
}

Fd duplicate_for_writing(int fd, const std::string& path) {
  Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy) throw write_error(path, errno);
  if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) throw write_error(path, EBADF);
  return copy;
}

Fd open_stream(const Destination& to, const std::string& path) {
  Fd stream(openat(to.folder.get(), to.name.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  if (!stream) throw write_error(path, errno);
  if (!same_inode(stream.get(), to.existing.get())) throw write_error(path, ESTALE);
  return stream;
}

/// Signals arrive through a descriptor and interrupt no write, so a reader that hangs could keep the probes attached
/// for good. Returns false once it has taken nothing for two seconds with a SIGTERM waiting.
bool wait_for_room(int fd) {
  constexpr int patience_ms = 2000;
  pollfd writable{fd, POLLOUT, 0};
  sigset_t pending;
  while (poll(&writable, 1, patience_ms) == 0) {
    if (sigpending(&pending) == 0 && sigismember(&pending, SIGTERM) == 1) return false;
  }
  return true;
}

int write_to_stream(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    if (!wait_for_room(fd)) return ETIMEDOUT;
    // A pipe with room takes this much without blocking.
    const std::string_view piece = bytes.substr(0, PIPE_BUF);
    if (const int code = write_all(fd, piece)) return code;
    bytes.remove_prefix(piece.size());
  }
  return 0;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) throw UsageError("the name of the output file is empty", "give -o a path, or - for stdout");
  if (path_ == "-") {
    file_ = duplicate_for_writing(STDOUT_FILENO, "to stdout");
  } else {
    open_path();
  }
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlinkat(folder_.get(), temporary_.c_str(), 0);
}

void OutputFile::open_path() {
  Destination to = find_destination(path_);
  if (to.existing) {
    const mode_t mode = to.status.st_mode;
    if (const auto fd = own_descriptor(to)) {
      file_ = duplicate_for_writing(*fd, path_);
      return;
    }
    if (S_ISFIFO(mode) || S_ISCHR(mode)) {
      file_ = open_stream(to, path_);
      return;
    }
    if (S_ISDIR(mode)) throw write_error(path_, EISDIR);
    if (!S_ISREG(mode)) {
      throw Error(fmt::format("cannot write {}: it is a {}", path_, S_ISBLK(mode) ? "block device" : "socket"),
                  "give -o the name of a file");
    }
    if (faccessat(to.folder.get(), to.name.c_str(), W_OK, AT_EACCESS) != 0) throw write_error(path_, errno);
  }
  folder_ = std::move(to.folder);
  name_ = std::move(to.name);
  create_hidden();
}

void OutputFile::create_hidden() {
  // A nameless file vanishes even after SIGKILL, but not every file system has them, and naming it needs /proc.
  file_ = Fd(openat(folder_.get(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (file_ && access(proc_path(file_).c_str(), F_OK) == 0) return;

  std::string name = temporary_name();
  const int named = openat(folder_.get(), name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (named < 0) throw write_error(path_, errno == ENOENT ? EACCES : errno);  // /proc refuses with ENOENT
  file_ = Fd(named);
  temporary_ = std::move(name);
}

void OutputFile::write(std::string_view bytes) {
  size_ += bytes.size();
  if (buffer_.size() + bytes.size() > output_buffer_bytes) flush();
  if (bytes.size() >= output_buffer_bytes) {
    write_through(bytes);
  } else {
    buffer_ += bytes;
  }
}

void OutputFile::flush() {
  write_through(buffer_);
  buffer_.clear();
}

void OutputFile::write_through(std::string_view bytes) {
  const int code = is_stream() ? write_to_stream(fd(), bytes) : write_all(fd(), bytes);
  if (code == 0) return;
  const std::string what = path_ == "-" ? "to stdout" : path_;
  if (code == EPIPE) throw ClosedPipe("cannot write " + what + ": its reader has gone", "write to a file with -o");
  if (code == ETIMEDOUT && is_stream()) {
    throw Error("cannot write " + what + ": its reader has stopped reading", "write to a file with -o");
  }
  throw write_error(what, code);
}

void OutputFile::share_as_folder() {
  struct stat folder{};
  if (is_stream() || fstat(folder_.get(), &folder) != 0) return;
  if ((folder.st_mode & (S_ISGID | S_IWGRP)) == 0 || (folder.st_mode & S_IWOTH) != 0) return;
  // The kernel refuses a group that we are not in, and the file then stays private.
  is_shared_ = fchown(fd(), UINT32_MAX, folder.st_gid) == 0 && fchmod(fd(), 0640) == 0;
}

void OutputFile::publish() {
  flush();
  if (is_stream() || placed_ || !folder_is_at_path()) return;
  put_in_place();
  placed_ = Fd(openat(folder_.get(), name_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  // Another run may have replaced it already.
  if (!same_inode(placed_.get(), file_.get())) placed_ = duplicate_for_writing(file_.get(), path_);
}

void OutputFile::commit() {
  flush();
  if (is_stream()) return;
  sync();
  if (!placed_ && folder_is_at_path()) return put_in_place();
  if (!placed_ || !leads_to(path_, file_)) save_again();
}

void OutputFile::sync() {
  // Some file systems report a full disk only now, and a crash must not leave the name on an empty file.
  if (fdatasync(file_.get()) != 0 && errno != EINVAL) throw write_error(path_, errno);
}

bool OutputFile::folder_is_at_path() const {
  struct stat status{};
  if (fstat(folder_.get(), &status) == 0 && status.st_nlink == 0) return false;
  if (!temporary_.empty() && fstatat(folder_.get(), temporary_.c_str(), &status, 0) != 0) return false;
  const auto to = find_destination_again(path_);
  return to && same_inode(to->folder.get(), folder_.get());
}

void OutputFile::save_again() {
  std::error_code unread;
  if (const std::string moved = std::filesystem::read_symlink(proc_path(placed_), unread); leads_to(moved, file_)) {
    throw Displaced(path_ + " was moved while it was being written", "the whole output is in " + moved);
  }
  const auto to = find_destination_again(path_);
  // What has replaced a published file is newer, and may be another run's recording.
  const bool is_taken = to && to->existing && placed_;
  const std::string cause = fmt::format("cannot write {}: {} meanwhile", path_,
                                        is_taken ? "another file took its place" : "its folder was deleted or moved");
  const std::string spare_name = fmt::format("{}-{}", temporary_name().substr(1),
                                             name_.substr(name_.size() - std::min<std::size_t>(name_.size(), 100)));
  const std::string beside = path_.substr(0, path_.rfind('/') + 1) + spare_name;
  for (const std::string& place : {is_taken ? beside : path_, scratch_folder() + "/" + spare_name}) {
    try {
      copy_to(place);
    } catch (const Error&) {
      continue;
    }
    if (place == path_) return;
    throw Displaced(cause, "the whole output is in " + place);
  }
  throw Error(cause,
              "no copy could be saved in " + scratch_folder() + " either; leave the output alone until the run ends");
}

void OutputFile::copy_to(const std::string& path) const {
  OutputFile copy(path);
  for (off_t offset = 0; static_cast<std::uint64_t>(offset) < size_;) {
    const ssize_t sent = sendfile(copy.fd(), fd(), &offset, size_ - static_cast<std::uint64_t>(offset));
    if (sent <= 0) throw write_error(path, sent < 0 ? errno : ENODATA);
  }
  if (copy.is_stream()) return;
  copy.sync();
  copy.put_in_place();
}

void OutputFile::put_in_place() {
  if (const auto uid = sudo_id("SUDO_UID")) {
    // A file system without owners refuses, which is no reason to lose the file.
    const gid_t group = is_shared_ ? UINT32_MAX : sudo_id("SUDO_GID").value_or(UINT32_MAX);
    [[maybe_unused]] const int refused = fchown(file_.get(), *uid, group);
  }

  // A link cannot replace a file, so it takes a rename too.
  if (temporary_.empty()) {
    std::string name = temporary_name();
    if (linkat(AT_FDCWD, proc_path(file_).c_str(), folder_.get(), name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      throw write_error(path_, errno);
    }
    temporary_ = std::move(name);
  }
  const std::string whole = std::exchange(temporary_, {});
  if (renameat(folder_.get(), whole.c_str(), folder_.get(), name_.c_str()) != 0) {
    const int code = errno;
    throw errno_error("cannot write " + path_, code, "the whole output is beside it, as " + whole);
  }
}

bool OutputFile::is_terminal() const { return isatty(file_.get()) != 0; }

}  // namespace waitscope
