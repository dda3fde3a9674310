#include "formats/text/sched_details.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "bpf/rules/thread_clock.h"
#include "formats/import/kernel_terms.hpp"
#include "formats/text/scanner.hpp"

namespace waitscope::text {
namespace {

/// trace-cmd's short form gives today's bits the letters of kernels before 4.14.
bool parse_state(Scanner& scan, bool is_short, std::uint16_t& state) {
  if (is_digit(scan.peek())) {
    std::int64_t number = 0;
    if (!scan.number(number)) return false;
    state = import::state_from_number(number);
    return true;
  }
  const std::string_view letters = scan.take_while([](char byte) { return byte != ' '; });
  if (letters.size() == 1) {
    const std::string_view by_bit = is_short ? "SDTtZXxW" : "SDTtXZPI";
    state = SWITCH_RUNNABLE;
    if (letters[0] == 'R') return true;
    for (std::size_t bit = 0; bit < by_bit.size(); ++bit) {
      state = static_cast<std::uint16_t>(1U << bit);
      if (letters[0] == by_bit[bit]) return true;
    }
  }
  const std::optional<std::uint16_t> known = import::state_from_letters(letters);
  state = known.value_or(0);
  return known.has_value();
}

/// `:7 [120]`
[[gnu::always_inline]] inline bool take_last_short_thread(Scanner& scan, NamedThread& thread) {
  return scan.take_last("]") && scan.last_decimal(thread.prio) && scan.take_last(" [") &&
         scan.last_decimal(thread.tid) && scan.take_last(":") && thread.tid >= 0;
}

/// All that is left is `comm=NAME pid=7 prio=120`.
[[gnu::always_inline]] inline bool take_thread_fields(Scanner& scan, NamedThread& thread) {
  if (!scan.last_decimal(thread.prio) || !scan.take_last(" prio=") || !scan.last_decimal(thread.tid) ||
      !scan.take_last(" pid=") || !scan.take("comm=")) {
    return false;
  }
  thread.comm = scan.rest();
  return thread.tid >= 0;
}

bool parse_long_switch(Scanner scan, SwitchDetails& parsed) {
  if (!scan.last_decimal(parsed.next.prio) || !scan.take_last(" next_prio=") || !scan.last_decimal(parsed.next.tid) ||
      !scan.take_last(" next_pid=") || !scan.take("prev_comm=")) {
    return false;
  }
  const std::string_view middle = scan.rest();
  for (std::size_t end = 0; end < middle.size(); ++end) {
    if (middle[end] != ' ') continue;
    Scanner after(middle.substr(end));
    if (!after.take(" prev_pid=") || !after.decimal(parsed.prev.tid) || !after.take(" prev_prio=") ||
        !after.decimal(parsed.prev.prio) || !after.take(" prev_state=") ||
        !parse_state(after, false, parsed.prev_state)) {
      continue;
    }
    after.take(" ==>");
    if (!after.take(" next_comm=")) return false;
    parsed.prev.comm = middle.substr(0, end);
    parsed.next.comm = after.rest();
    return parsed.prev.tid >= 0 && parsed.next.tid >= 0;
  }
  return false;
}

bool parse_short_switch(Scanner scan, std::int32_t tid, SwitchDetails& parsed) {
  if (!take_last_short_thread(scan, parsed.next)) return false;
  const std::string_view middle = scan.rest();
  bool is_found = false;
  for (std::size_t end = 0; end < middle.size(); ++end) {
    if (middle[end] != ':') continue;
    Scanner after(middle.substr(end + 1));
    NamedThread prev{.comm = middle.substr(0, end)};
    std::uint16_t state = 0;
    if (!after.decimal(prev.tid) || prev.tid < 0 || !after.take(" [") || !after.decimal(prev.prio) ||
        !after.take("] ") || !parse_state(after, true, state) || !after.take(" ==> ")) {
      continue;
    }
    parsed.prev = prev;
    parsed.prev_state = state;
    parsed.next.comm = after.rest();
    is_found = true;
    // All of that fits in a name, so the line's own tid decides.
    if (prev.tid == tid) break;
  }
  return is_found;
}

}  // namespace

std::string without_unknown_fields(std::string_view details) {
  constexpr auto keys = std::to_array<std::string_view>(
      {"comm=", "pid=", "prio=", "target_cpu=", "orig_cpu=", "dest_cpu=", "prev_comm=", "prev_pid=", "prev_prio=",
       "prev_state=", "next_comm=", "next_pid=", "next_prio="});
  std::string kept;
  std::array<bool, keys.size()> is_seen{};
  bool is_in_name = false;
  for (std::size_t at = 0; at < details.size();) {
    const std::string_view word = details.substr(at, details.find(' ', at) - at);
    at += word.size() + 1;
    const auto* key = std::ranges::find_if(keys, [&](std::string_view known) { return word.starts_with(known); });
    if (key != keys.end() && (!is_in_name || key->ends_with("pid="))) {
      // Two lines have run together.
      if (std::exchange(is_seen.at(static_cast<std::size_t>(key - keys.begin())), true)) return {};
      is_in_name = key->ends_with("comm=");
    } else if (!is_in_name) {
      continue;
    }
    kept.append(kept.empty() ? "" : " ").append(word);
  }
  return kept;
}

std::string without_doubled_numbers(std::string_view details) {
  std::string kept;
  for (std::size_t at = details.find("=0x"); at != std::string_view::npos; at = details.find("=0x")) {
    kept += details.substr(0, at + 1);
    Scanner scan(details = details.substr(at + 1));
    std::uint64_t number = 0;
    scan.hex(number);
    const std::string_view hex = details.substr(0, details.size() - scan.size());
    if (!scan.take(" (")) continue;
    const std::string_view decimal = scan.take_while([](char byte) { return is_digit(byte) || byte == '-'; });
    if (!scan.take(")")) continue;
    kept += kept.ends_with("clone_flags=") || decimal.size() > 18 ? hex : decimal;
    details = scan.rest();
  }
  return kept += details;
}

bool ends_in_three_digits(std::string_view details) {
  return details.size() - (details.find_last_not_of("0123456789") + 1) >= 3;
}

bool parse_switch(std::string_view details, std::int32_t tid, SwitchDetails& parsed) {
  // trace-cmd report -w adds how long the next thread has waited.
  if (details.ends_with(" usecs")) details = details.substr(0, details.rfind(" Latency: "));
  const Scanner scan(details);
  return details.ends_with(']') ? parse_short_switch(scan, tid, parsed) : parse_long_switch(scan, parsed);
}

bool parse_wake(std::string_view details, WakeDetails& parsed) {
  Scanner scan(details);
  if (!scan.last_decimal(parsed.cpu)) return false;
  const bool is_short = scan.take_last(" CPU:");
  if (!is_short && !scan.take_last(" target_cpu=")) return false;
  // Kernels before 5.14 have this field. Where it is 0, the thread was awake, which the timeline sees too.
  if (!scan.take_last(" success=1")) scan.take_last(" success=0");
  if (!is_short) return take_thread_fields(scan, parsed.target);
  // Some versions of trace-cmd complain of the field where it is missing.
  scan.take_last("<CANT FIND FIELD success>");
  if (!take_last_short_thread(scan, parsed.target)) return false;
  parsed.target.comm = scan.rest();
  return true;
}

bool parse_migrate(std::string_view details, MigrateDetails& parsed) {
  Scanner scan(details);
  return scan.last_decimal(parsed.to_cpu) && scan.take_last(" dest_cpu=") && scan.last_decimal(parsed.from_cpu) &&
         scan.take_last(" orig_cpu=") && take_thread_fields(scan, parsed.target);
}

}  // namespace waitscope::text
