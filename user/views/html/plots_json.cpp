#include "views/html/plots_json.hpp"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "model/call_fields.hpp"

namespace waitscope {
namespace {

/// A list of numbers as one JSON string, in base 36 and with commas between: half the size of an array.
class NumberList {
 public:
  void add(std::integral auto number) {
    std::array<char, 16> digits{};
    if (!text_.empty()) text_ += ',';
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, 36).ptr);
  }
  void add(PlotThread thread) { add(packed_thread(thread)); }
  std::string_view text() const { return text_; }

 private:
  std::string text_;
};

/// In decimal, as the page shows them: its own numbers would round an address.
std::string value_list(const std::vector<PlotValue>& values) {
  std::string text;
  for (const PlotValue& value : values) {
    if (value.kind == PlotValue::Kind::text) text += 't';
    if (value.kind == PlotValue::Kind::negative) {
      text += std::to_string(static_cast<std::int64_t>(value.bits));
    } else if (value.kind == PlotValue::Kind::real) {
      text += fmt::format("{}", value.real());
    } else if (value.kind == PlotValue::Kind::address) {
      text += fmt::format("{:#x}", value.bits);
    } else if (value.kind != PlotValue::Kind::missing) {
      text += std::to_string(value.bits);
    }
    text += ',';
  }
  if (!text.empty()) text.pop_back();
  return text;
}

void write_texts(JsonWriter& json, const std::vector<std::string>& texts) {
  json.array([&] {
    for (const std::string& text : texts) json.value(terminal_safe(text));
  });
}

void write_heat(JsonWriter& json, const HeatMap& heat) {
  NumberList cells;
  for (std::size_t column = 0; column < heat.columns.size(); ++column) {
    for (std::size_t row = 0; row < heat.columns[column].size(); ++row) {
      const HeatMap::Cell& cell = heat.columns[column][row];
      if (cell.count == 0) continue;
      for (const std::uint64_t number : std::array<std::uint64_t, 4>{column, row, cell.count, cell.sum_ns}) {
        cells.add(number);
      }
    }
  }
  json.key("column_ns").value(heat.column_ns);
  json.key("cells").value(cells.text());
  json.key("bounds_ns").array([&] {
    for (std::uint32_t bucket = 0; bucket < BUCKET_BOUNDS; bucket += HeatMap::buckets_per_row) {
      json.value(upper_bound_ns(bucket));
    }
  });
}

void write_lane(JsonWriter& json, const CpuLane& lane, std::uint64_t step_ns) {
  NumberList runs;
  std::uint64_t last_end_ns = 0;
  for (const CpuRun& run : lane.runs) {
    runs.add(run.start_ns - std::exchange(last_end_ns, run.end_ns));
    runs.add(run.end_ns - run.start_ns);
    runs.add(run.thread);
  }
  NumberList steps;
  const auto add_per_mille = [&](std::uint64_t ns) {
    steps.add(static_cast<std::uint32_t>(static_cast<double>(ns) * 1000 / static_cast<double>(step_ns)));
  };
  for (const CpuStep& step : lane.steps) {
    add_per_mille(step.idle_ns);
    add_per_mille(step.busy_ns);
    for (const CpuStep::Share& share : step.heaviest) {
      steps.add(share.thread);
      add_per_mille(share.ns);
    }
  }
  json.key("cpu").value(lane.cpu);
  json.key("runs").value(runs.text());
  json.key("steps").value(steps.text());
}

}  // namespace

void write_series(JsonWriter& json, const Series& series) {
  NumberList times;
  NumberList threads;
  std::uint64_t last_ns = 0;
  for (const std::uint64_t ns : series.time_ns) times.add(static_cast<std::int64_t>(ns - std::exchange(last_ns, ns)));
  for (const PlotThread thread : series.threads) threads.add(thread);
  json.object([&] {
    json.key("total").value(series.total);
    json.key("times").value(times.text());
    json.key("threads").value(threads.text());
    json.key("fields").array([&] {
      for (const PlotField& field : series.fields) {
        json.object([&] {
          json.key("name").value(cut_to_width(terminal_safe(field.name), 160));
          json.key("values").value(value_list(field.values));
          if (is_read_at_exit(field.name)) json.key("at_exit").value(true);
          if (field.enumerators.empty()) return;
          json.key("enumerators").object([&] {
            for (const auto& [number, name] : field.enumerators)
              json.key(std::to_string(number)).value(terminal_safe(name));
          });
        });
      }
    });
  });
}

void write_octaves(JsonWriter& json, const Histogram& histogram) {
  constexpr std::uint32_t page_octave_buckets = 8;
  std::map<std::uint32_t, std::uint64_t> counts;
  for (const Histogram::Bucket& bucket : histogram.buckets()) {
    counts[(bucket.index + page_octave_buckets - 1) / page_octave_buckets] += bucket.count;
  }
  json.array([&] {
    for (const auto& octave : counts) {
      json.array([&] {
        json.value(octave.first);
        json.value(octave.second);
      });
    }
  });
}

void write_plots(JsonWriter& json, const Plots& plots) {
  write_texts(json.key("names"), plots.names);
  write_texts(json.key("texts"), plots.texts);
  json.key("heat").object([&] { write_heat(json, plots.heat); });
  json.key("total_runs").value(plots.timeline.total_runs);
  json.key("step_ns").value(plots.timeline.step_ns);
  json.key("lanes").array([&] {
    for (const CpuLane& lane : plots.timeline.lanes) {
      json.object([&] { write_lane(json, lane, plots.timeline.step_ns); });
    }
  });
  write_series(json.key("waits"), plots.waits);
  json.key("tracepoints").array([&] {
    for (const auto& tracepoint : plots.tracepoints) {
      json.object([&] {
        json.key("name").value(terminal_safe(tracepoint.first));
        write_series(json.key("series"), tracepoint.second);
      });
    }
  });
  json.key("calls_left_out").value(plots.calls_left_out);
  json.key("tracepoints_left_out").value(plots.tracepoints_left_out);
  json.key("values_left_out").value(plots.values_left_out);
}

}  // namespace waitscope
