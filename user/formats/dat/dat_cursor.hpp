#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "formats/ftrace/byte_cursor.hpp"
#include "formats/ftrace/byte_store.hpp"
#include "formats/ftrace/record_decoder.hpp"

namespace waitscope::dat {

inline constexpr std::string_view dat_magic = "\x17\x08\x44tracing";

/// What all cursors over one file share.
struct DatFile {
  std::string name;
  const ftrace::ByteStore& store;
  bool big_endian = false;
  std::uint64_t described_bytes = 0;

  Error damaged(std::string_view what) const;
  Error cut_short() const;
  /// Counts bytes against the limit on a file's descriptions.
  void charge(std::uint64_t bytes);
};

/// Reads a file's descriptions in order, from the file or from a section in memory. Throws an Error past the end.
class DatCursor {
 public:
  DatCursor(DatFile& file, std::uint64_t offset) : file_(file), offset_(offset), is_in_file_(true) {}
  DatCursor(DatFile& file, std::string section) : file_(file), buffer_(std::move(section)) {}

  /// Valid until the next read.
  std::string_view bytes(std::uint64_t count);
  void skip(std::uint64_t count);
  template <typename Number>
  Number number() {
    return ftrace::load_number<Number>(&bytes(sizeof(Number)).front(), file_.big_endian);
  }
  /// Bytes that follow their count.
  template <typename Count>
  std::string sized() {
    return std::string(bytes(number<Count>()));
  }
  std::string c_string();

  // The parts that describe events, which perf's files have too.

  ftrace::PageLayout page_layout();
  void add_formats(const std::string& system, std::vector<ftrace::ListedFormat>& formats);
  void add_systems(std::vector<ftrace::ListedFormat>& formats);

 private:
  DatFile& file_;
  std::string buffer_;
  std::size_t next_ = 0;
  std::uint64_t offset_ = 0;  // of the byte after the buffer
  bool is_in_file_ = false;
};

}  // namespace waitscope::dat
