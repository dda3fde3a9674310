#include "support/trace_builder.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace waitscope::test {

StackRef make_stack(std::string_view folded, StackCut cut) {
  constexpr std::string_view kernel_mark = "_[k]";
  std::vector<Frame> frames;
  while (!folded.empty()) {
    const std::string text(folded.substr(0, folded.find(';')));
    folded.remove_prefix(std::min(folded.size(), text.size() + 1));
    if (const std::size_t plus = text.find("+0x"); plus != std::string::npos) {
      frames.push_back(
          {.module = "/lib/" + text.substr(0, plus), .offset = std::stoull(text.substr(plus + 3), nullptr, 16)});
    } else if (text.ends_with(kernel_mark)) {
      frames.push_back(
          {.name = text.substr(0, text.size() - kernel_mark.size()), .module = "[kernel]", .in_kernel = true});
    } else {
      frames.push_back({.name = text, .module = "/bin/app"});
    }
  }
  return StackTable().intern(frames, cut);
}

TraceBuilder::TraceBuilder(std::uint32_t cpu_count) : running_(cpu_count, 0) {
  header_.start_ns = trace_start_ns;
  header_.start_unix_ns = 1'700'000'000'000'000'000;
  header_.machine = {.hostname = "test", .release = "6.1.0", .version = "#1", .arch = "x86_64"};
  header_.facts = {.switches = true,
                   .wakeups = true,
                   .wakings = true,
                   .calls = true,
                   .pids = true,
                   .cgroups = true,
                   .throttling = true};
  for (std::uint32_t cpu = 0; cpu < cpu_count; ++cpu)
    header_.cpus.push_back({.cpu = cpu, .core = cpu, .siblings = {cpu}});
}

TaskId TraceBuilder::id_of(std::int32_t tid) {
  if (tid == 0) return idle_task;
  if (!live_.contains(tid)) thread(tid, "t" + std::to_string(tid));
  return live_.at(tid).id;
}

std::uint32_t TraceBuilder::cpu_of(std::int32_t tid) const {
  const auto found = std::ranges::find(running_, tid);
  return found == running_.end() ? cpu_ : static_cast<std::uint32_t>(found - running_.begin());
}

TraceBuilder& TraceBuilder::on(std::uint32_t cpu) {
  cpu_ = cpu;
  if (cpu >= running_.size()) running_.resize(cpu + 1, 0);
  return *this;
}

void TraceBuilder::publish(const Task& task) {
  live_[task.tid] = task;
  updates_.push_back(std::make_shared<const Task>(task));
  add_on(no_cpu, now_, task.id, TaskUpdate{updates_.back().get()});
}

TraceBuilder& TraceBuilder::thread(std::int32_t tid, std::string comm, std::int32_t pid, std::string cgroup) {
  if (pid == 0) pid = tid;
  std::string process_comm = pid != tid && live_.contains(pid) ? live_.at(pid).comm : comm;
  publish({.id = live_.contains(tid) ? live_.at(tid).id : next_id_++,
           .tid = tid,
           .pid = pid,
           .comm = std::move(comm),
           .process_comm = std::move(process_comm),
           .cgroup = std::move(cgroup)});
  return *this;
}

TraceBuilder& TraceBuilder::change_tid(std::int32_t tid, std::int32_t new_tid, Time at) {
  now_ = at;
  Task task = live_.at(tid);
  live_.erase(tid);
  auto holder = live_.extract(new_tid);
  task.tid = new_tid;
  publish(task);
  if (holder) {
    holder.mapped().tid = tid;
    publish(holder.mapped());
  }
  for (std::int32_t& running : running_) {
    if (running == tid || running == new_tid) running = running == tid ? new_tid : tid;
  }
  return *this;
}

TraceBuilder& TraceBuilder::wake(std::int32_t tid, Time at, WakeKind kind, std::uint32_t target_cpu) {
  const Wake wake{.target = id_of(tid), .target_cpu = target_cpu == no_cpu ? cpu_ : target_cpu, .kind = kind};
  return add(at, id_of(running_[cpu_]), wake);
}

TraceBuilder& TraceBuilder::run(std::int32_t tid, Time at, switch_state prev_state, std::uint64_t throttled_ns) {
  const std::int32_t prev = std::exchange(running_[cpu_], tid);
  if (prev == 0) prev_state = SWITCH_RUNNABLE;
  const Switch change{
      .next = id_of(tid), .prev_state = static_cast<std::uint16_t>(prev_state), .throttled_ns = throttled_ns};
  add(at, id_of(prev), change);
  if (switch_is_exit(prev_state)) live_.erase(prev);
  return *this;
}

TraceBuilder& TraceBuilder::leave_cpu(std::int32_t tid, Time at, switch_state state) {
  const std::uint32_t chosen_cpu = std::exchange(cpu_, cpu_of(tid));
  // A thread that no step has put on a CPU was there when the trace began.
  running_[cpu_] = tid;
  return run(0, at, state).on(chosen_cpu);
}

TraceBuilder& TraceBuilder::migrate(std::int32_t tid, Time at, std::uint32_t from_cpu, std::uint32_t to_cpu) {
  const Migrate move{.target = id_of(tid), .from_cpu = from_cpu, .to_cpu = to_cpu};
  return add(at, id_of(running_[cpu_]), move);
}

TraceBuilder& TraceBuilder::enter(std::int32_t tid, Time at, std::string_view syscall,
                                  std::array<std::uint64_t, 6> args) {
  const std::optional<Syscall> call = find_syscall(Abi::x86_64, syscall);
  if (!call) throw std::invalid_argument("unknown syscall " + std::string(syscall));
  open_calls_[id_of(tid)] = *call;
  return add_on(cpu_of(tid), at, id_of(tid), CallEnter{*call, args});
}

TraceBuilder& TraceBuilder::leave(std::int32_t tid, Time at, std::int64_t result) {
  const TaskId id = id_of(tid);
  return add_on(cpu_of(tid), at, id, CallExit{open_calls_[id], result});
}

TraceBuilder& TraceBuilder::add(Time at, TaskId task, const Payload& payload) {
  return add_on(cpu_, at, task, payload);
}

TraceBuilder& TraceBuilder::add_on(std::uint32_t cpu, Time at, TaskId task, const Payload& payload) {
  if (at < now_) throw std::invalid_argument("a scenario's steps must come in time order");
  now_ = at;
  events_.push_back({trace_start_ns + static_cast<std::uint64_t>(at.count()), cpu, task, payload});
  return *this;
}

TraceBuilder& TraceBuilder::in(StackRef stack) {
  header_.facts.stacks = true;
  events_.back().stack = stacks_.emplace_back(std::move(stack)).get();
  return *this;
}

TraceBuilder& TraceBuilder::by(Waker waker) {
  std::get<Wake>(events_.back().payload).waker = waker;
  return *this;
}

TraceBuilder& TraceBuilder::drop_last() {
  events_.pop_back();
  return *this;
}

void TraceBuilder::play(EventSink& sink, Time end) const {
  sink.begin(header_);
  for (const Event& event : events_) sink.event(event);
  sink.end(trace_start_ns + static_cast<std::uint64_t>(std::max(end, now_).count()));
}

}  // namespace waitscope::test
