#pragma once

#include <string>

#include "support/snapshot_builder.hpp"
#include "views/table_view.hpp"

namespace waitscope::test {

inline std::string render(TableFormat format, const Snapshot& snapshot, const Findings& findings = {},
                          const ViewOptions& options = {}) {
  std::string out;
  make_table_view(format, snapshot, options)->snapshot(snapshot, findings, out);
  return out;
}

inline std::string render(TableFormat format, const SlowSpan& span) {
  std::string out;
  make_table_view(format, ten_seconds(span.kind), {})->slow_span(span, out);
  return out;
}

/// One thread, mostly delayed by a neighbour.
inline Snapshot noisy_run() {
  using namespace std::chrono_literals;
  Snapshot run = ten_seconds();
  run.by = {{GroupKey::thread}};
  RowBuilder(run.row({.pid = 800, .tid = 812, .comm = "api"}))
      .spends(STATE_RUNNING, 900us)
      .spends(STATE_ASLEEP, 9990ms)
      .waits(1, 100us, CAUSE_IDLE)
      .waits_for(1, 1ms, backup_job())
      .waits_for(1, 8ms, backup_job());
  run.lost[LossReason::missed_switch] = 2;
  return run;
}

inline SlowSpan slow_wait() {
  SlowSpan span{.task = {.tid = 812, .pid = 800, .comm = "api", .cgroup = "/shop.slice/api.service"},
                .cpu = 1,
                .end_ns = 12'000'345'000,
                .ns = 48'000'000,
                .culprits = {backup_job()},
                .throttled_by = shop_quota()};
  span.cause_ns[CAUSE_THROTTLED] = 40'000'000;
  span.cause_ns[CAUSE_OTHER] = span.culprits[0].ns = 8'000'000;
  return span;
}

inline SlowSpan slow_call() {
  return {.kind = &call_table,
          .task = slow_wait().task,
          .end_ns = 12'000'345'000,
          .ns = 48'000'000,
          .call = find_syscall(Abi::x86_64, "fdatasync").value_or(Syscall()),
          .result = -5,
          .error_code = 5,
          .time_ns = {1'000'000, 0, 47'000'000}};
}

/// Clears the screen, sets the title, breaks the line, reverses the text and is not UTF-8.
inline std::string hostile_name() { return "\x1b[2J\x1b]0;x\a\r\n\xc2\x9b\xe2\x80\xae\xff\""; }

/// That name wherever a name can be.
inline Snapshot hostile_run() {
  using namespace std::chrono_literals;
  const std::string name = hostile_name();
  Snapshot run = ten_seconds();
  run.by = {{GroupKey::thread, GroupKey::cgroup, GroupKey::cpu}};
  RowBuilder(run.row({.pid = 4'000'000, .tid = 4'000'001, .comm = name, .cgroup = "/" + name + name, .cpu = 255}))
      .waits_for(2, 4ms, {.comm = name, .cgroup = name})
      .throttled(1, 1ms, {name, 1, 2, name});
  run.pending.add({.task = {.comm = name, .cgroup = name}, .ns = 5'000'000, .holder = Culprit{.comm = name}});
  return run;
}

/// Whether it holds nothing but printable ASCII and newlines.
inline bool is_plain_text(const std::string& text) {
  for (const char byte : text) {
    if (byte != '\n' && (byte < ' ' || byte > '~')) return false;
  }
  return true;
}

}  // namespace waitscope::test
