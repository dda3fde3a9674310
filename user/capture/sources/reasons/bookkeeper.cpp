#include "capture/sources/reasons/bookkeeper.hpp"

#include <fmt/core.h>

#include <atomic>

#include "base/units.hpp"
#include "capture/stack_resolver.hpp"
#include "model/comm.hpp"

namespace waitscope {
namespace {

using SpanForm = ReasonSpan::Form;

constexpr std::size_t most_held_back = 4096;
constexpr std::size_t most_held_back_sparingly = 1024;
constexpr std::uint32_t most_followed_hops = 8;
constexpr std::uint64_t followed_for_ns = 60'000'000'000;
constexpr std::uint64_t longest_unread_ns = 30'000'000'000;
constexpr std::uint64_t exited_mark = UINT64_MAX;

std::pair<Reason, thread_state> meaning_of_slot(std::size_t slot) {
  if (slot < CAUSE_COUNT) return {static_cast<Reason>(slot), STATE_WAITING};
  if (slot == BRIEF_UNKNOWN) return {Reason::unexplained, STATE_UNKNOWN};
  if (slot < FIRST_SLEEP_SLOT) return {slot == BRIEF_STEAL ? Reason::steal : Reason::running, STATE_RUNNING};
  const std::size_t reason = REASON_NO_WORK - (slot - FIRST_SLEEP_SLOT) / 2;
  return {reason < REASON_LOCK ? Reason::unexplained : static_cast<Reason>(reason),
          (slot - FIRST_SLEEP_SLOT) % 2 == 0 ? STATE_ASLEEP : STATE_BLOCKED};
}

}  // namespace

Bookkeeper::Bookkeeper(Session& session)
    : sleeps(session),
      session_(session),
      encoder_([&](std::string name, const auto& fields) { return session.declare(std::move(name), fields); }) {}

void Bookkeeper::send(TaskId task, ReasonSpan& span) {
  const std::uint64_t now_ns = session_.stream.time_ns();
  span.end_ns = std::min(span.end_ns, now_ns);
  span.start_ns = std::min(span.start_ns, span.end_ns);
  session_.stream.send(span.cpu, task, encoder_.encode(span, now_ns), span.stack.get());
}

void Bookkeeper::add(Account account, bool tells_all) {
  if (account.record.identity.in_scope || followed_.contains(account.record.identity.pid)) {
    return tell(account, tells_all);
  }
  // It has left the scope, and what was last told of it as under way has ended.
  if (books_.contains(account.record.identity.id)) {
    tell(account, false);
    if (!account.has(ACCOUNT_EXIT)) books_.erase(account.record.identity.id);
    return;
  }
  if (account.has(ACCOUNT_EXIT) && !session_.options.record_sched) {
    session_.stream.send(no_cpu, account.record.identity.id, Gap{false, false, true});
  }
  if (held_back_.size() >= (is_sparing_ ? most_held_back_sparingly : most_held_back)) held_back_.pop_front();
  held_back_.push_back(std::move(account));
}

void Bookkeeper::tell_span(const Account& account, ThreadBook& book, ReasonSpan& span) {
  span.start_ns = std::max(span.start_ns, book.told_until_ns);
  if (span.end_ns <= span.start_ns) return;
  span.ns = span.end_ns - span.start_ns;
  span.cpu = account.record.header.cpu;
  send(account.record.identity.id, span);
  if (span.form != SpanForm::under_way) book.told_until_ns = span.end_ns;
}

void Bookkeeper::tell_briefs(const Account& account, ThreadBook& book) {
  const account_record& record = account.record;
  const std::uint64_t since_ns = briefs_since_ns(record);
  if (std::exchange(book.briefs_since_ns, since_ns) != since_ns) book.told.reset();
  ReasonSpan span{.form = SpanForm::brief,
                  .start_ns = std::max(since_ns, book.told_until_ns),
                  .end_ns = record.start_ns,
                  .cpu = record.header.cpu};
  if (span.end_ns <= span.start_ns) return;
  std::uint64_t room_ns = span.end_ns - span.start_ns;
  // A visit reads the sums while the thread runs on, so they may hold a span too many.
  for (std::size_t slot = 0; slot < BRIEF_SLOTS; ++slot) {
    const std::uint64_t sum = record.briefs.sums[slot] - (book.told ? (*book.told)[slot] : 0);
    span.ns = std::min<std::uint64_t>(sum & BRIEF_NS_MASK, room_ns);
    if (span.ns == 0 || static_cast<std::int64_t>(sum) < 0) continue;
    room_ns -= span.ns;
    span.count = std::max<std::uint64_t>(sum >> BRIEF_NS_BITS, 1);
    std::tie(span.reason, span.state) = meaning_of_slot(slot);
    send(record.identity.id, span);
  }
  book.told_until_ns = span.end_ns;
  if (account.has(ACCOUNT_OPEN)) book.told = std::make_unique<BriefSums>(std::to_array(record.briefs.sums));
}

void Bookkeeper::tell_sleep(const Account& account, ThreadBook& book, bool tells_all) {
  const account_record& record = account.record;
  if (book.open_since_ns != record.start_ns) book.open.reset();
  // Finding a lock's holder can take a search of /proc, and a standby may wait for months.
  const bool is_fresh =
      is_sparing_ && account.still_sleeps() && book.open && book.open->reason == Reason::lock &&
      record.header.time_ns < book.read_at_ns + std::min<std::uint64_t>(record.sleep.ns / 4, longest_unread_ns);
  if (!is_fresh) book.read_at_ns = record.header.time_ns;
  ReasonSpan span = is_fresh                              ? *book.open
                    : record.sleep.state == STATE_UNKNOWN ? ReasonSpan{}
                                                          : sleeps.read(account, book.open.get());
  span.form = account.still_sleeps() ? SpanForm::under_way : SpanForm::whole;
  span.state = static_cast<thread_state>(record.sleep.state);
  span.start_ns = record.start_ns;
  span.end_ns = record.start_ns + record.sleep.ns;
  span.is_inherited = account.has(ACCOUNT_INHERITED);
  span.is_retry = span.reason == Reason::peer && account.asked_after_ns() < 0;
  const std::uint64_t stalled_ns = book.timed_out_ns + record.sleep.ns;
  if (!account.still_sleeps()) book.timed_out_ns = is_stall(span.reason) && span.behind.ran_ns == 0 ? stalled_ns : 0;
  if (!is_sparing_ || span.is_retry || stalled_ns >= session_.options.long_stall_ns)
    note_behind(record.identity.pid, span, record.is_in_call);
  const bool matters = is_stall(span.reason) || span.on.kind == unsure_reply_kind;
  if (account.still_sleeps() && !matters && !tells_all && !book.open) return;

  tell_briefs(account, book);
  // A sleep changes its reason when another thread sends a request for it, or when it is frozen in place.
  ReasonSpan before = book.open ? *book.open : ReasonSpan{.reason = Reason::no_work, .state = span.state};
  if (before.reason != span.reason && book.open) {
    before.end_ns = span.end_ns;
  } else if (!book.open && span.reason == Reason::peer && account.asked_after_ns() > 0) {
    before.end_ns = std::min<std::uint64_t>(record.look.asked_ns, span.end_ns);
  } else if (!book.open && record.look.kind == SLEEP_FROZEN &&
             static_cast<Reason>(record.counted_reason) != Reason::stopped) {
    before.end_ns = last_visit_ns_;
  } else {
    before.end_ns = 0;
  }
  before.form = SpanForm::whole;
  before.start_ns = span.start_ns;
  tell_span(account, book, before);
  tell_span(account, book, span);
  book.open_since_ns = record.start_ns;
  book.open = account.still_sleeps() && matters ? std::make_unique<ReasonSpan>(std::move(span)) : nullptr;
  if (is_sparing_ && book.open && account.has(ACCOUNT_SETTLED)) settled_.insert(record.identity.id);
}

void Bookkeeper::tell_last(const Account& account, ThreadBook& book) {
  const account_record& record = account.record;
  ReasonSpan span{.form = account.has(ACCOUNT_OPEN) ? SpanForm::under_way : SpanForm::whole,
                  .state = static_cast<thread_state>(record.last.state),
                  .start_ns = record.start_ns + record.sleep.ns};
  span.end_ns = span.start_ns + record.last.ns;
  if (span.state == STATE_RUNNING) {
    span.reason = Reason::running;
    // The probes will add it to their sums, which a sparing run takes as they are.
    if (record.stolen_ns > 0 && !is_sparing_) {
      ReasonSpan stolen{.reason = Reason::steal, .state = STATE_RUNNING, .start_ns = span.start_ns};
      stolen.form = SpanForm::brief;
      stolen.end_ns = stolen.start_ns + std::min(record.stolen_ns, record.last.ns);
      tell_span(account, book, stolen);
    }
  } else if (span.state == STATE_WAITING) {
    span.reason = static_cast<Reason>(record.cause % CAUSE_COUNT);
    span.on.kind = fmt::format("CPU {}", record.header.cpu);
    if (span.reason == Reason::throttled && record.limit.cgroup != 0) {
      const Limit limit = session_.namer.limit(record.limit);
      span.on = {"CPU quota", limit.cgroup, "", quota_text(limit), limit.file};
    } else if (cause_has_culprit(record.cause)) {
      span.behind = {.pid = record.culprit.pid,
                     .comm = comm_text(record.culprit.comm),
                     .cgroup = session_.namer.cgroup_path(record.culprit.cgroup)};
    }
  }
  tell_span(account, book, span);
}

void Bookkeeper::tell(const Account& account, bool tells_all) {
  const account_record& record = account.record;
  const TaskId id = record.identity.id;
  const auto [entry, is_new] = books_.try_emplace(id);
  ThreadBook& book = entry->second;
  if (account.has(ACCOUNT_OPEN)) {
    // A record may have overtaken the visit.
    if (book.told_until_ns == exited_mark || briefs_since_ns(record) < book.briefs_since_ns) return;
    if (account.still_sleeps() && record.start_ns + record.sleep.ns < book.told_until_ns) return;
    if (is_new) session_.stream.introduce(record.identity);
    const bool is_starved = record.last.state == STATE_WAITING && record.last.ns >= TOLD_AT_LATEST_NS;
    if (!account.still_sleeps() && !is_starved && !tells_all) return;
  }
  if (record.start_ns != book.open_since_ns || record.sleep.ns > 0) settled_.erase(id);
  if (account.has(ACCOUNT_BIRTH) && record.waker.who.tid != 0) {
    ReasonSpan birth{.form = SpanForm::birth,
                     .start_ns = record.start_ns,
                     .end_ns = record.start_ns,
                     .behind = {record.waker.who.pid, record.waker.who.tid}};
    send(id, birth);
  }
  record.sleep.ns > 0 ? tell_sleep(account, book, tells_all) : tell_briefs(account, book);
  if (record.last.ns > 0) tell_last(account, book);
  if (!account.has(ACCOUNT_EXIT)) return;
  book = {.told_until_ns = exited_mark};
  exited_.push_back(id);
  // Its pid may go to a bystander.
  if (const auto entry = followed_.find(record.identity.tid); entry != followed_.end()) entry->second.named_ns = 0;
  if (!session_.options.record_sched) session_.stream.send(no_cpu, id, Gap{false, false, true});
}

void Bookkeeper::note_behind(std::int32_t pid, const ReasonSpan& span, bool is_in_call) {
  if (span.behind.pid <= 0 || span.behind.pid >= first_outside_tid) return;
  const auto victim = followed_.find(pid);
  const bool leads_on = span.reason == Reason::lock || span.reason == Reason::peer ||
                        span.reason == Reason::backpressure || span.on.kind == unsure_reply_kind ||
                        span.on.kind == "ptrace" || (span.reason == Reason::child && victim != followed_.end()) ||
                        (is_in_call && (span.reason == Reason::child || span.reason == Reason::no_work));
  const std::uint32_t hops = victim != followed_.end() ? victim->second.hops + 1 : 1;
  if (!leads_on || hops > most_followed_hops) return;
  if (const auto known = followed_.find(span.behind.pid); known != followed_.end()) {
    if (known->second.named_ns != 0) known->second = {std::min(known->second.hops, hops), span.end_ns};
  } else {
    to_follow_.try_emplace(span.behind.pid, hops);
  }
}

bool Bookkeeper::follow_more() {
  probes_bpf& object = session_.probes.object();
  const int map = bpf_map__fd(object.maps.followed);
  const std::uint64_t now_ns = session_.stream.time_ns();
  bool has_new = false;
  while (!to_follow_.empty()) {
    for (const auto& [pid, hops] : std::exchange(to_follow_, {})) {
      const std::uint8_t present = 1;
      if (bpf_map_update_elem(map, &pid, &present, BPF_ANY) != 0) continue;
      followed_[pid] = {hops, now_ns};
      has_new = true;
    }
    const auto is_free = [&](const Account& account) { return followed_.contains(account.record.identity.pid); };
    std::vector<Account> released;
    std::ranges::copy_if(held_back_, std::back_inserter(released), is_free);
    std::erase_if(held_back_, is_free);
    // The stream has already seen the end of some.
    std::set<TaskId> ended;
    for (const Account& account : released) {
      if (account.has(ACCOUNT_EXIT) && ended.insert(account.record.identity.id).second) {
        session_.stream.introduce(account.record.identity);
      }
    }
    for (const Account& account : released) tell(account, false);
    for (const TaskId id : ended) {
      if (session_.options.record_sched) session_.stream.send(no_cpu, id, Gap{false, false, true});
    }
  }
  const std::size_t dropped = std::erase_if(followed_, [&](const auto& entry) {
    const bool is_over = entry.second.named_ns == 0 || entry.second.named_ns + followed_for_ns < now_ns;
    return is_over && bpf_map_delete_elem(map, &entry.first) == 0;
  });
  if (has_new || dropped > 0) ++std::atomic_ref(object.bss->control.follow_generation);
  return has_new;
}

void Bookkeeper::end_visit(std::uint64_t began_ns) {
  last_visit_ns_ = began_ns;
  for (const TaskId id : std::exchange(exited_, {})) books_.erase(id);
  std::erase_if(settled_, [&](TaskId id) { return !books_.contains(id) || !books_.at(id).open; });
  for (const TaskId id : settled_) {
    const ThreadBook& book = books_.at(id);
    ReasonSpan& span = *book.open;
    span.end_ns = std::max(span.end_ns, began_ns);
    span.ns = span.end_ns - span.start_ns;
    send(id, span);
  }
}

void Bookkeeper::keep_only(const std::vector<TaskId>& live) {
  std::erase_if(books_, [&](const auto& book) { return !std::ranges::binary_search(live, book.first); });
}

}  // namespace waitscope
