#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "formats/ftrace/thread_table.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::ftrace {

/// When and where a record is, and whose.
struct Stamp {
  std::uint64_t time_ns;
  std::uint32_t cpu;
  const Thread& actor;
};

inline CommonFields common_for(EventId id, const Thread& actor) { return {.type = id, .pid = actor.tid}; }

class RecordSink {
 public:
  virtual ~RecordSink() = default;
  virtual void put(const Stamp& at, const SwitchRecord& record) = 0;
  virtual void put(const Stamp& at, const WakeRecord& record) = 0;
  virtual void put(const Stamp& at, const MigrateRecord& record) = 0;
};

/// A viewer shows a thread as waiting until a switch says otherwise. So where that switch may have been lost, two
/// bridges put the thread on a CPU and then to sleep.
enum class LostWaits : std::uint8_t {
  backdated,  // to where the events stopped, for a file that is sorted as it is loaded
  in_order,   // as early as can be without a step back in time
  left_open,  // for a listing
};

/// Turns a timeline's scheduler events into ftrace's records. Times rise strictly on each CPU and for each tid, and
/// each CPU's chain of switches stays whole in terms of tids, which an exec can change.
class RecordStream {
 public:
  /// Both must outlive the last event.
  RecordStream(const Timeline& timeline, RecordSink& sink, LostWaits lost_waits = LostWaits::backdated)
      : timeline_(timeline), sink_(sink), lost_waits_(lost_waits) {}

  /// Takes every event, and passes on the scheduler's.
  void event(const Event& event);
  /// Places an event of another kind, whose record is the caller's to make.
  Stamp stamp(const Event& event);
  void task_gone(const Task& task);
  /// Whether the records so far show the task on a CPU.
  bool is_running(TaskId id);

 private:
  struct Cpu {
    std::uint32_t number;
    Thread idle;
    Thread* running = nullptr;  // not the idle task
    bool has_switched = false;
    bool was_lent = false;  // to bridges, before its first switch
    std::uint64_t last_ns = 0;
  };

  Cpu& cpu_at(std::uint32_t number);
  Cpu& add_cpu(std::uint32_t number);
  Thread& thread_on(Cpu& cpu, TaskId id);
  Thread& actor_of(Cpu& cpu, const Event& event);
  void update_thread(Thread& thread, const Task& task);
  void change_tid(Thread& thread, std::int32_t tid);
  Stamp stamp(Cpu& cpu, Thread& actor, Thread& subject);
  void put_switch(Cpu& cpu, Thread& prev, Thread& next, const Switch& change, bool is_bridge);
  void go_back_in_time();
  void end_waits(std::uint32_t queue, std::uint32_t lossy_cpu);
  void end_wait(Cpu& cpu, Thread& thread);

  void encode(const Event& event, const TaskUpdate& update);
  void encode(const Event& event, const Switch& change);
  void encode(const Event& event, const Wake& wake);
  void encode(const Event& event, const Migrate& migrate);
  void encode(const Event& event, const Gap& gap);
  void encode(const Event& event, const Loss& loss);
  void encode(const Event& /*event*/,
              const OneOf<TaskFound, Throttle, CallEnter, CallExit, TypedEvent, OwnerUpdate> auto& /*other*/) {}

  const Timeline& timeline_;
  RecordSink& sink_;
  LostWaits lost_waits_;
  ThreadTable threads_;
  std::vector<std::unique_ptr<Cpu>> cpus_;  // null until a CPU has an event
  std::uint64_t now_ns_ = 0;
  std::uint64_t latest_ns_ = 0;  // of any record
};

}  // namespace waitscope::ftrace
