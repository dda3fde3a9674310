#include "capture/trials.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <functional>

#include "base/fd.hpp"
#include "capture/capture.hpp"
#include "capture/load_errors.hpp"
#include "capture/prerequisites.hpp"
#include "capture/sources/calls/named_calls.hpp"
#include "host/cgroups.hpp"
#include "host/checks.hpp"
#include "host/machine.hpp"
#include "host/tracefs.hpp"
#include "model/reason_events.hpp"
#include "symbols/checks.hpp"

namespace waitscope {
namespace {

/// More than one, as a kernel may keep the odd event from the probes.
constexpr int trial_rounds = 5;
constexpr const char* fault_remedy = "that is a fault in waitscope: report it with this output";

/// A process that, for each byte that it is sent, makes a call, raises a signal that it ignores, and naps. It ends when
/// its socket closes.
class Subject {
 public:
  Subject() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw start_error();
    socket_ = Fd(ends[0]);
    const Fd far_end(ends[1]);
    pid_ = fork();
    if (pid_ < 0) throw start_error();
    if (pid_ > 0) return;
    socket_ = Fd();
    for (char byte = 0; read(far_end.get(), &byte, 1) == 1; send(far_end.get(), &byte, 1, MSG_NOSIGNAL)) {
      getppid();
      raise(SIGURG);
      usleep(200);
    }
    _exit(0);
  }
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() {
    socket_ = Fd();
    waitpid(pid_, nullptr, 0);
  }

  Scope scope() const { return {.pids = {pid_}}; }

  /// Starts the capture, has it see some rounds, and stops it.
  void perform_for(Capture& capture, EventSink* events = nullptr) const {
    capture.start(events);
    for (int round = 0; round < trial_rounds; ++round) {
      char byte = 0;
      if (send(socket_.get(), &byte, 1, MSG_NOSIGNAL) != 1 || TEMP_FAILURE_RETRY(read(socket_.get(), &byte, 1)) != 1) {
        throw Error("the process that was to be traced has died", "try again");
      }
      capture.service();
    }
    capture.stop();
  }

 private:
  static Error start_error() {
    const int code = errno;
    return errno_error("cannot start a process to trace", code,
                       "check the limits on processes and open files (ulimit -a)");
  }

  Fd socket_;
  pid_t pid_ = 0;
};

struct KindsSeen : EventSink {
  void begin(const StreamHeader& /*header*/) override {}
  void event(const Event& event) override {
    switches |= std::holds_alternative<Switch>(event.payload);
    calls |= std::holds_alternative<CallExit>(event.payload);
    const auto* typed = std::get_if<TypedEvent>(&event.payload);
    if (typed != nullptr) (holds_reasons(*typed->type) ? reasons : tracepoints) = true;
  }
  void end(std::uint64_t /*end_ns*/) override {}

