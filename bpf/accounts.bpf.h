// Giving each span of a thread its reason, and telling the loader.
//
// A look at a sleep, with its stack, takes a microsecond or two, and so does a record. So each CPU has a budget for
// them, and so has each place where a thread sleeps. A sleep beyond those has the reason and stack of the last one
// there. If it turns out long, it gets a look as it ends.
//
// An endless run has a whole machine in scope, and a hundredth of a CPU for the loader. It tells sparingly: long spans
// that are not idle, and a few of the short stalls. A thread that it does not tell of has had no work.
#pragma once

#include "bpf/looks.bpf.h"
#include "bpf/stacks.bpf.h"
#include "bpf/time_away.bpf.h"
#include "bpf/waits.bpf.h"

#define LOOK_EVERY_NS 4000000ULL
#define LOOKS_AT_ONCE 16
#define LONGEST_UNTOLD_NS 1000000000ULL
#define STALE_LOOK_NS 2000000000ULL
#define EFFORT_EVERY_NS 400000ULL
#define EFFORTS_AT_ONCE 48
#define SPARE_EFFORTS_AT_ONCE 8
#define SPARING_RECORDS_AT_ONCE 8
#define SPARING_UNTOLD_NS 60000000000ULL
#define YOUNG_PROCESS_NS 1000000000ULL

struct sleep_site {
  __u64 key;
  __u64 stack;
  __u64 paid_until_ns;
  __u32 reason;
  __u16 hears_unix;
  __u16 may_be_stall;
};
ARRAY_MAP(sleep_sites, struct sleep_site, 0, ON_DEMAND);
/// The processes outside the scope that the loader has found behind a stall, by pid.
HASH_MAP(followed, __s32, __u8, 0, ON_DEMAND);
/// Reasons that the loader knows better, by a stack's id or a look's object; REASON_COUNT where it does not.
SIZED_MAP(taught_reasons, BPF_MAP_TYPE_LRU_HASH, __u64, __u8, 0, ON_DEMAND);

RULE bool is_followed(struct thread* thread) {
  struct reason_notes* notes = &thread->reasons;
  const __u32 generation = READ_ONCE(control.follow_generation);
  if (UNLIKELY(notes->follow_generation != generation)) {
    notes->follow_generation = generation;
    const __s32 pid = thread->identity.pid;
    notes->is_followed = bpf_map_lookup_elem(&followed, &pid) != 0;
  }
  return thread->identity.in_scope || notes->is_followed;
}

RULE bool is_sparing(void) { return reason_settings.long_ns != 0; }

/// Takes from a budget, if there is any left.
RULE bool take_effort(__u64* paid_until_ns, __u64 now_ns, __u64 every_ns, __u64 at_once) {
  const __u64 owed_ns = elapsed_ns(now_ns, *paid_until_ns);
  if (owed_ns >= at_once * every_ns) return false;
  *paid_until_ns = now_ns + owed_ns + every_ns;
  return true;
}

/// Takes from this CPU's, unless that many efforts are yet to be paid off.
RULE bool can_afford_within(__u64 now_ns, __u64 at_once) {
  struct cpu_state* state = state_of_cpu(bpf_get_smp_processor_id());
  return state && take_effort(&state->effort_until_ns, now_ns, EFFORT_EVERY_NS, at_once);
}

RULE bool can_afford(__u64 now_ns) { return can_afford_within(now_ns, EFFORTS_AT_ONCE); }

/// Inside a call that will be told, any sleep is a delay, and whoever ends it is behind it.
RULE bool is_in_told_call(const struct thread* thread) {
  return settings.times_functions && function_settings.tells && thread->functions.open;
}

/// When sparing. A look costs only this CPU, but all records go to one loader.
RULE bool can_afford_record(__u64 now_ns) {
  struct reason_draft* draft = reason_draft_at(bpf_get_smp_processor_id() + 1);
  return draft &&
         take_effort(&draft->records_until_ns, now_ns, reason_settings.record_every_ns, SPARING_RECORDS_AT_ONCE);
}

RULE void add_brief(struct thread* thread, __u64 slot, __u64 ns) {
  // No time makes no span. A branch here would double the verifier's work at each use.
  __u64 negated = -ns;
  OPAQUE(negated);
  thread->reasons.briefs.sums[slot % BRIEF_SLOTS] += ns + (negated >> 63 << BRIEF_NS_BITS);
}

