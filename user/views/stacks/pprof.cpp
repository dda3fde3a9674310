#include <map>
#include <protozero/pbf_builder.hpp>
#include <unordered_map>

#include "base/gzip.hpp"
#include "base/text.hpp"
#include "model/pprof_schema.hpp"
#include "views/stacks/stack_rows.hpp"
#include "views/stacks/stack_view.hpp"
#include "views/summary_text.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t only_pprof_mapping = 1;

class PprofBuilder {
 public:
  PprofBuilder(const StackProfile& profile, const WritePiece& write)
      : is_counted_(profile.facts.counted_samples), gzip_(write) {
    string_id("");
    const StackFilter& filter = profile.filter;
    add_sample_type(filter.has_samples() || is_counted_ ? "samples" : "spans", "count");
    // The last is the one that viewers show first.
    if (!is_counted_)
      add_sample_type(!filter.has_samples() ? "off_cpu" : filter.has_spans() ? "wall" : "cpu", "nanoseconds");
    add_mapping();
    const auto duration_ns = static_cast<std::int64_t>(profile.duration_ns);
    if (profile.end_unix_ns) {
      const std::uint64_t start_ns = static_cast<std::uint64_t>(*profile.end_unix_ns) - profile.duration_ns;
      message_.add_int64(pprof::Profile::time_nanos, static_cast<std::int64_t>(start_ns));
    }
    message_.add_int64(pprof::Profile::duration_nanos, duration_ns);
  }

  void add_comment(const std::string& text) { message_.add_int64(pprof::Profile::comment, string_id(text)); }

  void add_sample(const StackRow& row, const OwnerTable& owners) {
    pass_on();
    const std::vector<std::uint64_t> locations = locations_of(row.stack.get());
    const std::array values{row.count, row.ns};
    protozero::pbf_builder<pprof::Sample> sample(message_, pprof::Profile::sample);
    sample.add_packed_uint64(pprof::Sample::location_id, locations.rbegin(), locations.rend());
    sample.add_packed_uint64(pprof::Sample::value, values.begin(), values.end() - (is_counted_ ? 1 : 0));
    const auto add_label = [&](const std::string& key, const std::string& text) {
      protozero::pbf_builder<pprof::Label> label(sample, pprof::Sample::label);
      label.add_int64(pprof::Label::key, string_id(key));
      label.add_int64(pprof::Label::str, string_id(text));
    };
    if (row.state != STATE_UNKNOWN) add_label("state", std::string(state_names.at(row.state)));
    add_label("comm", stack_owner_text({.overflow = !row.thread->comm, .comm = row.thread->comm}, by_comm_, {}));
    if (const std::string cgroup = row.thread->cgroup.value_or(""); !cgroup.empty()) {
      add_label("cgroup", terminal_safe(cgroup));
      if (const std::string name = owners.name_of(cgroup); !name.empty()) add_label("cgroup_name", terminal_safe(name));
    }
    // As numbers, because -tagfocus never compares digits with text.
    for (const auto& [key, number] : {std::pair{"pid", row.thread->pid}, std::pair{"tid", row.thread->tid}}) {
      if (!number) continue;
      protozero::pbf_builder<pprof::Label> label(sample, pprof::Sample::label);
      label.add_int64(pprof::Label::key, string_id(key));
      label.add_int64(pprof::Label::num, *number);
    }
  }

  void finish() {
    pass_on();
    gzip_.finish();
  }

 private:
  /// Between messages. The fields of a profile may come in any order.
  void pass_on() {
    gzip_.write(body_);
    gzip_.write(strings_);
    body_.clear();
    strings_.clear();
  }

  std::int64_t string_id(const std::string& text) {
    const auto [place, is_new] = string_ids_.try_emplace(text, std::ssize(string_ids_));
    if (is_new) protozero::pbf_builder<pprof::Profile>(strings_).add_string(pprof::Profile::string_table, text);
    return place->second;
  }

  void add_sample_type(const std::string& name, const std::string& unit) {
    protozero::pbf_builder<pprof::ValueType> type(message_, pprof::Profile::sample_type);
    type.add_int64(pprof::ValueType::type, string_id(name));
    type.add_int64(pprof::ValueType::unit, string_id(unit));
  }

  /// It tells pprof that the names are final, so that it looks for no program on the reader's machine.
  void add_mapping() {
    protozero::pbf_builder<pprof::Mapping> mapping(message_, pprof::Profile::mapping);
    mapping.add_uint64(pprof::Mapping::id, only_pprof_mapping);
    mapping.add_bool(pprof::Mapping::has_functions, true);
  }

  /// A location and its function have the same id.
  std::uint64_t location_of(std::string_view label, std::string_view module = {}) {
    const std::pair names{string_id(terminal_safe(label)), string_id(terminal_safe(module))};
    const auto [place, is_new] = location_ids_.try_emplace(names, location_ids_.size() + 1);
    const std::uint64_t id = place->second;
    if (!is_new) return id;
    {
      protozero::pbf_builder<pprof::Function> function(message_, pprof::Profile::function);
      function.add_uint64(pprof::Function::id, id);
      function.add_int64(pprof::Function::name, names.first);
      function.add_int64(pprof::Function::filename, names.second);
    }
    protozero::pbf_builder<pprof::Location> location(message_, pprof::Profile::location);
    location.add_uint64(pprof::Location::id, id);
    location.add_uint64(pprof::Location::mapping_id, only_pprof_mapping);
    protozero::pbf_builder<pprof::Line>(location, pprof::Location::line).add_uint64(pprof::Line::function_id, id);
    return id;
  }

  /// Outermost first.
  std::vector<std::uint64_t> locations_of(const Stack* stack) {
    std::vector<std::uint64_t> ids;
    if (stack != nullptr) {
      if (stack->cut != StackCut::none) ids.push_back(location_of(cut_label));
      for (auto frame = stack->frames.begin(); frame != stack->frames.end(); ++frame) {
        if (frame.number() >= frame_ids_.size()) frame_ids_.resize(frame.number() + 1);
        std::uint64_t& id = frame_ids_[frame.number()];
        if (id == 0) id = location_of(frame_label(*frame), frame->module);
        ids.push_back(id);
      }
    }
    if (ids.empty()) ids.push_back(location_of(unknown_stack_label));
    return ids;
  }

  Grouping by_comm_{{GroupKey::comm}};
  bool is_counted_;
  GzipStream gzip_;
  std::string body_;
  std::string strings_;  // apart, because they turn up while other messages are open
  protozero::pbf_builder<pprof::Profile> message_{body_};
  std::unordered_map<std::string, std::int64_t> string_ids_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> location_ids_;
  std::vector<std::uint64_t> frame_ids_;  // of locations, by the frame's number
};

}  // namespace

void stacks_pprof(const StackProfile& profile, const StackViewOptions& /*options*/, const WritePiece& write) {
  PprofBuilder builder(profile, write);
  builder.add_comment(stack_totals_text(profile));
  for (const std::string& note : stack_notes(profile)) builder.add_comment(note);
  builder.add_comment(losses_text(profile.lost));
  for (const StackRow* row : ordered_stack_rows(profile)) builder.add_sample(*row, profile.owners);
  builder.finish();
}

}  // namespace waitscope
