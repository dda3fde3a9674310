#include "capture/sources/functions/function_rows.hpp"

#include <bit>

namespace waitscope {
namespace {

constexpr std::uint32_t function_rows_per_bank = 2048;
constexpr std::uint32_t most_spilled_function_rows = 1 << 15;

}  // namespace

void FunctionRows::configure(probes_bpf& object) {
  settings& values = object.rodata->settings;
  values.call_key = key_fields(by_);
  values.watch_identity = values.shards_are_shared = true;
  function_settings& own = object.rodata->function_settings;
  own.counts = true;
  own.max_rows = function_rows_per_bank;
  const auto shown = std::ranges::count(session_.options.functions.query.fields, 0, &FieldQuery::allowed);
  own.key_fields = static_cast<std::uint8_t>(by_.has(GroupKey::field) ? shown : 0);
  // Where rows are many, few CPUs meet in one.
  const std::uint32_t shards = std::min<std::uint32_t>(std::bit_ceil(session_.probes.plan().possible_cpus), MAX_SHARDS);
  own.shard_mask = own.key_fields != 0 || by_.has_tid() ? 0 : shards - 1;
  bpf_map__set_max_entries(object.maps.function_rows, 2 * function_rows_per_bank);
  bpf_map__set_max_entries(object.maps.spilled_function_rows, most_spilled_function_rows);
}

void FunctionRows::attach(probes_bpf& object) {
  table_ = Table::open(object.maps.function_rows, object.maps.spilled_function_rows, 1, object.bss->function_rows_used);
  current_ = &session_.add_tally(&function_table, by_).current();
}

bool FunctionRows::needs_flip(std::uint32_t epoch, std::uint64_t age_ns) const {
  return table_.is_past(epoch, 2) || age_ns >= Table::max_epoch_ns;
}

RowKey FunctionRows::key_of(const Task& task, std::optional<std::uint32_t> cpu, const std::string& function,
                            std::vector<CallField> fields) const {
  RowKey key = make_key(by_, task, cpu);
  if (by_.has(GroupKey::function)) key.function = function;
  if (by_.has(GroupKey::field)) key.fields = std::move(fields);
  return key;
}

void FunctionRows::empty_bank(std::uint32_t epoch) {
  table_.empty(epoch, [&](const void* entry, std::uint32_t slot) {
    const auto& counted = *static_cast<const function_row*>(entry);
    const row& calls = counted.row;
    Row addition{.histogram = Histogram(calls.buckets, calls.sum_ns, ~calls.inverted_min_ns, calls.max_ns),
                 .reasons_ns = {std::begin(counted.reason_ns), std::end(counted.reason_ns)},
                 .never_returned = counted.outcomes[OUTCOME_NEVER_RETURNED],
                 .untimed = counted.outcomes[OUTCOME_UNTIMED],
                 .instants = counted.outcomes[OUTCOME_INSTANT]};
    if (addition.histogram.count() + addition.never_returned + addition.untimed == 0) return;
    std::ranges::copy(calls.time_ns, addition.time_ns.begin());
    complete_split(calls.sum_ns, addition.time_ns, addition.reasons_ns);
    if (slot < table_.reserved) {
      current_->row({.overflow = true}) += addition;
      key_groups all{};
      std::ranges::fill(all.words, UINT64_MAX);
      return current_->mark_partial(KeySketch(all));
    }
    const auto function = static_cast<std::uint32_t>(calls.label.number);
    current_->row(key_of(session_.namer.task(calls.identity), calls.label.cpu, sites_.functions().at(function).name,
                         sites_.read(function, counted.fields))) += addition;
  });
  current_->trim();
}

void FunctionRows::add_open(const Task& task, const FunctionCall& call) {
  if (call.outcome == FunctionCall::Outcome::under_way) {
    return current_->open_calls.add({.task = task,
                                     .blocked_ns = call.time_ns[STATE_BLOCKED],
                                     .asleep_ns = call.time_ns[STATE_ASLEEP],
                                     .ns = call.ns(),
                                     .function = call.function});
  }
  Row& sum = current_->row(key_of(task, {}, call.function, call.fields));
  sum.reasons_ns.resize(REASON_COUNT);
  ++(call.outcome == FunctionCall::Outcome::untimed ? sum.untimed : sum.never_returned);
}

}  // namespace waitscope
