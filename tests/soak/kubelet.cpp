#include "soak/kubelet.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <fstream>

#include "bench/process.hpp"
#include "soak/churn.hpp"
#include "support/paths.hpp"

namespace waitscope::soak {
namespace {

namespace fs = std::filesystem;
using test::checked;

pid_t fork_for(const std::function<void()>& body) {
  const auto pid = static_cast<pid_t>(checked(fork(), "fork"));
  if (pid > 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    body();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    _exit(1);
  }
  _exit(0);
}

Fd locked(const fs::path& path) {
  Fd file(static_cast<int>(checked(open(path.c_str(), O_RDWR | O_CREAT, 0600), "open the lock")));
  checked(flock(file.get(), LOCK_EX), "flock");
  return file;
}

void act_with_output(const Fd& output, const bench::Command& words) {
  dup2(output.get(), STDERR_FILENO);
  bench::Command command{test::build_dir() / "tests/workloads/actor", "app"};
  command.insert(command.end(), words.begin(), words.end());
  bench::execute(command);
}

/// Returns once the new process has said that it is ready.
pid_t launch_actor(const bench::Command& words) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  const Fd said(ends[0]);
  const Fd says(ends[1]);
  const pid_t pid = fork_for([&] { act_with_output(says, words); });
  char letter = 0;
  checked(read(said.get(), &letter, 1), "read");
  return pid;
}

void wait_for_a_holder(const Pod& pod) {
  const fs::path cue = pod.folder / "cue";
  const pid_t holder = launch_actor({"hold-flock-past", pod.folder / "lock", cue, std::to_string(kLockMs)});
  std::ofstream(cue).close();
  locked(pod.folder / "lock");
  waitpid(holder, nullptr, 0);
  fs::remove(cue);
}

/// What a pod does for the rest of its life. Most sleep, and a few stall all the time.
void live_on(const Pod& pod, std::int64_t number) {
  const Fd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const auto act = [&](const bench::Command& words) { act_with_output(nowhere, words); };
  const std::string address = "unix:" + (pod.folder / "socket").string();
  const bench::Command server{"answer", address, "asleep", "200"};
  if (number % 50 == 49) {
    launch_actor({"hold-flock-past", pod.folder / "lock", "/", "900000"});
    bench::execute({"flock", pod.folder / "lock", "true"});
  }
  if (number % 25 == 0) act({"pool"});
  if (number % 25 == 1) act({"tick"});
  if (number % 25 == 2) {
    launch_actor(server);
    act({"ask", address});
  }
  if (number % 3 == 0) act({"event-loop"});
  if (number % 3 == 1) act(server);
  bench::execute({"sleep", "900"});
}

fs::path log_folder(const Pod& pod) {
  return fmt::format("/var/log/pods/{}_{}_{}", pod.pod_namespace, pod.name, pod.uid);
}

fs::path log_link(const Pod& pod) {
  return fmt::format("/var/log/containers/{}_{}_{}-{}.log", pod.name, pod.pod_namespace, pod.container,
                     pod.container_id);
}

pid_t start_pod(const Setting& setting, std::int64_t number) {
  const Pod pod(setting, number);
  for (const fs::path& folder : {pod.cgroup, pod.folder, log_folder(pod) / pod.container})
    fs::create_directories(folder);
  const pid_t pid = fork_for([&] {
    setpgid(0, 0);
    join_cgroup(pod.cgroup);
    for (int wait = 0; wait < kLockWaits; ++wait) wait_for_a_holder(pod);
    std::ofstream(pod.ready_file()).put('\n');
    live_on(pod, number);
  });
  // The kubelet links a container's log only once that has started.
  fs::create_symlink(log_folder(pod) / pod.container / "0.log", log_link(pod));
  return pid;
}

void delete_pod(const Pod& pod, pid_t pid) {
  if (waitpid(pid, nullptr, WNOHANG) != 0) throw std::runtime_error(pod.name + " has ended by itself");
  kill(-pid, SIGKILL);
  while (waitpid(-pid, nullptr, 0) > 0) continue;
  for (const fs::path& path : {pod.cgroup, pod.cgroup.parent_path(), log_link(pod)}) fs::remove(path);
  for (const fs::path& folder : {pod.folder, log_folder(pod)}) fs::remove_all(folder);
}

}  // namespace

Pod::Pod(const Setting& setting, std::int64_t number)
    : name(fmt::format("web-{}", number)),
      uid(fmt::format("{:08x}-1a2b-4c3d-8e4f-5a6b7c8d9e0f", number)),
      container_id(fmt::format("{:08x}{:c>56}", number, "")),
      folder(setting.scratch / name) {
  std::string slice_uid = uid;
  std::ranges::replace(slice_uid, '-', '_');
  cgroup = setting.cgroup / fmt::format(
                                "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{}.slice/"
                                "cri-containerd-{}.scope",
                                slice_uid, container_id);
}

void hide_the_machines_logs() {
  checked(unshare(CLONE_NEWNS), "unshare the mounts");
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");
  checked(mount("soak", "/var/log", "tmpfs", 0, "mode=0755"), "mount a tmpfs on /var/log");
  for (const char* folder : {"/var/log/pods", "/var/log/containers"}) fs::create_directory(folder);
}

void run_kubelet(const Setting& setting) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const double start_s = bench::now_s();
  std::deque<pid_t> live;
  for (std::int64_t number = 0;; ++number) {
    const double due_s = number < kLivePods ? kFillSeconds * static_cast<double>(number) / kLivePods
                                            : kFillSeconds + static_cast<double>(number - kLivePods);
    while (bench::now_s() < start_s + due_s) bench::sleep_s(0.02);
    if (number >= kLivePods) {
      delete_pod(Pod(setting, number - kLivePods), live.front());
      live.pop_front();
    }
    live.push_back(start_pod(setting, number));
  }
}

}  // namespace waitscope::soak
