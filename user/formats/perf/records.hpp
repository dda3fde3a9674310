// The layout of the kernel's records, which an event's attributes decide.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/perf/description.hpp"

namespace waitscope::perf {

/// What a record tells of itself. What its event does not sample stays as it is here.
struct RecordStamp {
  EventAttr* attr = nullptr;
  std::uint64_t time_ns = 0;
  std::uint32_t cpu = no_cpu;
  std::int32_t pid = unknown_pid;
  std::int32_t tid = unknown_pid;
};

struct SampleRecord : RecordStamp {
  std::uint64_t period = 1;
  std::string_view address;  // of the code that ran
  std::string_view chain;    // its call chain's addresses
  std::string_view raw;      // a tracepoint's record
};

/// False for one that does not fit its event, or has none. `sample` is as it was made.
bool parse_sample(std::string_view body, Description& description, SampleRecord& sample);
/// For any other record; null likewise.
std::optional<RecordStamp> parse_stamp(std::string_view body, Description& description);

}  // namespace waitscope::perf
