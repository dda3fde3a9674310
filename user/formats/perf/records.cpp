#include "formats/perf/records.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <bit>

namespace waitscope::perf {
namespace {

constexpr std::size_t perf_word_bytes = sizeof(std::uint64_t);

/// Those of `fields` that the event samples take a word each.
[[gnu::always_inline]] inline std::size_t bytes_for(const EventAttr& attr, std::uint64_t fields) {
  return perf_word_bytes * static_cast<std::size_t>(std::popcount(attr.sample_type & fields));
}

/// All events of a file have their id in the same place.
EventAttr* attr_at(std::string_view body, std::size_t offset, Description& description) {
  if (!description.attrs.front().has(PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) return &description.attrs.front();
  if (offset > body.size() || body.size() - offset < perf_word_bytes) return nullptr;
  return description.attr_with(ftrace::load_number<std::uint64_t>(&body[offset], false));
}

/// From the tid to the CPU, which samples and other records have alike but for `PERF_SAMPLE_ADDR`.
[[gnu::always_inline]] inline void take_stamp(ftrace::ByteCursor& cursor, std::uint64_t skipped_fields,
                                              RecordStamp& stamp) {
  const EventAttr& attr = *stamp.attr;
  if (attr.has(PERF_SAMPLE_TID)) {
    stamp.pid = cursor.number<std::int32_t>();
    stamp.tid = cursor.number<std::int32_t>();
  }
  if (attr.has(PERF_SAMPLE_TIME)) stamp.time_ns = cursor.number<std::uint64_t>();
  cursor.bytes(bytes_for(attr, skipped_fields | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
  if (attr.has(PERF_SAMPLE_CPU)) stamp.cpu = static_cast<std::uint32_t>(cursor.number<std::uint64_t>());
}

std::string_view take_words(ftrace::ByteCursor& cursor, std::uint64_t count) {
  return cursor.bytes(std::min<std::uint64_t>(count, UINT32_MAX) * perf_word_bytes);
}

void skip_counters(ftrace::ByteCursor& cursor, std::uint64_t format) {
  const auto words = [&](std::uint64_t fields) { return static_cast<std::uint64_t>(std::popcount(format & fields)); };
  const std::uint64_t counters = (format & PERF_FORMAT_GROUP) != 0 ? cursor.number<std::uint64_t>() % UINT32_MAX : 1;
  take_words(cursor, words(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING) +
                         counters * (1 + words(PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

}  // namespace

bool parse_sample(std::string_view body, Description& description, SampleRecord& sample) {
  if (description.attrs.empty()) return false;
  const EventAttr& first = description.attrs.front();
  constexpr std::uint64_t before_id = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
  sample.attr = attr_at(body, first.has(PERF_SAMPLE_IDENTIFIER) ? 0 : bytes_for(first, before_id), description);
  if (sample.attr == nullptr) return false;
  const EventAttr& attr = *sample.attr;
  ftrace::ByteCursor cursor(body, false);
  cursor.bytes(bytes_for(attr, PERF_SAMPLE_IDENTIFIER));
  sample.address = cursor.bytes(bytes_for(attr, PERF_SAMPLE_IP));
  take_stamp(cursor, PERF_SAMPLE_ADDR, sample);
  sample.period =
      attr.has(PERF_SAMPLE_PERIOD) ? cursor.number<std::uint64_t>() : std::max<std::uint64_t>(attr.period, 1);
  if (attr.has(PERF_SAMPLE_READ)) skip_counters(cursor, attr.read_format);
  if (attr.has(PERF_SAMPLE_CALLCHAIN)) sample.chain = take_words(cursor, cursor.number<std::uint64_t>());
  if (attr.has(PERF_SAMPLE_RAW)) sample.raw = cursor.bytes(cursor.number<std::uint32_t>());
  return !cursor.has_overrun();
}

std::optional<RecordStamp> parse_stamp(std::string_view body, Description& description) {
  if (description.attrs.empty()) return std::nullopt;
  const EventAttr& first = description.attrs.front();
  if (!first.has_sample_ids) return RecordStamp{&description.attrs.front()};
  const std::size_t after_id =
      first.has(PERF_SAMPLE_IDENTIFIER) ? 0 : bytes_for(first, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
  RecordStamp stamp{attr_at(body, body.size() - perf_word_bytes - after_id, description)};
  if (stamp.attr == nullptr) return std::nullopt;
  const std::size_t size = bytes_for(*stamp.attr, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                                      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
  if (size > body.size()) return std::nullopt;
  ftrace::ByteCursor cursor(body.substr(body.size() - size), false);
  take_stamp(cursor, 0, stamp);
  // What perf makes up at the start has zeros there.
  if (stamp.time_ns == 0) stamp.cpu = no_cpu;
  return stamp;
}

}  // namespace waitscope::perf