RULE void add_brief_sleep(struct thread* thread, struct span sleep) {
  add_brief(thread, sleep.state == STATE_UNKNOWN ? BRIEF_UNKNOWN : sleep_slot(thread->reasons.reason, sleep.state),
            sleep.ns);
}

/// Starts a record of the thread's short spans, which end at `start_ns`.
CHECKED_ONCE int begin_account(struct account_record* account, struct thread* thread, __u64 start_ns) {
  if (!account || !thread) return 0;
  const struct reason_notes* notes = &thread->reasons;
  bpf_probe_read_kernel(account, sizeof(*account), &blank_entry);
  bpf_probe_read_kernel(&account->briefs, sizeof(account->briefs), &notes->briefs);
  account->identity = thread->identity;
  account->start_ns = start_ns;
  account->flags = (is_followed(thread) ? ACCOUNT_FOLLOWED : 0) | (notes->is_seen ? 0 : ACCOUNT_INHERITED) |
                   (notes->has_look ? ACCOUNT_HAS_LOOK : 0);
  account->stack = notes->stack;
  account->counted_reason = notes->reason;
  account->is_in_call = is_in_told_call(thread);
  if (notes->has_look) account->look = notes->look;
  account->waker = notes->waker;
  account->disk = notes->disk;
  account->udp = notes->udp;
  return 0;
}

/// Returns whether it was sent, and then the thread's next short spans start at `next_ns`.
CHECKED_ONCE int send_account(struct reason_draft* draft, struct thread* thread, __u64 file_bytes, __u64 next_ns) {
  struct outlet outlet;
  if (!draft || !thread || !open_outlet(&outlet)) return 0;
  draft->account.header.task = thread->identity.id;
  const bool is_needed =
      (draft->account.flags & ACCOUNT_EXIT) ||
      (is_sparing() && reason_is_stall(thread->reasons.reason) && draft->account.sleep.ns >= reason_settings.long_ns);
  if (!announce(thread) ||
      !send_copy(&outlet, &draft->account.header, RECORD_ACCOUNT, sizeof(draft->account) + file_bytes,
                 sizeof(draft->account) + sizeof(draft->file), is_needed ? COPY_NEEDED : COPY_USUAL)) {
    // Any other leaves its time to the next.
    if (is_needed) count_loss(LOSS_RING_FULL);
    return 0;
  }
  bpf_probe_read_kernel(&thread->reasons.briefs, sizeof(thread->reasons.briefs), &blank_entry);
  thread->reasons.briefs.since_ns = next_ns;
  return 1;
}

/// It comes before the record of the thread's last switch, after which no event may name it.
CHECKED_ONCE int tell_exit(struct thread* thread) {
  struct reason_draft* draft = reason_draft_at(bpf_get_smp_processor_id() + 1);
  if (!draft || !thread) return 0;
  const __u64 now_ns = bpf_ktime_get_ns();
  add_brief(thread, BRIEF_RUNNING, elapsed_ns(thread->clock.since_ns, now_ns));
  begin_account(&draft->account, thread, now_ns);
  draft->account.flags |= ACCOUNT_EXIT;
  draft->account.look.file = 0;
  return send_account(draft, thread, 0, now_ns);
}

RULE void recall_reason(struct reason_notes* notes, bool lacks_frames) {
  const __u8* taught = bpf_map_lookup_elem(&taught_reasons, &notes->stack);
  if ((!taught || *taught >= REASON_COUNT) && notes->look.object) {
    const __u8* of_object = bpf_map_lookup_elem(&taught_reasons, &notes->look.object);
    if (of_object) taught = of_object;
  }
  const bool has_frames_to_tell = notes->stack || (lacks_frames && notes->look.reason == REASON_NO_WORK);
  notes->may_be_stall = (has_frames_to_tell && !taught && !notes->look.file) || notes->look.may_ask ||
                        notes->look.kind == SLEEP_MAYBE_REPLY;
  notes->reason = taught && *taught < REASON_COUNT ? *taught : notes->look.reason;
}

/// Whether events were missed after the start of a sleep, though none of the thread's own switches off a CPU.
RULE bool has_cut_sleep(const struct thread* thread) {
  return thread->clock.slept_ns || clock_is_sleeping(&thread->clock);
}

