#pragma once

namespace waitscope {

/// What a source can tell. Whatever rests on a missing fact is shown as null, never as 0.
struct Facts {
  bool switches = false;         // without them there are no waits, and calls have no states
  bool wakeups = false;          // without them only waits after preemption are seen
  bool wakings = false;          // sched_waking, which starts a wait only where there are no wakeups
  bool calls = false;            // syscall entries and exits
  bool times = true;             // false for a log without durations: only counts hold
  bool pids = false;             // which process a thread belongs to; without it `own` is null and counts in `other`
  bool cgroups = false;          // without them `sibling` is null and counts in `other`
  bool throttling = false;       // without it `throttled` is null and counts in the other causes
  bool stacks = false;           // where each thread in scope left its CPU
  bool reasons = false;          // what each sleep was for, and who ended it
  bool samples = false;          // of running code; without them, interrupts and spinning count as running
  bool steal = false;            // without it, stolen time counts as running
  bool functions = false;        // calls of probed functions, or spans between an application's markers
  bool counted_samples = false;  // a profile's samples weigh by their counts, of cycles or bytes, and not by time

  /// Without a wakeup's time, a sleep cannot be told from the wait that follows it, and both are unknown.
  bool sees_sleeps() const { return switches && (wakeups || wakings); }
  /// Whether its samples are another profiler's, and not a part of the reasons.
  bool is_profile() const { return samples && !reasons; }
  /// Whether those samples are all the stacks that it has.
  bool has_only_profile() const { return is_profile() && !stacks; }

  bool operator==(const Facts&) const = default;
};

}  // namespace waitscope
