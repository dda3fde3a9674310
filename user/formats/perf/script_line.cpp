#include "formats/perf/script_line.hpp"

#include "base/text.hpp"
#include "formats/text/event_line.hpp"
#include "formats/text/scanner.hpp"

namespace waitscope::perf {
namespace {

/// Some threads of the kernel have longer names than 15 bytes.
constexpr std::size_t last_tid_column = 80;

bool take_blanks(text::Scanner& scan) {
  const std::size_t before = scan.size();
  scan.skip_blanks();
  return scan.size() < before;
}

void name_script_event(std::string_view word, ScriptLine& parsed) {
  // `cycles:u` is a counter with a modifier, and `sched:sched_switch` a tracepoint, whose system old releases omit.
  const std::size_t colon = word.find(':');
  const std::string_view name = colon != std::string_view::npos ? word.substr(colon + 1) : word;
  parsed.is_tracepoint = colon != std::string_view::npos
                             ? name.find_first_not_of("ukhIGHpPSDWebR") != std::string_view::npos
                             : name.starts_with("sched_") || name.starts_with("sys_e");
  parsed.is_tracepoint &= !word.starts_with("PERF_RECORD_");
  parsed.event = parsed.is_tracepoint ? name : word;
}

bool parse_from_tid(text::Scanner scan, ScriptLine& parsed) {
  parsed = {};
  if (!scan.decimal(parsed.tid)) return false;
  if (scan.take("/")) {
    parsed.pid = parsed.tid;
    if (!scan.decimal(parsed.tid)) return false;
  }
  if (!take_blanks(scan)) return false;
  if (std::int32_t cpu = 0; scan.take("[")) {
    if (!scan.decimal(cpu) || !scan.take("]") || !take_blanks(scan)) return false;
    if (cpu >= 0) parsed.cpu = static_cast<std::uint32_t>(cpu);
  }
  // With -F +misc, letters tell whose code ran.
  if (text::Scanner after = scan; after.take_while([](char byte) {
                                         return std::string_view("KUHGgMESp").find(byte) != std::string_view::npos;
                                       }).size() <= 2 &&
                                  take_blanks(after))
    scan = after;
  if (text::is_digit(scan.peek())) {
    if (!text::take_seconds(scan, parsed.time_ns.emplace()) || !scan.take(":") || !take_blanks(scan)) return false;
    if (text::is_digit(scan.peek()) && (!scan.decimal(parsed.period.emplace()) || !take_blanks(scan))) return false;
  }
  std::string_view word = scan.take_while([](char byte) { return byte > ' '; });
  parsed.details = scan.rest();
  if (!word.starts_with("PERF_RECORD_") && (word.size() < 2 || !word.ends_with(':'))) return false;
  word.remove_suffix(word.ends_with(':') ? 1 : 0);
  name_script_event(word, parsed);
  return !word.starts_with('[') && !text::is_digit(word.front());
}

}  // namespace

std::optional<ScriptLine> parse_script_line(std::string_view line) {
  line = trim(line);
  // A name may be empty, or look like the columns after it, so a reading with a time comes first.
  std::optional<ScriptLine> found;
  for (std::size_t at = 0; at < std::min(line.size(), last_tid_column) && !(found && found->time_ns); ++at) {
    ScriptLine parsed;
    if ((at > 0 && line[at - 1] != ' ' && line[at - 1] != '\t') ||
        !parse_from_tid(text::Scanner(line.substr(at)), parsed))
      continue;
    parsed.comm = trim(line.substr(0, at));
    if (parsed.time_ns || (!found && parsed.comm.size() - 1 < 16)) found = parsed;
  }
  // That is how it shows a thread whose name it does not know.
  if (found && found->comm.starts_with(':') && found->comm.substr(1) == std::to_string(found->tid)) found->comm = {};
  return found;
}

std::optional<Frame> parse_script_frame(std::string_view line) {
  text::Scanner scan(trim(line));
  std::uint64_t address = 0;
  if (!scan.hex(address) || !scan.take(" ")) return std::nullopt;
  std::string_view name = scan.rest();
  std::string_view module;
  const bool has_brackets = scan.take_last(")");
  scan.take_last(" (deleted)");
  const std::size_t open = name.starts_with('(') ? 0 : scan.rest().rfind(" (");
  if (has_brackets && open != std::string_view::npos) {
    module = scan.rest().substr(open + (open == 0 ? 1 : 2));
    name = name.substr(0, open);
  } else if (!line.starts_with('\t')) {
    // perf leaves the module out of some call chains, which only their indent then tells from other text.
    return std::nullopt;
  }
  name = name.substr(0, name.rfind("+0x"));
  name = name.substr(0, std::min(name.find("@@"), name.find("@GLIBC")));
  if (name == "[unknown]") name = {};
  if (module == "[unknown]" || module == "inlined") module = {};
  if (module.starts_with("/tmp/perf-") && module.ends_with(".map")) module = name.empty() ? "[anon]" : "[jit]";
  const bool is_image = module.starts_with("[kernel.") || module.substr(module.rfind('/') + 1).starts_with("vmlinu");
  const bool is_high = address >> 48U == 0xffff && (!name.empty() || !module.empty());
  const bool in_kernel =
      is_image || is_high || module.ends_with(".ko") || module.find(".ko.") != std::string_view::npos;
  if (is_image || (in_kernel && module.empty())) module = "[kernel]";
  return Frame{std::string(name.substr(0, max_frame_text_bytes)), std::string(module.substr(0, max_frame_text_bytes)),
               name.empty() ? address : 0, in_kernel};
}

}  // namespace waitscope::perf
