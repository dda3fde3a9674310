// The text of `perf trace`.
#include <fmt/core.h>

#include <unordered_map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/import/backlog.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/strace/joiner.hpp"
#include "formats/text/call_details.hpp"
#include "formats/text/event_line.hpp"
#include "formats/text/scanner.hpp"

namespace waitscope::perf {
namespace {

/// `1.100 (20.000 ms): app/300 read(fd: 3) = 64`. A call that others interrupt ends in `...`, and a later line with the
/// same time continues it.
struct TraceLine {
  std::optional<std::uint64_t> start_ns;  // unknown for one that was under way
  std::optional<std::uint64_t> ns;
  std::string_view comm;
  std::int32_t tid = 0;  // it is left out where only one thread is traced
  bool is_continued = false;
  std::string_view name;
  std::string_view args;
  std::string_view result;  // empty while it is under way
};

bool take_milliseconds(text::Scanner& scan, std::optional<std::uint64_t>& ns) {
  scan.skip_blanks();
  std::uint64_t as_seconds_ns = 0;
  if (!text::is_digit(scan.peek())) return true;
  if (!text::take_seconds(scan, as_seconds_ns)) return false;
  ns = as_seconds_ns / 1000;
  return true;
}

/// A name may hold slashes and spaces, as `migration/0` does.
void take_trace_thread(text::Scanner& scan, TraceLine& parsed) {
  const std::string_view start = scan.rest().substr(0, std::min<std::size_t>(scan.rest().find('(', 16), 32));
  for (std::size_t slash = start.find('/'); slash != std::string_view::npos; slash = start.find('/', slash + 1)) {
    text::Scanner after(scan.rest().substr(slash + 1));
    if (std::int32_t tid = 0; after.decimal(tid) && after.take(" ")) {
      parsed.tid = tid;
      parsed.comm = start.starts_with(':') ? "" : start.substr(0, slash);
      scan = after;
      return;
    }
  }
}

std::optional<TraceLine> parse_trace_line(std::string_view line) {
  TraceLine parsed;
  text::Scanner scan(trim(line));
  if (!take_milliseconds(scan, parsed.start_ns) || (!parsed.start_ns && !scan.take("?"))) return std::nullopt;
  if (!scan.take(" (") || !take_milliseconds(scan, parsed.ns) || !scan.take(parsed.ns ? " ms): " : "): "))
    return std::nullopt;
  take_trace_thread(scan, parsed);
  scan.skip_blanks();
  parsed.is_continued = scan.take("... [continued]: ");
  parsed.name = scan.take_while([](char byte) { return byte != '(' && byte != ' '; });
  if (!scan.take("(") || parsed.name.empty()) return std::nullopt;
  std::string_view rest = scan.rest();
  if (const std::size_t equals = rest.rfind(" = "); equals != std::string_view::npos && !rest.ends_with("...")) {
    parsed.result = rest.substr(equals + 3);
    rest = rest.substr(0, equals);
  }
  parsed.args = rest.substr(0, rest.rfind(')'));
  return parsed;
}

/// `3`, `0x7f00`, `4</etc/passwd>`, `0 (Timeout)` or `-1 ENOENT (No such file or directory)`.
std::optional<std::int64_t> trace_result(std::string_view text) {
  text::Scanner scan(text);
  std::int64_t result = 0;
  if (!scan.number(result)) return std::nullopt;
  if (result != -1 || !scan.take(" ")) return result;
  const std::string_view name = scan.take_while([](char byte) { return byte != ' '; });
  if (const auto code = strace::find_errno(name)) return -std::int64_t{*code};
  // Some builds know no names.
  constexpr int last_errno = 133;
  for (int code = 1; code <= last_errno; ++code) {
    if (text.ends_with(fmt::format("({})", strerrordesc_np(code) != nullptr ? strerrordesc_np(code) : "?")))
      return -code;
  }
  return result;
}

class TraceReader {
 public:
  TraceReader(Input& input, Abi abi) : input_(input), lines_(input), backlog_(input.name()), calls_(abi) {}

  std::vector<std::string> read(EventSink& sink, const ReadOptions& options) {
    // The table of -S ends the calls.
    while (lines_.next() && trim(lines_.line()) != "Summary of events:") {
      if (!add_line(lines_.line())) lines_.reject();
    }
    lost_ += lines_.losses();
    import::Importer importer(sink, {.name = input_.name(),
                                     .header = {.clock = "perf", .facts = {.calls = true}},
                                     .has_facts = true,
                                     .is_told_ahead = true,
                                     .lost = lost_});
    std::vector<std::string> notes = lines_.notes();
    std::ranges::move(
        backlog_.play(importer, options,
                      [&](import::Origin& at, std::string_view record) { return play(importer, at, record); }),
        std::back_inserter(notes));
    if (tracepoints_ > 0) {
      notes.push_back(fmt::format("{}: left out {}, which it shows without their CPUs; use perf trace record",
                                  input_.name(), counted(tracepoints_, "tracepoint")));
    }
    return notes;
  }

