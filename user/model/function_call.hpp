#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bpf/rules/thread_clock.h"
#include "model/reasons.hpp"

namespace waitscope {

/// A field's value at one call.
struct FieldReading {
  enum class Kind : std::uint8_t { none, signed_number, unsigned_number, pointer, real, boolean, text, enumerator };

  Kind kind = Kind::none;
  std::uint64_t bits = 0;  // a real number's are those of a double; an enumerator's are signed
  /// Raw bytes, which end in `...` if they were cut; an enumerator's bare name; or why there is no value.
  std::string text;

  auto operator<=>(const FieldReading&) const = default;
};

struct CallField {
  std::string label;  // see FieldQuery
  FieldReading value;

  auto operator<=>(const CallField&) const = default;
};

/// For people, and safe to print: `7`, `0x7f10`, `GOLD`, `"get"`, `null (optimized out)`.
std::string reading_text(const FieldReading& reading);

/// One call of a probed function.
struct FunctionCall {
  enum class Outcome : std::uint8_t {
    returned,
    instant,         // a lone USDT probe
    never_returned,  // an exception, a longjmp or an exit took it. When is not known, so it ends where it starts
    untimed,         // no probe could see its end. Likewise
    under_way,       // at the end of the run
  };

  std::string function;
  Outcome outcome = Outcome::returned;
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  /// Each adds up to its length. If its thread did other work meanwhile, as a goroutine's may, all of it is unknown and
  /// unexplained. Running is not split further, and without Facts::reasons all else is unexplained.
  std::array<std::uint64_t, STATE_COUNT> time_ns{};
  ReasonTimes reasons_ns{};
  std::uint64_t object = 0;  // the pointer from which its first field is reached; 0 for none
  std::uint64_t strand = 0;  // its goroutine; 0 for none. Calls nest within one
  std::vector<CallField> fields;
  std::int32_t exited_tid = 0;  // its thread, if that has exited, so that its event can name none
  /// An application's markers told it, whose own events are in the stream too. One with a field is a counter's value,
  /// and one with a strand is asynchronous.
  bool is_marker = false;

  std::uint64_t ns() const { return end_ns - start_ns; }
  bool operator==(const FunctionCall&) const = default;
};

/// As JSON and CSV spell them.
inline constexpr auto call_outcome_names =
    std::to_array<std::string_view>({"returned", "instant", "never_returned", "untimed", "under_way"});

}  // namespace waitscope
