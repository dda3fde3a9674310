#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace waitscope {

using LineTaker = std::function<void(std::string_view)>;

/// Reads a file that may be huge, or still growing, in little memory.
class LineFollower {
 public:
  /// Passes on each line that has been ended since the last call, up to that size of the file. Long lines are cut.
  void read(const Fd& file, std::uint64_t max_size, const LineTaker& take);
  std::uint64_t offset() const { return offset_; }
  /// Whether the file still starts with all that has been read. It reads that again.
  bool is_continued_by(const Fd& file) const;

 private:
  std::uint64_t offset_ = 0;
  std::uint32_t checksum_ = 0;  // of the bytes up to there
  std::string unended_;
};

/// For the kernel's files. Returns 0, or the errno of opening it.
int for_each_line(const std::string& path, const LineTaker& take);

}  // namespace waitscope