 private:
  enum class Edge : std::uint8_t { entry, exit, end_of_thread };
  /// Goes before the thread's name and the arguments.
  struct HeldCall {
    Edge edge;
    std::int32_t tid;
    Syscall call;
    std::int64_t result = 0;
    std::size_t comm_bytes = 0;
  };

  bool add_line(std::string_view line) {
    if (text::Scanner scan(trim(line)); scan.take("LOST ")) {
      std::uint64_t count = 0;
      scan.decimal(count);
      lost_[LossReason::ring_full] += count;
      return true;
    }
    const std::optional<TraceLine> parsed = parse_trace_line(line);
    if (!parsed) return false;
    const bool is_tracepoint = parsed->name.find(':') != std::string_view::npos;
    tracepoints_ += is_tracepoint ? 1 : 0;
    if (is_tracepoint || !parsed->start_ns) return true;
    const std::optional<Syscall> call = calls_.find(parsed->name);
    const std::optional<std::int64_t> result = trace_result(parsed->result);
    if (!call || parsed->tid < 0 || (parsed->ns && !result)) return false;
    // The idle task makes no calls.
    HeldCall held{Edge::entry, parsed->tid != 0 ? parsed->tid : first_outside_tid, *call, 0, parsed->comm.size()};
    const auto hold = [&](std::uint64_t time_ns, std::string_view args) {
      backlog_.add(time_ns, no_cpu, import::Backlog::no_stack, import::bytes_of(held), parsed->comm, args);
    };
    // Times are rounded to microseconds, which must not put a call inside the one before it.
    Thread& thread = threads_[held.tid];
    if (!parsed->is_continued || thread.open_since_ns != parsed->start_ns) {
      thread.free_ns = elapsed_ns(*parsed->start_ns, thread.free_ns) <= rounding_ns
                           ? std::max(*parsed->start_ns, thread.free_ns)
                           : *parsed->start_ns;
      hold(thread.free_ns, parsed->is_continued ? "" : parsed->args.substr(0, strace::Joiner::max_args_bytes));
    }
    thread.open_since_ns = parsed->ns ? std::nullopt : parsed->start_ns;
    held.result = result.value_or(0);
    held.edge = parsed->ns ? Edge::exit : Edge::end_of_thread;
    if (parsed->ns || parsed->result == "?") hold(thread.free_ns += parsed->ns.value_or(0), "");
    if (parsed->result == "?" || threads_.size() > max_live_tasks) threads_.erase(held.tid);
    return true;
  }

  bool play(import::Importer& importer, import::Origin& at, std::string_view record) {
    const auto held = import::take_value<HeldCall>(record);
    at.tid = held.tid;
    importer.note_rename(at, {at.tid, record.substr(0, held.comm_bytes)});
    detail_.written_args = record.substr(held.comm_bytes);
    if (held.edge == Edge::entry) importer.on_enter(at, {.call = held.call, .detail = &detail_});
    if (held.edge == Edge::exit) importer.on_exit(at, {held.call, held.result});
    if (held.edge == Edge::end_of_thread) importer.note_exit(at.tid);
    return true;
  }

  static constexpr std::uint64_t rounding_ns = 100'000;
  struct Thread {
    std::optional<std::uint64_t> open_since_ns;  // as its line says
    std::uint64_t free_ns = 0;                   // the time of its last entry or exit
  };

  Input& input_;
  LineReader lines_;
  import::Backlog backlog_;
  text::CallParser calls_;
  std::unordered_map<std::int32_t, Thread> threads_;
  Losses lost_;
  std::uint64_t tracepoints_ = 0;
  CallDetail detail_;
};

bool recognises_trace(std::string_view start) {
  return any_line(start, [](std::string_view line) { return parse_trace_line(line).has_value(); });
}

std::vector<std::string> read_trace(Input& input, EventSink& sink, const ReadOptions& options) {
  return TraceReader(input, options.abi.value_or(Abi::x86_64)).read(sink, options);
}

}  // namespace
}  // namespace waitscope::perf

const waitscope::ReadableFormat waitscope::perf_trace_reader{"perf-trace", "perf trace's text", perf::recognises_trace,
                                                             perf::read_trace};