/// If its wakeup was missed too, the sleep is taken to last until the thread got a CPU. Returns the time that was told.
CHECKED_ONCE __u64 tell_cut_sleep(struct thread* thread, __u64 address, __u64 now_ns) {
  struct reason_draft* draft = reason_draft_at(bpf_get_smp_processor_id() + 1);
  if (!draft || !thread) return 0;
  struct task_struct* task = (struct task_struct*)address;
  const struct thread_clock* clock = &thread->clock;
  begin_account(&draft->account, thread, clock->since_ns - clock->slept_ns);
  struct span* sleep = &draft->account.sleep;
  *sleep = (struct span){clock->slept_ns, clock->slept_state, 0};
  if (!clock->slept_ns) {
    if (address == bpf_get_current_task()) {
      now_ns -= BPF_CORE_READ(task, se.sum_exec_runtime) - BPF_CORE_READ(task, se.prev_sum_exec_runtime);
    }
    *sleep = (struct span){elapsed_ns(clock->since_ns, now_ns), clock->state, 0};
  }
  draft->account.flags |= ACCOUNT_CUT;
  const __u64 file_bytes = (__u32)draft_obstacle(draft, address);
  return sleep->ns && send_account(draft, thread, file_bytes, draft->account.start_ns + sleep->ns) ? sleep->ns : 0;
}

RULE __u64 site_key(struct task_struct* task, struct thread* thread, __u32 prev_state) {
  const struct pt_regs* registers = (const struct pt_regs*)bpf_task_pt_regs(task);
  const __u64 generation = (__u64)READ_ONCE(control.stack_generation) << 16 | prev_state << 1 | is_followed(thread);
  const __u64 place = mix(mix(thread->identity.id ^ generation << 32, user_pc(registers)), registers->sp);
  return mix(place, first_call_arg(registers) + ((__u64)call_number(registers) << 48));
}

/// Most processes live for a moment, and to read their programs would cost more than all else does.
RULE bool deserves_frames(struct task_struct* task, struct thread* thread) {
  if (!is_followed(thread)) return false;
  return !is_sparing() || reason_is_stall(thread->reasons.look.reason) ||
         thread->clock.since_ns - BPF_CORE_READ(task, group_leader, start_time) >= YOUNG_PROCESS_NS;
}

RULE void find_reason_of_sleep(__u64* context, struct task_struct* task, struct thread* thread, __u32 prev_state) {
  struct reason_notes* notes = &thread->reasons;
  const __u64 now_ns = thread->clock.since_ns;
  notes->is_seen = true;
  notes->sleeps_with_io = notes->has_io;
  notes->has_io = false;
  const __u64 key = site_key(task, thread, prev_state);
  notes->has_look = false;
  if (LIKELY(key == notes->site && now_ns < notes->next_look_ns)) return;
  notes->site = key;
  const __u32 index = (__u32)(key >> 32) % SLEEP_SITES;
  struct sleep_site* site = bpf_map_lookup_elem(&sleep_sites, &index);
  if (!site) return;
  notes->is_new_here = site->key != key;
  const bool is_fresh = site->key == key && site->paid_until_ns + STALE_LOOK_NS > now_ns;
  const __u64 owed_ns = is_fresh ? elapsed_ns(now_ns, site->paid_until_ns) : 0;
  notes->has_look = !is_fresh || (owed_ns < LOOKS_AT_ONCE * LOOK_EVERY_NS && can_afford(now_ns));
  notes->next_look_ns = notes->has_look ? 0 : now_ns + LOOK_EVERY_NS;
  if (LIKELY(!notes->has_look)) {
    notes->hears_unix = site->hears_unix;
    notes->may_be_stall = site->may_be_stall;
    notes->stack = site->stack;
    notes->reason = (__u8)site->reason;
    return;
  }
  const __u32 own_draft = bpf_get_smp_processor_id() + 1;
  struct reason_draft* draft = reason_draft_at(own_draft);
  struct stack_draft* stack = stack_draft_at(own_draft);
  if (!draft || !stack) return;
  read_posture(task, prev_state, &draft->posture);
  draft->inquiry.asked_within = -1;
  draft->inquiry.rounds = 1;
  look_at_sleep(draft, notes);
  notes->look = draft->inquiry.look;
  notes->stack = 0;
  const bool with_frames = deserves_frames(task, thread);
  if (settings.record_stacks && thread->identity.in_scope) {
    notes->stack = thread->stack;
  } else if (with_frames || (prev_state & SWITCH_UNINTERRUPTIBLE) || notes->look.reason == REASON_UNEXPLAINED) {
    draft_stack(context, task, thread, stack, prev_state, with_frames);
    name_stack(stack, &notes->stack);
  }
  recall_reason(notes, is_sparing() && is_followed(thread));
  notes->hears_unix = notes->look.hears_unix;
  *site = (struct sleep_site){key,           notes->stack,      now_ns + owed_ns + LOOK_EVERY_NS,
                              notes->reason, notes->hears_unix, notes->may_be_stall};
}

