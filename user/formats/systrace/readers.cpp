// Ftrace text inside something else: systrace's pages, the output of `atrace -z`, and Chrome's JSON.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json_strings.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/extract.hpp"
#include "formats/import/sorter.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/text/event_line.hpp"
#include "formats/text/text_reader.hpp"

namespace waitscope::systrace {
namespace {

constexpr std::string_view system_trace_key = "\"systemTraceEvents\"";

/// Other lines of these files may be of any length, so a LineReader cannot go through them. Returns the input as UTF-8.
Input& decoded(Input& input, Extract& copy, const ReadOptions& options) {
  const Encoding encoding = detect_encoding(input.peek(2));
  if (encoding == Encoding::bytes) return input;
  for (std::string text; input.peek(4).size() > 1; text.clear()) {
    // Half a pair at the end is left out.
    input.consume(std::max<std::size_t>(append_utf16(text, input.peek(4), encoding), 2));
    copy.add(text);
  }
  return copy.open(input.name(), {.on_progress = options.on_progress});
}

std::string decoded_start(std::string_view start) {
  std::string text;
  detect_encoding(start) == Encoding::bytes ? void(text = start)
                                            : void(append_utf16(text, start, detect_encoding(start)));
  return std::string(trim(std::string_view(text).substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0)));
}

/// Takes the text up to the first of two or three bytes, and that byte. Returns it, or NUL at the end of the input.
char take_up_to(Input& input, std::string_view stops, std::string& text) {
  for (std::string_view ahead = input.peek(1); !ahead.empty(); ahead = input.peek(1)) {
    const auto* stop = std::ranges::find_if(
        ahead, [&](char byte) { return byte == stops[0] || byte == stops[1] || byte == stops.back(); });
    text.append(ahead.begin(), stop);
    if (text.size() > max_line_bytes) {
      throw Error(fmt::format("a line of the trace in {} is longer than the limit of {}", input.name(),
                              format_bytes(max_line_bytes)),
                  "the file is damaged there; remove that line");
    }
    input.consume(static_cast<std::size_t>(stop - ahead.begin()) + 1);
    if (stop != ahead.end()) return *stop;
  }
  return '\0';
}

/// Moves past white space, and then past `text` if that is next.
bool take_next(Input& input, std::string_view text) {
  while (!input.peek(1).empty() && trim(input.peek(1).substr(0, 1)).empty()) input.consume(1);
  const bool is_next = input.peek(text.size()).starts_with(text);
  if (is_next) input.consume(text.size());
  return is_next;
}

/// Collects the ftrace text of a page or of JSON.
class Unwrapper {
 public:
  Unwrapper(Input& input, const ReadOptions& options) : input_(decoded(input, copy_, options)), options_(options) {}

  void read_page() {
    while (input_.pass("<script")) {
      const std::string_view tag = input_.peek(128).substr(0, 128);
      const std::string_view attributes = tag.substr(0, tag.find('>'));
      const bool is_data = attributes.find("trace-data") != std::string_view::npos;
      is_packed_ |= attributes.find("viewer-data") != std::string_view::npos;
      input_.consume(attributes.size() + 1);
      is_data ? read_data_block() : read_script();
    }
  }

  /// Takes the value of `systemTraceEvents`, whose key has been passed. Its lines may be out of order.
  void read_json_string() {
    if (!take_next(input_, ":") || !take_next(input_, "\"")) return;
    import::Sorter sorter;
    std::uint64_t time_ns = 0;
    std::uint64_t latest_ns = 0;
    std::string line;
    for (char stop = '\\'; stop == '\\';) {
      stop = take_up_to(input_, "\\\"", line);
      const std::string_view escape = input_.peek(1).substr(0, stop == '\\' ? 1 : 0);
      input_.consume(escape.size());
      if (!escape.empty() && escape != "n") {
        line.append("\\").append(escape);
        continue;
      }
      around_.is_cut = stop != '"';
      if (line.find('\\') != std::string::npos)
        visit_json_strings('"' + line + '"',
                           [&](std::size_t, std::string_view, const std::string& plain) { line = plain; });
      if (text::EventLine event; text::parse_event_line(line, event)) time_ns = event.time_ns;
      latest_ns = std::max(latest_ns, time_ns);
      if (stop == '"' || !escape.empty()) sorter.add(line.starts_with('#') ? latest_ns : time_ns, line);
      line.clear();
    }
    sorter.play([&](std::uint64_t /*time_ns*/, std::string_view sorted) { add_line(sorted); }, options_.on_progress);
  }

  std::vector<std::string> play(EventSink& sink, const Error& if_empty) {
    if (is_packed_ && text_.empty()) {
      throw Error(input_.name() + " is a page of trace2html, which waitscope does not read",
                  "take its traces out with Catapult: html2trace FILE");
    }
    if (text_.empty()) throw Error(if_empty);
    std::vector<std::string> notes =
        read_text(text_.open(input_.name(), {.on_progress = options_.on_progress}), sink, options_, around_);
    if (around_.is_cut) notes.push_back(input_.name() + ": it is cut short");
    return notes;
  }

  Input& input() { return input_; }

 private:
  void add_line(std::string_view line) {
    // Old pages end in a line of their own making, at time 0.
    if (!trim(line).empty() && line.find(" 0.0: 0: trace_event_clock_sync") == std::string_view::npos)
      text_.add_line(line);
  }

  /// Gives `take` each line up to the end of the script.
  void each_line(const std::function<void(std::string_view)>& take) {
    constexpr std::string_view closing = "/script>";
    for (std::string line;;) {
      const char stop = take_up_to(input_, "\n\r<", line);
      if (stop == '<' && !input_.peek(closing.size()).starts_with(closing)) {
        line += stop;
        continue;
      }
      around_.is_cut = stop == '\0';
      if (!around_.is_cut) take(line);
      if (around_.is_cut || stop == '<') return;
      line.clear();
    }
  }

