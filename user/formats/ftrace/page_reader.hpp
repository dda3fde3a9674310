#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/ftrace/byte_cursor.hpp"
#include "formats/ftrace/byte_store.hpp"

namespace waitscope::ftrace {

inline constexpr std::uint64_t max_read_page_bytes = std::uint64_t{1} << 20U;
/// Of the decompressed chunks that are in memory at once, one for each CPU.
inline constexpr std::uint64_t max_chunk_memory = std::uint64_t{1} << 30U;

/// The rest of a page's `commit` word is flags.
inline constexpr std::uint64_t commit_size_mask = (1U << 30) - 1;

struct PageLayout {
  std::uint64_t page_bytes = 0;
  std::uint8_t long_bytes = 8;  // the kernel's
  bool big_endian = false;

  std::size_t header_bytes() const { return sizeof(std::uint64_t) + long_bytes; }
  std::uint64_t take_long(ByteCursor& cursor) const {
    return long_bytes == 8 ? cursor.number<std::uint64_t>() : cursor.number<std::uint32_t>();
  }
};

/// From tracefs's `header_page`. Throws an Error, about the input `name`, if it is no such text.
PageLayout parse_header_page(std::string_view text, const std::string& name);

/// Where one CPU's pages are.
struct CpuExtent {
  std::uint32_t cpu = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;  // it may reach past the end of a file that is cut short
  bool is_cut = false;
};

/// What decompression has taken, over all of a file's instances.
struct ChunkCosts {
  std::uint64_t memory = 0;
  std::uint64_t expanded_bytes = 0;
};

/// What the readers of an instance's CPUs share.
struct PageFile {
  std::string name;  // for messages
  const ByteStore& store;
  PageLayout layout;
  Compression compression = Compression::none;  // of trace-cmd's chunks
  std::uint64_t block_bytes = 0;                // to read at once, in whole pages
  std::function<void(std::uint64_t)> on_read;   // gets a number of bytes
  ChunkCosts& costs;
};

/// What is missing between two records.
struct PageGap {
  std::optional<std::uint64_t> dropped;  // by the kernel; 0 if it does not say how many
  std::uint64_t damaged = 0;             // pages and chunks
  bool is_cut = false;

  explicit operator bool() const { return dropped || damaged > 0 || is_cut; }
};

/// Reads the records of one CPU, from pages that may hold anything.
class PageReader {
 public:
  PageReader(PageFile& file, const CpuExtent& extent);
  PageReader(const PageReader&) = delete;
  PageReader& operator=(const PageReader&) = delete;
  ~PageReader() { file_.costs.memory -= chunk_bytes_; }

  /// False at the end. Either way, `gap` has what was passed over.
  bool next();

  std::uint64_t time_ns() const { return time_ns_; }
  /// It has the common fields at least, and is valid until `next`.
  std::string_view record() const { return record_; }
  /// It adds up until the caller clears it.
  PageGap& gap() { return gap_; }

 private:
  bool open_page();
  bool is_out_of_order(std::uint64_t page_ns) const;
  bool read_block();
  void read_chunk();

  PageFile& file_;
  std::uint64_t offset_;
  std::uint64_t end_;
  bool is_cut_;
  std::string block_;
  std::uint64_t chunk_bytes_ = 0;
  std::string_view pages_;  // those of the block that are not open yet
  ByteCursor records_;
  std::uint64_t time_ns_ = 0;
  std::uint64_t page_ns_ = 0;
  std::string_view record_;
  PageGap gap_;
};

}  // namespace waitscope::ftrace