/// For the running thread, as it goes to sleep.
RULE void begin_sleep(__u64* context, struct task_struct* task, struct thread* thread, __u32 prev_state) {
  struct reason_notes* notes = &thread->reasons;
  find_reason_of_sleep(context, task, thread, prev_state);
  const __u64 jiffies = bpf_jiffies64();
  notes->jiffies = (__u32)jiffies;
  const bool asks =
      notes->hears_unix || (notes->reason <= REASON_CHILD && is_followed(thread)) || is_in_told_call(thread);
  thread->unasked_until = asks ? 0 : jiffies + reason_settings.unasked_jiffies;
}

/// The switch that began it was missed, but the kernel has timed the run itself.
CHECKED_ONCE int account_cut_run(struct thread* thread, __u64 ns) {
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  if (!thread) return 0;
  __u64 ran_ns = BPF_CORE_READ(task, se.sum_exec_runtime) - BPF_CORE_READ(task, se.prev_sum_exec_runtime);
  // Only ordinary tasks note where their turn began.
  if (BPF_CORE_READ(task, prio) < MAX_RT_PRIO) ran_ns = 0;
  if (ran_ns > ns) ran_ns = ns;
  add_brief(thread, BRIEF_RUNNING, ran_ns);
  add_brief(thread, BRIEF_UNKNOWN, ns - ran_ns);
  return 0;
}

RULE void account_run(struct thread* thread, struct span ran, __u64 stolen_ns) {
  if (UNLIKELY(ran.state != STATE_RUNNING)) {
    account_cut_run(thread, ran.ns);
    return;
  }
  if (UNLIKELY(stolen_ns)) {
    if (stolen_ns > ran.ns) stolen_ns = ran.ns;
    add_brief(thread, BRIEF_STEAL, stolen_ns);
  }
  add_brief(thread, BRIEF_RUNNING, ran.ns - stolen_ns);
}

/// Names the largest part of a wait, and whoever had the largest share in that. Returns its length.
CHECKED_ONCE __u64 name_main_cause(struct account_record* account, const struct wait_breakdown* breakdown) {
  if (!account || !breakdown) return 0;
  __u64 longest_ns = 0;
  for (__u64 cause = 0; cause < CAUSE_COUNT; cause++) {
    if (breakdown->cause_ns[cause] <= READ_ONCE(account->last.ns)) continue;
    account->last.ns = breakdown->cause_ns[cause];
    account->cause = (__u8)cause;
  }
  for (__u64 i = 0; i < WAIT_CULPRITS && i < breakdown->culprit_count; i++) {
    if (breakdown->culprits[i].ns <= longest_ns) continue;
    longest_ns = breakdown->culprits[i].ns;
    account->culprit = breakdown->culprits[i].holder;
  }
  return account->last.ns;
}

/// Adds the time after the wakeup, as far as no record has had it.
RULE void end_arrival(struct thread* thread, const struct arrival* arrival, const struct ended_wait* wait, __u64 slot) {
  if (UNLIKELY(wait->is_split)) {
    for (__u64 cause = 0; cause < CAUSE_COUNT; cause++) add_brief(thread, cause, thread->breakdown.cause_ns[cause]);
  } else {
    add_brief(thread, slot, arrival->last.ns);
  }
  if (LIKELY(!thread->reasons.has_waker)) return;
  if (thread->reasons.waker.wrote) thread->reasons.asked_fd = 0;
  thread->reasons.waker = (struct waker){};
  thread->reasons.has_waker = false;
}

/// Leaves the look at a sleep that has ended in the inquiry. It gets one now if it had none, or if a request may have
/// gone out since.
RULE void look_back(struct reason_draft* draft, struct reason_notes* notes) {
  struct look* look = &draft->inquiry.look;
  if (notes->has_look && !(notes->look.may_ask && notes->look.reason == REASON_NO_WORK)) {
    *look = notes->look;
    return;
  }
  const __s32 slept = (__s32)((__u32)bpf_jiffies64() - notes->jiffies);
  draft->inquiry.asked_within = !notes->is_seen                              ? -1
                                : notes->has_look && !notes->look.is_partial ? slept - 1
                                                                             : slept + 1;
  draft->inquiry.rounds = 1;
  look_at_sleep(draft, notes);
  // What it waited for has come, so the state that showed the reason may be gone.
  if (!notes->has_look && notes->is_seen && notes->reason != REASON_PEER && reason_is_stall(notes->reason) &&
      look->reason != REASON_DISK) {
    look->reason = notes->reason;
  }
}

