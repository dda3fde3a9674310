#include "model/blind_spots.hpp"

namespace waitscope {
namespace {

constexpr const char* lacks_durations = "this source has no durations, so only counts hold (strace needs -T)";

std::string lacks_wakeups(bool of_waits, bool of_calls) {
  std::string text = "this source has no wakeups, so ";
  if (of_waits) text += "wakeup latency is missing: only waits after preemption are seen";
  if (of_waits && of_calls) text += ", and ";
  if (of_calls) text += "it cannot tell a slow call from a sleep";
  return text + "; record sched_wakeup too";
}

std::vector<std::string> blind_spots_of(const Facts& facts, bool of_waits, bool of_calls) {
  std::vector<std::string> notes;
  const auto note_if = [&](bool applies, const char* text) {
    if (applies) notes.push_back(std::string("this source ") + text);
  };
  if (!facts.times) notes.emplace_back(lacks_durations);
  if (facts.switches && !facts.sees_sleeps()) notes.push_back(lacks_wakeups(of_waits, of_calls));
  if (of_waits && facts.switches) {
    note_if(!facts.wakeups && facts.wakings, "has no sched_wakeup, so waits start a little early, at sched_waking");
    note_if(!facts.throttling, "knows nothing of quotas: a wait on an idle CPU may be throttling");
    note_if(!facts.pids, "does not tell processes apart, so a thread's own process can be among its culprits");
    note_if(!facts.cgroups, "has no cgroups");
  }
  note_if(of_calls && facts.times && !facts.switches,
          "has no scheduler events, so it cannot tell a slow call from a sleep");
  return notes;
}

}  // namespace

std::vector<std::string> blind_spots(const Facts& facts, const TableKind* kind) {
  if (kind->has_functions) {
    if (facts.reasons) return {};
    return {"this source has no reasons, so time off the CPU goes only by its state"};
  }
  return blind_spots_of(facts, kind->has_causes, kind->has_calls);
}

std::vector<std::string> blind_spots(const Facts& facts) {
  std::vector<std::string> notes = blind_spots_of(facts, true, facts.calls);
  if (!facts.calls) notes.emplace_back("this source has no syscalls");
  return notes;
}

std::optional<std::string> curable_blind_spot(const Facts& facts) {
  if (!facts.times) return lacks_durations;
  if (facts.switches && !facts.sees_sleeps()) return lacks_wakeups(true, facts.calls);
  return std::nullopt;
}

}  // namespace waitscope
