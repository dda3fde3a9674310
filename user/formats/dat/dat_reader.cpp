#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "base/text.hpp"
#include "formats/dat/dat_cursor.hpp"
#include "formats/ftrace/paged_trace.hpp"
#include "formats/readers.hpp"

namespace waitscope::dat {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

/// The words that start the parts of version 6 are padded to this.
constexpr std::size_t part_name_bytes = 10;

/// A section of version 7 has the id of the option that points to it.
enum class OptionId : uint16_t {  // NOLINT(performance-enum-size): as in the file
  done = 0,
  date = 1,
  cpu_stats = 2,
  buffer = 3,
  trace_clock = 4,
  uname = 5,
  offset = 7,
  cpu_count = 8,
  tsc_to_ns = 14,
  headers = 16,
  ftrace_formats = 17,
  formats = 18,
  comms = 21,
  latency_text = 22,
};

/// The pages of one instance of ftrace.
struct DatBuffer {
  std::string name;
  std::string clock;
  uint32_t page_bytes = 0;
  bool is_compressed = false;
  std::vector<ftrace::CpuExtent> cpus;

  uint64_t size() const {
    uint64_t total = 0;
    for (const ftrace::CpuExtent& cpu : cpus) total += cpu.size;
    return total;
  }
};

/// As strtoll reads it, modulo 2^64.
uint64_t option_number(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  const bool is_hex = text.starts_with("0x");
  if (is_hex) text.remove_prefix(2);
  uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, is_hex ? 16 : 10);
  return is_negative ? 0 - value : value;
}

/// Of "local [mono] boot".
std::string chosen_clock(std::string_view list) {
  const std::size_t open = list.find('[');
  if (open == std::string_view::npos) return {};
  return std::string(list.substr(open + 1, list.find(']', open) - open - 1));
}

/// Reads all of a file but its pages.
class DatDescription {
 public:
  DatDescription(const std::string& name, const ftrace::ByteStore& store) : file_{name, store} {
    trace_.preamble.name = name;
    DatCursor cursor(file_, 0);
    cursor.bytes(dat_magic.size());
    const std::string version = cursor.c_string();
    if (version != "6" && version != "7") {
      throw Error(fmt::format("{} is version {} of trace-cmd's format, and waitscope reads 6 and 7", name,
                              terminal_safe(version.substr(0, 16))),
                  "convert it: trace-cmd convert --file-version 7");
    }
    is_version_7_ = version == "7";
    file_.big_endian = cursor.number<std::uint8_t>() != 0;
    cursor.bytes(1);  // the size of a long in user space, which may differ from the kernel's
    page_bytes_ = cursor.number<uint32_t>();
    is_version_7_ ? read_version_7(cursor) : read_version_6(cursor);
  }

  /// Times on different clocks cannot be put in order, so the instances that are read are those on the largest one's.
  ftrace::PagedTrace take_trace(std::vector<std::string>& notes) {
    if (buffers_.empty()) buffers_.push_back({.page_bytes = page_bytes_});
    const DatBuffer& largest = *std::ranges::max_element(buffers_, {}, &DatBuffer::size);
    if (largest.size() == 0 && has_latency_text_) throw latency_error();
    for (const DatBuffer& buffer : buffers_) {
      if (&buffer != &largest && buffer.size() == 0) continue;
      if (clock_of(buffer) == clock_of(largest)) {
        add_instance(buffer);
      } else {
        notes.push_back(fmt::format("{}: {} is left out, since its clock is {} and not {}", file_.name,
                                    buffer.name.empty() ? "the top instance" : "instance " + terminal_safe(buffer.name),
                                    terminal_safe(clock_of(buffer)), terminal_safe(clock_of(largest))));
      }
    }
    trace_.layout.page_bytes = largest.page_bytes;
    trace_.layout.big_endian = file_.big_endian;
    StreamHeader& header = trace_.preamble.header;
    header.clock = has_tsc_scale_ ? "tsc2nsec" : clock_of(largest);
    header.cpus = plain_cpus(cpu_count_);
    return std::move(trace_);
  }

 private:
  std::string clock_of(const DatBuffer& buffer) const {
    if (!buffer.clock.empty()) return buffer.clock;
    return clock_.empty() ? "local" : clock_;
  }

  void add_instance(const DatBuffer& buffer) {
    file_.charge(buffer.cpus.size() * sizeof(ftrace::PageReader));
    ftrace::Instance& instance = trace_.instances.emplace_back(ftrace::Instance{
        buffer.page_bytes, buffer.is_compressed ? compression_ : ftrace::Compression::none, buffer.cpus});
    for (const auto& [cpu, text] : stats_[buffer.name]) trace_.add_kernel_stats(instance, cpu, text);
    for (const ftrace::CpuExtent& extent : buffer.cpus) cpu_count_ = std::max(cpu_count_, extent.cpu + 1);
  }

