#include "capture/sources/functions/open_calls.hpp"

#include <sys/uio.h>

#include <atomic>
#include <unordered_map>

#include "symbols/proc_maps.hpp"

namespace waitscope {
namespace {

constexpr std::uint32_t open_calls_per_batch = 256;

/// Returns 0 or an errno.
int read_callers_word(const open_call& call, std::uint64_t address, std::uint64_t& word) {
  if (call.identity.pid >= FIRST_OUTSIDE_TID) return EPERM;
  const iovec here{&word, sizeof(word)};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
  const iovec there{reinterpret_cast<void*>(address), sizeof(word)};
  // A main thread that has exited has no memory, though the others go on.
  for (const pid_t task : {call.identity.pid, call.identity.tid}) {
    if (process_vm_readv(task, &here, 1, &there, 1, 0) == sizeof(word)) return 0;
    if (errno != ESRCH) break;
  }
  return errno;
}

/// Tells the stacks that threads began with from those of fibers.
class ThreadStacks {
 public:
  /// Where the stack ends, if the call is on its thread's own; or else 0.
  std::uint64_t top_above(const open_call& call) {
    const auto [entry, is_new] = regions_.try_emplace(call.identity.pid);
    if (is_new) entry->second = read_writable_regions(call.identity.pid);
    const auto region = std::ranges::upper_bound(entry->second, call.frame, {}, &WritableRegion::end);
    if (region == entry->second.end() || call.frame < region->start) return 0;
    if (call.identity.tid == call.identity.pid) return region->is_main_stack ? region->end : 0;
    return call.thread_pointer > call.frame && call.thread_pointer < region->end ? call.thread_pointer : 0;
  }

 private:
  std::unordered_map<pid_t, std::vector<WritableRegion>> regions_;
};

enum class CallStanding : std::uint8_t { under_way, abandoned, gone };

/// No probe sees an exception or a longjmp, but the stack shows them. `thread` is null if it has exited.
CallStanding judge_open_call(const open_call& call, const caller_visit* thread, ThreadStacks& stacks) {
  if (call.frame == 0) return thread != nullptr ? CallStanding::under_way : CallStanding::gone;
  std::uint64_t frame = call.frame;
  std::uint64_t word = 0;
  if (call.record.strand != 0 && read_callers_word(call, call.record.strand + sizeof(word), word) == 0) {
    frame = word - call.frame;
  }
  const int error = read_callers_word(call, frame - sizeof(word), word);
  if (error == ESRCH) return CallStanding::gone;
  if (error == EFAULT || (error == 0 && call.return_address != 0 && word != call.return_address)) {
    return CallStanding::abandoned;
  }
  // On arm64 a function that has not made its frame yet has the stack pointer right there.
  const std::uint64_t lowest_outside = call.return_address != 0 ? frame : frame + 1;
  if (call.record.strand != 0 || (thread != nullptr && thread->stack_pointer < lowest_outside)) {
    return CallStanding::under_way;
  }
  const std::uint64_t stack_pointer = thread != nullptr ? thread->stack_pointer : frame;
  return stack_pointer < stacks.top_above(call) ? CallStanding::abandoned : CallStanding::under_way;
}

/// The thread's sums at that time.
time_away time_away_until(const caller_visit& thread, std::uint64_t end_ns) {
  time_away away = thread.away;
  const thread_clock& clock = thread.clock;
  if (clock.since_ns == 0 || clock.presumed != 0 || clock.state == STATE_RUNNING) return away;
  const auto add = [&](std::uint8_t state, std::uint64_t ns) {
    away.state_ns[state % STATE_COUNT] += ns;
    if (state == STATE_BLOCKED || state == STATE_ASLEEP) away.reason_ns[thread.reason % REASON_COUNT] += ns;
  };
  add(clock.slept_state, clock.slept_ns);
  add(clock.state, elapsed_ns(clock.since_ns, end_ns));
  return away;
}

void time_open_call(function_record& record, const caller_visit* thread, std::uint64_t end_ns) {
  record.outcome = OUTCOME_UNDER_WAY;
  record.ns = end_ns - record.start_ns;
  record.was_away = true;
  const time_away before = std::exchange(record.away, {});
  if (thread == nullptr || record.strand != 0) {
    record.away.state_ns[STATE_UNKNOWN] = record.ns;
    return;
  }
  const time_away after = time_away_until(*thread, end_ns);
  std::ranges::transform(before.state_ns, after.state_ns, record.away.state_ns, elapsed_ns);
  std::ranges::transform(before.reason_ns, after.reason_ns, record.away.reason_ns, elapsed_ns);
}

}  // namespace

void sweep_open_calls(const Probes& probes, const SiteTable& sites, std::uint64_t end_ns,
                      const std::function<void(const open_call& call, bool is_gone)>& visit) {
  const int map = bpf_map__fd(probes.object().maps.open_calls);
  std::uint64_t any_key = 0;
  if (bpf_map_get_next_key(map, nullptr, &any_key) != 0) return;
  std::unordered_map<std::uint32_t, caller_visit> threads;
  iterate_tasks<caller_visit>(probes.object().links.visit_caller,
                              [&](const caller_visit& thread) { threads[thread.id] = thread; });

  ThreadStacks stacks;
  const std::uint64_t gap_ns = std::atomic_ref(probes.object().bss->function_control.gap_ns).load();
  const auto settle = [&](std::uint64_t key, open_call& call) {
    function_record& record = call.record;
    if (record.start_ns >= end_ns || record.function >= sites.functions().size()) return;
    const auto found = threads.find(call.identity.id);
    const caller_visit* thread = found != threads.end() ? &found->second : nullptr;
    CallStanding standing = call.outlasted_run ? CallStanding::under_way : judge_open_call(call, thread, stacks);
    if (standing != CallStanding::under_way) {
      // It may just have returned.
      open_call now{};
      if (bpf_map_lookup_elem(map, &key, &now) != 0 || now.record.start_ns != record.start_ns) return;
      if (now.outlasted_run) standing = CallStanding::under_way;
    }
    // Only a process's end is certain: another tracer may have changed a return address, or a fiber's stack be put
    // away.
    const bool is_gone = standing == CallStanding::gone;
    if ((is_gone && bpf_map_delete_elem(map, &key) != 0) || record.fields.is_dropped != 0) return;
    if (standing == CallStanding::under_way) {
      time_open_call(record, thread, end_ns);
    } else {
      record.outcome = call.may_end_unseen || record.start_ns < gap_ns ? OUTCOME_UNTIMED : OUTCOME_NEVER_RETURNED;
    }
    visit(call, is_gone);
  };

  std::vector<std::uint64_t> keys(open_calls_per_batch);
  std::vector<open_call> calls(open_calls_per_batch);
  std::uint32_t bucket = 0;
  for (bool is_last = false; !is_last;) {
    std::uint32_t count = open_calls_per_batch;
    const int result = bpf_map_lookup_batch(map, &bucket, &bucket, keys.data(), calls.data(), &count, nullptr);
    is_last = result == -ENOENT;
    if (result != 0 && !is_last) throw load_error("cannot read the open calls", errno);
    for (std::uint32_t index = 0; index < count; ++index) settle(keys[index], calls[index]);
  }
}

}  // namespace waitscope
