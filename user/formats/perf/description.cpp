#include "formats/perf/description.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace waitscope::perf {
namespace {

constexpr std::uint64_t pipe_header_bytes = 16;
constexpr std::uint64_t section_bytes = 16;
constexpr std::uint64_t sample_time_slack_ns = 60'000'000'000;

enum class Feature : std::uint8_t {
  formats = 1,
  build_ids = 2,
  hostname = 3,
  release = 4,
  arch = 6,
  cpu_count = 7,
  sample_times = 21,
  folder = 24,
  wall_clock = 29,
};
enum class OwnRecord : std::uint8_t { attr = 64, formats = 66, build_id = 67, aux_trace = 71, feature = 80 };

}  // namespace

Description::Description(const std::string& name, const ftrace::ByteStore& store) : file_{name, store} {
  dat::DatCursor header(file_, sizeof(std::uint64_t));
  records_from = header.number<std::uint64_t>();
  records_to = store.size();
  if (records_from != pipe_header_bytes) read_sections(header);
}

void Description::read_sections(dat::DatCursor& header) {
  const auto entry_bytes = header.number<std::uint64_t>();
  dat::DatCursor entries(file_, header.number<std::uint64_t>());
  if (entry_bytes < PERF_ATTR_SIZE_VER0 + section_bytes) throw file_.damaged("it does not describe its events");
  for (auto count = header.number<std::uint64_t>() / entry_bytes; count > 0; --count) {
    const std::string attr(entries.bytes(entry_bytes - section_bytes));
    dat::DatCursor ids(file_, entries.number<std::uint64_t>());
    add_attr(attr, ids.bytes(entries.number<std::uint64_t>()));
  }
  records_from = header.number<std::uint64_t>();
  const auto size = header.number<std::uint64_t>();
  // perf notes the size as it ends.
  is_unfinished = size == 0 || records_from + size > records_to || records_from + size < size;
  if (is_unfinished) return;
  records_to = records_from + size;
  header.skip(section_bytes);
  const auto features = header.number<std::uint64_t>();
  std::uint64_t offset = records_to;
  for (std::uint64_t feature = 0; feature <= static_cast<std::uint64_t>(Feature::wall_clock); ++feature) {
    if ((features >> feature & 1U) == 0) continue;
    const std::string section = file_.store.read(std::exchange(offset, offset + section_bytes), section_bytes);
    ftrace::ByteCursor place(section, false);
    const auto from = place.number<std::uint64_t>();
    const auto bytes = place.number<std::uint64_t>();
    if (place.has_overrun() || from > file_.store.size() || bytes > file_.store.size() - from) continue;
    feature == static_cast<std::uint64_t>(Feature::formats)
        ? add_formats(from)
        : add_feature(feature, dat::DatCursor(file_, from).bytes(bytes));
  }
}

void Description::add_attr(std::string_view attr, std::string_view ids) {
  perf_event_attr given{};
  attr.copy(reinterpret_cast<char*>(&given), sizeof(given));
  for (ftrace::ByteCursor cursor(ids, false); cursor.left() > 0;) by_id_[cursor.number<std::uint64_t>()] = attrs.size();
  attrs.push_back({given.type, given.config, given.freq != 0 ? 0 : given.sample_period, given.sample_type,
                   given.read_format, given.sample_id_all != 0});
}

EventAttr* Description::attr_with(std::uint64_t id) {
  // The records that perf makes up have none.
  if (attrs.size() == 1 || (id == 0 && !attrs.empty())) return &attrs.front();
  auto& [recent_id, place] = recent_[id % recent_.size()];
  if (recent_id == id && id != 0) return &attrs[place];
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return nullptr;
  std::tie(recent_id, place) = *found;
  return &attrs[place];
}

