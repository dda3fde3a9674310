#include "capture/sources/functions/site_table.hpp"

#include <fmt/core.h>

#include <numeric>

namespace waitscope {
namespace {

void require_site_room(std::size_t used, std::size_t room, std::string_view what) {
  if (used < room) return;
  throw Error(fmt::format("the functions have more {} than the probes can hold, which is {}", what, room),
              "use a narrower pattern; `waitscope functions --list` shows what one matches");
}

}  // namespace

std::uint32_t SiteTable::add_function(const FunctionPlan& plan) {
  require_site_room(functions_.size(), MAX_PROBED_FUNCTIONS, "symbols");
  functions_.push_back({plan.name, plan.field_types, plan.landing_steps, plan.turn_offset, plan.is_go()});
  functions_.back().field_types.resize(options_.query.fields.size());
  const std::uint32_t number = function_count_++;
  const auto entry =
      std::ranges::find_if(plan.sites, [](const ProbeSite& each) { return each.flags & SITE_NEEDS_LANDING; });
  for (const ProbeSite& exit : plan.sites) {
    if (exit.landing == 0 || entry == plan.sites.end()) continue;
    const __u64 key = planned_landing_key(number, static_cast<__s32>(exit.landing - entry->offset));
    const __u8 is_probed = 1;
    check_bpf(bpf_map_update_elem(bpf_map__fd(probes_.object().maps.landings), &key, &is_probed, BPF_ANY),
              "cannot set up a function's probe");
  }
  return number;
}

std::uint32_t SiteTable::add_site(std::uint32_t function, const ProbeSite& planned, bool runs_last) {
  require_site_room(site_count_, MAX_SITES, "entries and returns");
  const std::uint32_t turn_offset = function < functions_.size() ? functions_[function].turn_offset : 0;
  const site entry{.function = function,
                   .copy = planned.copy,
                   .first_step = add_steps(planned.steps),
                   .frame_offset = planned.frame_offset,
                   .page_offset = static_cast<__u16>(planned.offset % SITE_PAGE_BYTES),
                   .turn_offset = static_cast<__u16>(turn_offset),
                   .role = static_cast<__u8>(planned.role),
                   .flags = planned.flags,
                   .frame_register = planned.frame_register,
                   .runs_last = runs_last};
  check_bpf(bpf_map_update_elem(bpf_map__fd(probes_.object().maps.sites), &site_count_, &entry, BPF_ANY),
            "cannot set up a function's probe");
  return site_count_++;
}

std::uint32_t SiteTable::add_steps(const std::vector<field_step>& steps) {
  if (steps.empty()) return 0;
  const std::string bytes(reinterpret_cast<const char*>(steps.data()), steps.size() * sizeof(field_step));
  const auto [entry, is_new] = first_steps_.try_emplace(bytes, step_count_);
  if (!is_new) return entry->second;
  require_site_room(step_count_ + steps.size(), MAX_SITE_STEPS, "steps to their fields");
  for (const field_step& step : steps) {
    check_bpf(bpf_map_update_elem(bpf_map__fd(probes_.object().maps.field_steps), &step_count_, &step, BPF_ANY),
              "cannot set up a function's fields");
    ++step_count_;
  }
  ++step_count_;
  return entry->second;
}

std::vector<CallField> SiteTable::read(std::uint32_t function, const call_fields& fields) const {
  std::vector<CallField> shown;
  const std::string_view texts(reinterpret_cast<const char*>(fields.words),
                               std::min<std::size_t>(fields.words_used * sizeof(__u64), CALL_TEXT_BYTES));
  for (std::size_t field = 0; field < options_.query.fields.size(); ++field) {
    const FieldQuery& query = options_.query.fields[field];
    if (query.allowed != 0) continue;
    const std::uint8_t status = fields.statuses[field];
    const std::string_view text =
        texts.substr(std::min(fields.first_words[field] * sizeof(__u64), texts.size()), fields.lengths[field]);
    shown.push_back(
        {query.label, read_field(functions_.at(function).field_types[field],
                                 status < FIELD_STATUS_COUNT ? static_cast<field_status>(status) : FIELD_UNREAD,
                                 fields.values[field], text)});
  }
  return shown;
}

FunctionCall SiteTable::read(const function_record& record) const {
  FunctionCall call{.function = functions_.at(record.function).name,
                    .outcome = FunctionCall::Outcome{record.outcome},
                    .start_ns = record.start_ns,
                    .end_ns = record.start_ns + record.ns,
                    .object = record.fields.object,
                    .strand = record.strand,
                    .fields = read(record.function, record.fields)};
  if (record.was_away) {
    std::ranges::copy(record.away.state_ns, call.time_ns.begin());
    std::ranges::copy(record.away.reason_ns, call.reasons_ns.begin());
  }
  complete_split(record.ns, call.time_ns, call.reasons_ns);
  return call;
}

void complete_split(std::uint64_t ns, std::span<std::uint64_t> states_ns, std::span<std::uint64_t> reasons_ns) {
  const auto fit = [ns](std::span<std::uint64_t> parts, std::size_t remainder) {
    std::uint64_t left_ns = ns;
    parts[remainder] = 0;
    for (std::uint64_t& part_ns : parts) left_ns -= part_ns = std::min(part_ns, left_ns);
    parts[remainder] = left_ns;
  };
  fit(states_ns, STATE_RUNNING);
  reasons_ns[REASON_RUNNING] = states_ns[STATE_RUNNING];
  fit(reasons_ns, REASON_UNEXPLAINED);
}

}  // namespace waitscope
