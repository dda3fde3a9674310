#include <fmt/format.h>

#include <array>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/profiles/profile_player.hpp"
#include "formats/protobuf_fields.hpp"
#include "formats/protobuf_stream.hpp"
#include "model/pprof_schema.hpp"
#include "model/row.hpp"

namespace waitscope::profiles {
namespace {

using pprof::Profile;

/// Of all but the samples, and of one sample.
constexpr std::size_t max_pprof_table_bytes = std::size_t{256} << 20U;
constexpr std::size_t max_pprof_field_bytes = std::size_t{8} << 20U;

bool fits_profile(const FieldHead& head) {
  const auto field = static_cast<Profile>(head.tag);
  const bool is_message = head.tag <= static_cast<pprof::Tag>(Profile::string_table) || field == Profile::period_type;
  return head.tag - 1 < 15 && (head.has_bytes == is_message || field == Profile::comment);
}

/// 0 for what is no time.
std::uint64_t ns_per(std::string_view unit) {
  constexpr auto units = std::to_array<std::string_view>({"nanoseconds", "microseconds", "milliseconds", "seconds"});
  std::uint64_t ns = 1;
  for (const std::string_view known : units) {
    if (unit == known) return ns;
    ns *= 1000;
  }
  return 0;
}

/// The tables may follow the samples, so it goes through the file twice.
class PprofReader {
 public:
  PprofReader(Input& input, const ReadOptions& options) : input_(input), options_(options) {}

  std::vector<std::string> read(EventSink& sink) {
    input_.keep();
    each_field([&](const FieldHead& head, std::string_view bytes) { add_to_tables(head, bytes); });
    // Without all of the tables, frames would have wrong names or none.
    if (sample_types_.empty() || strings_.empty() || !is_whole_)
      throw Error(input_.name() + " is a profile that is damaged or cut short", "copy it again, in binary mode");
    choose_values();
    ProfilePlayer player(input_.name(), sink, options_, header_);
    input_.rewind();
    std::uint64_t unread = 0;
    each_field([&](const FieldHead& head, std::string_view bytes) {
      if (static_cast<Profile>(head.tag) == Profile::sample && !play_sample(player, bytes)) ++unread;
    });
    player.note_damage(LossReason::bad_record, unread);
    std::vector<std::string> notes = player.finish();
    const auto note_if = [&](bool applies, const std::string& text) {
      if (applies) notes.push_back(input_.name() + ": " + terminal_safe(text));
    };
    std::vector<std::string_view> others;
    for (std::size_t place = 0; place < std::min<std::size_t>(sample_types_.size(), 8); ++place) {
      if (place != weight_place_ && (header_.is_counted || place != count_place_))
        others.push_back(text_at(sample_types_[place], pprof::ValueType::type).substr(0, 32));
    }
    const std::string_view type = sample_types_[weight_place_];
    note_if(header_.is_counted || !others.empty(),
            fmt::format("its weights are {} ({}){}{}", text_at(type, pprof::ValueType::type),
                        text_at(type, pprof::ValueType::unit), others.empty() ? "" : "; left out ",
                        fmt::join(others, ", ")));
    note_if(!other_labels_.empty(), fmt::format("left out the labels {}", fmt::join(other_labels_, ", ")));
    note_if(unread > 0,
            fmt::format("left out {} that are damaged or weigh less than nothing", counted(unread, "sample")));
    return notes;
  }

 private:
  void each_field(const std::function<void(const FieldHead&, std::string_view)>& visit) {
    for (std::string_view ahead; !(ahead = input_.peek(FieldHead::longest)).empty();) {
      const std::optional<FieldHead> head = field_head(ahead);
      is_whole_ = head && fits_profile(*head) && head->field_size() <= max_pprof_field_bytes &&
                  input_.peek(head->field_size()).size() >= head->field_size();
      if (!is_whole_) return;
      try {
        visit(*head, input_.peek(head->field_size()).substr(head->size, head->field_size() - head->size));
      } catch (const protozero::exception&) {
        is_whole_ = false;
        return;
      }
      input_.consume(head->field_size());
    }
    is_whole_ = input_.fault().empty();
  }

  void add_to_tables(const FieldHead& head, std::string_view bytes) {
    const auto field = static_cast<Profile>(head.tag);
    if (field == Profile::sample) return;
    table_bytes_ += bytes.size() + 96;
    if (table_bytes_ > max_pprof_table_bytes) {
      throw Error(fmt::format("{} has over {} MiB of names and locations, which is the limit", input_.name(),
                              max_pprof_table_bytes >> 20U),
                  "profile for a shorter time");
    }
    if (field == Profile::string_table) strings_.emplace_back(bytes.substr(0, max_frame_text_bytes));
    if (field == Profile::time_nanos && head.number != 0) header_.start_unix_ns = head.number;
    if (field == Profile::duration_nanos) header_.duration_ns = head.number;
    if (field == Profile::default_sample_type) default_type_ = head.number;
    if (field == Profile::sample_type && number_in(bytes, pprof::ValueType::unit) < UINT32_MAX)
      sample_types_.emplace_back(bytes);
    if (field == Profile::mapping) mappings_[number_in(bytes, pprof::Mapping::id)] = bytes;
    if (field == Profile::location) locations_[number_in(bytes, pprof::Location::id)] = bytes;
    if (field == Profile::function) functions_[number_in(bytes, pprof::Function::id)] = bytes;
  }

  std::string_view text_at(std::string_view message, auto field) const {
    const std::uint64_t place = number_in(message, field);
    return place < strings_.size() ? std::string_view(strings_[place]) : "";
  }

