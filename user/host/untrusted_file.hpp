#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>

#include "base/fd.hpp"

namespace waitscope {

// A traced program chooses what its paths lead to. These open nothing but regular files, since opening a FIFO
// blocks and opening a device has effects. They return no descriptor for anything else.

/// For our own paths, and for the links in /proc that lead straight to a file.
Fd open_regular(const std::string& path);

enum class LastLink : std::uint8_t { follow, refuse };

/// As the process whose root this is would find it: no link or `..` leads outside.
Fd open_regular_in(const Fd& root, const std::string& path, LastLink last_link = LastLink::follow);
/// The same search, for any kind of file. The descriptor is an O_PATH one, so nothing has been opened.
Fd locate_in(const Fd& root, const std::string& path, LastLink last_link = LastLink::follow);
/// The same, but it enters no other mount, whose server might never answer.
Fd locate_on_mount(const Fd& root, const std::string& path);

/// The root folder of a task. Holding it lets files be found after the task's end, but keeps its mount busy.
struct TaskRoot {
  pid_t tid = 0;
  std::shared_ptr<const Fd> held;  // if null, it is opened for each use

  /// Never null, but without a descriptor if the task is gone or forbidden.
  std::shared_ptr<const Fd> open() const;
};

/// Tells whether a file is still the one that was mapped. All zero if there is no file.
struct FileStamp {
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_s = 0;
  std::int64_t modified_ns = 0;

  bool operator==(const FileStamp&) const = default;
};
FileStamp stamp_of(const Fd& file);

}  // namespace waitscope
