#include "formats/text/look_ahead.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/text/event_line.hpp"
#include "formats/text/scanner.hpp"
#include "model/stream.hpp"

namespace waitscope::text {
namespace {

constexpr std::size_t sampled_text_bytes = std::size_t{256} << 10U;
constexpr std::size_t longest_sign = 16;

/// Text that every event of some kind holds.
struct EventSign {
  std::string_view text;
  std::size_t rare_index = 0;  // of the byte to search for
  bool Facts::* fact = nullptr;

  bool is_in(std::string_view block) const {
    const char rare = text[rare_index];
    for (std::size_t at = block.find(rare, rare_index); at != std::string_view::npos; at = block.find(rare, at + 1)) {
      if (block.substr(at - rare_index).starts_with(text)) return true;
    }
    return false;
  }
};

constexpr auto event_signs = std::to_array<EventSign>({{"sched_switch:", 7, &Facts::switches},
                                                       {"sched_wakeup:", 8, &Facts::wakeups},
                                                       {"sched_waking:", 8, &Facts::wakings},
                                                       {"sys_", 1, &Facts::calls}});

/// Colour codes may stand in the middle of a sign.
constexpr EventSign colour_sign{"\x1b"};
constexpr EventSign drop_sign{"EVENTS", 1};

/// As in `: B|101|`.
bool has_marker_sign(std::string_view block) {
  for (std::size_t at = block.find('|', 3); at != std::string_view::npos && at + 1 < block.size();
       at = block.find('|', at + 1)) {
    if (is_digit(block[at + 1]) && block[at - 2] == ' ' &&
        std::string_view("BCSING").find(block[at - 1]) != std::string_view::npos)
      return true;
  }
  return false;
}

/// Finds the machine in the names of kernel functions, or from calls that are there both by number and by name.
class AbiClues {
 public:
  void add_line(std::string_view line) {
    if (line.find("__x64_sys_") != std::string_view::npos) shown_ |= x86_64_bit;
    if (line.find("__arm64_sys_") != std::string_view::npos) shown_ |= arm64_bit;
  }

  void add_event(const EventLine& event) {
    Scanner scan(event.body);
    if (!scan.take("sys_")) return;
    Entry& entry = entries_[event.tid];
    const bool is_named = scan.take("enter_");
    const std::string_view name = scan.take_while([](char byte) { return byte != ':' && byte != '(' && byte != ' '; });
    if (is_named || scan.peek() == '(') {
      entry.name = name;
    } else if (name == "enter" && scan.take(":")) {
      scan.skip_blanks();
      if (!(scan.take("NR ") || scan.take("id=")) || !scan.decimal(entry.number)) entry.number = -1;
    } else {
      entry = {};
    }
    if (entry.number < 0 || entry.name.empty()) return;
    const auto fits = [&](Abi abi) {
      return import::call_from_event_name(abi, entry.name) == Syscall{abi, entry.number};
    };
    const unsigned fitting = (fits(Abi::x86_64) ? x86_64_bit : 0) | (fits(Abi::arm64) ? arm64_bit : 0);
    if (fitting != (x86_64_bit | arm64_bit)) shown_ |= fitting;
    entry = {};
  }

  Abi abi() const {
    if (shown_ == x86_64_bit) return Abi::x86_64;
    return shown_ == arm64_bit ? Abi::arm64 : Abi::unknown;
  }

 private:
  static constexpr unsigned x86_64_bit = 1;
  static constexpr unsigned arm64_bit = 2;

  struct Entry {
    std::int32_t number = -1;
    std::string name;
  };

  unsigned shown_ = 0;
  std::map<std::int32_t, Entry> entries_;  // by tid
};

LookAhead look_at_sample(std::string_view start) {
  LookAhead ahead{.facts = Facts{}};
  AbiClues clues;
  EventLine event;
  for (LineReader lines(start); lines.next();) {
    clues.add_line(lines.line());
    if (!parse_event_line(lines.line(), event)) continue;
    clues.add_event(event);
    ahead.has_instances |= !event.instance.empty();
    ahead.facts->pids |= event.pid > 0;
    for (const EventSign& sign : event_signs) *ahead.facts.*sign.fact |= event.body.starts_with(sign.text);
  }
  ahead.abi = clues.abi();
  return ahead;
}

struct SeenSigns {
  bool any = false;
  bool drop = false;
  bool marker = false;
};

SeenSigns search_for_signs(Input& input, const std::vector<EventSign>& signs) {
  for (SeenSigns seen;;) {
    const std::string_view block = input.peek(2 * longest_sign);
    seen.any = seen.any || std::ranges::any_of(signs, [&](const EventSign& sign) { return sign.is_in(block); });
    seen.drop = seen.drop || drop_sign.is_in(block);
    seen.marker = seen.marker || has_marker_sign(block);
    if (block.size() < 2 * longest_sign) return seen;
    input.consume(block.size() - longest_sign);
  }
}

/// Finds the holes, and the markers in text that has to be decoded.
void read_ahead(Input& input, LookAhead& ahead) {
  std::vector<Hole>& holes = ahead.holes;
  std::vector<std::uint64_t> last_lines(max_cpus);
  EventLine event;
  for (LineReader lines(input); lines.next();) {
    if (parse_event_line(lines.line(), event)) {
      if (event.cpu < max_cpus) last_lines[event.cpu] = lines.number();
      ahead.has_markers = ahead.has_markers || has_marker_sign(event.body);
    } else if (const auto drop = parse_drop_line(trim(lines.line())); drop && drop->cpu < max_cpus) {
      holes.push_back({last_lines[drop->cpu], drop->cpu});
    }
  }
  std::ranges::sort(holes, std::greater{}, &Hole::after_line);
}

}  // namespace

LookAhead look_ahead(Input& input) {
  input.keep();
  const std::string_view start = input.peek(sampled_text_bytes).substr(0, sampled_text_bytes);
  const bool is_bytes = detect_encoding(start) == Encoding::bytes;
  LookAhead ahead = look_at_sample(start);
  std::vector<EventSign> missing;
  if (is_bytes && start.size() == sampled_text_bytes) {
    std::ranges::copy_if(event_signs, std::back_inserter(missing),
                         [&](const EventSign& sign) { return !(*ahead.facts.*sign.fact); });
  }
  // With every kind at its start, a file is not held back for long.
  if (missing.empty()) {
    ahead.facts.reset();
  } else {
    missing.push_back(colour_sign);
  }
  const SeenSigns seen = search_for_signs(input, missing);
  input.rewind();
  if (seen.any) ahead.facts.reset();
  ahead.has_markers = seen.marker;
  if (seen.drop || !is_bytes) {
    read_ahead(input, ahead);
    input.rewind();
  }
  return ahead;
}

std::optional<std::uint64_t> median_time_ns(std::string_view text) {
  std::vector<std::uint64_t> times;
  EventLine event;
  for (LineReader lines(text); lines.next();) {
    if (parse_event_line(lines.line(), event) && event.is_time) times.push_back(event.time_ns);
  }
  if (times.empty()) return std::nullopt;
  const auto middle = times.begin() + (std::ssize(times) - 1) / 2;  // of two, the higher may be a stray
  std::ranges::nth_element(times, middle);
  return *middle;
}

}  // namespace waitscope::text
