#include "formats/perf/survey.hpp"

#include <algorithm>
#include <array>

#include "formats/ftrace/event_formats.hpp"
#include "formats/perf/records.hpp"

namespace waitscope::perf {
namespace {

constexpr std::uint32_t first_own_record = 64;
constexpr std::uint32_t compressed_record = 81;
constexpr std::uint32_t aligned_compressed_record = 83;
/// Either range has room to grow.
bool is_record_type(std::uint32_t type) { return type - 1 < 40 || type - first_own_record < 40; }

}  // namespace

void RecordSurvey::read(Input& input, std::uint64_t end, bool describes) {
  while (input.offset() < end) {
    const perf_event_header header = header_at(input, 0);
    if (header.size == 0) {
      if (!find_next_record(input, end)) return;
      continue;
    }
    const std::string_view record = input.peek(header.size).substr(0, header.size);
    if (record.size() < header.size) return note_cut();
    const std::string_view body = record.substr(sizeof(header));
    std::uint64_t trailing = 0;
    if (header.type < first_own_record) {
      if (!add(header, body)) note_damage();
    } else if (describes) {
      add_compressed(header.type, body);
      trailing = description_.add_record(header.type, header.misc, body, input.offset() + record.size());
    }
    input.consume(record.size());
    if (trailing > end - std::min(end, input.offset())) return note_cut();
    if (trailing > 0) input.seek(input.offset() + trailing);
  }
}

void RecordSurvey::note_cut() {
  if (!std::exchange(is_cut, true)) backlog_.note_missing(LossReason::truncated, 1);
}

void RecordSurvey::note_damage() {
  ++damaged;
  backlog_.note_missing(LossReason::bad_record, 1);
}

perf_event_header RecordSurvey::header_at(Input& input, std::size_t offset) {
  std::string_view ahead = input.peek(offset + sizeof(perf_event_header));
  if (ahead.size() < offset + sizeof(perf_event_header)) return {};
  ahead.remove_prefix(offset);
  const auto header = import::take_value<perf_event_header>(ahead);
  return is_record_type(header.type) && header.size >= sizeof(header) ? header : perf_event_header{};
}

bool RecordSurvey::find_next_record(Input& input, std::uint64_t end) {
  if (const std::size_t left = input.peek(sizeof(perf_event_header)).size(); left < sizeof(perf_event_header)) {
    if (left > 0) note_cut();
    return false;
  }
  note_damage();
  for (; input.offset() < end && !input.peek(1).empty(); input.consume(1)) {
    const perf_event_header header = header_at(input, 0);
    if (SampleRecord sample; header.type == PERF_RECORD_SAMPLE && header_at(input, header.size).size > 0 &&
                             parse_sample(input.peek(header.size).substr(sizeof(header), header.size - sizeof(header)),
                                          description_, sample))
      return true;
  }
  return false;
}

void RecordSurvey::add_compressed(std::uint32_t type, std::string_view body) {
  if (type != compressed_record && type != aligned_compressed_record) return;
  if (!compressed) compressed.emplace();
  ftrace::ByteCursor cursor(body, false);
  compressed->add(type == compressed_record ? body : cursor.bytes(cursor.number<std::uint64_t>()));
}

bool RecordSurvey::add(const perf_event_header& header, std::string_view body) {
  const HeldRecord held{.type = static_cast<std::uint8_t>(header.type), .misc = header.misc};
  if (header.type == PERF_RECORD_SAMPLE) return add_sample(held, body);
  constexpr auto wanted =
      std::to_array<std::uint32_t>({PERF_RECORD_MMAP, PERF_RECORD_MMAP2, PERF_RECORD_COMM, PERF_RECORD_FORK,
                                    PERF_RECORD_EXIT, PERF_RECORD_LOST, PERF_RECORD_LOST_SAMPLES});
  if (std::ranges::count(wanted, header.type) == 0) return true;
  ftrace::ByteCursor cursor(body, false);
  const auto first_word = cursor.number<std::uint64_t>();
  // With this flag, a filter of perf's own dropped them.
  if (header.type == PERF_RECORD_LOST_SAMPLES) {
    lost_in_all += header.misc >> 15U == 0 ? first_word : 0;
    return true;
  }
  const std::optional<RecordStamp> stamp = parse_stamp(body, description_);
  if (!stamp || !is_cpu(stamp->cpu)) return false;
  if (header.type == PERF_RECORD_LOST) {
    backlog_.note_dropped(stamp->cpu, cursor.number<std::uint64_t>());
  } else {
    backlog_.add(stamp->time_ns, stamp->cpu, import::Backlog::no_stack, import::bytes_of(held), body);
  }
  return true;
}

bool RecordSurvey::is_cpu(std::uint32_t cpu) const {
  return cpu == no_cpu || cpu < (description_.cpu_count > 0 ? description_.cpu_count : max_cpus);
}

bool RecordSurvey::add_sample(HeldRecord held, std::string_view body) {
  SampleRecord sample;
  if (!parse_sample(body, description_, sample) || !is_cpu(sample.cpu)) return false;
  if (!sample.attr->has(PERF_SAMPLE_TIME)) {
    sample.time_ns = import::timeless_ns;
  } else if (sample.time_ns < description_.first_ns || sample.time_ns > description_.last_ns) {
    return false;
  }
  ++sample.attr->samples;
  const HeldWeight weight{sample.period, static_cast<std::size_t>(sample.attr - description_.attrs.data())};
  std::string_view rest = sample.raw;
  held.is_tracepoint = sample.attr->has_records();
  if (held.is_tracepoint) {
    if (rest.size() < sizeof(ftrace::CommonFields)) return false;
    has_own_pids |= sample.tid > 0 &&
                    sample.tid != ftrace::load_number<std::int32_t>(&rest[offsetof(ftrace::CommonFields, pid)], false);
  } else {
    profiled = std::min(profiled.value_or(weight.attr), weight.attr);
    rest = import::bytes_of(weight);
  }
  const std::string_view addresses = sample.chain.empty() && !held.is_tracepoint ? sample.address : sample.chain;
  held.address_bytes = static_cast<std::uint32_t>(addresses.size());
  held.pid = sample.pid;
  held.tid = sample.tid;
  backlog_.add(sample.time_ns, sample.cpu, import::Backlog::no_stack, import::bytes_of(held), addresses, rest);
  return true;
}

}  // namespace waitscope::perf
