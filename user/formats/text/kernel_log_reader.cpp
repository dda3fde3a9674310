// The trace that ftrace_dump_on_oops or SysRq-z leaves among the kernel's other messages.
#include <fmt/core.h>

#include "base/error.hpp"
#include "formats/extract.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/text/event_line.hpp"
#include "formats/text/text_reader.hpp"

namespace waitscope::text {
namespace {

/// What follows `<4>[   74.400050][  T175] `, dmesg -T's date or syslog's `kernel: `. Null for a line without those.
std::optional<std::string_view> logged_message(std::string_view line) {
  constexpr std::string_view syslog_tag = " kernel: ";
  constexpr std::size_t longest_prefix = 100;
  const std::size_t tag = line.substr(0, longest_prefix).find(syslog_tag);
  const bool is_syslog = tag != std::string_view::npos && line.find('[') > tag;
  Scanner scan(line.substr(is_syslog ? tag + syslog_tag.size() : 0));
  if (Scanner level = scan; level.take("<") && !level.take_while(is_digit).empty() && level.take(">")) scan = level;
  bool has_stamp = false;
  for (Scanner stamp = scan; stamp.take("["); scan = stamp) {
    const std::string_view inside = stamp.take_while([](char byte) { return byte != ']'; });
    // strace starts a line with "[pid 7]", and may have an address in brackets.
    const bool is_time = inside.size() > 7 && inside.size() < 40 && is_digit(inside.back()) &&
                         (inside[inside.size() - 7] == '.' || inside.find(':') != std::string_view::npos);
    if (!stamp.take("]") || !(has_stamp || is_time)) break;
    has_stamp = true;
  }
  if (has_stamp) scan.take(" ");
  return is_syslog || has_stamp ? std::optional(scan.rest()) : std::nullopt;
}

bool is_dumped(std::string_view message) {
  EventLine event;
  return (parse_event_line(message, event) && event.is_time) || parse_drop_line(message);
}

/// The dump may come after megabytes of other messages.
bool recognises_log(std::string_view start) {
  if (start.find("Dumping ftrace buffer:") != std::string_view::npos) return true;
  int balance = 0;
  return any_line(start,
                  [&](std::string_view line) {
                    const std::optional<std::string_view> message = logged_message(line);
                    balance += message ? 1 : -1;
                    return message && (balance > 200 || is_dumped(*message));
                  }) ||
         balance > 0;
}

std::vector<std::string> read_log(Input& input, EventSink& sink, const ReadOptions& options) {
  Extract dump;
  for (LineReader lines(input); lines.next();) {
    const std::string_view message = logged_message(lines.line()).value_or(lines.line());
    Scanner scan(message);
    if (std::uint64_t count = 0; scan.take("** ") && scan.decimal(count) && scan.take(" printk messages dropped")) {
      if (!dump.empty()) dump.add_line(fmt::format("# lost ring_full: {}", count));
    } else if (is_dumped(message) || (!dump.empty() && message.find(": sched_") != std::string_view::npos)) {
      lines.may_be_cut() ? dump.add(message) : dump.add_line(message);
    }
  }
  if (dump.empty()) {
    throw Error(input.name() + " is a log of the kernel without a trace in it",
                "enable ftrace's sched events, then set ftrace_dump_on_oops or write z to /proc/sysrq-trigger");
  }
  return read_text(dump.open(input.name(), {.on_progress = options.on_progress}), sink, options,
                   {.is_cut = !input.fault().empty()});
}

}  // namespace
}  // namespace waitscope::text

const waitscope::ReadableFormat waitscope::kernel_log_reader{"text", "", text::recognises_log, text::read_log};
