#include "formats/slices/sample_tracks.hpp"

#include <algorithm>

#include "formats/slices/absences.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_held_bars = std::size_t{1} << 16U;
/// A sample of cycles or misses has no length, so it is drawn from the one before it, within this much.
constexpr std::uint64_t longest_counted_sample_ns = 1'000'000;
constexpr std::uint64_t latest_drawn_ns = std::uint64_t{1} << 62U;

}  // namespace

bool SampleTracks::event(const Event& event) {
  const ReasonSpan* sample = decoder_.decode(event);
  if (sample == nullptr) return false;
  if (event.task != no_task && event.task != idle_task && timeline_.task(event.task).in_scope) add(event.task, *sample);
  if (held_bars_ > most_held_bars) end();
  return true;
}

void SampleTracks::add(TaskId task, const ReasonSpan& sample) {
  Chart& chart = charts_[task];
  // Those of a profile all have the time of its start, and are laid end to end from there.
  const std::uint64_t own_start_ns =
      sample.ns > 0 ? sample.start_ns : elapsed_ns(longest_counted_sample_ns, sample.end_ns);
  std::uint64_t start_ns = std::max({own_start_ns, chart.end_ns, timeline_.header().start_ns});
  // A timer is never quite even.
  if (!chart.open.empty() && start_ns - chart.end_ns <= sample.ns / 2) start_ns = chart.end_ns;
  if (start_ns > chart.end_ns) draw(task, chart);
  if (start_ns >= latest_drawn_ns) return;
  chart.end_ns = sample.ns > 0 ? start_ns + sample.ns : std::max(sample.end_ns, start_ns + 1);
  std::size_t depth = 0;
  const auto extend = [&](const Frame& frame) {
    std::string name = frame_label(frame);
    if (depth < chart.open.size() && chart.bars[chart.open[depth]].name != name) chart.open.resize(depth);
    if (depth == chart.open.size()) {
      chart.open.push_back(chart.bars.size());
      chart.bars.push_back({std::move(name), start_ns, 0});
      ++held_bars_;
    }
    chart.bars[chart.open[depth++]].end_ns = chart.end_ns;
  };
  sample.stack ? for_each_shown_frame(*sample.stack, extend) : extend({.name = std::string(unknown_stack_label)});
  chart.open.resize(depth);
}

void SampleTracks::draw(TaskId task, Chart& chart) {
  for (const Bar& bar : chart.bars)
    sink_.nested(task, &chart.track, {SliceKind::sample, bar.start_ns, bar.end_ns, bar.name});
  held_bars_ -= chart.bars.size();
  chart.bars = {};
  chart.open.clear();
}

void SampleTracks::task_gone(const Task& task) {
  if (auto gone = charts_.extract(task.id)) draw(task.id, gone.mapped());
}

void SampleTracks::end() {
  for (auto& [task, chart] : charts_) draw(task, chart);
}

}  // namespace waitscope
