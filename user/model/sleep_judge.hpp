// The reason for a sleep that no probe has told, from whatever else is known of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "model/event.hpp"
#include "model/known_waits.hpp"
#include "model/reason_span.hpp"

namespace waitscope {

/// Any part but the state may be unknown.
struct SleepSigns {
  thread_state state = STATE_ASLEEP;
  const Stack* stack = nullptr;
  std::optional<Syscall> call;
  const CallEnter* entry = nullptr;      // of that call
  std::optional<Syscall> previous_call;  // the thread's last before it, if that had the same first argument
};

struct JudgedSleep {
  Reason reason = Reason::no_work;
  std::string_view kind;  // empty if its call or kernel function says it best
  bool is_unsure = false;
};

/// glibc's and Rust's mutexes hold 2 while they are contended. Condition variables use another operation or value.
bool waits_on_lock_word(const CallEnter& entry);
Obstacle obstacle_of(const SleepSigns& signs, const JudgedSleep& judged);

/// It remembers what it has made of each stack and call.
class SleepJudge {
 public:
  /// What nothing explains is `unexplained` if it is blocked, and otherwise an unsure `no_work`.
  JudgedSleep judge(const SleepSigns& signs);

  enum class CallUse : std::uint8_t;

 private:
  struct StackSigns {
    const KnownWait* known = nullptr;
    CallUse use{};
    bool is_under_lock = false;
    bool awaits_notice = false;  // on a condition variable, or for a thread to end
  };

  StackSigns read(const Stack* stack);
  CallUse use_of(Syscall call);
  std::optional<JudgedSleep> judge_call(CallUse use, const SleepSigns& signs);

  std::unordered_map<std::uint64_t, StackSigns> stacks_;  // by hash
  std::unordered_map<std::uint64_t, CallUse> calls_;
};

}  // namespace waitscope
