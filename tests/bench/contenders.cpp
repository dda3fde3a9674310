#include "bench/contenders.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <set>

namespace waitscope::bench {
namespace {

std::filesystem::path own_folder() { return std::filesystem::canonical("/proc/self/exe").parent_path(); }

std::string name_of(Events events) {
  if (events == Events::both) return "sched,syscalls";
  return events == Events::sched ? "sched" : "syscalls";
}

/// A bpftrace condition that holds when `tid` is a thread of `pid`. The scheduler's tracepoints name only threads.
std::string is_thread_of(pid_t pid, const std::string& tid) {
  std::set<int> tids;
  for (const auto& task : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid))) {
    tids.insert(std::stoi(task.path().filename()));
  }
  std::string condition;
  for (const int first : tids) {
    if (tids.contains(first - 1)) continue;
    int last = first;
    while (tids.contains(last + 1)) ++last;
    condition += fmt::format("{0}({1} >= {2} && {1} <= {3})", condition.empty() ? "" : " || ", tid, first, last);
  }
  return condition;
}

std::string bpftrace_sched_script(pid_t pid) {
  return fmt::format(R"(
    tracepoint:sched:sched_wakeup /{}/ {{ @since[args->pid] = nsecs; }}
    tracepoint:sched:sched_switch {{
      if ((args->prev_state & 0xff) == 0 && ({})) {{ @since[args->prev_pid] = nsecs; }}
      $since = @since[args->next_pid];
      if ($since) {{ @latency = hist(nsecs - $since); delete(@since[args->next_pid]); }}
    }})",
                     is_thread_of(pid, "args->pid"), is_thread_of(pid, "args->prev_pid"));
}

std::string bpftrace_syscalls_script(pid_t pid) {
  return fmt::format(R"(
    tracepoint:raw_syscalls:sys_enter /pid == {0}/ {{ @since[tid] = nsecs; }}
    tracepoint:raw_syscalls:sys_exit /pid == {0}/ {{
      $since = @since[tid];
      if ($since) {{ @latency[args->id] = hist(nsecs - $since); delete(@since[tid]); }}
    }})",
                     pid);
}

}  // namespace

std::string waitscope_path() { return own_folder().parent_path().parent_path() / "waitscope"; }

std::vector<std::string> tool_names() {
  return {"floor", "waitscope", "flight", "runqlat", "offcputime", "syscount", "funclatency", "bpftrace", "perf"};
}

Contender floor_hooks(Events events) {
  return {.tool = "floor",
          .label = "floor, " + name_of(events),
          .command = {own_folder() / "bench_floor", name_of(events)}};
}

Contender waitscope_histograms(Events events, pid_t pid) {
  return {.tool = "waitscope",
          .label = "waitscope " + name_of(events),
          .command = {waitscope_path(), name_of(events), "-p", std::to_string(pid), "-f", "json"},
          .proof = "\"buckets\""};
}

Contender waitscope_record(Events events, pid_t pid, const std::string& file) {
  return {.tool = "waitscope",
          .label = "waitscope record -e " + name_of(events),
          .command = {waitscope_path(), "record", "-e", name_of(events), "-p", std::to_string(pid), "-o", file},
          .proof = "recorded"};
}

Contender waitscope_stacks(const std::string& unwind, pid_t pid) {
  return {.tool = "waitscope",
          .label = "waitscope stacks --unwind " + unwind,
          .command = {waitscope_path(), "stacks", "--unwind", unwind, "-p", std::to_string(pid), "-f", "json"},
          .proof = "pipe_read"};
}

Contender waitscope_why(pid_t pid, bool children) {
  Command command{waitscope_path(), "why", "-d", "1h", "-p", std::to_string(pid), "-f", "json"};
  if (children) command.emplace_back("--children");
  return {.tool = "waitscope", .label = "waitscope why", .command = command, .proof = "\"reasons_ns\""};
}

Contender waitscope_serve(pid_t pid) {
  return {.tool = "waitscope",
          .label = "waitscope serve",
          .command = {waitscope_path(), "serve", "--listen", "127.0.0.1:0", "-p", std::to_string(pid)},
          .proof = "waitscope_runqueue_wait_seconds_count",
          .serves = true,
          .is_scraped = true};
}

