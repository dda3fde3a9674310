#include "support/kernel.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include <cstdlib>
#include <ctime>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "support/child.hpp"

namespace waitscope::test {
namespace {

std::vector<int> usable_cpus() {
  cpu_set_t set;
  checked(sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
  std::vector<int> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(static_cast<int>(cpu));
  }
  if (cpus.size() < 2) throw std::runtime_error("the live tests need two CPUs");
  return cpus;
}

/// As they were at the first call, since a test may pin itself.
const std::vector<int>& original_cpus() {
  static const std::vector<int> cpus = usable_cpus();
  return cpus;
}

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void write_text(const std::filesystem::path& path, const std::string& text) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  checked(file.get(), "open " + path.string());
  checked(write(file.get(), text.data(), text.size()), "write " + path.string());
}

std::vector<std::int64_t> read_fields(const std::filesystem::path& path, const std::string& name) {
  std::ifstream file(path);
  std::vector<std::int64_t> values;
  for (std::string word; file >> word;) {
    if (std::int64_t value = 0; word == name && file >> value) values.push_back(value);
  }
  return values;
}

std::vector<std::int64_t> read_descriptor_fields(pid_t pid, const std::string& name) {
  std::vector<std::int64_t> values;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fdinfo")) {
    for (const std::int64_t value : read_fields(entry.path(), name)) values.push_back(value);
  }
  return values;
}

bool in_guest() { return std::getenv("WAITSCOPE_TEST_GUEST") != nullptr; }

std::int64_t scaled(std::int64_t on_host, std::int64_t in_emulation) { return in_guest() ? in_emulation : on_host; }

bool is_kernel(const std::string& series) { return read_text("/proc/sys/kernel/osrelease").starts_with(series + "."); }

bool is_realtime_kernel() {
  utsname names{};
  checked(uname(&names), "uname");
  return std::string(names.version).find("PREEMPT_RT") != std::string::npos;
}

bool guest_has_fentry() {
#ifdef __aarch64__
  return !is_kernel("6.1");
#else
  return true;
#endif
}

std::int64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 * ms + now.tv_nsec;
}

int first_cpu() { return original_cpus().front(); }

int last_cpu() { return original_cpus().back(); }

void pin(pid_t tid, int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(static_cast<unsigned>(cpu), &set);
  checked(sched_setaffinity(tid, sizeof set, &set), "sched_setaffinity");
}

SchedStat SchedStat::of(pid_t tid) {
  SchedStat stat;
  std::istringstream(read_text("/proc/" + std::to_string(tid) + "/schedstat")) >> stat.running_ns >> stat.waiting_ns >>
      stat.waits;
  for (const char* name : {"voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"}) {
    stat.switches += read_fields("/proc/" + std::to_string(tid) + "/status", name).at(0);
  }
  return stat;
}

SchedStat SchedStat::operator-(const SchedStat& earlier) const {
  return {running_ns - earlier.running_ns, waiting_ns - earlier.waiting_ns, waits - earlier.waits,
          switches - earlier.switches};
}

void enter_private_mounts() {
  checked(unshare(CLONE_NEWNS), "unshare");
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private");
}

}  // namespace waitscope::test
