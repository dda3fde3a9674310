#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abi/tracepoint_layout.hpp"

// The events in every ftrace file that we write. They never depend on the host, whose own formats change between
// releases in ways that viewers cannot all read.
namespace waitscope::ftrace {

static_assert(std::endian::native == std::endian::little, "records are copied into pages as they are");

enum class EventId : std::uint16_t {
  sched_switch = 300,
  sched_waking,
  sched_wakeup,
  sched_wakeup_new,
  sched_migrate_task,
  sys_enter,
  sys_exit,
  first_call = 1000,     // two for each syscall that a file names
  first_carried = 5000,  // one for each kind of carried tracepoint
};

/// Valid UTF-8, padded with at least one NUL.
using Comm = std::array<char, 16>;

/// The `preempt_count` of a switch that bridges a gap. No real switch has it, so a reader can tell them apart.
inline constexpr std::uint8_t bridge_mark = 0xff;

struct CommonFields {
  EventId type;
  std::uint8_t flags;
  std::uint8_t preempt_count;
  std::int32_t pid;
};

struct SwitchRecord {
  CommonFields common;
  Comm prev_comm;
  std::int32_t prev_pid;
  std::int32_t prev_prio;
  std::int64_t prev_state;
  Comm next_comm;
  std::int32_t next_pid;
  std::int32_t next_prio;
};

struct WakeRecord {
  CommonFields common;
  Comm comm;
  std::int32_t pid;
  std::int32_t prio;
  std::uint32_t target_cpu;
};

struct MigrateRecord {
  CommonFields common;
  Comm comm;
  std::int32_t pid;
  std::int32_t prio;
  std::uint32_t orig_cpu;
  std::uint32_t dest_cpu;
};

struct EnterRecord {
  CommonFields common;
  std::int64_t id;
  std::array<std::uint64_t, 6> args;
};

struct ExitRecord {
  CommonFields common;
  std::int64_t id;
  std::int64_t ret;
};

struct EventFormat {
  EventId id;
  std::string system;
  std::string name;
  std::string text;  // as in tracefs's `format` file
};

/// The format of any other event. Its fields follow the usual common ones.
EventFormat make_format(EventId id, std::string_view system, std::string_view name,
                        std::span<const TracepointField> fields, std::string_view print);

/// In the order of their ids, which keeps each system's events together.
std::vector<EventFormat> event_formats();

/// Describes a page, as tracefs's `header_page` does.
std::string_view header_page_text();

}  // namespace waitscope::ftrace
