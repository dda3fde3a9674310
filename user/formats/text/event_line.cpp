#include "formats/text/event_line.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/text/scanner.hpp"

namespace waitscope::text {
namespace {

constexpr std::size_t comm_columns = 16;
/// Room for an instance's name and for a name that is all escapes.
constexpr std::size_t max_comm_end = 400;
constexpr std::uint64_t max_stamp_seconds = std::uint64_t{1} << 33U;

[[gnu::always_inline]] inline bool parse_pid_column(Scanner& scan, EventLine& parsed) {
  parsed.pid = unknown_pid;
  if (!scan.take("(")) return true;
  scan.skip_blanks();
  if (scan.take_while([](char byte) { return byte == '-'; }).empty() && !scan.decimal(parsed.pid)) return false;
  if (!scan.take(")")) return false;
  scan.skip_blanks();
  return true;
}

[[gnu::always_inline]] inline bool take_decimals(Scanner& scan, std::uint64_t seconds, std::uint64_t& ns) {
  constexpr auto ns_per_last_digit =
      std::to_array<std::uint64_t>({0, 100'000'000, 10'000'000, 1'000'000, 100'000, 10'000, 1000, 100, 10, 1});
  const std::size_t before = scan.size();
  std::uint64_t fraction = 0;
  if (!scan.decimal(fraction) || seconds > max_stamp_seconds) return false;
  std::size_t digits = before - scan.size();
  for (; digits >= ns_per_last_digit.size(); --digits) fraction /= 10;
  ns = seconds * 1'000'000'000 + fraction * ns_per_last_digit[digits];
  return true;
}

[[gnu::always_inline]] inline bool parse_time_column(Scanner& scan, EventLine& parsed) {
  std::uint64_t whole = 0;
  if (!scan.decimal(whole)) return false;
  parsed.is_time = true;
  if (scan.take(".")) {
    if (!take_decimals(scan, whole, parsed.time_ns)) return false;
  } else if (scan.take("us")) {
    // The kernel's latency layout counts from the first event, and marks how long it is until the next.
    if (scan.empty() || whole > max_stamp_seconds * 1'000'000) return false;
    if (scan.peek() != ':') scan.skip(1);
    parsed.time_ns = whole * 1000;
  } else {
    parsed.is_time = false;
  }
  return scan.take(":");
}

void take_comm_column(std::string_view column, EventLine& parsed) {
  parsed.instance = {};
  if (column.size() > comm_columns + 2 && column.find('\\') == std::string_view::npos) [[unlikely]] {
    const std::string_view prefix = trim(column.substr(0, column.size() - comm_columns));
    if (prefix.ends_with(':')) {
      parsed.instance = prefix.substr(0, prefix.size() - 1);
      column = column.substr(column.size() - comm_columns);
    }
  }
  Scanner scan(column);
  scan.skip_blanks();
  parsed.comm = scan.rest() == "<...>" ? std::string_view() : scan.rest();
}

/// A name that is cut to eight bytes is of no use.
void take_latency_instance(std::string_view column, EventLine& parsed) {
  constexpr std::size_t name_columns = 8;
  const std::string_view prefix = trim(column.substr(0, column.size() - std::min(column.size(), name_columns)));
  parsed.instance = prefix.ends_with(':') ? prefix.substr(0, prefix.size() - 1) : std::string_view();
  parsed.comm = {};
}

/// Takes the line's byte at `dash` for the one between the name and the tid.
bool parse_from_dash(std::string_view line, std::size_t dash, EventLine& parsed) {
  Scanner scan(line);
  scan.skip(dash + 1);
  if (!is_digit(scan.peek()) || !scan.decimal(parsed.tid)) return false;
  scan.skip_blanks();
  if (!parse_pid_column(scan, parsed)) return false;
  // The latency layouts have the flags right after a bare CPU, and cut names to eight bytes.
  const bool is_latency = !scan.take("[");
  if (!scan.decimal(parsed.cpu)) return false;
  if (!is_latency) {
    if (!scan.take("]")) return false;
    scan.skip_blanks();
  }
  parsed.flags = is_digit(scan.peek()) ? std::string_view() : scan.take_while([](char byte) { return byte > ' '; });
  if (parsed.flags.size() > 8 || (is_latency && parsed.flags.size() < 3)) return false;
  scan.skip_blanks();
  if (!parse_time_column(scan, parsed)) return false;
  scan.skip_blanks();
  if (scan.take("(+")) {  // trace-cmd report --ts-diff
    scan.take_while(is_digit);
    scan.take(")");
    scan.skip_blanks();
  }
  parsed.body = scan.rest();
  is_latency ? take_latency_instance(line.substr(0, dash), parsed) : take_comm_column(line.substr(0, dash), parsed);
  return !parsed.body.empty();
}

}  // namespace

bool parse_event_line(std::string_view line, EventLine& parsed) {
  parsed.whole = line;
  // A name ends in a fixed column, which tells even one that looks like the start of a line.
  if (line.size() > comm_columns && line[comm_columns] == '-' && parse_from_dash(line, comm_columns, parsed))
    return true;
  const std::string_view start = line.substr(0, max_comm_end);
  for (std::size_t dash = start.find('-'); dash != std::string_view::npos; dash = start.find('-', dash + 1)) {
    if (parse_from_dash(line, dash, parsed)) return true;
  }
  return false;
}

bool take_seconds(Scanner& scan, std::uint64_t& ns) {
  std::uint64_t seconds = 0;
  return scan.decimal(seconds) && scan.take(".") && take_decimals(scan, seconds, ns);
}

bool starts_broken_name(std::string_view line, std::string_view upcoming) {
  if (line.size() >= comm_columns) return false;
  const std::size_t dash = comm_columns - line.size() - 1;
  const std::string_view next = first_raw_line(upcoming);
  EventLine event;
  return dash < next.size() && next[dash] == '-' && parse_from_dash(next, dash, event);
}

std::optional<DropLine> parse_drop_line(std::string_view line) {
  const std::size_t start = line.find("CPU:");
  if (start == std::string_view::npos) return std::nullopt;
  Scanner scan(line.substr(start));
  DropLine drop;
  if (!scan.take("CPU:") || !scan.decimal(drop.cpu) || !scan.take(" [")) return std::nullopt;
  const bool is_kernels = scan.take("LOST ");
  if (is_digit(scan.peek()) && (!scan.decimal(drop.count.emplace()) || !scan.take(" "))) return std::nullopt;
  if (scan.rest() != (is_kernels ? "EVENTS]" : "EVENTS DROPPED]")) return std::nullopt;
  return drop;
}

}  // namespace waitscope::text
