#pragma once

#include <cstdint>
#include <memory>

#include "model/explanation.hpp"
#include "model/function_query.hpp"
#include "model/snapshot.hpp"
#include "model/stream.hpp"

namespace waitscope {

struct ExplainerOptions {
  Grouping by{{GroupKey::comm}};
  std::uint64_t slower_ns = 0;  // only stalls that are longer are listed and judged
  FunctionQuery inside;         // with targets, only the time in the calls that are added is judged, and only once
};

/// How the waits for a CPU must be grouped that Explainer::explain takes.
inline Grouping grouping_for_explainer() {
  return {.keys = {GroupKey::comm, GroupKey::cgroup}, .names_programs = true};
}

/// Adds up the reasons of threads' time, follows each stall along its chain, and judges. Its memory is bounded.
class Explainer {
 public:
  explicit Explainer(ExplainerOptions options);
  ~Explainer();

  /// Only time from `from_ns` on counts, and only on the CPUs of the scope. An incident gets the first finding.
  void begin(std::uint64_t from_ns, const Scope& scope = {}, const FlightIncident& incident = {});
  /// Any thread's, in scope or not.
  void add(const Task& task, const ReasonSpan& span);
  /// One of those that `inside` names, in scope. Calls come as they end, or at `told_ns` turn out to have.
  void add(const Task& task, const FunctionCall& call, std::uint64_t told_ns);
  /// Judges the time since `begin` or the last call, up to `end_ns`. Spans up to then have been added, also those under
  /// way. `waits` covers the same time, and gives the scope, the facts and the losses too.
  Explanation explain(std::uint64_t end_ns, const Snapshot& waits);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
