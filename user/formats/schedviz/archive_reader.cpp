#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "abi/unnumbered_calls.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/ftrace/paged_trace.hpp"
#include "formats/readers.hpp"
#include "formats/schedviz/ebpf_log.hpp"
#include "formats/schedviz/tar_reader.hpp"

namespace waitscope::schedviz {
namespace {

/// Of "cpu12".
std::optional<std::uint64_t> numbered(std::string_view name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  return error == std::errc{} && end == name.data() + name.size() ? std::optional(number) : std::nullopt;
}

/// The kernel gives -1 for an id that it does not know.
std::uint32_t topology_id(std::string_view text) {
  std::int32_t id = 0;
  std::from_chars(text.data(), text.data() + text.size(), id);
  return static_cast<std::uint32_t>(id);
}

/// Of "0,4" or "0-1".
std::vector<std::uint32_t> sibling_list(std::string_view text) {
  constexpr std::size_t most_siblings = 64;
  std::vector<std::uint32_t> cpus;
  for (const std::string_view range : split(text, ",\n")) {
    const std::uint32_t last = std::min(topology_id(range.substr(range.find('-') + 1)), max_cpus - 1);
    for (std::uint32_t cpu = topology_id(range); cpu <= last && cpus.size() < most_siblings; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

/// Sorts an archive's members by the ends of their paths, so that their order and the folder around them do not matter.
class ArchiveContents {
 public:
  explicit ArchiveContents(Input& input) : input_(input), tar_(input) {
    trace_.preamble.name = input.name();
    while (const auto path = tar_.next_file()) add_member(*path);
  }

  std::vector<std::string> play(EventSink& sink, const ReadOptions& options) {
    for (auto& [cpu, place] : places_) trace_.preamble.header.cpus.push_back(std::move(place));
    if (!tar_.fault().empty() || !input_.fault().empty()) trace_.preamble.lost[LossReason::truncated] += 1;
    std::vector<std::string> notes;
    if (ebpf_log_ && pages_.cpus.empty()) {
      notes = import_ebpf_log(store_, *ebpf_log_, trace_.preamble, sink, options);
    } else {
      describe_pages();
      notes = ftrace::import_pages(std::move(trace_), store_, sink, options);
    }
    if (!tar_.fault().empty() && input_.fault().empty()) notes.push_back(input_.name() + ": " + tar_.fault());
    return notes;
  }

 private:
  void add_member(const std::string& path) {
    const std::vector<std::string_view> parts = split(path, "/\\");
    const auto from_end = [&](std::size_t n) { return n < parts.size() ? parts[parts.size() - 1 - n] : ""; };
    const std::string_view name = from_end(0);
    if (name == "format" && from_end(3) == "formats") {
      trace_.formats.push_back({std::string(from_end(2)), description(path)});
    } else if (name == "header_page") {
      header_page_ = description(path);
    } else if (name == "metadata.textproto") {
      read_metadata(description(path));
    } else if (name == "ebpf_trace") {
      if (ebpf_log_) throw twice_error(name);
      ebpf_log_ = keep(0);
    } else if (const auto cpu = cpu_named(name); cpu && from_end(1) == "traces") {
      if (std::ranges::count(pages_.cpus, *cpu, &ftrace::CpuExtent::cpu) > 0) throw twice_error(name);
      pages_.cpus.push_back(keep(*cpu));
    } else if (cpu && from_end(1) == "stats") {
      trace_.add_kernel_stats(pages_, *cpu, description(path));
    } else if (const auto owner = cpu_named(from_end(2)); owner && from_end(1) == "topology") {
      CpuPlace& place = places_[*owner];
      place.cpu = *owner;
      place.node = static_cast<std::uint32_t>(numbered(from_end(3), "node").value_or(0));
      if (name == "core_id") place.core = topology_id(description(path));
      if (name == "physical_package_id") place.package = topology_id(description(path));
      if (name == "thread_siblings_list") place.siblings = sibling_list(description(path));
    }
  }

  void read_metadata(std::string_view text) {
    trace_.add_own_stats(text, "# ");
    if (!trace_.preamble.is_ours) return;
    trace_.preamble.header.clock = "mono";
    for (const std::string_view line : split(text, "\n")) {
      const std::string_view value = line.substr(line.rfind(' ') + 1);
      if (line.starts_with("# arch: ")) trace_.preamble.header.machine.arch = value;
      if (line.starts_with("# wakeups: copied")) trace_.has_copied_wakeups = true;
      if (line.starts_with("# call: ")) unnumbered_call(Abi::unknown, value);
    }
  }

  std::optional<std::uint32_t> cpu_named(std::string_view name) const {
    const auto cpu = numbered(name, "cpu");
    if (!cpu) return std::nullopt;
    if (*cpu < max_cpus) return static_cast<std::uint32_t>(*cpu);
    throw Error(fmt::format("{} names CPU {}, past the limit of {} CPUs", input_.name(), *cpu, max_cpus),
                "check that the file is not damaged");
  }

  /// The text of a small member; empty if it is cut short.
  std::string description(const std::string& path) {
    std::string text;
    described_bytes_ += path.size() + sizeof(ftrace::ListedFormat);
    for (std::string_view piece; described_bytes_ <= ftrace::max_description_bytes; text += piece) {
      piece = tar_.read();
      described_bytes_ += piece.size();
      if (piece.empty()) return tar_.fault().empty() ? text : "";
    }
    throw Error(fmt::format("{} has over {} MiB of formats, statistics and topology, which is the limit", input_.name(),
                            ftrace::max_description_bytes >> 20U),
                "check that the file is not damaged");
  }

  ftrace::CpuExtent keep(std::uint32_t cpu) {
    const std::uint64_t offset = store_.size();
    for (auto piece = tar_.read(); !piece.empty(); piece = tar_.read()) store_.append(piece);
    return {cpu, offset, store_.size() - offset, !tar_.fault().empty()};
  }

  void describe_pages() {
    if (pages_.cpus.empty()) throw missing_error("traces/cpuN or ebpf_trace");
    if (header_page_.empty()) throw missing_error("formats/header_page");
    if (trace_.formats.empty()) throw missing_error("formats/SYSTEM/EVENT/format");
    trace_.layout = ftrace::parse_header_page(header_page_, input_.name());
    trace_.layout.big_endian = pages_that_fit(true) > pages_that_fit(false);
    trace_.may_lack_cpus = !tar_.fault().empty();
    pages_.page_bytes = trace_.layout.page_bytes;
    trace_.instances = {pages_};
  }

  /// Nothing states the byte order, but only the right one gives the CPUs' first pages a size that fits.
  std::size_t pages_that_fit(bool big_endian) const {
    return static_cast<std::size_t>(std::ranges::count_if(pages_.cpus, [&](const ftrace::CpuExtent& cpu) {
      const std::string header =
          store_.read(cpu.offset, std::min<std::uint64_t>(cpu.size, trace_.layout.header_bytes()));
      ftrace::ByteCursor cursor(header, big_endian);
      cursor.number<std::uint64_t>();
      const std::uint64_t size = trace_.layout.take_long(cursor) & ftrace::commit_size_mask;
      return size > 0 && size < trace_.layout.page_bytes;
    }));
  }

  Error missing_error(std::string_view member) const {
    const std::string& fault = input_.fault().empty() ? tar_.fault() : input_.fault();
    if (!fault.empty())
      return {fmt::format("cannot read {}: {} before {}", input_.name(), fault, member), "copy it again"};
    return {fmt::format("{} is a tar archive without {}", input_.name(), member),
            "a SchedViz archive has formats/ and traces/; unpack any other, and name the recording inside it"};
  }

  Error twice_error(std::string_view member) const {
    return {fmt::format("{} holds more than one recording: it has {} twice", input_.name(), terminal_safe(member)),
            "pack each recording in an archive of its own"};
  }

  Input& input_;
  TarReader tar_;
  ftrace::ByteStore store_;
  ftrace::PagedTrace trace_;
  ftrace::Instance pages_;
  std::string header_page_;
  std::optional<ftrace::CpuExtent> ebpf_log_;
  std::map<std::uint32_t, CpuPlace> places_;
  std::uint64_t described_bytes_ = 0;
};

bool recognises(std::string_view start) {
  constexpr std::size_t magic_offset = 257;
  return start.size() > magic_offset && start.substr(magic_offset).starts_with("ustar") &&
         start.substr(0, magic_offset).find('\0') != std::string_view::npos;
}

std::vector<std::string> read(Input& input, EventSink& sink, const ReadOptions& options) {
  return ArchiveContents(input).play(sink, options);
}

}  // namespace
}  // namespace waitscope::schedviz

const waitscope::ReadableFormat waitscope::schedviz_reader{"schedviz", "SchedViz archives", schedviz::recognises,
                                                           schedviz::read};