  bool switches = false;
  bool calls = false;
  bool tracepoints = false;
  bool reasons = false;
};

Check judged(const Check& check, bool worked, const char* success) {
  return worked ? check.ok(success) : check.lacking("the probes were attached, but saw nothing", fault_remedy);
}

Check try_scheduler(const Check& check, const Subject& subject, Facts& facts) {
  Capture capture({.scope = subject.scope(), .sched_by = Grouping{}});
  subject.perform_for(capture);
  facts = capture.header().facts;
  return judged(check, capture.totals().sched->total().histogram.count() > 0, "timed a test process's waits");
}

Check try_syscalls(const Check& check, const Subject& subject) {
  Capture capture({.scope = subject.scope(), .syscalls_by = Grouping{}});
  subject.perform_for(capture);
  return judged(check, capture.totals().syscalls->total().histogram.count() > 0, "timed its calls");
}

Check try_exact_syscalls(const Check& check, const Subject& subject) {
  if (!Capture({.scope = subject.scope(), .syscalls_by = Grouping{}}).may_skip_calls()) {
    return check.ok("no thread can be preempted inside the syscall probes");
  }
  return check.lacking("if this kernel preempts a thread inside a probe, other calls on its CPU count as probe_skipped",
                       "use a kernel built with CONFIG_FPROBE=y");
}

Check try_named_syscalls(const Check& check, const Subject& subject) {
  Scope scope = subject.scope();
  scope.syscalls = select_syscalls({"getppid"});
  Capture capture({.scope = scope, .syscalls_by = Grouping{}});
  if (const std::string obstacle = capture.named_calls_obstacle(); !obstacle.empty()) {
    return check.lacking("--syscall works, but slows other calls too: " + obstacle, named_calls_remedy(obstacle));
  }
  subject.perform_for(capture);
  return judged(check, capture.totals().syscalls->total().histogram.count() > 0,
                "timed getppid, hooking no other call");
}

Check try_recording(const Check& check, const Subject& subject) {
  KindsSeen seen;
  Capture capture({.scope = subject.scope(), .record_sched = true, .record_syscalls = true});
  subject.perform_for(capture, &seen);
  return judged(check, seen.switches && seen.calls, "received its switches and calls as events");
}

Check try_tracepoints(const Check& check, const Subject& subject) {
  KindsSeen seen;
  Capture capture({.scope = subject.scope(), .tracepoints = select_events({"signal:signal_generate"}).tracepoints});
  subject.perform_for(capture, &seen);
  return judged(check, seen.tracepoints, "received its signal:signal_generate");
}

Check try_stacks(const Check& check, const Subject& subject, bool& names_kernel) {
  Capture capture({.scope = subject.scope(), .stacks = StackFilter{}});
  subject.perform_for(capture);
  const bool found = std::ranges::any_of(capture.stack_profile().rows, [&](const StackRow& row) {
    const StackRef& stack = row.stack;
    names_kernel = stack && std::ranges::any_of(stack->frames, [](const Frame& frame) {
                     return frame.in_kernel && !frame.name.empty();
                   });
    return stack && !stack->frames.front().in_kernel && stack->frames.back().in_kernel;
  });
  return judged(check, found, "took its user and kernel stacks");
}

Check judge_kernel_names(const Check& check, bool names_kernel) {
  if (names_kernel) return check.ok("the kernel names its own frames");
  return check.lacking("kernel frames have no names", "use a kernel built with CONFIG_KALLSYMS=y");
}

/// What `why` has to work with.
struct ReasonSight {
  Facts facts;
  std::vector<std::string> warnings;
};

Check try_reasons(const Check& check, const Subject& subject, ReasonSight& sight) {
  KindsSeen seen;
  Capture capture({.scope = subject.scope(), .reasons = true});
  subject.perform_for(capture, &seen);
  sight = {capture.header().facts, capture.stack_warnings()};
  return judged(check, seen.reasons, "received the reasons for its time");
}

bool is_about_sampling(const std::string& warning) { return warning.starts_with("running code cannot be sampled"); }

Check judge_reason_hooks(const Check& check, const std::vector<std::string>& warnings) {
  std::string causes;
  for (const std::string& warning : warnings) {
    // Those have checks of their own.
    if (is_about_sampling(warning) || warning.find("have no names") != std::string::npos) continue;
    causes += (causes.empty() ? "" : "; ") + warning;
  }
  if (causes.empty()) return check.ok("the kernel has every hook that why uses");
  return check.lacking(causes, "use a newer kernel");
}

Check judge_samples(const Check& check, const ReasonSight& sight) {
  if (sight.facts.samples) return check.ok("perf's CPU clock samples running code");
  const auto warning = std::ranges::find_if(sight.warnings, is_about_sampling);
  return check.lacking(
      "running code cannot be sampled, so interrupts are null, and spinning and reclaim count as running",
      warning != sight.warnings.end() ? warning->substr(warning->find(": ") + 2) : fault_remedy);
}

Check judge_steal(const Check& check, const Facts& facts) {
  if (facts.steal) return check.ok("the probes can read the time that a hypervisor takes");
  return check.lacking("the scheduler keeps no clock of stolen time, so steal is null and counts as running",
                       "in a virtual machine, use a kernel built with CONFIG_PARAVIRT_TIME_ACCOUNTING=y");
}

Check judge_throttling(const Check& check, const Facts& facts) {
  if (facts.throttling) return check.ok("the probes can read the clocks of CPU quotas");
  return check.lacking("the kernel keeps no clock of throttled time, so a quota would look like contention",
                       "if you use CPU quotas, use Linux 5.19 or later, built with CONFIG_CFS_BANDWIDTH=y");
}

/// Runs a trial, unless something that it needs is not there.
Check attempt(const Check& check, std::vector<Check> needs, const auto& trial) {
  std::erase_if(needs, [](const Check& need) { return need.is_ok(); });
  if (!needs.empty()) {
    const Check& need = needs.front();
    if (need.state == CheckState::untried) return check.untried(need.detail);
    return check.untried(need.name == "lockdown" ? "barred by lockdown" : "needs " + std::string(need.name));
  }
  try {
    return trial(check);
  } catch (const LoadError& error) {
    return check.lacking(error.what(), error.remedy());
  } catch (const Error& error) {
    return check.lacking(error.what(), error.hint());
  }
}

}  // namespace

