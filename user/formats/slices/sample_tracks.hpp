#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "formats/slices/function_tracks.hpp"
#include "model/reason_events.hpp"

namespace waitscope {

/// Draws a profile's samples as a flame chart beside each thread: a slice for each frame, for as long as samples that
/// follow each other share it. So a function's slices add up to its time, with all that it called.
class SampleTracks {
 public:
  SampleTracks(const Timeline& timeline, TrackSink& sink) : timeline_(timeline), sink_(sink) {}

  /// Takes every event. Returns true for a sample.
  bool event(const Event& event);
  void task_gone(const Task& task);
  void end();

 private:
  struct Bar {
    std::string name;
    std::uint64_t start_ns;
    std::uint64_t end_ns;
  };
  struct Chart {
    SideTrack track{SideTrack::Home::thread, "samples"};
    std::uint64_t end_ns = 0;
    std::vector<Bar> bars;          // callers first, as viewers need them
    std::vector<std::size_t> open;  // those that reach the end, outermost first
  };

  void add(TaskId task, const ReasonSpan& sample);
  void draw(TaskId task, Chart& chart);

  const Timeline& timeline_;
  TrackSink& sink_;
  ReasonDecoder decoder_;
  std::map<TaskId, Chart> charts_;
  std::size_t held_bars_ = 0;
};

}  // namespace waitscope
