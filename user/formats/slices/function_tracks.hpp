#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "formats/slices/nesting.hpp"
#include "formats/slices/slice.hpp"
#include "model/function_events.hpp"

namespace waitscope {

/// What a viewer's writer does with calls of functions. A side track belongs to the task, its process or the machine.
struct TrackSink {
  virtual ~TrackSink() = default;
  /// With no side track, it goes on the thread's own.
  virtual void nested(TaskId task, SideTrack* side, const ShownSlice& slice) = 0;
  virtual void counter(TaskId task, SideTrack& side, std::uint64_t time_ns, double value) = 0;
};

/// Turns calls of functions into slices that nest, and their fields into counters.
class FunctionTracks {
 public:
  static constexpr std::size_t max_counters = 1024;
  static constexpr std::size_t objects_per_field = 16;  // the others share a counter

  FunctionTracks(const Timeline& timeline, TrackSink& sink, std::optional<std::uint64_t> slower_ns)
      : timeline_(timeline), sink_(sink), slower_ns_(slower_ns) {}

  /// Takes every event. Returns true for a call of a function, and for a marker that such a call stands for.
  bool event(const Event& event);
  /// Something else is drawn on the thread's own track.
  void occupy(TaskId task, std::uint64_t start_ns, std::uint64_t end_ns);
  void task_gone(const Task& task);
  void end(std::uint64_t end_ns);
  std::vector<std::string> notes() const;

 private:
  struct Thread {
    std::int32_t tid = 0;
    std::optional<std::uint64_t> in_syscall_since_ns;
    Nesting own;
    TrackPool overlapping{SideTrack::Home::thread, "calls", 1};
  };
  using Counters = std::map<std::uint64_t, SideTrack>;  // by object; 0 for the rest
  /// A process, or the machine.
  struct Group {
    TrackPool strands;
    TrackPool async;
    std::map<std::string, Counters, std::less<>> counters;  // by name
  };
  struct Told {
    TaskId task;
    std::uint32_t cpu;
    FunctionCall call;
  };

  Group& group_of(TaskId task);
  void show(TaskId task, std::uint32_t cpu, const FunctionCall& call);
  void show_under_way(std::uint64_t until_ns);
  void count(TaskId task, const FunctionCall& call, const CallField& field);

  const Timeline& timeline_;
  TrackSink& sink_;
  std::optional<std::uint64_t> slower_ns_;
  FunctionDecoder decoder_;
  FieldReader reader_;
  SliceMaker slices_;
  std::unordered_map<TaskId, Thread> threads_;
  std::unordered_map<std::int32_t, Group> groups_;                // by pid; 0 for the machine
  std::multimap<std::uint64_t, Told, std::greater<>> under_way_;  // by start, as they come in any order
  std::string counter_name_;
  std::size_t counter_count_ = 0;
  std::uint64_t uncounted_values_ = 0;
  std::uint64_t crowded_calls_ = 0;
};

}  // namespace waitscope
