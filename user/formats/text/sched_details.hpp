#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace waitscope::text {

// Each function takes the details of an event as the kernel prints them, or `trace-cmd report` with or without -R. It
// returns false if they are none of those. Names may hold anything, so they are found by what surrounds them.

struct NamedThread {
  std::string_view comm;
  std::int32_t tid = 0;
  std::int16_t prio = 0;
};

/// Drops the fields that a vendor's kernel adds to the details of these events.
std::string without_unknown_fields(std::string_view details);

/// With options/fields the kernel prints every number as `0x78 (120)`. This keeps the one that it prints otherwise.
std::string without_doubled_numbers(std::string_view details);

/// A target CPU is padded to three digits, and no priority has more, so a line that ends in three is not cut.
bool ends_in_three_digits(std::string_view details);
inline bool shows_whole_switch(std::string_view details) {
  return details.ends_with(']') || ends_in_three_digits(details);
}

struct SwitchDetails {
  NamedThread prev;
  NamedThread next;
  std::uint16_t prev_state = 0;  // a switch_state
};

/// `tid` is that of the line.
bool parse_switch(std::string_view details, std::int32_t tid, SwitchDetails& parsed);

struct WakeDetails {
  NamedThread target;
  std::uint32_t cpu = 0;
};

bool parse_wake(std::string_view details, WakeDetails& parsed);

struct MigrateDetails {
  NamedThread target;
  std::uint32_t from_cpu = 0;
  std::uint32_t to_cpu = 0;
};

bool parse_migrate(std::string_view details, MigrateDetails& parsed);

}  // namespace waitscope::text
