// Calls of functions, for the tests of their tables.
#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "model/function_events.hpp"
#include "model/function_rows.hpp"
#include "support/snapshot_builder.hpp"
#include "support/trace_builder.hpp"

namespace waitscope::test {

/// It runs, and then sleeps for `delay`.
inline FunctionCall tabled_call(std::string function, std::chrono::nanoseconds running,
                                std::chrono::nanoseconds delay = {}, Reason reason = Reason::lock) {
  const auto running_ns = static_cast<std::uint64_t>(running.count());
  const auto delay_ns = static_cast<std::uint64_t>(delay.count());
  FunctionCall call{.function = std::move(function), .end_ns = running_ns + delay_ns};
  call.time_ns[STATE_RUNNING] = call.reasons_ns[index_of(Reason::running)] = running_ns;
  call.time_ns[is_wait_for_cpu(reason) ? STATE_WAITING : STATE_ASLEEP] = call.reasons_ns[index_of(reason)] = delay_ns;
  return call;
}

inline FunctionCall with_call_fields(FunctionCall call, std::vector<CallField> fields) {
  call.fields = std::move(fields);
  return call;
}

inline CallField tabled_id(std::int64_t id) {
  return {"order->id", {FieldReading::Kind::signed_number, static_cast<std::uint64_t>(id)}};
}

inline CallField tabled_tier(const std::string& name) {
  return {"tier", {FieldReading::Kind::enumerator, name == "GOLD" ? 2U : 0U, name}};
}

/// Ten seconds of the thread `shop`, by function and field.
class FunctionRun {
 public:
  explicit FunctionRun(Grouping by = {{GroupKey::function, GroupKey::field}}) {
    snapshot.by = std::move(by);
    snapshot.facts.reasons = snapshot.facts.functions = true;
  }

  FunctionRun& add(const FunctionCall& call, int times = 1) {
    while (times-- > 0) add_function_call(snapshot.row(function_row_key(snapshot.by, task, 0, call)), call);
    return *this;
  }

  Task task{.tid = 812, .pid = 800, .comm = "shop"};
  Snapshot snapshot = ten_seconds(&function_table);
};

/// A trace that holds calls as a recording does.
class TabledTrace : public TraceBuilder {
 public:
  TabledTrace() { header().facts.functions = header().facts.reasons = true; }

  TabledTrace& ends(std::int32_t tid, Time at, FunctionCall call) {
    const std::uint64_t ns = call.ns();
    call.end_ns = trace_start_ns + static_cast<std::uint64_t>(at.count());
    call.start_ns = call.end_ns - ns;
    TypedEvent event = encoder_.encode(call, call.end_ns);
    event.record = records_.emplace_back(event.record.begin(), event.record.end());
    add(at, call.exited_tid != 0 ? no_task : id_of(tid), event);
    return *this;
  }

 private:
  std::deque<std::vector<std::byte>> records_;
  FunctionEncoder encoder_{[declared = 0U](std::string name, const auto& fields) mutable {
    return DeclaredType(declared++, std::move(name), fields);
  }};
};

}  // namespace waitscope::test
