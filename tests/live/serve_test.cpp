// `serve` as a service: its privileges, its watchdog, and how it starts and stops.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <csignal>
#include <deque>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/served.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;

void expect_capabilities_of_each_thread(pid_t pid, const std::string& mask) {
  const std::string none(16, '0');
  int threads = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task")) {
    ++threads;
    EXPECT_THAT(read_text(task.path() / "status"),
                HasSubstr("CapInh:\t" + none + "\nCapPrm:\t" + mask + "\nCapEff:\t" + mask + "\nCapBnd:\t" + none +
                          "\nCapAmb:\t" + none + "\nNoNewPrivs:\t1\n"));
  }
  EXPECT_GE(threads, 2);
}

double served_waits(const Served& served, const std::string& labels = {}) {
  return metric_sum(served.metrics(), "waitscope_runqueue_wait_seconds_count", labels).value_or(0);
}

/// Where systemd would listen.
class NotifySocket {
 public:
  NotifySocket() {
    sockaddr_un address{.sun_family = AF_UNIX};
    path().copy(address.sun_path, sizeof address.sun_path - 1);
    checked(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  }

  std::string path() const { return folder_ / "notify"; }
  std::string next() const {
    std::string message(200, 0);
    ssize_t length = 0;
    await("a message", [&] { return (length = read(socket_.get(), message.data(), message.size())) > 0; });
    return message.substr(0, static_cast<std::size_t>(length));
  }

 private:
  ScratchDir folder_;
  Fd socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
};

TEST(Serve, CountsAndNamesANewCgroupWithoutCapabilities) {
  const ScratchCgroup late;
  Workload napper("nap 20 1000");
  Served served({"-p", napper.pid_text(), "--syscalls", "--no-reasons"});
  expect_capabilities_of_each_thread(served.process().pid(), "0000000000000000");
  late.add(napper.pid());
  napper.run();
  await("the waits to be served", [&] { return served_waits(served, "cgroup=\"" + late.path() + '"') >= 10; });
  EXPECT_GE(metric_sum(served.metrics(), "waitscope_syscall_duration_seconds_count"), 10);
  served.stop();
}

TEST(Serve, ForReasonsItKeepsOnlyTheRightToReadOthers) {
  const Workload sleeper("nap 1 1000");
  Served served({"-p", sleeper.pid_text()});
  const pid_t pid = served.process().pid();
  expect_capabilities_of_each_thread(pid, "0000000000080004");
  EXPECT_THAT(read_text("/proc/" + std::to_string(pid) + "/status"), HasSubstr("Seccomp:\t2\n"));
  EXPECT_EQ(metric_sum(served.metrics(), "waitscope_feature_available", "feature=\"reasons\""), 1);
  served.stop();
}

TEST(Serve, FollowsACgroupThatIsMadeAgain) {
  const ScratchCgroup top;
  std::optional<ScratchCgroup> service(std::in_place, top, "db.service");
  Served served({"--cgroup", service->path()});
  // Meanwhile the probes meet a task in the new cgroup, and find it out of scope.
  served.process().signal(SIGSTOP);
  service.emplace(top, "db.service");
  Workload echo("echo", {.cgroup = &*service});
  echo.start();
  echo.poke();
  served.process().signal(SIGCONT);
  await("its waits to be served", [&] {
    echo.poke();
    return served_waits(served, "cgroup=\"" + service->path() + '"') > 0;
  });
  served.stop();
}

TEST(HostServe, UnderSudoItKeepsWhatSavingForTheUserTakes) {
  constexpr uid_t user = 4321;
  const ScratchDir home;
  checked(chown(home.path().c_str(), user, user), "chown");
  checked(chmod(home.path().c_str(), 0700), "chmod");
  const Workload sleeper("nap 1 1000");
  Served served({"-p", sleeper.pid_text(), "--flight-dir", home.path()}, [] { setenv("SUDO_UID", "4321", 1); });
  expect_capabilities_of_each_thread(served.process().pid(), "0000000000080007");
  served.process().signal(SIGUSR1);
  await("the recording", [&] { return metric_sum(served.metrics(), "waitscope_flight_recordings_total") == 1; });
  EXPECT_THAT(served.stop().err, HasSubstr("saved " + home.path().string()));
  struct stat status{};
  checked(stat(std::filesystem::directory_iterator(home.path())->path().c_str(), &status), "stat");
  EXPECT_EQ(status.st_uid, user);
}

TEST(HostServe, TellsSystemdAndOutlivesItsStderr) {
  const NotifySocket systemd;
  const Workload sleeper("nap 1 1000");
  Child serve(waitscope_command({"serve", "--listen", "0", "-p", sleeper.pid_text()}), [&] {
    setenv("NOTIFY_SOCKET", systemd.path().c_str(), 1);
    setenv("WATCHDOG_USEC", "400000", 1);
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
    dup2(ends[1], STDERR_FILENO);
  });
  const std::string ready = systemd.next();
  ASSERT_THAT(ready, testing::StartsWith("READY=1\nSTATUS=serving http://127.0.0.1:"));
  serve.signal(SIGUSR1);
  for (int feeds = 0; feeds < 2; ++feeds) EXPECT_EQ(systemd.next(), "WATCHDOG=1");
  const auto port = static_cast<std::uint16_t>(std::stoi(ready.substr(ready.rfind(':') + 1)));
  EXPECT_EQ(http_get(port, "/healthz").body, "ok\n");
  serve.signal(SIGTERM);
  await("it to stop", [&] { return systemd.next() == "STOPPING=1"; });
  EXPECT_EQ(serve.wait().status, 0);
}

TEST(HostServe, WarnsThatSystemdDeletesAServicesTemporaryFiles) {
  const NotifySocket systemd;
  const Workload sleeper("nap 1 1000");
  const std::string folder = "/var/tmp/" + unique_name("flights");
  const Args serve =
      waitscope_command({"serve", "--listen", "0", "-d", "1ms", "-p", sleeper.pid_text(), "--flight-dir", folder});
  EXPECT_THAT(Child(serve).wait().err, testing::Not(HasSubstr("warning")));
  EXPECT_THAT(Child(serve, [&] { setenv("NOTIFY_SOCKET", systemd.path().c_str(), 1); }).wait().err,
              HasSubstr("use --flight-dir /var/lib/waitscope"));
  EXPECT_TRUE(std::filesystem::remove(folder));
}

TEST(HostServe, ACrowdTakesNoDescriptorThatTheProbesNeed) {
  Workload napper("nap 20 1000");
  Served served({"-p", napper.pid_text()}, [] {
    const rlimit few{80, 80};
    checked(setrlimit(RLIMIT_NOFILE, &few), "setrlimit");
  });
  std::deque<HttpClient> crowd;
  for (int i = 0; i < 100; ++i) crowd.emplace_back(served.port()).send("GET /met");
  napper.run();
  await("the waits to be served", [&] { return served_waits(served) >= 10; });

  // Without any privilege, a probe that was tried first would be the error.
  const Outcome second = run_program(Args{"setpriv", "--bounding-set=-all", "--inh-caps=-all"} +
                                     waitscope_command({"serve", "--listen", served.address()}));
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("cannot listen on " + served.address() + ": address already in use\nhint: "));
  served.stop();
}

}  // namespace
}  // namespace waitscope::test
