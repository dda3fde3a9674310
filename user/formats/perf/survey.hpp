#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/extract.hpp"
#include "formats/import/backlog.hpp"
#include "formats/perf/description.hpp"

namespace waitscope::perf {

/// Goes before a record's body in the backlog. A sample has its addresses there, then its tracepoint's record or its
/// weight.
struct HeldRecord {
  std::uint8_t type = 0;
  bool is_tracepoint = false;
  std::uint16_t misc = 0;
  std::uint32_t address_bytes = 0;
  std::int32_t pid = 0;
  std::int32_t tid = 0;
};

struct HeldWeight {
  std::uint64_t period;
  std::size_t attr;  // by its place
};

/// Goes through a file's records once, puts them in a backlog, and learns what it holds.
class RecordSurvey {
 public:
  RecordSurvey(Description& description, import::Backlog& backlog) : description_(description), backlog_(backlog) {}

  /// Reads those of `input` up to an offset. `describes` is whether its offsets are the file's.
  void read(Input& input, std::uint64_t end, bool describes);
  void note_cut();
  void note_damage();

  /// What `perf record -z` packed: one stream, in which records cross from each piece to the next.
  std::optional<Extract> compressed;
  /// The event whose samples make the profile, by its place: the first that has any and is no tracepoint.
  std::optional<std::size_t> profiled;
  std::uint64_t lost_in_all = 0;
  std::uint64_t damaged = 0;
  bool is_cut = false;
  /// perf ran in a pid namespace, so its ids are not those in the tracepoints' fields.
  bool has_own_pids = false;

 private:
  /// It has no size if it is none.
  static perf_event_header header_at(Input& input, std::size_t offset);

  /// A record has no mark, so it looks for a sample that fits its event and is followed by another record.
  bool find_next_record(Input& input, std::uint64_t end);
  void add_compressed(std::uint32_t type, std::string_view body);
  bool add(const perf_event_header& header, std::string_view body);
  bool is_cpu(std::uint32_t cpu) const;
  bool add_sample(HeldRecord held, std::string_view body);

  Description& description_;
  import::Backlog& backlog_;
};

}  // namespace waitscope::perf
