#include "analysis/plots.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "abi/event_fields.hpp"
#include "analysis/plots_cpus.hpp"
#include "analysis/plots_objects.hpp"
#include "analysis/plots_series.hpp"
#include "model/call_fields.hpp"
#include "model/function_events.hpp"
#include "model/function_rows.hpp"
#include "model/reason_events.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_heat_columns = 256;

/// Gives each text a place in a list, until the list is full.
class TextPlaces {
 public:
  /// The list's last entry so far stands for whatever finds no room.
  TextPlaces(std::vector<std::string>& list, std::size_t max_size, std::size_t max_bytes)
      : list_(list), max_size_(max_size), max_bytes_(max_bytes), no_room_(list.size() - 1) {}

  std::uint32_t operator()(std::string_view text) {
    key_.assign(text.substr(0, max_bytes_));
    if (text.size() > max_bytes_) key_ += "..";
    if (const auto found = places_.find(key_); found != places_.end()) return found->second;
    if (list_.size() >= max_size_) return static_cast<std::uint32_t>(no_room_);
    list_.push_back(key_);
    return places_[key_] = static_cast<std::uint32_t>(list_.size() - 1);
  }

 private:
  std::vector<std::string>& list_;
  std::size_t max_size_;
  std::size_t max_bytes_;
  std::size_t no_room_;
  std::unordered_map<std::string, std::uint32_t> places_;
  std::string key_;
};

void double_columns(HeatMap& heat) {
  heat.column_ns *= 2;
  std::vector<std::vector<HeatMap::Cell>> wider((heat.columns.size() + 1) / 2);
  for (std::size_t place = 0; place < heat.columns.size(); ++place) {
    const std::vector<HeatMap::Cell>& column = heat.columns[place];
    std::vector<HeatMap::Cell>& into = wider[place / 2];
    into.resize(std::max(into.size(), column.size()));
    for (std::size_t row = 0; row < column.size(); ++row) {
      into[row].count += column[row].count;
      into[row].sum_ns += column[row].sum_ns;
    }
  }
  heat.columns = std::move(wider);
}

void make_room(HeatMap& heat, std::uint64_t time_ns) {
  while (time_ns / heat.column_ns >= max_heat_columns) double_columns(heat);
}

void add_heat(HeatMap& heat, std::uint64_t time_ns, std::uint64_t ns) {
  make_room(heat, time_ns);
  const std::size_t place = time_ns / heat.column_ns;
  const std::size_t row = (bucket_of(ns) + HeatMap::buckets_per_row - 1) / HeatMap::buckets_per_row;
  if (place >= heat.columns.size()) heat.columns.resize(place + 1);
  std::vector<HeatMap::Cell>& column = heat.columns[place];
  if (row >= column.size()) column.resize(row + 1);
  ++column[row].count;
  column[row].sum_ns += ns;
}

/// A CPU since its last switch.
struct OpenRun {
  std::uint64_t start_ns = 0;
  PlotThread thread;
  std::uint64_t gaps_before = 0;  // of all CPUs
  bool has_gap = false;
};

class Collector final : public PlotCollector {
 public:
  explicit Collector(const PlotLimits& limits)
      : cpus_(limits),
        waits_(limits.wait_values, 1),
        calls_(limits.call_values, 1),
        tracepoints_(limits.tracepoint_values, PlotLimits::fields_per_series),
        objects_(limits.objects, limits.calls_per_object) {
    waits_.add_field(add_span_series(waits_, "cpu"), "moved_after_ns");
  }

  void on_begin(const Timeline& timeline) override {
    timeline_ = &timeline;
    plots.start_ns = timeline.header().start_ns;
    for (const CpuPlace& place : timeline.header().cpus) open_run(place.cpu);
  }

  void on_event(const Event& event) override {
    std::visit([&](const auto& payload) { add(event, payload); }, event.payload);
  }

  void add(const Event& /*event*/,
           const OneOf<TaskUpdate, Wake, Throttle, CallEnter, CallExit, Loss, OwnerUpdate> auto& /*unplotted*/) {}

  void add(const Event& event, const TaskFound& found) {
    if (found.state != STATE_RUNNING || event.cpu >= max_cpus) return;
    OpenRun& run = open_run(event.cpu);
    if (run.start_ns == 0) run.thread = thread_of(event.task);
  }

  void add(const Event& event, const Switch& change) {
    OpenRun& run = open_run(event.cpu);
    // A thread that calls exec has a new name by the end of its run.
    run.thread = thread_of(event.task);
    run.has_gap |= event.synthetic;
    const std::uint64_t now_ns = std::max(since_start(event.time_ns), run.start_ns);
    close_run(event.cpu, now_ns);
    run = {now_ns, thread_of(change.next), gap_count_, event.synthetic};
  }

  void add(const Event& event, const Migrate& migrate) { last_move_ns_[migrate.target] = event.time_ns; }

  void on_task_gone(const Task& task) override { last_move_ns_.erase(task.id); }

