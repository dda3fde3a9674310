#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/explanation.hpp"
#include "model/field_summary.hpp"
#include "model/finding.hpp"
#include "model/sleep.hpp"
#include "model/snapshot.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// The time for which the processes of one name held a CPU that those of another waited for.
struct Delay {
  std::string victim;
  std::optional<std::string> victim_cgroup;
  std::uint64_t victim_waited_ns = 0;  // for any cause
  Culprit culprit;
};

/// Time in which a CPU ran nothing while a thread that is in scope waited behind another on a different CPU.
struct IdleBesideWaits {
  std::uint64_t wall_ns = 0;    // for how long that was so
  std::uint64_t waited_ns = 0;  // summed over the threads, so it is a part of their waits
};

struct WorstCall : SlowSpan {
  std::optional<Sleep> sleep;  // its longest; null without stacks, or if none was long enough to follow
};

/// All that `report` says about one recording. Names are raw bytes; findings and notes are safe for a terminal.
struct RecordingReport {
  std::string name;             // of the file, without its folder; or "stdin"
  std::string format;           // as its reader names it
  StreamHeader header;          // of the part that was read; `header.facts` decides which figures may be shown
  std::uint64_t offset_ns = 0;  // of that part from the file's start
  std::uint64_t duration_ns = 0;
  std::uint64_t event_count = 0;
  Losses lost;
  std::vector<std::string> notes;  // what the file cannot tell, and what is wrong with it; a sentence each
  Findings findings;               // of stalls, or without reasons of waits; then of calls
  Explanation explanation;         // by the name of the process; empty without reasons

  Snapshot programs;   // waits by process name and cgroup, the keys that outlast a restart
  Snapshot processes;  // waits by process; by thread in a file without pids
  Snapshot threads;    // waits by the name of the thread
  Snapshot calls;      // by syscall
  Snapshot functions;  // by function

  // Longest first. A span starts at `end_ns - ns`, on the clock of `header.start_ns`.
  std::vector<SlowSpan> worst_waits;
  std::vector<WorstCall> worst_calls;  // by the time not asleep, where the file tells
  std::vector<SlowSpan> slowest_functions;

  std::vector<FieldSummary> function_fields;

  std::vector<HoldUp> hold_ups;                     // longest first; only with stacks
  std::size_t hold_up_count = 0;                    // also those past the worst
  std::map<std::string, std::uint64_t> held_up_ns;  // of all of them, by the name of the process

  static constexpr std::size_t max_delays = 10000;
  std::vector<Delay> delays;                         // heaviest first
  std::size_t delay_count = 0;                       // also those past `max_delays`
  std::optional<IdleBesideWaits> idle_beside_waits;  // null without switches, or with one CPU

  /// Whether it has an explanation, which then leads it.
  bool is_explained() const { return header.facts.reasons && header.facts.switches; }
};

}  // namespace waitscope
