#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "formats/import/held_events.hpp"
#include "formats/import/importer.hpp"

namespace waitscope::import {

/// A pid and the name of that process, by thread.
using SettledProcesses = std::unordered_map<TaskId, std::pair<std::int32_t, std::string>>;

/// Makes an imported stream keep a sink's rules: a true header first, times that never fall, and every loss counted.
class StreamGate {
 public:
  StreamGate(EventSink& sink, Preamble preamble);

  /// Moves on to the time of an event. False if it has to be left out, which is counted.
  bool advance(std::uint64_t time_ns) {
    if (time_ns - now_ns_ > max_step_forward_ns || needs_care_) [[unlikely]] {
      return advance_with_care(time_ns);
    }
    now_ns_ = time_ns;
    return true;
  }

  /// Whether `advance` would take it.
  bool accepts(std::uint64_t time_ns) const;

  /// Counts an event whose time is out of order.
  void leave_out();

  template <typename What>
  void send(std::uint32_t cpu, TaskId task, const What& what, bool synthetic = false, const Stack* stack = nullptr) {
    const Event event{now_ns_, cpu, task, what, synthetic, stack};
    held_ ? hold(event) : sink_.event(event);
  }

  /// The events have shown that the source has this fact.
  void learn(bool Facts::* fact) {
    if (!preamble_.has_facts && !(preamble_.header.facts.*fact)) add_fact(fact);
  }

  /// Only a thread's own events tell its process, and those come after its first wait. So events are held back from a
  /// thread's first mention until `settle_process`, within a limit, and then get the process from the start.
  void await_process(TaskId id);
  void settle_process(const Task& task);

  void lose(LossReason reason, std::uint64_t count, std::uint32_t cpu);
  /// As `lose`, but just before the next event, and with a gap for every task.
  void lose_track(LossReason reason, std::uint64_t count, std::uint32_t cpu);

  const Preamble& preamble() const { return preamble_; }
  bool has_started() const { return has_started_; }
  std::vector<std::string> finish();

 private:
  struct Pending {
    Loss loss;
    std::uint32_t cpu;
  };

  bool advance_with_care(std::uint64_t time_ns);
  void start(std::uint64_t time_ns);
  void send_pending();
  void add_fact(bool Facts::* fact);
  void hold(const Event& event);
  void release();
  std::vector<std::string> notes() const;

  EventSink& sink_;
  Preamble preamble_;
  std::unique_ptr<HeldEvents> held_;  // until the facts and the awaited processes are known
  std::uint64_t held_count_ = 0;
  std::unordered_set<TaskId> awaited_;
  SettledProcesses settled_;
  bool has_begun_ = false;  // the sink has its header
  std::uint64_t now_ns_ = 0;
  bool has_started_ = false;
  bool needs_care_ = true;
  std::vector<Pending> pending_;
  Losses lost_;
  std::uint64_t moved_count_ = 0;
  std::uint64_t untimely_count_ = 0;
};

}  // namespace waitscope::import