  void add(const Event& event, const Gap& gap) {
    if (!gap.scheduler) return;
    if (event.task == no_task) {
      ++gap_count_;
    } else if (event.cpu < max_cpus && (event.task == idle_task || event.task == timeline_->current(event.cpu))) {
      open_run(event.cpu).has_gap = true;
    }
  }

  void add(const Event& event, const TypedEvent& tracepoint) {
    if (holds_reasons(*tracepoint.type)) return;
    if (const FunctionCall* call = function_decoder_.decode(event)) return add_function(event.task, *call);
    const std::optional<std::size_t> place = series_of(*tracepoint.type);
    if (!place) {
      ++plots.tracepoints_left_out;
      return;
    }
    values_.assign(tracepoints_[*place].fields.size(), {});
    for (const FieldValue& field : reader_.fields(tracepoint)) {
      if (field.kind != FieldValue::Kind::bytes) set_field(*place, field);
    }
    tracepoints_.add_point(*place, since_start(event.time_ns), thread_of(event.task), values_);
  }

  void on_wait(const Wait& wait) override {
    const std::uint64_t ns = wait.ns();
    const std::uint64_t end_ns = since_start(wait.end_ns);
    add_heat(plots.heat, end_ns, ns);
    cpus_.add_wait(wait.cpu, since_start(wait.start_ns), end_ns);
    const std::uint64_t moved_after_ns = wait.migrated ? last_move_ns_[wait.task.id] - wait.start_ns : 0;
    waits_.add_point(0, end_ns, thread_of(wait.task),
                     std::array{PlotValue::of_unsigned(ns), PlotValue::of_unsigned(wait.cpu),
                                PlotValue::of_unsigned(moved_after_ns)});
  }

  void on_call(const Call& call) override {
    if (!timeline_->header().facts.times) return;
    auto found = call_places_.find(call.entry.call);
    if (found == call_places_.end()) {
      if (calls_.size() == PlotLimits::call_series) {
        ++plots.calls_left_out;
        return;
      }
      found = call_places_.emplace(call.entry.call, add_span_series(calls_, "result")).first;
    }
    calls_.add_point(
        found->second, since_start(call.end_ns), thread_of(call.task),
        std::array{PlotValue::of_unsigned(call.end_ns - call.start_ns), PlotValue::of_signed(call.result)});
  }

  void on_end(std::uint64_t end_ns) override {
    plots.duration_ns = since_start(end_ns);
    make_room(plots.heat, plots.duration_ns);
    if (timeline_->header().facts.switches) {
      for (std::uint32_t cpu = 0; cpu < open_runs_.size(); ++cpu) {
        if (open_runs_[cpu]) close_run(cpu, plots.duration_ns);
      }
    }
    plots.timeline = cpus_.finish();
    for (SeriesPool* pool : {&waits_, &calls_, &tracepoints_}) pool->thin();
    plots.waits = std::move(waits_[0]);
    for (const auto& [call, place] : call_places_) plots.calls[call] = std::move(calls_[place]);
    for (const auto& [name, place] : tracepoint_places_) plots.tracepoints[name] = std::move(tracepoints_[place]);
    for (const auto& [name, place] : function_places_) plots.functions[name] = std::move(tracepoints_[place]);
    objects_.finish(plots);
  }

 private:
  static std::size_t add_span_series(SeriesPool& pool, std::string second_field) {
    const std::size_t place = pool.add_series();
    pool.add_field(place, "ns");
    pool.add_field(place, std::move(second_field));
    return place;
  }

  std::uint64_t since_start(std::uint64_t time_ns) const { return time_ns - std::min(time_ns, plots.start_ns); }

  PlotThread thread_of(const Task& task) { return {task.tid, names_(task.comm)}; }

  PlotThread thread_of(TaskId id) {
    if (id == idle_task) return {0, PlotThread::idle};
    return id == no_task ? PlotThread{} : thread_of(timeline_->task(id));
  }

  OpenRun& open_run(std::uint32_t cpu) {
    if (cpu >= open_runs_.size()) open_runs_.resize(cpu + 1);
    return open_runs_[cpu] ? *open_runs_[cpu] : open_runs_[cpu].emplace();
  }

  void close_run(std::uint32_t cpu, std::uint64_t end_ns) {
    const OpenRun& run = *open_runs_[cpu];
    const bool is_known = !run.has_gap && run.gaps_before == gap_count_;
    cpus_.add_run(cpu, {run.start_ns, end_ns, is_known ? run.thread : PlotThread{}});
  }

  std::optional<std::size_t> series_of(const EventType& format) {
    series_name_.assign(format.system, 0, PlotLimits::text_bytes);
    if (!series_name_.empty()) series_name_ += ':';
    series_name_.append(format.name, 0, PlotLimits::text_bytes);
    if (const auto found = tracepoint_places_.find(series_name_); found != tracepoint_places_.end()) {
      return found->second;
    }
    if (tracepoint_places_.size() == PlotLimits::tracepoint_series) return std::nullopt;
    return tracepoint_places_[series_name_] = tracepoints_.add_series();
  }

