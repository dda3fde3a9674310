#pragma once

#include <linux/perf_event.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/dat/dat_cursor.hpp"
#include "model/stream.hpp"

namespace waitscope::perf {

/// What matters of a perf_event_attr.
struct EventAttr {
  std::uint32_t type = 0;
  std::uint64_t config = 0;
  std::uint64_t period = 0;  // 0 if it samples by frequency
  std::uint64_t sample_type = 0;
  std::uint64_t read_format = 0;
  bool has_sample_ids = false;  // at the end of its other records
  std::uint64_t samples = 0;    // for the reader to count

  bool has(std::uint64_t field) const { return (sample_type & field) != 0; }
  /// Whether it is a tracepoint whose samples have its fields.
  bool has_records() const { return type == PERF_TYPE_TRACEPOINT && has(PERF_SAMPLE_RAW); }
};

/// All of a perf.data file but its records. A file has it before and after them, and a pipe's output among them.
class Description {
 public:
  /// Throws an Error if the file's header cannot be read.
  Description(const std::string& name, const ftrace::ByteStore& store);

  /// Takes a record of perf's own, whose body ends at `end`. Returns how many bytes follow it that are no records.
  std::uint64_t add_record(std::uint32_t type, std::uint16_t misc, std::string_view body, std::uint64_t end);
  /// Null if no event has that id.
  EventAttr* attr_with(std::uint64_t id);

  // Where the records are. The end of those in a file that is cut short lies past the file's.
  std::uint64_t records_from = 0;
  std::uint64_t records_to = 0;
  bool is_unfinished = false;

  std::vector<EventAttr> attrs;
  ftrace::PageLayout layout;
  std::vector<ftrace::ListedFormat> formats;
  std::map<std::string, std::string, std::less<>> build_ids;  // by path
  Machine machine;
  std::uint32_t cpu_count = 0;
  std::optional<std::uint64_t> unix_offset_ns;  // modulo 2^64
  /// No sample lies outside these.
  std::uint64_t first_ns = 0;
  std::uint64_t last_ns = UINT64_MAX;

 private:
  void read_sections(dat::DatCursor& header);
  void add_attr(std::string_view attr, std::string_view ids);
  void add_feature(std::uint64_t feature, std::string_view bytes);
  void add_formats(std::uint64_t offset);
  void add_build_id(std::uint16_t misc, std::string_view body);

  dat::DatFile file_;
  std::unordered_map<std::uint64_t, std::size_t> by_id_;
  std::array<std::pair<std::uint64_t, std::size_t>, 1024> recent_{};
};

}  // namespace waitscope::perf
