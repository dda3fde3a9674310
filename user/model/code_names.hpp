#pragma once

#include <cstdint>
#include <string>

#include "model/stack.hpp"

namespace waitscope {

/// A file that was mapped as code while another tool recorded. What that tool did not note is empty or 0.
struct RecordedFile {
  std::string path;
  std::string build_id;  // in hex
  std::uint64_t inode = 0;
  std::uint32_t generation = 0;  // tells files apart that had that inode in turn

  auto operator<=>(const RecordedFile&) const = default;
};

/// Likewise. The address of one symbol tells where it was loaded.
struct RecordedKernel {
  std::string release;
  std::string build_id;
  std::string symbol;
  std::uint64_t address = 0;
};

/// Names the addresses in another tool's recording, where this machine can be shown to have the same code.
class CodeNames {
 public:
  virtual ~CodeNames() = default;
  /// `offset` is in the file.
  virtual Frame frame_in(const RecordedFile& file, std::uint64_t offset) = 0;
  /// Always for the same kernel.
  virtual Frame frame_in(const RecordedKernel& kernel, std::uint64_t address) = 0;
};

}  // namespace waitscope