/// The thread's breakdown holds the wait.
CHECKED_ONCE int tell_arrival(struct reason_draft* draft, struct thread* thread, const struct arrival* arrival,
                              const struct ended_wait* wait) {
  if (!draft || !thread || !arrival || !wait) return 0;
  struct reason_notes* notes = &thread->reasons;
  struct account_record* account = &draft->account;
  const __u64 woke_ns = wait->last_leg.to_ns - arrival->last.ns;
  begin_account(account, thread, woke_ns - arrival->sleep.ns);
  account->sleep = arrival->sleep;
  account->last.state = arrival->last.state;
  if (notes->is_newborn) account->flags |= ACCOUNT_BIRTH;
  __u64 file_bytes = 0;
  if (arrival->sleep.ns) {
    account->look = draft->inquiry.look;
    const bool needs_file = account->look.reason != REASON_NO_WORK || reason_is_stall(notes->reason);
    if (needs_file) file_bytes = (__u32)draft_obstacle(draft, draft->posture.task);
    // A stall that a timeout ends often goes on in a short sleep, whose waker is the one to ask.
    notes->tells_next = reason_is_stall(notes->reason) && arrival->sleep.ns >= TOLD_STALL_NS && !notes->waker.who.tid;
  }
  if (!file_bytes) account->look.file = 0;
  // A short wait behind another process is told too, since it stands for those that are only added up.
  const __u64 behind_others_ns = thread->breakdown.cause_ns[CAUSE_SIBLING] + thread->breakdown.cause_ns[CAUSE_OTHER];
  if (arrival->last.state == STATE_WAITING && (arrival->last.ns >= TOLD_STALL_NS || behind_others_ns)) {
    name_main_cause(account, &thread->breakdown);
    account->limit = wait->limit;
  }
  if (send_account(draft, thread, file_bytes, woke_ns + account->last.ns)) {
    __u64 cause = account->cause;
    OPAQUE(cause);
    if (account->last.ns && cause < CAUSE_COUNT) thread->breakdown.cause_ns[cause] = 0;
  } else {
    add_brief_sleep(thread, arrival->sleep);
  }
  notes->is_newborn = false;
  end_arrival(thread, arrival, wait, BRIEF_UNKNOWN);
  return 0;
}

/// Only the loader can tell what such a sleep is, however short.
RULE bool is_puzzle(const struct reason_notes* notes) {
  return notes->reason == REASON_UNEXPLAINED && notes->may_be_stall;
}

/// The bound on running time places a busy thread's work near enough for a chain, and keeps the counts from wrapping.
RULE bool is_worth_telling_sparingly(struct thread* thread, const struct arrival* arrival, __u64 now_ns) {
  const struct reason_notes* notes = &thread->reasons;
  const __u64 slept_ns = arrival->sleep.ns;
  const __u64 waited_ns = arrival->last.ns;
  if (UNLIKELY((notes->briefs.sums[BRIEF_RUNNING] & BRIEF_NS_MASK) >= reason_settings.untold_running_ns)) return true;
  if (LIKELY(slept_ns + waited_ns < TOLD_STALL_NS && !is_puzzle(notes) && notes->is_seen && !notes->tells_next))
    return false;
  if (now_ns - notes->briefs.since_ns >= SPARING_UNTOLD_NS || (!notes->is_seen && slept_ns)) return true;
  const bool is_idle = notes->reason == REASON_NO_WORK && !notes->may_be_stall;
  if (waited_ns >= reason_settings.long_ns || (!is_idle && slept_ns >= reason_settings.long_ns)) return true;
  const bool is_held_up = slept_ns && reason_is_stall(notes->reason);
  // Frames need to be judged only once, but an event loop may be awaiting a reply at any sleep.
  const bool is_in_doubt = notes->may_be_stall && slept_ns > (notes->look.may_ask ? TOLD_SPAN_NS : 0);
  const bool is_wanted = is_held_up || is_in_doubt || waited_ns >= TOLD_SPAN_NS;
  return is_wanted && is_followed(thread) && can_afford_record(now_ns);
}