  void read_version_6(DatCursor& cursor) {
    trace_.layout = cursor.page_layout();
    cursor.add_formats("ftrace", trace_.formats);
    cursor.add_systems(trace_.formats);
    cursor.skip(cursor.number<uint32_t>());  // kernel symbols
    cursor.skip(cursor.number<uint32_t>());  // printk formats
    trace_.saved_comms = cursor.sized<uint64_t>();
    cpu_count_ = checked_cpu_count(cursor.number<uint32_t>());
    std::string part(cursor.bytes(part_name_bytes));
    if (part.starts_with("options")) {
      for (OptionId id{}; (id = OptionId{cursor.number<uint16_t>()}) != OptionId::done;) {
        read_option(id, cursor.sized<uint32_t>());
      }
      part = cursor.bytes(part_name_bytes);
    }
    if (part.starts_with("latency")) throw latency_error();
    if (!part.starts_with("flyrecord")) throw file_.damaged("the index of its pages is missing");
    read_page_index(cursor, "");
  }

  void read_page_index(DatCursor& cursor, const std::string& name) {
    DatBuffer buffer{.name = name, .page_bytes = page_bytes_};
    for (uint32_t cpu = 0; cpu < cpu_count_; ++cpu) {
      buffer.cpus.push_back({cpu, cursor.number<uint64_t>(), cursor.number<uint64_t>()});
    }
    if (has_clock_option_) buffer.clock = chosen_clock(cursor.sized<uint64_t>());
    buffers_.push_back(std::move(buffer));
  }

  void read_version_7(DatCursor& cursor) {
    const std::string compression = cursor.c_string();
    cursor.c_string();  // its version
    if (compression == "zstd" || compression == "zlib") {
      compression_ = compression == "zstd" ? ftrace::Compression::zstd : ftrace::Compression::zlib;
    } else if (compression != "none") {
      throw Error(fmt::format("{} is compressed with {}, and waitscope reads zstd and zlib", file_.name,
                              terminal_safe(compression.substr(0, 16))),
                  "convert it: trace-cmd convert --compression zstd");
    }
    std::set<uint64_t> visited;
    for (auto offset = cursor.number<uint64_t>(); offset != 0;) {
      if (!visited.insert(offset).second) throw file_.damaged("its options form a loop");
      DatCursor options = section(offset, OptionId::done);
      for (OptionId id{}; (id = OptionId{options.number<uint16_t>()}) != OptionId::done;) {
        read_option(id, options.sized<uint32_t>());
      }
      options.number<uint32_t>();
      offset = options.number<uint64_t>();
    }
    if (trace_.layout.page_bytes == 0) throw file_.damaged("it does not describe its pages");
  }

  /// Reads a section's header up to its size, and returns whether it is compressed.
  bool open_section(DatCursor& cursor, OptionId id) const {
    if (OptionId{cursor.number<uint16_t>()} != id) throw file_.damaged("a section is not where it should be");
    const bool is_compressed = (cursor.number<uint16_t>() & 1U) != 0;
    cursor.number<uint32_t>();  // its description
    return is_compressed;
  }

  DatCursor section(uint64_t offset, OptionId id) {
    DatCursor cursor(file_, offset);
    if (!open_section(cursor, id)) return {file_, cursor.sized<uint64_t>()};
    cursor.number<uint64_t>();
    const auto packed_bytes = cursor.number<uint32_t>();
    const auto plain_bytes = cursor.number<uint32_t>();
    file_.charge(plain_bytes);
    std::string plain(plain_bytes, '\0');
    if (!ftrace::decompress_block(compression_, cursor.bytes(packed_bytes), plain)) {
      throw file_.damaged("a section cannot be decompressed");
    }
    return {file_, std::move(plain)};
  }

  void read_option(OptionId id, const std::string& data) {
    const std::string_view text = up_to_nul(data);
    DatCursor cursor(file_, data);
    switch (id) {
      case OptionId::date:
        trace_.preamble.unix_offset_ns = option_number(text) * 1000;
        break;
      case OptionId::offset:
        trace_.scale.offset_ns += option_number(text);
        break;
      case OptionId::cpu_stats:
        read_stats(text);
        break;
      case OptionId::buffer:
        is_version_7_ ? read_buffer_7(cursor) : read_buffer_6(cursor);
        break;
      case OptionId::trace_clock:
        has_clock_option_ = true;
        clock_ = chosen_clock(text);
        break;
      case OptionId::uname:
        read_uname(text);
        break;
      case OptionId::cpu_count:
        if (is_version_7_) cpu_count_ = checked_cpu_count(cursor.number<uint32_t>());
        break;
      case OptionId::tsc_to_ns:
        read_tsc_scale(cursor);
        break;
      case OptionId::latency_text:
        has_latency_text_ = true;
        break;
      case OptionId::headers:
      case OptionId::ftrace_formats:
      case OptionId::formats:
      case OptionId::comms:
        if (is_version_7_) read_section(id, section(cursor.number<uint64_t>(), id));
        break;
      default:
        break;
    }
  }