Checkup examine_machine() {
  require_room_to_start();
  const Subject subject;
  const std::vector<Check> prerequisites = check_prerequisites();
  Facts facts;
  const Check scheduler = attempt({.name = "scheduler_probes", .required = true}, prerequisites,
                                  [&](const Check& check) { return try_scheduler(check, subject, facts); });
  const auto feature = [&](std::string_view name, std::vector<Check> needs, auto* trial) {
    return attempt({.name = name}, std::move(needs), [&](const Check& check) { return trial(check, subject); });
  };
  const Check tracefs = check_tracefs();

  Checkup checkup{.machine = read_machine()};
  std::vector<Check>& checks = checkup.checks;
  checks.push_back(check_running_kernel(scheduler.is_ok()));
  checks.insert(checks.end(), prerequisites.begin(), prerequisites.end());
  checks.push_back(scheduler);
  const Check syscalls = feature("syscall_probes", {scheduler}, try_syscalls);
  checks.push_back(syscalls);
  checks.push_back(feature("exact_syscalls", {syscalls}, try_exact_syscalls));
  checks.push_back(feature("named_syscalls", {syscalls}, try_named_syscalls));
  checks.push_back(attempt({.name = "throttled_time"}, {scheduler},
                           [&](const Check& check) { return judge_throttling(check, facts); }));
  checks.push_back(check_cgroups(CpuCgroups()));
  checks.push_back(feature("recording", {scheduler}, try_recording));
  checks.push_back(tracefs);
  checks.push_back(feature("tracepoints", {scheduler, tracefs}, try_tracepoints));
  bool names_kernel = false;
  const Check stacks = attempt({.name = "stacks"}, {scheduler},
                               [&](const Check& check) { return try_stacks(check, subject, names_kernel); });
  checks.push_back(stacks);
  ReasonSight sight;
  const Check reasons =
      attempt({.name = "reasons"}, {scheduler}, [&](const Check& check) { return try_reasons(check, subject, sight); });
  checks.push_back(reasons);
  for (const Check& check :
       {judge_reason_hooks({.name = "reason_hooks"}, sight.warnings), judge_samples({.name = "samples"}, sight),
        judge_steal({.name = "steal_time"}, sight.facts)}) {
    checks.push_back(attempt(check, {reasons}, std::identity()));
  }
  checks.push_back(attempt(judge_kernel_names({.name = "kernel_symbols"}, names_kernel), {stacks}, std::identity()));
  checks.push_back(check_user_symbols());
  checks.push_back(check_mapping_events());
  return checkup;
}

}  // namespace waitscope
