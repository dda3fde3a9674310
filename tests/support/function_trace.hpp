#pragma once

#include <bit>
#include <deque>
#include <memory>

#include "model/function_events.hpp"
#include "support/trace_builder.hpp"

namespace waitscope::test {

inline CallField signed_field(std::string label, std::int64_t number) {
  return {std::move(label), {FieldReading::Kind::signed_number, static_cast<std::uint64_t>(number)}};
}
inline CallField real_field(std::string label, double number) {
  return {std::move(label), {FieldReading::Kind::real, std::bit_cast<std::uint64_t>(number)}};
}
inline CallField enum_field(std::string label, std::uint64_t number, std::string name) {
  return {std::move(label), {FieldReading::Kind::enumerator, number, std::move(name)}};
}
inline CallField text_field(std::string label, std::string text) {
  return {std::move(label), {FieldReading::Kind::text, 0, std::move(text)}};
}

/// A scenario with calls of functions: `trace.call(7, 10us, 30us, {.function = "f"})`.
class FunctionTrace : public TraceBuilder {
 public:
  FunctionTrace() { header().facts.functions = true; }

  /// It is told at `told`, or else as it ends. The time that `call` does not split up is running.
  FunctionTrace& call(std::int32_t tid, Time start, Time end, FunctionCall call, Time told = {}) {
    call.start_ns = trace_start_ns + static_cast<std::uint64_t>(start.count());
    call.end_ns = trace_start_ns + static_cast<std::uint64_t>(end.count());
    std::uint64_t running_ns = call.ns();
    for (const std::uint64_t ns : call.time_ns) running_ns -= ns;
    call.time_ns[STATE_RUNNING] = call.reasons_ns[index_of(Reason::running)] = running_ns;
    told = std::max(told, end);
    TypedEvent typed = encoder_->encode(call, trace_start_ns + static_cast<std::uint64_t>(told.count()));
    typed.record = records_.emplace_back(typed.record.begin(), typed.record.end());
    add(told, id_of(tid), typed);
    return *this;
  }

 private:
  std::unique_ptr<FunctionEncoder> encoder_ =
      std::make_unique<FunctionEncoder>([declared = 0U](std::string name, const auto& fields) mutable {
        return DeclaredType(declared++, std::move(name), fields);
      });
  std::deque<std::vector<std::byte>> records_;
};

/// A call that slept on a lock for this long.
inline FunctionCall locked_for(FunctionCall call, std::uint64_t ns) {
  call.time_ns[STATE_ASLEEP] = call.reasons_ns[index_of(Reason::lock)] = ns;
  return call;
}

}  // namespace waitscope::test
