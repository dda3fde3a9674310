#include "soak/churn.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <functional>
#include <thread>

#include "bench/process.hpp"
#include "support/child.hpp"

namespace waitscope::soak {
namespace {

constexpr double kBatchSeconds = 0.05;

/// Each is named as a service, so that it is not rolled up into its parent.
std::string enter_new_cgroup(const std::string& top, const std::string& name) {
  std::string folder = fmt::format("{}/{}.service", top, name);
  test::checked(mkdir(folder.c_str(), 0755), "mkdir " + folder);
  join_cgroup(folder);
  return folder;
}

void pace(std::int64_t count, double seconds, const std::function<void(std::int64_t)>& step) {
  const double start_s = bench::now_s();
  for (std::int64_t index = 0; index < count; ++index) {
    const double due_s = start_s + seconds * static_cast<double>(index) / static_cast<double>(count);
    while (bench::now_s() < due_s) bench::sleep_s(kBatchSeconds);
    step(index);
  }
}

}  // namespace

void join_cgroup(const std::string& folder) {
  const Fd file(open((folder + "/cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
  test::checked(write(file.get(), "0", 1), "join " + folder);
}

void churn_threads(const std::string& top, std::int64_t count, double seconds) {
  enter_new_cgroup(top, "threads");
  pace(count, seconds, [](std::int64_t) { std::thread([] { syscall(SYS_getppid); }).join(); });
}

void churn_cgroups(const std::string& top, std::int64_t count, double seconds) {
  const std::string home = enter_new_cgroup(top, "home");
  pace(count, seconds, [&](std::int64_t index) {
    const std::string folder = enter_new_cgroup(top, fmt::format("job-{}", index));
    bench::sleep_s(0.0001);
    syscall(SYS_getppid);
    join_cgroup(home);
    test::checked(rmdir(folder.c_str()), "rmdir " + folder);
  });
}

}  // namespace waitscope::soak
