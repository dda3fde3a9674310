#include "analysis/waker_chains.hpp"

#include <algorithm>
#include <utility>

#include "analysis/thresholds.hpp"
#include "model/sleep_judge.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_exited_wakers = 256;

}  // namespace

void WakerChains::add(const ThreadState& thread, const Span& ended) {
  if (ended.ns() == 0) return;
  PastSpan past = with_whereabouts(thread.task.id, ended);
  if (ended.is_sleep() && ended.ns() >= threshold::followed_sleep_ns) end_sleep(thread, past);
  threads_[thread.task.id].past.add(std::move(past));
}

void WakerChains::forget(const Task& task) {
  Thread& thread = threads_[task.id];
  thread.exited = std::make_unique<Task>(task);
  thread.call_sleep.reset();
  exited_.push_back(task.id);
  if (exited_.size() <= most_exited_wakers) return;
  threads_.erase(exited_.front());
  exited_.pop_front();
}

const Sleep* WakerChains::sleep_in(const Call& call) const {
  const auto found = threads_.find(call.task.id);
  if (found == threads_.end() || found->second.call_start_ns != call.start_ns) return nullptr;
  return found->second.call_sleep.get();
}

PastSpan WakerChains::with_whereabouts(TaskId id, const Span& span) const {
  PastSpan past{span, {.stack = keep(span.stack)}};
  if (const OpenCall call = timeline_.open_call(id); call.entry != nullptr && span.state != STATE_RUNNING) {
    past.where.call = call.entry->call;
    past.where.on_lock_word = waits_on_lock_word(*call.entry);
  }
  return past;
}

/// A thread that wakes another is running, whatever it seemed to be doing until then.
PastSpan WakerChains::span_of_waker(const WokenBy& waker, std::uint64_t now_ns) const {
  Span open = timeline_.open_span(waker.task, now_ns);
  if (open.is_inherited) {
    open.state = STATE_RUNNING;
  } else if (open.state != STATE_RUNNING && open.start_ns < waker.time_ns) {
    open.state = STATE_UNKNOWN;
  }
  return with_whereabouts(waker.task, open);
}

void WakerChains::end_sleep(const ThreadState& thread, const PastSpan& sleep) {
  const Span& span = sleep.span;
  Thread& known = threads_[thread.task.id];
  const OpenCall call = timeline_.open_call(thread.task.id);
  const bool is_calls_longest = call.entry != nullptr && (!known.call_sleep || known.call_start_ns != call.start_ns ||
                                                          span.ns() > known.call_sleep->ns);
  if (!is_calls_longest && span.waker.kind != Waker::task) return;
  if (!thread.task.in_scope || !timeline_.has_cpu(thread.cpu)) return;

  Sleep followed{thread.task, span.state, span.end_ns, span.ns(), sleep.where, wakers_of(sleep)};
  hold_ups_.consider(followed);
  if (!is_calls_longest) return;
  known.call_sleep = std::make_unique<Sleep>(std::move(followed));
  known.call_start_ns = call.start_ns;
}

/// Each link looks only at the time that all sleeps before it share. A thread that sleeps through that time wakes
/// nobody in it, so two threads that take turns make no circle.
std::vector<WakeLink> WakerChains::wakers_of(const PastSpan& sleep) const {
  std::vector<WakeLink> links;
  std::uint64_t from_ns = 0;
  for (const Span* ended = &sleep.span; links.size() < Sleep::max_wakers;) {
    from_ns = std::max(from_ns, ended->start_ns);
    WakeLink& link = links.emplace_back(WakeLink{.kind = ended->waker.kind, .woke_ns = ended->end_ns});
    if (link.kind != Waker::task) break;
    const TaskId id = ended->waker.task;
    static const Thread without_past;
    const auto found = threads_.find(id);
    const Thread& waker = found != threads_.end() ? found->second : without_past;
    if (!waker.exited && !timeline_.is_live(id)) {
      link.kind = Waker::unknown;
      break;
    }
    const PastSpan open = waker.exited ? PastSpan{} : span_of_waker(ended->waker, ended->end_ns);
    const RecentPast::Excerpt excerpt = waker.past.between(from_ns, ended->end_ns, open);
    link.task = waker.exited ? *waker.exited : timeline_.task(id);
    link.time_ns = excerpt.time_ns;
    link.mostly = excerpt.mostly;
    if (excerpt.longest == nullptr) break;
    link.where = excerpt.longest->where;
    // A waker can be back asleep before the wakeup that it began is done.
    const Span& longest = excerpt.longest->span;
    if (!longest.is_sleep() || excerpt.longest == &open || longest.end_ns > ended->end_ns) break;
    ended = &longest;
  }
  return links;
}

}  // namespace waitscope
