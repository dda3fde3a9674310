#include "analysis/explainer.hpp"

#include <algorithm>

#include "analysis/findings_problem.hpp"
#include "analysis/why/call_verdict.hpp"
#include "analysis/why/call_words.hpp"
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

  bool judges_calls() const { return !options.inside.targets.empty(); }

  void make_room() {
    const std::uint64_t until_ns = ledger.middle_ns();
    if (!judges_calls()) {
      count(until_ns, false);
      return ledger.blur_counted();
    }
    ledger.prepare();
    calls.count(until_ns);
    ledger.blur_before(until_ns);
  }

  void explain_calls(std::uint64_t end_ns, const Snapshot& waits, Explanation& explanation) {
    ledger.prepare();
    std::vector<FunctionAccount> accounts = calls.close(options.inside, end_ns);
    explanation.findings = judge_calls(books, accounts, calls.hidden, options.inside, waits, options.slower_ns);
    explanation.rows = books.rows();
    std::vector<JudgedCalls>& judged = explanation.calls.emplace();
    for (FunctionAccount& account : accounts) {
      account.calls.sentences = slowest_calls_sentences(account.calls, waits.owners);
      judged.push_back(std::move(account.calls));
    }
  }

  ExplainerOptions options;
  std::uint64_t from_ns = 0;
  Scope scope;
  Ledger ledger;
  StallBooks books{options.by, options.slower_ns};
  CallBooks calls{ledger, books};
};

Explainer::Explainer(ExplainerOptions options) : state_(std::make_unique<State>(std::move(options))) {}
Explainer::~Explainer() = default;

void Explainer::begin(std::uint64_t from_ns, const Scope& scope, const FlightIncident& incident) {
  state_->books.incident = incident;
  state_->from_ns = state_->calls.from_ns = from_ns;
  state_->scope = scope;
}

void Explainer::add(const Task& task, const ReasonSpan& span) {
  if (span.form == ReasonSpan::Form::io) return state_->books.disks.add(span);
  state_->ledger.add(task, span);
  if (state_->ledger.is_full()) state_->make_room();
}

void Explainer::add(const Task& task, const FunctionCall& call, std::uint64_t told_ns) {
  state_->calls.add(task, call, told_ns);
  if (!state_->calls.is_full()) return;
  state_->ledger.prepare();
  state_->calls.count(0);
}

Explanation Explainer::explain(std::uint64_t end_ns, const Snapshot& waits) {
  Explanation explanation{.by = state_->options.by,
                          .scope = waits.scope,
                          .facts = waits.facts,
                          .end_unix_ns = waits.end_unix_ns,
                          .duration_ns = waits.duration_ns,
                          .lost = waits.lost,
                          .owners = waits.owners};
  if (state_->judges_calls()) {
    state_->explain_calls(end_ns, waits, explanation);
    return explanation;
  }
  state_->count(end_ns, true);
  const StallBooks books = std::exchange(state_->books, {state_->options.by, state_->options.slower_ns});
  explanation.findings = judge_stalls(books, waits, state_->options.slower_ns);
  explanation.rows = books.rows();
  if (follows_command(waits.scope)) {
    explanation.critical_path = find_critical_path(state_->ledger, books.disks, state_->from_ns, end_ns);
  }
  state_->from_ns = end_ns;
  return explanation;
}

}  // namespace waitscope
