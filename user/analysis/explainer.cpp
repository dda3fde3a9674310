#include "analysis/explainer.hpp"

#include <algorithm>

#include "analysis/findings_problem.hpp"
#include "analysis/why/critical_path.hpp"
#include "analysis/why/verdict.hpp"

namespace waitscope {

class Explainer::State {
 public:
  explicit State(ExplainerOptions wanted) : options(std::move(wanted)) {}

  /// The last count of an interval also takes the spans that reach past its end.
  void count(std::uint64_t until_ns, bool is_last) {
    ledger.prepare();
    for (auto& [id, thread] : ledger.threads()) {
      std::uint64_t end_ns = until_ns;
      if (!is_last) {
        auto next = std::ranges::upper_bound(thread.entries, until_ns, {}, &LedgerEntry::end_ns);
        if (next != thread.entries.begin() && next[-1].is_under_way()) --next;
        end_ns = next != thread.entries.begin() ? next[-1].end_ns : 0;
      }
      thread.counted_until_ns = std::max(thread.counted_until_ns, from_ns);
      books.count(ledger, thread, end_ns, scope, is_last);
    }
  }

  ExplainerOptions options;
  std::uint64_t from_ns = 0;
  Scope scope;
  Ledger ledger;
  StallBooks books{options.by, options.slower_ns};
};

Explainer::Explainer(ExplainerOptions options) : state_(std::make_unique<State>(std::move(options))) {}
Explainer::~Explainer() = default;

void Explainer::begin(std::uint64_t from_ns, const Scope& scope, const FlightIncident& incident) {
  state_->books.incident = incident;
  state_->from_ns = from_ns;
  state_->scope = scope;
}

void Explainer::add(const Task& task, const ReasonSpan& span) {
  if (span.form == ReasonSpan::Form::io) return state_->books.disks.add(span);
  state_->ledger.add(task, span);
  if (!state_->ledger.is_full()) return;
  state_->count(state_->ledger.middle_ns(), false);
  state_->ledger.blur_counted();
}

Explanation Explainer::explain(std::uint64_t end_ns, const Snapshot& waits) {
  state_->count(end_ns, true);
  const StallBooks books = std::exchange(state_->books, {state_->options.by, state_->options.slower_ns});
  Explanation explanation{.by = state_->options.by,
                          .scope = waits.scope,
                          .facts = waits.facts,
                          .end_unix_ns = waits.end_unix_ns,
                          .duration_ns = waits.duration_ns,
                          .lost = waits.lost,
                          .findings = judge_stalls(books, waits, state_->options.slower_ns),
                          .rows = books.rows(),
                          .owners = waits.owners};
  if (follows_command(waits.scope)) {
    explanation.critical_path = find_critical_path(state_->ledger, books.disks, state_->from_ns, end_ns);
  }
  state_->from_ns = end_ns;
  return explanation;
}

}  // namespace waitscope