  /// As `go tool pprof` does.
  void choose_values() {
    weight_place_ = sample_types_.size() - 1;
    for (std::size_t place = 0; place < sample_types_.size(); ++place) {
      if (default_type_ != 0 && number_in(sample_types_[place], pprof::ValueType::type) == default_type_)
        weight_place_ = place;
      if (text_at(sample_types_[place], pprof::ValueType::unit) == "count" && !count_place_) count_place_ = place;
    }
    ns_per_weight_ = ns_per(text_at(sample_types_[weight_place_], pprof::ValueType::unit));
    header_.is_counted = ns_per_weight_ == 0;
  }

  /// Innermost first: a location has a frame for each function that is inlined there.
  void add_frames(std::uint64_t location_id, std::vector<Frame>& frames) const {
    const auto entry = [](const Table& table, std::uint64_t id) {
      const auto found = table.find(id);
      return found != table.end() ? std::string_view(found->second) : std::string_view();
    };
    const std::string_view location = entry(locations_, location_id);
    require(!location.empty());
    const std::string_view mapping = entry(mappings_, number_in(location, pprof::Location::mapping_id));
    const RecordedFile file{std::string(text_at(mapping, pprof::Mapping::filename)),
                            std::string(text_at(mapping, pprof::Mapping::build_id))};
    const std::size_t before = frames.size();
    for (Fields field(location); field.next() && frames.size() <= max_stack_frames;) {
      if (!field.is(pprof::Location::line)) continue;
      const std::string_view function = entry(functions_, number_in(field.bytes(), pprof::Line::function_id));
      // Ours have a frame's module in place of its source.
      const std::string_view module = file.path.empty() ? text_at(function, pprof::Function::filename) : file.path;
      const std::string_view name = text_at(function, pprof::Function::name);
      if (!name.empty())
        frames.push_back({std::string(name), std::string(module.starts_with("[kernel") ? "[kernel]" : module)});
    }
    if (frames.size() > before || frames.size() > max_stack_frames) return;
    const std::uint64_t offset = number_in(location, pprof::Location::address) -
                                 number_in(mapping, pprof::Mapping::start) +
                                 number_in(mapping, pprof::Mapping::file_offset);
    const bool is_findable = options_.code_names != nullptr && !file.build_id.empty() &&
                             file.build_id.find_first_not_of("0123456789abcdef") == std::string::npos;
    frames.push_back(is_findable ? options_.code_names->frame_in(file, offset) : Frame{"", file.path, offset});
  }

  void add_label(std::string_view label, ProfileEntry& entry) {
    const std::string_view key = text_at(label, pprof::Label::key);
    const std::string_view text = text_at(label, pprof::Label::str);
    const auto id = static_cast<std::int32_t>(number_in(label, pprof::Label::num) % first_outside_tid);
    const auto* state = std::ranges::find(state_names, text);
    if (key == "comm" || key == "thread_comm") {
      entry.comm = text;
    } else if ((key == "pid" || key == "tid") && id > 0) {
      (key == "pid" ? entry.pid : entry.tid) = id;
    } else if (key == "state" && state != state_names.end()) {
      entry.state = static_cast<thread_state>(state - state_names.begin());
    } else if (other_labels_.size() < 8) {
      other_labels_.insert(key.substr(0, 32));
    }
  }

  bool play_sample(ProfilePlayer& player, std::string_view sample) {
    ProfileEntry entry;
    if (text_at(sample_types_[weight_place_], pprof::ValueType::type) == "cpu") entry.state = STATE_RUNNING;
    std::vector<std::uint64_t> values;
    try {
      each_number_in(sample, pprof::Sample::value, [&](std::uint64_t value) { values.push_back(value); });
      each_number_in(sample, pprof::Sample::location_id, [&](std::uint64_t id) { add_frames(id, entry.frames); });
      for (Fields field(sample); field.next();) {
        if (field.is(pprof::Sample::label)) add_label(field.bytes(), entry);
      }
    } catch (const protozero::exception&) {
      return false;
    }
    if (values.size() != sample_types_.size() ||
        __builtin_mul_overflow(values[weight_place_], std::max<std::uint64_t>(ns_per_weight_, 1), &entry.weight))
      return false;
    if (count_place_ && values[*count_place_] <= UINT32_MAX * std::uint64_t{1024}) entry.count = values[*count_place_];
    std::ranges::reverse(entry.frames);
    return player.add(entry);
  }

  using Table = std::unordered_map<std::uint64_t, std::string>;  // messages, by id

  Input& input_;
  const ReadOptions& options_;
  bool is_whole_ = true;
  std::size_t table_bytes_ = 0;
  std::vector<std::string> strings_;
  std::vector<std::string> sample_types_;
  Table mappings_;
  Table locations_;
  Table functions_;
  std::uint64_t default_type_ = 0;
  ProfileHeader header_;
  std::size_t weight_place_ = 0;
  std::optional<std::size_t> count_place_;
  std::uint64_t ns_per_weight_ = 0;
  std::set<std::string_view> other_labels_;
};

bool recognises_pprof(std::string_view start) {
  constexpr int telling_fields = 4;
  if (!has_small_bytes(start)) return false;
  for (int count = 0; count < telling_fields; ++count) {
    const std::optional<FieldHead> head = field_head(start);
    if (!head || !fits_profile(*head) || head->field_size() > start.size()) return false;
    start.remove_prefix(head->field_size());
  }
  return true;
}

std::vector<std::string> read_pprof(Input& input, EventSink& sink, const ReadOptions& options) {
  return PprofReader(input, options).read(sink);
}

}  // namespace
}  // namespace waitscope::profiles

const waitscope::ReadableFormat waitscope::pprof_reader{"pprof", "pprof's profiles", profiles::recognises_pprof,
                                                        profiles::read_pprof};