void Description::add_formats(std::uint64_t offset) {
  dat::DatCursor cursor(file_, offset);
  if (cursor.bytes(dat::dat_magic.size()) != dat::dat_magic)
    throw file_.damaged("it does not describe its tracepoints");
  cursor.c_string();  // a version
  cursor.skip(6);     // the byte order, and the sizes of a long and of a page
  layout = cursor.page_layout();
  cursor.add_formats("ftrace", formats);
  cursor.add_systems(formats);
}

void Description::add_build_id(std::uint16_t misc, std::string_view body) {
  constexpr std::size_t longest_id = 20;
  constexpr unsigned has_size = 1U << 15U;
  ftrace::ByteCursor cursor(body, false);
  cursor.number<std::int32_t>();  // a guest's pid
  const std::string_view id = cursor.bytes(longest_id);
  const auto size = static_cast<std::uint8_t>(cursor.number<std::uint32_t>());
  build_ids[std::string(up_to_nul(cursor.bytes(cursor.left())))] =
      hex_text(id.substr(0, (misc & has_size) != 0 ? size : longest_id));
}

void Description::add_feature(std::uint64_t feature, std::string_view bytes) {
  ftrace::ByteCursor cursor(bytes, false);
  const auto text = [&] { return up_to_nul(cursor.bytes(cursor.number<std::uint32_t>())).substr(0, 64); };
  switch (static_cast<Feature>(std::min<std::uint64_t>(feature, UINT8_MAX))) {
    case Feature::build_ids:
      while (cursor.left() > 0) {
        cursor.number<std::uint32_t>();
        const auto misc = cursor.number<std::uint16_t>();
        add_build_id(misc, cursor.bytes(cursor.number<std::uint16_t>() - sizeof(perf_event_header)));
      }
      break;
    case Feature::hostname:
      machine.hostname = text();
      break;
    case Feature::release:
      machine.release = text();
      break;
    case Feature::arch:
      machine.arch = text();
      break;
    case Feature::cpu_count:
      cpu_count = cursor.number<std::uint32_t>();
      import::check_cpu_limit(file_.name, std::max(cpu_count, 1U) - 1);
      break;
    case Feature::sample_times:
      // They are those of the first and last that perf came to, which others may have overtaken.
      first_ns = std::max(cursor.number<std::uint64_t>(), sample_time_slack_ns) - sample_time_slack_ns;
      if (const auto last = cursor.number<std::uint64_t>(); last != 0) last_ns = last + sample_time_slack_ns;
      break;
    case Feature::folder:
      throw Error(file_.name + " is only a part of what perf record --threads wrote",
                  "convert its folder: perf script -i FOLDER > perf.txt");
    case Feature::wall_clock:
      cursor.number<std::uint64_t>();  // a version, and the clock
      unix_offset_ns = cursor.number<std::uint64_t>();
      *unix_offset_ns -= cursor.number<std::uint64_t>();
      break;
    default:
      break;
  }
}

std::uint64_t Description::add_record(std::uint32_t type, std::uint16_t misc, std::string_view body,
                                      std::uint64_t end) {
  ftrace::ByteCursor cursor(body, false);
  switch (static_cast<OwnRecord>(std::min<std::uint32_t>(type, UINT8_MAX))) {
    case OwnRecord::attr: {
      file_.charge(body.size() + sizeof(EventAttr));
      cursor.number<std::uint32_t>();
      const std::size_t size = std::min<std::size_t>(cursor.number<std::uint32_t>(), body.size());
      add_attr(body.substr(0, size), body.substr(size));
      return 0;
    }
    case OwnRecord::formats:
      add_formats(end);
      return cursor.number<std::uint32_t>();
    case OwnRecord::build_id:
      file_.charge(body.size());
      add_build_id(misc, body);
      return 0;
    case OwnRecord::aux_trace:
      return cursor.number<std::uint64_t>();
    case OwnRecord::feature: {
      file_.charge(body.size());
      const auto feature = cursor.number<std::uint64_t>();
      add_feature(feature, cursor.bytes(cursor.left()));
      return 0;
    }
  }
  return 0;
}

}  // namespace waitscope::perf
