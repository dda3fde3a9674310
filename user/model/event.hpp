#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>

#include "abi/call_detail.hpp"
#include "abi/syscall.hpp"
#include "abi/typed_event.hpp"
#include "bpf/rules/thread_clock.h"
#include "model/limit.hpp"
#include "model/loss.hpp"
#include "model/task.hpp"

namespace waitscope {

struct OwnedCgroup;
struct Stack;

inline constexpr std::uint32_t no_cpu = UINT32_MAX;
inline constexpr std::int16_t default_prio = 120;

/// Introduces a task before any other event names it, or gives its new name, tid, cgroup or scope.
struct TaskUpdate {
  const Task* task = nullptr;
};

/// Names the pod or container of a cgroup, also for the events before it. It has no task and no CPU.
struct OwnerUpdate {
  const OwnedCgroup* cgroup = nullptr;
};

/// The state in which the event's task was found as tracing began. It counts only if no event has shown it since.
struct TaskFound {
  thread_state state = STATE_UNKNOWN;
  std::optional<Syscall> call;  // the one that it was in, where that is known
  bool has_exit = false;        // the stream tells when that call returns
  bool operator==(const TaskFound&) const = default;
};

/// The event's task leaves the CPU.
struct Switch {
  TaskId next = idle_task;
  std::uint16_t prev_state = SWITCH_RUNNABLE;  // a switch_state; SWITCH_DEAD or SWITCH_ZOMBIE ends the task
  std::int16_t prev_prio = default_prio;
  std::int16_t next_prio = default_prio;
  std::uint64_t throttled_ns = 0;  // of the wait that ends, since its start or its last migration
  bool operator==(const Switch&) const = default;
};

enum class WakeKind : std::uint8_t { waking, wakeup, wakeup_new };

/// Whether the running task did the waking, or an interrupt that it merely hosted.
enum class Waker : std::uint8_t { unknown, task, interrupt };

/// The event's task is whichever was running, also when an interrupt does the waking.
struct Wake {
  TaskId target = no_task;
  std::uint32_t target_cpu = 0;
  std::int16_t prio = default_prio;
  WakeKind kind = WakeKind::wakeup;
  bool on_cpu = false;  // the source knows that the target had not left its CPU
  Waker waker = Waker::unknown;
  bool operator==(const Wake&) const = default;
};

struct Migrate {
  TaskId target = no_task;
  std::uint32_t from_cpu = 0;
  std::uint32_t to_cpu = 0;
  std::int16_t prio = default_prio;
  std::uint64_t throttled_ns = 0;  // of the target's wait on `from_cpu`
  bool operator==(const Migrate&) const = default;
};

/// The limit behind the throttled time of the event's task. It comes just before the switch or migration that has it.
struct Throttle {
  const Limit* limit = nullptr;
  std::uint64_t refilled_ns = 0;  // when its quota was last refilled; 0 if unknown
};

struct CallEnter {
  Syscall call;
  std::array<std::uint64_t, 6> args{};
  const CallDetail* detail = nullptr;
  bool operator==(const CallEnter&) const = default;
};

struct CallExit {
  Syscall call;  // that of the entry
  std::int64_t result = 0;
  const CallDetail* detail = nullptr;  // a returned descriptor, and text that adds to the entry's or replaces it
  bool operator==(const CallExit&) const = default;
};

/// Events of the event's task were missed; with no_task, of any task. Spans under way become unknown.
struct Gap {
  bool scheduler = true;
  bool calls = true;
  bool ends_task = false;  // it has exited, and the source has no switch to say so
  bool operator==(const Gap&) const = default;
};

/// Counts what was missed, on the event's CPU if it has one. The effect on tasks comes as Gap events.
struct Loss {
  LossReason reason = LossReason::ring_full;
  std::uint64_t count = 0;
  bool operator==(const Loss&) const = default;
};

using Payload = std::variant<TaskUpdate, TaskFound, Switch, Wake, Migrate, Throttle, CallEnter, CallExit, TypedEvent,
                             Gap, Loss, OwnerUpdate>;

/// Cheap to copy, but whatever it points to is valid only during the call that passes it.
struct Event {
  std::uint64_t time_ns = 0;
  std::uint32_t cpu = no_cpu;
  TaskId task = no_task;
  Payload payload;
  bool synthetic = false;        // made up to bridge a gap for viewers; no figure rests on it
  const Stack* stack = nullptr;  // where the event's task is, with a Switch, TaskFound or TypedEvent; null if unknown
};

/// Whoever visits a payload names even those that it ignores, as in `[](const OneOf<Gap, Loss> auto&) {}`. A new
/// payload then fails to compile until each has decided what it means.
template <typename Type, typename... Listed>
concept OneOf = (std::same_as<Type, Listed> || ...);

/// For std::visit over a payload.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace waitscope
