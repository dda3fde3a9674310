#pragma once

#include <cstddef>
#include <cstdint>

#include "bpf/rules/buckets.h"

// Every number that decides whether something is a finding. docs/findings.md explains them to users.

namespace waitscope::threshold {

/// Less time than this in all is noise, whatever its share.
inline constexpr std::uint64_t least_ns = 10'000'000;

/// A wakeup takes microseconds and a time slice milliseconds, so spans from this bucket on (above 977 us) are long.
inline constexpr std::uint32_t first_long_bucket = BUCKET_OF_ONE_SECOND - 10 * 8 + 1;

// A row suffers if its long waits slow it down, and they are either a real part of the run or, in a scope that the
// user picked, a habit.
inline constexpr double long_share_of_runnable = 0.05;
inline constexpr double long_share_of_duration = 0.01;
inline constexpr double long_share_of_waits = 0.10;
inline constexpr std::uint64_t habitual_waits = 5;

/// It also suffers from a single wait or busy call this long.
inline constexpr std::uint64_t stall_ns = 100'000'000;

/// And from this much throttling.
inline constexpr double throttled_share_of_duration = 0.01;

// And from short waits, if there are very many. Two threads that take turns on one CPU are normal: each waits for
// half of the time, for microseconds, and about as long as it runs.
inline constexpr std::uint64_t crowded_mean_ns = 100'000;
inline constexpr double crowded_share_of_duration = 0.20;
inline constexpr double crowded_waiting_per_running = 3.0;

/// Rows that are each too small to suffer count together, on a whole machine from this much time in long waits.
inline constexpr double machine_long_share_of_duration = 0.50;

/// A cause other than the main one gets a finding of its own from this share of the time waited.
inline constexpr double second_cause_share = 0.10;
/// The heaviest culprit is named from this share of the time waited.
inline constexpr double named_culprit_share = 0.02;
/// A second culprit is named from this share of the time waited.
inline constexpr double second_culprit_share = 0.15;
/// A cause is ruled out below this share of the time waited.
inline constexpr double ruled_out_share = 0.02;
/// Real-time throttling lasts tens of milliseconds, and few stays in the kernel do.
inline constexpr std::uint64_t real_time_throttling_ns = 10'000'000;
/// Threads that are asleep for this share of their time are a server's, and no hog's.
inline constexpr double server_share_asleep = 0.10;

/// A thread that is still waiting after this long is starved. It is twice the usual period of a quota.
inline constexpr std::uint64_t starved_ns = 200'000'000;

inline constexpr double blocked_share_of_duration = 0.10;

// Calls are slow if they run, or wait for a CPU, for this much of the run, and for this long each on average.
inline constexpr double slow_calls_share_of_duration = 0.20;
inline constexpr std::uint64_t slow_call_running_ns = 1'000'000;
inline constexpr std::uint64_t slow_call_waiting_ns = 100'000;
/// Many quick calls dilute an average, so it is also enough that long calls waited for this much of the run.
inline constexpr double long_calls_waiting_share_of_duration = 0.10;

/// A function gets a finding if one kind of delay takes this share of the time in its calls.
inline constexpr double delayed_share_of_calls = 0.25;

/// A run is not healthy if the time that is not judged reaches `least_ns`, or this share of a short run.
inline constexpr double unjudged_share = 0.10;

// When loss is heavy is in model/heavy_loss.hpp, since the views of stacks ask too.
/// Missed switches count only if they leave this share of the time that was not sleep unknown.
inline constexpr double heavy_unknown_share = 0.10;
/// However few events a full buffer is said to have dropped, it is heavy if this share of all time is unknown.
inline constexpr double mostly_unknown_share = 0.50;

/// Nobody reads about more problems than this at once. The table has the rest.
inline constexpr std::size_t max_problems = 3;

// Stalls of one kind get a finding from one of `stall_ns`, or else if they are a real part of their program's time at
// work and either of the run, or a habit of long ones.
inline constexpr double stalled_share_of_active = 0.10;
inline constexpr double stalled_share_of_duration = 0.25;
inline constexpr std::uint64_t long_stall_ns = 10'000'000;
inline constexpr std::uint64_t habitual_stalls = 3;
inline constexpr double long_stalls_share_of_duration = 0.05;
/// Short waits for a CPU get one if a thread is always in the queue, and they take this much longer than the work does.
inline constexpr double queued_per_running = 1.5;
// A pause ranks above stalls that cost more time, if it is this many times as long as their longest, and its kind cost
// this share of what they did.
inline constexpr std::uint64_t pause_ns = 250'000'000;
inline constexpr double pause_factor = 5;
inline constexpr double pause_share = 0.10;
/// A thread that runs for longer between two sleeps has done more than try again.
inline constexpr std::uint64_t retry_work_ns = 1'000'000;
/// A chain goes on while this share of the time at a link leads to somebody.
inline constexpr double followed_share = 0.25;
/// Of several threads with one name, a link is given the ids of the one with this share, and a victim with this.
inline constexpr double one_thread_share = 0.50;
inline constexpr double one_victim_share = 0.90;
/// Running code is named by the innermost function that this share of the samples is in.
inline constexpr double common_code_share = 0.70;
/// Another program is behind a disk's stalls from this share of its load.
inline constexpr double disk_rival_share = 0.33;
/// Waits for a CPU count as `interrupts` once it spends this share of its time on softirqs.
inline constexpr double flooded_share = 0.25;
/// A client that may be waiting for a reply is, if its server was busy for this share of that time.
inline constexpr double busy_server_share = 0.80;
/// A run is not healthy if unexplained time reaches this share of it.
inline constexpr double unexplained_share_of_duration = 0.05;
/// The code of a program that ran for this share of the run is named, unless a finding cost more.
inline constexpr double busy_share_of_duration = 0.50;

// Inside calls, time for one reason gets a finding if it is a real part of theirs, if it made one of them much longer
// than the typical one, or if it sets the slowest apart.
inline constexpr double delay_share_of_calls = 0.10;
inline constexpr double delay_per_typical_call = 0.5;
/// Less is noise, in all and in a single call. The slowest calls need a tenth of it each.
inline constexpr std::uint64_t least_delay_ns = 1'000'000;
/// The same for running and for a lack of CPU, where any machine has hiccups of a time slice.
inline constexpr std::uint64_t least_cpu_delay_ns = 5'000'000;
inline constexpr std::uint64_t least_delay_fraction = 10;
/// Running is a finding by itself if the typical call runs for this long, or any for `stall_ns`.
inline constexpr std::uint64_t slow_code_ns = 10'000'000;
/// Fewer samples may each have met a moment of spinning or an interrupt.
inline constexpr std::size_t telling_samples = 3;
/// The slowest calls are those that take this many times as long as the typical one, and are within this factor of
/// what is usual in the slowest hundredth.
inline constexpr double slowest_per_typical_call = 1.5;
inline constexpr std::uint64_t slowest_spread = 4;
inline constexpr std::uint64_t calls_for_typical = 4;
/// A field sets them apart if this many, and half of them, pass a test that others pass half as often at most, and
/// chance would do that this seldom.
inline constexpr std::uint64_t telling_calls = 3;
inline constexpr double telling_chance = 0.0005;

/// A sleep is followed to its waker from this length.
inline constexpr std::uint64_t followed_sleep_ns = 1'000'000;

// Between two recordings, a figure has changed if it moved by a factor and by an amount, and `least_ns` is behind it.

/// Time per second of recording.
inline constexpr double changed_rate_factor = 1.25;
inline constexpr std::uint64_t changed_ns_per_s = 10'000'000;
/// The mean wait, call or stall. Over few spans it is easily swayed, so there `stall_ns` must be behind the change.
inline constexpr double changed_mean_factor = 1.5;
inline constexpr std::uint64_t changed_mean_wait_ns = 100'000;
inline constexpr std::uint64_t changed_mean_call_ns = 1'000;
inline constexpr std::uint64_t changed_mean_stall_ns = 1'000'000;
inline constexpr std::uint64_t spans_for_mean = 20;
/// The 99th percentile of waits, which needs enough of them to be more than the few longest.
inline constexpr double changed_tail_factor = 2.0;
inline constexpr std::uint64_t changed_tail_ns = 1'000'000;
inline constexpr std::uint64_t spans_for_tail = 500;
/// The share of calls that fail, by `changed_mean_factor` and these.
inline constexpr std::uint64_t changed_errors_per_million = 10'000;
inline constexpr std::uint64_t changed_errors = 10;
/// Time per second is not compared with a lower figure that rests on less than this share of what happened.
inline constexpr double least_seen_share = 0.50;
/// A program or call that only one of them has is named if it ran, waited or took this much.
inline constexpr std::uint64_t newcomer_ns_per_s = 50'000'000;

/// Whether `part` is at least `share` of `whole`.
constexpr bool reaches(std::uint64_t part, double share, std::uint64_t whole) {
  return static_cast<double>(part) >= share * static_cast<double>(whole);
}

}  // namespace waitscope::threshold
