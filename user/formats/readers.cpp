#include "formats/readers.hpp"

#include <array>

#include "abi/unnumbered_calls.hpp"
#include "base/error.hpp"
#include "base/nearest.hpp"
#include "formats/strace/thread_files.hpp"
#include "formats/unread_formats.hpp"
#include "timeline/slice.hpp"

namespace waitscope {
namespace {

constexpr std::size_t sniffed_bytes = std::size_t{64} << 10U;

/// The first that recognises an input reads it.
constexpr std::array readable_formats{
    &wscope_reader,      &dat_reader,    &perf_data_reader,     &schedviz_reader, &perfetto_reader,
    &pprof_reader,       &atrace_reader, &systrace_page_reader, &chrome_reader,   &kernel_log_reader,
    &perf_script_reader, &text_reader,   &perf_trace_reader,    &strace_reader,   &folded_reader};

const ReadableFormat& recognise_format(Input& input) {
  const std::string_view start = input.peek(sniffed_bytes).substr(0, sniffed_bytes);
  refuse_unread_format(input.name(), start);
  std::vector<std::string> descriptions;
  for (const ReadableFormat* format : readable_formats) {
    if (!start.empty() && format->recognises(start)) return *format;
    if (!format->description.empty()) descriptions.emplace_back(format->description);
  }
  if (!input.fault().empty()) throw Error("cannot read " + input.name() + ": " + input.fault(), "copy it again");
  if (start.empty()) throw Error(input.name() + " is empty", "check that the recording or the copy succeeded");
  refuse_unread_layout(input.name(), start);
  std::string hint =
      "waitscope reads " + join_alternatives(descriptions) + ", plain or compressed with gzip, zstd, xz, bzip2 or lz4";
  if (start.find('\0') != std::string_view::npos) {
    hint += "; if this is UTF-16 without a byte order mark, convert it with iconv -f UTF-16LE (or BE) -t UTF-8";
  }
  throw Error(input.name() + " is not a recording in any known format", hint);
}

/// Gives calls of an unknown ABI the one that the user has named.
class AbiFiller final : public EventSink {
 public:
  AbiFiller(EventSink& sink, std::optional<Abi> abi) : sink_(sink), abi_(abi) {}

  void begin(const StreamHeader& header) override { sink_.begin(header); }
  void end(std::uint64_t end_ns) override { sink_.end(end_ns); }
  void event(const Event& event) override {
    if (const auto* entry = std::get_if<CallEnter>(&event.payload)) return pass_filled(event, *entry);
    if (const auto* exit = std::get_if<CallExit>(&event.payload)) return pass_filled(event, *exit);
    sink_.event(event);
  }

  bool has_bare_numbers() const { return has_bare_numbers_; }

 private:
  template <typename Edge>
  [[gnu::noinline]] void pass_filled(const Event& event, const Edge& edge) {
    if (edge.call.abi != Abi::unknown) return sink_.event(event);
    has_bare_numbers_ |= !abi_ && !is_unnumbered(edge.call) && edge.call.number >= 0;
    Event filled = event;
    std::get<Edge>(filled.payload).call.abi = abi_.value_or(Abi::unknown);
    sink_.event(filled);
  }

  EventSink& sink_;
  std::optional<Abi> abi_;
  bool has_bare_numbers_ = false;
};

class OwnerCollector final : public EventSink {
 public:
  explicit OwnerCollector(OwnerTable& owners) : owners_(owners) {}

  void begin(const StreamHeader& /*header*/) override {}
  void end(std::uint64_t /*end_ns*/) override {}
  void event(const Event& event) override {
    if (const auto* named = std::get_if<OwnerUpdate>(&event.payload)) owners_.add(*named->cgroup);
  }

 private:
  OwnerTable& owners_;
};

}  // namespace

ReadSummary read_recording(const std::string& path, EventSink& sink, const ReadOptions& options) {
  const auto slice = options.from_ns || options.to_ns ? make_slice(sink, options.from_ns, options.to_ns) : nullptr;
  std::optional<Input> alone;
  std::optional<Extract> merged;
  const std::vector<std::string> parts = strace::thread_files(path, options.more_paths);
  Input& input = parts.empty() ? alone.emplace(path, InputOptions{.on_progress = options.on_progress})
                               : strace::merge_thread_files(parts, merged.emplace(), options);
  const ReadableFormat& format = recognise_format(input);
  // No other format has owners.
  if (options.owners != nullptr && &format == &wscope_reader) {
    OwnerCollector collector(*options.owners);
    input.keep();
    format.read(input, collector, {.from_ns = options.from_ns});
    input.rewind();
  }
  AbiFiller filler(slice ? *slice : sink, options.abi);
  ReadOptions for_reader = options;
  if (slice) for_reader.reads_on = [&](std::uint64_t time_ns) { return slice->awaits(time_ns, options.late_reasons); };
  ReadSummary summary{std::string(format.name), format.read(input, filler, for_reader)};
  if (!input.fault().empty()) summary.notes.push_back(input.name() + ": " + input.fault());
  if (slice) summary.call_notes = slice->notes();
  if (slice) summary.function_note = slice->function_note();
  if (filler.has_bare_numbers()) {
    summary.call_notes.push_back(
        input.name() + ": its syscalls go by number; if it is from x86_64, arm64 or i386, say which with --arch");
  }
  return summary;
}

}  // namespace waitscope
