#pragma once

#include <chrono>
#include <string>

#include "model/explanation.hpp"

namespace waitscope::test {

inline constexpr Facts facts_with_reasons{.switches = true,
                                          .wakeups = true,
                                          .pids = true,
                                          .cgroups = true,
                                          .throttling = true,
                                          .reasons = true,
                                          .samples = true};

inline StackRef stack_named(const std::vector<std::string>& names) {
  std::vector<Frame> frames;
  for (const std::string& name : names) frames.push_back({.name = name, .module = "/usr/bin/server"});
  return StackTable().intern(frames);
}

inline void spend(ExplainedRow& row, Reason reason, std::chrono::nanoseconds time) {
  const auto ns = static_cast<std::uint64_t>(time.count());
  row.reasons_ns[index_of(reason)] += ns;
  row.time_ns[reason == Reason::running ? STATE_RUNNING : is_wait_for_cpu(reason) ? STATE_WAITING : STATE_ASLEEP] += ns;
}

/// Adds `count` stalls of one length.
inline Stalls& stall(ExplainedRow& row, Reason reason, const Obstacle& on, int count, std::chrono::nanoseconds each,
                     const Chain& chain = {}) {
  Stalls& stalls = row.stalls.emplace_back(Stalls{.reason = reason, .on = on, .chain = chain});
  for (int added = 0; added < count; ++added) stalls.histogram.add(static_cast<std::uint64_t>(each.count()));
  spend(row, reason, count * each);
  return stalls;
}

/// Five seconds of nginx, which waits for an application that waits for Redis.
inline Explanation slow_backend() {
  using namespace std::chrono_literals;
  const Chain chain{{.comm = "app",
                     .program = "app",
                     .pid = 20,
                     .tid = 21,
                     .cgroup = "/app",
                     .reason = Reason::peer,
                     .on = {.name = "127.0.0.1:6379"},
                     .ns = 2'700'000'000},
                    {.comm = "redis-server",
                     .program = "redis-server",
                     .pid = 30,
                     .reason = Reason::running,
                     .ns = 2'600'000'000,
                     .stack = stack_named({"call", "keysCommand"})}};
  ExplainedRow row{.key = {.comm = "nginx"}};
  stall(row, Reason::peer, {.kind = "TCP", .name = "127.0.0.1:8000"}, 4, 700ms, chain);
  stall(row, Reason::other, {.name = "CPU 0"}, 100, 3ms,
        {{.comm = "app", .reason = Reason::running, .is_rival = true}});
  spend(row, Reason::running, 600ms);
  spend(row, Reason::no_work, 1300ms);
  const Finding finding{.text = "nginx waited 2.8 s for replies from app.",
                        .remedy = "find who sends that work.",
                        .ruled_out = "disk, memory, locks.",
                        .reason = Reason::peer,
                        .ns = 2'800'000'000,
                        .on = "127.0.0.1:8000",
                        .chain = chain,
                        .steps = {"app waited for redis-server.", "redis-server was running, in keysCommand."}};
  return {.by = {{GroupKey::comm}},
          .facts = facts_with_reasons,
          .duration_ns = 5'000'000'000,
          .findings = {.list = {finding}},
          .rows = {row}};
}

/// As with --in: 99 quick calls, and one behind a lock.
inline Explanation slow_orders(const std::string& function = "shop::place", const std::string& tier = "GOLD") {
  using namespace std::chrono_literals;
  const Chain chain{{.comm = "flusher", .reason = Reason::timer, .ns = 46'000'000}};
  const CallPart locked{Reason::lock, {"pthread mutex"}, 46'000'000, nullptr, chain};
  const CallField field{"tier", {FieldReading::Kind::enumerator, 2, tier}};
  ExplainedRow row{.key = {.comm = "shop"}, .is_of_calls = true};
  stall(row, Reason::lock, locked.on, 1, 46ms, chain);
  spend(row, Reason::running, 100ms);
  JudgedCalls calls{.function = function,
                    .under_way = 2,
                    .reasons_ns = row.reasons_ns,
                    .typical = {99, 1'000'000},
                    .slowest = {1, 47'000'000},
                    .differences = {locked},
                    .fields = {{field, "==", 1, 1, 0, 99}},
                    .sentences = {"The slowest waited."}};
  calls.histogram.add(99'000'000, 99);
  calls.histogram.add(47'000'000);
  calls.typical.reasons_ns[REASON_RUNNING] = calls.slowest.reasons_ns[REASON_RUNNING] = 1'000'000;
  calls.slowest.reasons_ns[REASON_LOCK] = locked.ns;
  calls.longest.push_back({{.tid = 8, .pid = 7, .comm = "shop"},
                           {.start_ns = 3'000'000, .end_ns = 50'000'000, .fields = {field}},
                           {locked}});
  return {.by = {{GroupKey::comm}},
          .facts = facts_with_reasons,
          .duration_ns = 1'000'000'000,
          .rows = {row},
          .calls = std::vector{calls}};
}

}  // namespace waitscope::test
