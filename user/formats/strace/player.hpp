#pragma once

#include <cstdint>
#include <memory>
#include <queue>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/strace/descriptors.hpp"
#include "formats/strace/joiner.hpp"
#include "model/stream.hpp"

namespace waitscope::strace {

/// Makes events of steps. A call ends at its entry's time plus its duration, which is often past later lines, so exits
/// wait in a queue. No time goes backwards, and no thread enters a call before it has left the last.
class Player {
 public:
  /// The layout is that of lines further on, and goes on changing.
  Player(EventSink& sink, const Layout& layout) : sink_(sink), layout_(layout) {}

  /// The header comes from the steps that are waiting, which may be the whole log.
  void begin(const StepWindow& window, bool is_whole_log);
  void play(const Step& step);
  /// Takes the outcome of a late step ahead of its turn, by when time would have passed the call's end.
  void foresee(const Step& step);
  void end(bool is_cut);

  /// Calls that had to end later than their duration says.
  std::uint64_t stretched_calls() const { return stretched_calls_; }

  struct OpenCalls {
    std::uint64_t count = 0;
    // Of the oldest.
    Syscall oldest;
    std::int32_t tid = 0;
    std::uint64_t ns = 0;
  };
  /// The calls under way in threads that have not exited.
  OpenCalls open_calls() const;

 private:
  struct Thread {
    Task task;
    bool is_announced = false;
    bool is_changed = true;  // since the sink was last told
    std::string told_comm;   // by -Y, which can go on showing the name from before an exec
    std::shared_ptr<DescriptorTable> descriptors;

    // Of its latest call.
    CallName name;
    Syscall call;
    std::string args;
    std::uint64_t start_ns = 0;
    std::uint64_t end_ns = 0;
    std::int64_t result = 0;
    CallDetail exit_detail;
    bool is_open = false;      // its line with the result is still to come
    bool has_outcome = false;  // its exit is in the queue, or was sent
  };
  using ThreadPointer = std::shared_ptr<Thread>;

  struct QueuedExit {
    std::uint64_t time_ns;
    std::uint64_t order;
    ThreadPointer thread;
    bool ends_thread = false;  // and not a call
    bool operator<(const QueuedExit& other) const {
      return time_ns != other.time_ns ? time_ns > other.time_ns : order > other.order;
    }
  };

  const ThreadPointer& thread_of(std::int32_t tid);
  void move_thread(std::int32_t from_tid, std::int32_t to_tid);
  void end_thread(std::int32_t tid);
  void advance(std::uint64_t time_ns);
  void announce(Thread& thread);
  void enter(const ThreadPointer& thread, const Step& step);
  void resume(const ThreadPointer& thread, const Step& step);
  void complete(const ThreadPointer& thread, const Step& step);
  void describe_entry(const Thread& thread, const Arguments& args);
  void queue_exit(const ThreadPointer& thread, const Arguments& args, const Outcome& outcome);
  void follow_tasks(Thread& thread, const Arguments& args, std::int64_t result);
  void add_child(const Thread& parent, std::int32_t tid);
  void follow_descriptors(Thread& thread, const Arguments& args);

  EventSink& sink_;
  const Layout& layout_;
  StreamHeader header_;
  Abi abi_ = Abi::x86_64;
  std::size_t followed_descriptors_ = 0;  // before the threads, whose tables count in it until they go
  std::unordered_map<std::int32_t, ThreadPointer> threads_;
  std::priority_queue<QueuedExit> exits_;
  CallDetail entry_detail_;
  TaskId next_id_ = idle_task + 1;
  std::uint64_t now_ns_ = 0;
  std::uint64_t next_order_ = 0;
  std::uint64_t stretched_calls_ = 0;
};

}  // namespace waitscope::strace
