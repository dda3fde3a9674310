#pragma once

#include <fmt/core.h>

#include <fstream>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "formats/readers.hpp"
#include "formats/wscope/encoder.hpp"
#include "support/paths.hpp"
#include "support/trace_builder.hpp"

namespace waitscope::test {

/// Keeps a stream as lines of text, in which every value shows.
class StreamLog : public EventSink {
 public:
  void begin(const StreamHeader& given) override { header = given; }
  void end(std::uint64_t time_ns) override { end_ns = time_ns; }
  void event(const Event& event) override {
    const std::string line = fmt::format("{} cpu {} task {} ", event.time_ns, event.cpu, event.task) +
                             std::visit([](const auto& payload) { return show(payload); }, event.payload) +
                             show(event.stack);
    lines.push_back(line);
    if (const auto* update = std::get_if<TaskUpdate>(&event.payload)) tasks[update->task->id] = *update->task;
    if (const auto* named = std::get_if<OwnerUpdate>(&event.payload)) owners.add(*named->cgroup);
    if (const auto* loss = std::get_if<Loss>(&event.payload)) lost[loss->reason] += loss->count;
    if (const auto* change = std::get_if<Switch>(&event.payload)) {
      switches.push_back(line + " " + tasks[event.task].comm + " " + tasks[change->next].comm);
    }
  }

  StreamHeader header;
  std::vector<std::string> lines;
  std::vector<std::string> switches;  // with the names that their tasks had then
  std::map<TaskId, Task> tasks;
  OwnerTable owners;
  Losses lost;
  std::uint64_t end_ns = 0;
  std::vector<std::string> notes;

 private:
  template <typename... Values>
  static std::string words(const Values&... values) {
    return (fmt::format("{} ", values) + ...);
  }
  static std::string show(const CallDetail* detail) {
    if (detail == nullptr) return "";
    std::string text = words("detail", detail->written_args);
    for (const ArgText& arg : detail->texts) text += words(arg.index, static_cast<int>(arg.kind), arg.is_cut, arg.text);
    return text;
  }
  static std::string show(const Stack* stack) {
    if (stack == nullptr) return "";
    std::string text = words("stack", static_cast<int>(stack->cut));
    for (const Frame& frame : stack->frames) text += words(frame.name, frame.module, frame.offset, frame.in_kernel);
    return text;
  }
  static std::string show(const TaskUpdate& update) {
    const Task& t = *update.task;
    return words("update", t.id, t.tid, t.pid, t.parent_pid, t.comm, t.process_comm, t.cgroup, t.in_scope);
  }
  static std::string show(const TaskFound& found) {
    return words("found", static_cast<int>(found.state)) + (found.call ? " in " + syscall_name(*found.call) : "");
  }
  static std::string show(const Switch& s) {
    return words("switch", s.next, s.prev_state, s.prev_prio, s.next_prio, s.throttled_ns);
  }
  static std::string show(const Wake& w) {
    return words("wake", w.target, w.target_cpu, w.prio, static_cast<int>(w.kind), w.on_cpu, static_cast<int>(w.waker));
  }
  static std::string show(const Migrate& m) {
    return words("migrate", m.target, m.from_cpu, m.to_cpu, m.prio, m.throttled_ns);
  }
  static std::string show(const Throttle& t) {
    return words("throttle", t.limit->cgroup, t.limit->quota_us, t.limit->period_us, t.limit->file, t.refilled_ns);
  }
  static std::string show(const CallEnter& entry) {
    const auto& [a, b, c, d, e, f] = entry.args;
    return words("enter", abi_name(entry.call.abi), entry.call.number, a, b, c, d, e, f, show(entry.detail));
  }
  static std::string show(const CallExit& exit) {
    return words("exit", abi_name(exit.call.abi), exit.call.number, exit.result, show(exit.detail));
  }
  static std::string show(const TypedEvent& t) {
    const EventType& f = *t.type;
    return words("tracepoint", f.index, f.system, f.name, f.text, f.big_endian, f.long_bytes, t.text,
                 std::string_view(reinterpret_cast<const char*>(t.record.data()), t.record.size()));
  }
  static std::string show(const OwnerUpdate& update) {
    const auto& [path, owner] = *update.cgroup;
    return words("owner", path, owner.pod_namespace, owner.pod, owner.container);
  }
  static std::string show(const Gap& gap) { return words("gap", gap.scheduler, gap.calls); }
  static std::string show(const Loss& loss) { return words("loss", static_cast<int>(loss.reason), loss.count); }
};

/// A .wscope in memory.
struct Blocks {
  wscope::BlockSink sink() {
    return [this](const wscope::Label& label, std::string_view block) {
      labels.push_back(label);
      offsets.push_back(bytes.size());
      bytes += block;
    };
  }

  std::string bytes;
  std::vector<wscope::Label> labels;
  std::vector<std::size_t> offsets;
};

inline Blocks encode_blocks(const TraceBuilder& trace, wscope::EncoderOptions options = {}) {
  Blocks blocks;
  wscope::Encoder encoder(blocks.sink(), options);
  trace.play(encoder);
  return blocks;
}

inline StreamLog log_of(const TraceBuilder& trace) {
  StreamLog log;
  trace.play(log);
  return log;
}

inline StreamLog log_of_file(const std::string& path, const ReadOptions& options = {}) {
  StreamLog log;
  log.notes = read_recording(path, log, options).notes;
  return log;
}

inline StreamLog log_of_bytes(std::string_view bytes, const ReadOptions& options = {}) {
  const ScratchDir folder;
  std::ofstream(folder / "trace") << bytes;
  return log_of_file(folder / "trace", options);
}

}  // namespace waitscope::test
