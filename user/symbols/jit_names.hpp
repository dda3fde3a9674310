#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/fd.hpp"
#include "host/untrusted_file.hpp"
#include "symbols/line_follower.hpp"

namespace waitscope {

/// The names that a JIT lists in /tmp/perf-PID.map: a start and a size in hex, and a name, on each line.
class JitNames {
 public:
  /// `path` is inside `root`. The file counts only if it belongs to `owner` or to root.
  JitNames(TaskRoot root, std::string path, uid_t owner);
  /// Null if the process is gone.
  static std::shared_ptr<JitNames> of_process(const TaskRoot& root);

  /// Reads what has been added or written anew, and tells whether there was anything. The names take at most
  /// `max_bytes`, and only eight times as much of the file is read.
  bool refresh(std::size_t max_bytes);
  /// The latest for the address, or empty.
  std::string_view name_at(std::uint64_t address);
  /// The size of the function that `name_at` names, or 0.
  std::uint64_t size_at(std::uint64_t address) const;
  bool was_asked() const { return was_asked_; }
  /// Grows with each function that is added.
  std::uint64_t revision() const { return revision_; }
  /// Whether other code has taken the place of a function whose name was given out, since the last call.
  bool take_outdated() { return std::exchange(is_outdated_, false); }
  std::size_t bytes() const { return bytes_; }

 private:
  struct Function {
    std::uint64_t start;
    std::string name;
    bool was_given = false;
  };
  bool was_rewritten(const Fd& file);
  void add_line(std::string_view line, std::size_t max_bytes);

  TaskRoot root_;
  std::string path_;
  uid_t owner_;
  std::uint64_t inode_ = 0;
  LineFollower lines_;
  std::map<std::uint64_t, Function> functions_;  // by end
  std::size_t bytes_ = 0;
  FileStamp compared_;  // when the file last started with what had been read
  std::chrono::steady_clock::time_point compare_after_;
  std::uint64_t revision_ = 0;
  bool was_asked_ = false;
  bool is_outdated_ = false;
};

}  // namespace waitscope