  /// Events that are only text need not all have the same fields.
  void set_field(std::size_t place, const FieldValue& field) {
    const std::vector<PlotField>& fields = tracepoints_[place].fields;
    const std::string_view name = field.name.substr(0, PlotLimits::text_bytes);
    const auto column = static_cast<std::size_t>(std::ranges::find(fields, name, &PlotField::name) - fields.begin());
    if (column == fields.size()) {
      if (column == PlotLimits::fields_per_series || field_count_ == PlotLimits::fields_in_all) {
        ++plots.values_left_out;
        return;
      }
      ++field_count_;
      tracepoints_.add_field(place, std::string(name));
      values_.emplace_back();
    }
    values_[column] = field.kind == FieldValue::Kind::signed_number
                          ? PlotValue::of_signed(static_cast<std::int64_t>(field.number))
                      : field.is_number() ? PlotValue::of_unsigned(field.number)
                                          : PlotValue{PlotValue::Kind::text, texts_(field.text)};
  }

  void add_function(TaskId task, const FunctionCall& call) {
    const PlotThread thread = thread_of(task);
    const bool is_shared = is_kernel_call(call) || task == no_task;
    if (call.object != 0) objects_.add(is_shared ? 0 : timeline_->task(task).pid, thread, call);
    auto found = function_places_.find(call.function);
    if (found == function_places_.end()) {
      if (function_places_.size() == PlotLimits::function_series) {
        ++plots.calls_left_out;
        return;
      }
      found = function_places_.emplace(call.function, add_span_series(tracepoints_, "object")).first;
      tracepoints_.add_field(found->second, "fate");
    }
    const std::size_t place = found->second;
    std::vector<PlotField>& columns = tracepoints_[place].fields;
    const std::string_view fate = unfinished_text(call.outcome);
    values_ = {has_length(call) ? PlotValue::of_unsigned(call.ns()) : PlotValue{},
               call.object != 0 ? PlotValue{PlotValue::Kind::address, call.object} : PlotValue{},
               fate.empty() ? PlotValue{} : PlotValue{PlotValue::Kind::text, texts_(fate)}};
    const auto fixed = std::ssize(values_);
    values_.resize(columns.size());
    for (const CallField& field : call.fields) {
      if (!applies_to_its_function(field)) continue;
      const auto& [label, reading] = field;
      const auto column = static_cast<std::size_t>(
          std::ranges::find(columns.begin() + fixed, columns.end(), label, &PlotField::name) - columns.begin());
      if (column == PlotLimits::fields_per_series) {
        ++plots.values_left_out;
        continue;
      }
      if (column == columns.size()) tracepoints_.add_field(place, label);
      values_.resize(columns.size());
      values_[column] = value_of(reading, columns[column]);
    }
    tracepoints_.add_point(place, since_start(call.end_ns), thread, values_);
  }

  PlotValue value_of(const FieldReading& reading, PlotField& column) {
    using enum FieldReading::Kind;
    if (reading.kind == pointer) return {PlotValue::Kind::address, reading.bits};
    if (reading.kind == text) return {PlotValue::Kind::text, texts_(reading.text)};
    if (!amount_of(reading)) return {PlotValue::Kind::text, texts_(reading_text(reading))};
    if (reading.kind == real) return PlotValue::of_real(std::bit_cast<double>(reading.bits));
    if (reading.kind == unsigned_number) return PlotValue::of_unsigned(reading.bits);
    const auto number = static_cast<std::int64_t>(reading.bits);
    if (reading.kind != signed_number && !column.enumerators.contains(number) &&
        enumerator_count_ < PlotLimits::enumerators) {
      ++enumerator_count_;
      column.enumerators[number] =
          (reading.kind == boolean ? reading_text(reading) : reading.text).substr(0, PlotLimits::text_bytes);
    }
    return PlotValue::of_signed(number);
  }

  FieldReader reader_;
  FunctionDecoder function_decoder_;
  const Timeline* timeline_ = nullptr;
  TextPlaces names_{plots.names, PlotThread::max_names, PlotLimits::name_bytes};
  TextPlaces texts_{plots.texts, PlotLimits::texts, PlotLimits::text_bytes};

  CpuTimelineBuilder cpus_;
  std::vector<std::optional<OpenRun>> open_runs_;
  std::uint64_t gap_count_ = 0;
  std::unordered_map<TaskId, std::uint64_t> last_move_ns_;

  SeriesPool waits_;
  SeriesPool calls_;
  SeriesPool tracepoints_;  // and functions
  ObjectLogs objects_;
  std::map<Syscall, std::size_t> call_places_;
  std::map<std::string, std::size_t> tracepoint_places_;
  std::map<std::string, std::size_t> function_places_;
  std::size_t field_count_ = 0;
  std::size_t enumerator_count_ = 0;

  // Kept between events for their room.
  std::string series_name_;
  std::vector<PlotValue> values_;
};

}  // namespace

std::unique_ptr<PlotCollector> make_plot_collector(const PlotLimits& limits) {
  return std::make_unique<Collector>(limits);
}

}  // namespace waitscope