  void read_data_block() {
    if (take_next(input_, "PROCESS DUMP")) return read_processes();
    const std::string_view start = input_.peek(1024).substr(0, 1024);
    if (text_reader.recognises(start.substr(0, start.find("</script>"))) && !start.starts_with('{'))
      each_line([&](std::string_view line) { add_line(line); });
  }

  /// The second table of `ps` has each thread's process.
  void read_processes() {
    bool has_threads = false;
    each_line([&](std::string_view line) {
      const std::vector<std::string_view> words = split(line, " ");
      if (words.size() < 4 || around_.processes.size() >= max_live_tasks) return;
      if (words[0] == "USER") has_threads = words[2] == "TID";
      const auto id = [&](std::size_t column) {
        return static_cast<std::int32_t>(to_number(words[column]).value_or(0) % first_outside_tid);
      };
      if (has_threads && id(1) > 0 && id(2) > 0) around_.processes.emplace_back(id(2), id(1));
    });
  }

  /// An old page has the text in a string, each of whose lines ends in `\n\`.
  void read_script() {
    constexpr std::string_view opening = "var linuxPerfData = \"";
    const std::size_t at = input_.peek(128).substr(0, 128).find(opening);
    if (at == std::string_view::npos) return;
    input_.consume(at + opening.size());
    bool has_ended = false;
    each_line([&](std::string_view line) {
      if (has_ended) return;
      text::Scanner scan(line.substr(0, line.find_last_not_of(" \t") + 1));
      has_ended = scan.take_last("\";");
      scan.take_last("\\");
      scan.take_last("\\n");
      add_line(scan.rest());
    });
  }

  Extract copy_;
  Input& input_;
  const ReadOptions& options_;
  Extract text_;
  text::TextSurroundings around_;
  bool is_packed_ = false;
};

bool recognises_page(std::string_view start) {
  std::string text = decoded_start(start);
  std::ranges::transform(text, text.begin(),
                         [](char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + 32) : byte; });
  return any_line(std::string_view(text).substr(0, 1024), [](std::string_view line) {
    return trim(line).starts_with("<!doctype html") || trim(line).starts_with("<html");
  });
}

std::vector<std::string> read_page(Input& input, EventSink& sink, const ReadOptions& options) {
  Unwrapper page(input, options);
  page.read_page();
  return page.play(sink, {input.name() + " is a web page without a kernel's trace in it",
                          "give a page of systrace that has the sched category, or the recording that this one shows"});
}

bool recognises_json(std::string_view start) {
  const std::string text = decoded_start(start);
  const auto holds = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  return (text.starts_with('{') || text.starts_with('[')) &&
         (holds(system_trace_key) || holds("\"traceEvents\"") || holds("\"ph\":"));
}

std::vector<std::string> read_json(Input& input, EventSink& sink, const ReadOptions& options) {
  Unwrapper json(input, options);
  bool has_others = false;
  const auto look = [&](std::string_view piece) {
    has_others = has_others || piece.find("\"ph\"") != std::string_view::npos;
  };
  while (json.input().pass(system_trace_key, look)) json.read_json_string();
  std::vector<std::string> notes = json.play(
      sink, {input.name() + " is Chrome's JSON without the kernel's events, which would be in systemTraceEvents",
             "record again with system tracing; if waitscope wrote it, give the recording that it was made from"});
  if (has_others)
    notes.push_back(input.name() + ": only its systemTraceEvents are read, not the slices in traceEvents");
  return notes;
}

/// Where the compressed text starts, after what atrace says first.
std::optional<std::size_t> packed_text_offset(std::string_view start) {
  constexpr std::string_view title = "TRACE:";
  const std::size_t at = start.substr(0, 1024).find(title);
  if (at == std::string_view::npos) return std::nullopt;
  const std::size_t offset = start.find_first_not_of("\r\n", at + title.size());
  const bool is_packed =
      offset != std::string_view::npos && offset > at + title.size() && starts_as_zlib(start.substr(offset));
  return is_packed ? std::optional(offset) : std::nullopt;
}

bool recognises_atrace(std::string_view start) { return packed_text_offset(start).has_value(); }

std::vector<std::string> read_atrace(Input& input, EventSink& sink, const ReadOptions& options) {
  const std::string_view start = input.peek(2048);
  const std::string_view title = start.substr(0, packed_text_offset(start).value_or(0));
  // The terminal of `adb shell` may have put one CR or two before each newline, in the compressed bytes too.
  const std::string newline(title.substr(title.rfind(':') + 1));
  input.consume(title.size());
  Extract packed;
  while (input.pass(newline, [&](std::string_view piece) { packed.add(piece); })) packed.add("\n");
  Input& text = packed.open(input.name(), {.on_progress = options.on_progress});
  std::vector<std::string> notes = text::read_text(text, sink, options, {});
  if (!text.fault().empty()) notes.push_back(input.name() + ": " + text.fault());
  return notes;
}

}  // namespace
}  // namespace waitscope::systrace

namespace waitscope {

const ReadableFormat systrace_page_reader{"systrace", "systrace's pages", systrace::recognises_page,
                                          systrace::read_page};
const ReadableFormat atrace_reader{"systrace", "", systrace::recognises_atrace, systrace::read_atrace};
const ReadableFormat chrome_reader{"chrome", "Chrome's JSON", systrace::recognises_json, systrace::read_json};

}  // namespace waitscope