RULE bool is_worth_telling(struct thread* thread, const struct arrival* arrival, __u64 now_ns) {
  if (is_sparing()) return is_worth_telling_sparingly(thread, arrival, now_ns);
  const struct reason_notes* notes = &thread->reasons;
  const __u64 untold_ns = now_ns - notes->briefs.since_ns;
  const __u64 slept_ns = arrival->sleep.ns;
  const bool is_in_call = slept_ns && is_in_told_call(thread);
  // A quick call may have no long sleep to describe its short ones.
  if (is_in_call && notes->has_look && can_afford_within(now_ns, SPARE_EFFORTS_AT_ONCE)) return true;
  if (arrival->last.ns >= TOLD_STALL_NS && is_in_told_call(thread) && can_afford(now_ns)) return true;
  if (LIKELY(untold_ns < TOLD_STALL_NS && !is_puzzle(notes) && notes->is_seen && !notes->tells_next &&
             !notes->is_newborn))
    return false;
  if (untold_ns >= LONGEST_UNTOLD_NS || (!notes->is_seen && slept_ns)) return true;
  const bool is_idle = notes->reason == REASON_NO_WORK && !notes->may_be_stall;
  if ((is_idle ? 0 : slept_ns) + arrival->last.ns >= TOLD_AT_LATEST_NS) return true;
  if (!is_followed(thread)) return untold_ns >= TOLD_AT_LATEST_NS && can_afford(now_ns);
  const bool is_held_up = is_in_call || (slept_ns && notes->reason <= REASON_CHILD);
  if (notes->is_newborn || (is_held_up && (notes->tells_next || slept_ns >= TOLD_SPAN_NS))) return true;
  const bool is_due = untold_ns >= TOLD_SPAN_NS || (slept_ns >= TOLD_STALL_NS && (is_held_up || notes->may_be_stall));
  return (is_due || (slept_ns && is_puzzle(notes))) && can_afford(now_ns);
}

RULE void note_causes_away(struct thread* thread, const struct ended_wait* wait, __u64 last_cause, __u64 ns) {
  struct time_away* away = &thread->functions.away;
  if (LIKELY(!wait->is_split)) return add_reason_away(away, last_cause, ns);
  for (__u64 cause = 0; cause < CAUSE_COUNT; cause++) away->reason_ns[cause] += thread->breakdown.cause_ns[cause];
}

enum arrival_need { NEEDS_NOTHING, NEEDS_SPLIT, NEEDS_RECORD };

/// Adds up what ends as a thread gets a CPU, unless that needs more. Splitting is left to the caller, since the calls
/// for it would take too much stack here.
CHECKED_ONCE int sum_arrival(struct thread* thread, const struct arrival* arrival, struct cpu_history* history,
                             __u64 last_cause, struct ended_wait* wait) {
  if (!thread || !arrival || !history || !wait) return NEEDS_NOTHING;
  const bool waited = arrival->last.state == STATE_WAITING;
  // The short waits of a bystander are not worth splitting.
  if (waited && !wait->is_split && UNLIKELY(!has_one_cause(thread, history, wait)) && is_followed(thread))
    return NEEDS_SPLIT;
  if (settings.times_functions && waited) note_causes_away(thread, wait, last_cause, arrival->last.ns);
  if (UNLIKELY(is_worth_telling(thread, arrival, wait->last_leg.to_ns))) return NEEDS_RECORD;
  add_brief_sleep(thread, arrival->sleep);
  end_arrival(thread, arrival, wait, waited ? last_cause : BRIEF_UNKNOWN);
  return NEEDS_NOTHING;
}

RULE void account_arrival(struct task_struct* task, struct thread* thread, const struct arrival* arrival,
                          struct cpu_history* history, const struct holder* last, struct ended_wait* wait) {
  const int need = sum_arrival(thread, arrival, history, cause_of(last, &thread->identity.process), wait);
  if (LIKELY(need == NEEDS_NOTHING)) return;
  if (arrival->last.state == STATE_WAITING && !wait->is_split) split_wait(thread, history, wait);
  if (need == NEEDS_SPLIT && sum_arrival(thread, arrival, history, 0, wait) != NEEDS_RECORD) return;
  struct reason_draft* draft = reason_draft_at(wait->cpu + 1);
  if (!draft) return;
  read_posture(task, arrival->sleep.state == STATE_BLOCKED ? SWITCH_UNINTERRUPTIBLE : SWITCH_SLEEPING, &draft->posture);
  if (arrival->sleep.ns) look_back(draft, &thread->reasons);
  tell_arrival(draft, thread, arrival, wait);
}