  void read_section(OptionId id, DatCursor cursor) {
    if (id == OptionId::headers) trace_.layout = cursor.page_layout();
    if (id == OptionId::ftrace_formats) cursor.add_formats("ftrace", trace_.formats);
    if (id == OptionId::formats) cursor.add_systems(trace_.formats);
    if (id == OptionId::comms) trace_.saved_comms = cursor.sized<uint64_t>();
  }

  void read_buffer_6(DatCursor& option) {
    DatCursor cursor(file_, option.number<uint64_t>());
    if (!cursor.bytes(part_name_bytes).starts_with("flyrecord")) throw file_.damaged("an instance has no index");
    read_page_index(cursor, option.c_string());
  }

  void read_buffer_7(DatCursor& option) {
    DatCursor cursor(file_, option.number<uint64_t>());
    DatBuffer buffer{option.c_string(), option.c_string(), option.number<uint32_t>(),
                     open_section(cursor, OptionId::buffer)};
    // Compressed pages start with a count of their chunks, which their size leaves out.
    const uint64_t count_bytes = buffer.is_compressed ? sizeof(uint32_t) : 0;
    for (uint32_t count = checked_cpu_count(option.number<uint32_t>()); count > 0; --count) {
      const uint32_t cpu = checked_cpu_count(uint64_t{option.number<uint32_t>()} + 1) - 1;
      buffer.cpus.push_back({cpu, option.number<uint64_t>() + count_bytes, option.number<uint64_t>()});
    }
    buffers_.push_back(std::move(buffer));
  }

  /// The statistics of an instance follow a line with its name.
  void read_stats(std::string_view text) {
    constexpr std::string_view instance_key = "Buffer: ";
    if (trim(text).starts_with(instance_key)) stats_instance_ = trim(text).substr(instance_key.size());
    const uint64_t cpu = ftrace::stated_number(text, "CPU:").value_or(max_cpus);
    if (cpu < max_cpus) stats_[stats_instance_][static_cast<uint32_t>(cpu)] = text;
    trace_.add_own_stats(text, "trace ");
  }

  /// "Linux HOST RELEASE MACHINE", where the host may be empty.
  void read_uname(std::string_view text) {
    const std::vector<std::string_view> words = split(text, " \n");
    if (words.size() < 3) return;
    trace_.preamble.header.machine = {.hostname = std::string(words.size() > 3 ? words[1] : ""),
                                      .release = std::string(words[words.size() - 2]),
                                      .arch = std::string(words.back())};
  }

  void read_tsc_scale(DatCursor& option) {
    const auto multiplier = option.number<uint32_t>();
    const auto shift = option.number<uint32_t>();
    if (multiplier == 0 || shift >= 64) return;
    trace_.scale.multiplier = multiplier;
    trace_.scale.shift = shift;
    has_tsc_scale_ = true;
  }

  uint32_t checked_cpu_count(uint64_t count) const {
    if (count <= max_cpus) return static_cast<uint32_t>(count);
    throw Error(fmt::format("{} has {} CPUs, past the limit of {}", file_.name, count, max_cpus),
                "check that the file is not damaged");
  }

  Error latency_error() const {
    return {file_.name + " holds the text of a latency tracer, and no events",
            "record events instead: trace-cmd record -e sched"};
  }

  DatFile file_;
  ftrace::PagedTrace trace_;
  bool is_version_7_ = false;
  ftrace::Compression compression_ = ftrace::Compression::none;
  uint32_t page_bytes_ = 0;
  uint32_t cpu_count_ = 0;
  std::vector<DatBuffer> buffers_;
  std::map<std::string, std::map<uint32_t, std::string>> stats_;  // by instance and CPU
  std::string stats_instance_;
  std::string clock_;
  bool has_clock_option_ = false;
  bool has_tsc_scale_ = false;
  bool has_latency_text_ = false;
};

bool recognises(std::string_view start) { return start.starts_with(dat_magic); }

std::vector<std::string> read(Input& input, EventSink& sink, const ReadOptions& options) {
  const ftrace::ByteStore store(input);
  std::vector<std::string> notes;
  ftrace::PagedTrace trace = DatDescription(input.name(), store).take_trace(notes);
  // A checksum that fails comes after the bytes that it covers, so nothing else would count it.
  if (!input.fault().empty()) trace.preamble.lost[LossReason::truncated] += 1;
  try {
    for (std::string& note : ftrace::import_pages(std::move(trace), store, sink, options))
      notes.push_back(std::move(note));
  } catch (const Error& error) {
    // What it lacks may be in an instance that was left out.
    if (notes.empty() || typeid(error) != typeid(Error)) throw;
    throw Error(error.what(), notes.front() + "; record them all with one clock");
  }
  return notes;
}

}  // namespace
}  // namespace waitscope::dat

const waitscope::ReadableFormat waitscope::dat_reader{"dat", "trace-cmd's .dat files", dat::recognises, dat::read};