Contender waitscope_flight(pid_t pid) {
  Contender contender = waitscope_serve(pid);
  contender.tool = "flight";
  contender.label += " --flight-dir";
  contender.command.insert(contender.command.end(), {"--flight-dir", "flights", "--trigger", "5s"});
  return contender;
}

Contender waitscope_function(const std::string& function, pid_t pid, const std::vector<std::string>& fields) {
  Command command{waitscope_path(), "functions", function, "--force", "-p", std::to_string(pid), "-f", "json"};
  if (!fields.empty()) command.emplace_back("--by=function,field");
  for (const std::string& field : fields) command.push_back("--field=" + field);
  return {.tool = "waitscope", .label = "waitscope functions", .command = command, .proof = "\"buckets\""};
}

Contender funclatency(const std::string& function, pid_t pid) {
  return {.tool = "funclatency",
          .label = "funclatency",
          .command = {"funclatency", "-p", std::to_string(pid), ":" + function},
          .proof = "distribution"};
}

Contender bpftrace_order_fields(const std::string& program, const std::string& function, pid_t pid) {
  const std::string script = fmt::format(R"(
    uprobe:{0}:{1} /pid == {2}/ {{
      @open[tid] = (nsecs, *(int64*)uptr(arg0), (int64)*(int32*)uptr(arg0 + 8), (int64)*(int32*)uptr(*(uint64*)uptr(arg0 + 16) + 8));
    }}
    uretprobe:{0}:{1} /pid == {2}/ {{
      $open = @open[tid];
      if ($open.0) {{ @latency[$open.1, $open.2, $open.3] = hist(nsecs - $open.0); delete(@open[tid]); }}
    }})",
                                         program, function, pid);
  return {.tool = "bpftrace",
          .label = "bpftrace",
          .command = {"bpftrace", "-p", std::to_string(pid), "-e", script},
          .proof = "@latency[7, 3, 2]",
          .needs_tracefs = true,
          .misses_signals = true};
}

Contender runqlat(pid_t pid) {
  return {.tool = "runqlat",
          .label = "runqlat",
          .command = {"runqlat", "-p", std::to_string(pid)},
          .proof = "distribution"};
}

Contender offcputime(pid_t pid) {
  return {.tool = "offcputime",
          .label = "offcputime",
          .command = {"offcputime", "-p", std::to_string(pid)},
          .proof = "pipe_read"};
}

Contender syscount(pid_t pid) {
  return {.tool = "syscount",
          .label = "syscount -L",
          .command = {"syscount", "-L", "-p", std::to_string(pid)},
          .proof = "\nread ",
          .needs_tracefs = true};
}

Contender bpftrace_histograms(Events events, pid_t pid) {
  return {.tool = "bpftrace",
          .label = "bpftrace, " + name_of(events),
          .command = {"bpftrace", "-e",
                      events == Events::sched ? bpftrace_sched_script(pid) : bpftrace_syscalls_script(pid)},
          .proof = "|@",
          .needs_tracefs = true,
          .misses_signals = true};
}

Contender perf_record(Events events, pid_t pid) {
  Command command{"perf",      "record", "--no-buildid-cache", "--no-bpf-event", "-o",
                  "perf.data", "-p",     std::to_string(pid)};
  if (events != Events::syscalls) {
    command.emplace_back(
        "--event=sched:sched_switch,sched:sched_wakeup,sched:sched_wakeup_new,sched:sched_migrate_task");
  }
  if (events != Events::sched) command.emplace_back("--event=raw_syscalls:sys_enter,raw_syscalls:sys_exit");
  return {.tool = "perf",
          .label = "perf record, " + name_of(events),
          .command = command,
          .proof = " samples)",
          .needs_tracefs = true};
}

Contender perf_dwarf_stacks(pid_t pid) {
  // Each sample has 8 kB of stack, which would fill a disk within seconds.
  return {.tool = "perf",
          .label = "perf record --call-graph dwarf",
          .command = {"perf", "record", "--no-buildid", "--no-buildid-cache", "--no-bpf-event", "-o", "/dev/null", "-p",
                      std::to_string(pid), "--event=sched:sched_switch", "--call-graph", "dwarf"},
          .proof = "Captured and wrote",
          .needs_tracefs = true};
}

}  // namespace waitscope::bench
