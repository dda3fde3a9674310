#include "host/targets.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/file_io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

constexpr unsigned pidfd_thread = O_EXCL;  // PIDFD_THREAD, from Linux 6.9

int open_pidfd(std::int32_t pid, unsigned flags) { return static_cast<int>(syscall(SYS_pidfd_open, pid, flags)); }

bool task_exists(std::int32_t tid) { return tid > 0 && (kill(tid, 0) == 0 || errno == EPERM); }

bool is_thread_of(std::int32_t pid, std::int32_t tid) { return tgkill(pid, tid, 0) == 0 || errno == EPERM; }

Error thread_given_as_process(std::int32_t tid) {
  const std::string status = read_small_file(fmt::format("/proc/{}/status", tid)).value_or("");
  std::string hint = fmt::format("use -t {} for that thread", tid);
  for (const std::string_view line : split(status, "\n")) {
    if (line.starts_with("Tgid:")) hint += fmt::format(", or -p {} for its process", trim(line.substr(5)));
  }
  return {fmt::format("{} is a thread, not a process", tid), hint};
}

Error cannot_watch(std::int32_t tid, int code) {
  return errno_error(fmt::format("cannot watch task {}", tid), code, "pick the tasks with --comm or --cgroup");
}

}  // namespace

Targets::Targets(const Scope& scope) {
  for (const std::int32_t pid : scope.pids) processes_.push_back(open_process(pid));
  for (const std::int32_t tid : scope.tids) threads_.push_back(open_thread(tid));

  const auto has_a_thread = [&](std::int32_t pid) {
    return std::ranges::any_of(scope.tids, [&](std::int32_t tid) { return is_thread_of(pid, tid); });
  };
  if (!scope.pids.empty() && !scope.tids.empty() && !scope.children && std::ranges::none_of(scope.pids, has_a_thread)) {
    throw Error("no thread given to -t belongs to a process given to -p",
                "different flags narrow each other, so use only one of them");
  }
  if (all_exited()) throw Error("every task given to -p or -t has already exited", "find a live one with ps or pgrep");
}

Targets::Target Targets::open_process(std::int32_t pid) {
  if (!task_exists(pid)) {
    throw Error(fmt::format("no process with pid {}", pid), "find it with ps or pgrep, or match its name with --comm");
  }
  if (!is_thread_of(pid, pid)) throw thread_given_as_process(pid);
  Target target{.pidfd = Fd(open_pidfd(pid, 0))};
  if (!target.pidfd) throw cannot_watch(pid, errno);
  return target;
}

Targets::Target Targets::open_thread(std::int32_t tid) {
  if (!task_exists(tid)) {
    throw Error(fmt::format("no thread with tid {}", tid), "find it with ps -eL, or match its name with --comm");
  }
  Target target{.pidfd = Fd(open_pidfd(tid, pidfd_thread))};
  if (!target.pidfd) target.stat = Fd(open(fmt::format("/proc/{}/stat", tid).c_str(), O_RDONLY | O_CLOEXEC));
  if (!target.pidfd && !target.stat) throw cannot_watch(tid, errno);
  return target;
}

bool Targets::Target::has_exited() const {
  if (pidfd) {
    pollfd exited{pidfd.get(), POLLIN, 0};
    return poll(&exited, 1, 0) > 0;
  }
  std::array<char, 128> start{};
  const ssize_t length = pread(stat.get(), start.data(), start.size(), 0);
  if (length <= 0) return true;
  // "TID (NAME) STATE ...", and the name may have brackets of its own.
  const std::string_view line(start.data(), static_cast<std::size_t>(length));
  const std::string_view after_name = line.substr(line.rfind(')') + 1);
  return after_name.starts_with(" Z") || after_name.starts_with(" X");
}

std::vector<int> Targets::exit_fds() const {
  std::vector<int> fds;
  for (const auto* list : {&processes_, &threads_}) {
    for (const Target& target : *list) {
      if (target.pidfd) fds.push_back(target.pidfd.get());
    }
  }
  return fds;
}

bool Targets::all_exited() const {
  const auto all_gone = [](const std::vector<Target>& list) {
    return !list.empty() && std::ranges::all_of(list, &Target::has_exited);
  };
  return all_gone(processes_) || all_gone(threads_);
}

void require_online(const std::vector<std::uint32_t>& cpus, const std::vector<CpuPlace>& online) {
  std::vector<std::uint32_t> numbers(online.size());
  std::ranges::transform(online, numbers.begin(), &CpuPlace::cpu);
  for (const std::uint32_t cpu : cpus) {
    if (std::ranges::binary_search(numbers, cpu)) continue;
    throw Error(fmt::format("CPU {} is not online", cpu), "choose from " + format_number_list(numbers));
  }
}

}  // namespace waitscope
