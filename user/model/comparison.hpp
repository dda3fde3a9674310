#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/loss.hpp"

namespace waitscope {

enum class Verdict : std::uint8_t { worse, better, appeared, gone };
/// As JSON and CSV spell them, in the order of Verdict.
inline constexpr auto verdict_names = std::to_array<std::string_view>({"worse", "better", "new", "gone"});

/// One figure in the baseline and in the later recording.
struct Shift {
  std::string_view measure;  // with its unit: "waiting_ns_per_s", "mean_call_ns"
  std::uint64_t before = 0;
  std::uint64_t after = 0;

  std::uint64_t size() const { return before > after ? before - after : after - before; }
  bool operator==(const Shift&) const = default;
};

/// The part of a figure that moved most in the same direction.
struct ChangeReason {
  std::string_view kind;  // "culprit", "quota", "cause", "state", "errno", "obstacle" or "step"
  std::string name;       // raw bytes
  Shift shift;
};

struct Change {
  Verdict verdict = Verdict::worse;
  std::string_view subject_kind;  // "program", "syscall" or "command"
  std::string subject;            // raw bytes
  Shift shift;
  std::optional<ChangeReason> reason;
  std::uint64_t weight = 0;  // by which changes rank: nanoseconds per second
  std::string text;          // these two are safe for a terminal
  std::string why;
};

struct ComparedFile {
  std::string name;
  std::optional<std::uint64_t> duration_ns;
  Losses lost;
};

/// What differs between two recordings.
struct Comparison {
  ComparedFile baseline;
  ComparedFile recording;
  std::string summary;
  std::vector<Change> changes;     // by verdict, then heaviest first
  std::vector<std::string> notes;  // what could not be compared, or only with care
};

}  // namespace waitscope
