#include "formats/ftrace/page_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "abi/tracepoint_layout.hpp"
#include "base/error.hpp"

namespace waitscope::ftrace {
namespace {

enum RecordType : std::uint8_t { sized_record = 0, padding_record = 29, extended_delta = 30, absolute_time = 31 };

constexpr unsigned record_delta_bits = 27;
constexpr unsigned record_type_bits = 5;
constexpr std::uint32_t record_delta_mask = (1U << record_delta_bits) - 1;
constexpr std::uint64_t absolute_time_mask = (std::uint64_t{1} << (32 + record_delta_bits)) - 1;
constexpr std::uint64_t commit_has_count = 1U << 30;
constexpr std::uint64_t commit_has_dropped = 1U << 31;

/// 0 if the field is not there.
std::uint32_t page_field_size(std::string_view text, std::string_view field) {
  constexpr std::string_view key = "size:";
  const std::size_t at = text.find(key, text.find(field));
  std::uint32_t size = 0;
  if (at != std::string_view::npos) std::from_chars(text.data() + at + key.size(), text.data() + text.size(), size);
  return size;
}

}  // namespace

PageLayout parse_header_page(std::string_view text, const std::string& name) {
  const std::uint32_t long_bytes = page_field_size(text, " commit;");
  if (long_bytes != 4 && long_bytes != 8) {
    throw Error(name + " has a header_page that does not describe ftrace's pages", "it is damaged: copy it again");
  }
  PageLayout layout{.long_bytes = static_cast<std::uint8_t>(long_bytes)};
  layout.page_bytes = layout.header_bytes() + page_field_size(text, " data;");
  return layout;
}

PageReader::PageReader(PageFile& file, const CpuExtent& extent)
    : file_(file),
      offset_(std::min(extent.offset, file.store.size())),
      end_(offset_ + std::min(extent.size, file.store.size() - offset_)),
      is_cut_(extent.is_cut || end_ - offset_ < extent.size) {}

bool PageReader::next() {
  const bool big_endian = file_.layout.big_endian;
  for (;;) {
    while (records_.left() == 0) {
      if (!open_page()) return false;
    }
    const auto header = records_.number<std::uint32_t>();
    const std::uint32_t type = big_endian ? header >> record_delta_bits : header & ((1U << record_type_bits) - 1);
    const std::uint64_t delta_ns = big_endian ? header & record_delta_mask : header >> record_type_bits;
    if (type == padding_record && delta_ns == 0) {
      records_ = {};
      continue;
    }
    const bool has_word = type == sized_record || type >= padding_record;
    const std::uint64_t word = has_word ? records_.number<std::uint32_t>() : 0;
    if (type >= extended_delta) {
      const std::uint64_t value = (word << record_delta_bits) + delta_ns;
      time_ns_ = type == absolute_time ? (page_ns_ & ~absolute_time_mask) | value : time_ns_ + value;
    } else {
      time_ns_ += delta_ns;
      // A length counts its own word. One that is too small for that wraps around, and overruns the page.
      record_ = records_.bytes(has_word ? ((word + 3) & ~std::uint64_t{3}) - 4 : std::uint64_t{type} * 4);
    }
    if (type < padding_record && record_.size() >= common_field_bytes) return true;
    if (type < padding_record || records_.has_overrun()) {
      ++gap_.damaged;
      records_ = {};
    }
  }
}

/// A damaged time in the future would make all later pages look out of order, unless their own order gives it away.
bool PageReader::is_out_of_order(std::uint64_t page_ns) const {
  ByteCursor following(pages_, file_.layout.big_endian);
  const auto following_ns = following.number<std::uint64_t>();
  return following_ns > page_ns_ && following_ns < page_ns && page_ns_ != 0;
}

bool PageReader::open_page() {
  while (pages_.empty()) {
    if (!read_block()) return false;
  }
  const PageLayout& layout = file_.layout;
  ByteCursor page(pages_.substr(0, layout.page_bytes), layout.big_endian);
  const bool is_whole = page.left() == layout.page_bytes;
  pages_.remove_prefix(page.left());
  const auto page_ns = page.number<std::uint64_t>();
  const std::uint64_t commit = layout.take_long(page);
  std::uint64_t size = commit & commit_size_mask;
  if (!is_whole && (page.has_overrun() || size > page.left())) {
    is_cut_ = true;
    size = page.left();
  }
  // The kernel gives out no page without a time: this one was never written, as after a crash.
  const bool is_blank = is_whole && page_ns == 0 && commit == 0;
  if (size > page.left() || is_blank || is_out_of_order(page_ns)) {
    ++gap_.damaged;
    return true;
  }
  records_ = {page.bytes(size), layout.big_endian};
  time_ns_ = page_ns_ = page_ns;
  if ((commit & commit_has_dropped) != 0) {
    gap_.dropped = gap_.dropped.value_or(0) + ((commit & commit_has_count) != 0 ? layout.take_long(page) : 0);
  }
  return true;
}

bool PageReader::read_block() {
  if (offset_ >= end_) {
    gap_.is_cut |= std::exchange(is_cut_, false);
    return false;
  }
  const std::uint64_t start = offset_;
  if (file_.compression == Compression::none) {
    const std::uint64_t count = std::min(file_.block_bytes, end_ - offset_);
    block_ = file_.store.read(offset_, count);
    is_cut_ |= block_.size() < count;
    offset_ += count;
  } else {
    read_chunk();
  }
  pages_ = block_;
  file_.on_read(offset_ - start);
  return true;
}

void PageReader::read_chunk() {
  constexpr std::uint64_t sizes_bytes = 8;
  block_.clear();
  const std::string sizes = file_.store.read(offset_, sizes_bytes);
  ByteCursor cursor(sizes, file_.layout.big_endian);
  const std::uint64_t packed_bytes = cursor.number<std::uint32_t>();
  const std::uint64_t plain_bytes = cursor.number<std::uint32_t>();
  if (sizes_bytes + packed_bytes > end_ - offset_) {
    is_cut_ = true;
    offset_ = end_;
    return;
  }
  const std::uint64_t packed_at = offset_ + sizes_bytes;
  offset_ = packed_at + packed_bytes;
  // trace-cmd puts ten pages in a chunk.
  constexpr std::uint64_t most_pages = 256;
  if (plain_bytes > most_pages * file_.layout.page_bytes || packed_bytes > 2 * plain_bytes + file_.layout.page_bytes) {
    ++gap_.damaged;
    return;
  }
  file_.costs.memory += std::max(plain_bytes, chunk_bytes_) - chunk_bytes_;
  chunk_bytes_ = std::max(plain_bytes, chunk_bytes_);
  file_.costs.expanded_bytes += plain_bytes;
  const InputOptions limits;
  if (file_.costs.memory > max_chunk_memory ||
      file_.costs.expanded_bytes > limits.free_bytes + limits.max_expansion * file_.store.size()) {
    throw Error(fmt::format("{} decompresses to over {} MiB at once, or over {} times its size", file_.name,
                            max_chunk_memory >> 20U, limits.max_expansion),
                "if you trust it, decompress it first: trace-cmd convert --compression none");
  }
  block_.resize(plain_bytes);
  if (!decompress_block(file_.compression, file_.store.read(packed_at, packed_bytes), block_)) {
    ++gap_.damaged;
    block_.clear();
  }
}

}  // namespace waitscope::ftrace
