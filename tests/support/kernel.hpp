// What the kernel itself says about the machine and its tasks: the judge of live tests.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace waitscope::test {

inline constexpr std::int64_t ms = 1'000'000;  // in nanoseconds

std::string read_text(const std::filesystem::path& path);
void write_text(const std::filesystem::path& path, const std::string& text);
/// Every number that follows the word `name` in a file such as cpu.stat or /proc/PID/status.
std::vector<std::int64_t> read_fields(const std::filesystem::path& path, const std::string& name);
/// The same, over all of a process's /proc/PID/fdinfo.
std::vector<std::int64_t> read_descriptor_fields(pid_t pid, const std::string& name);

bool in_guest();
/// A count for the host, or a smaller one where the CPU is emulated.
std::int64_t scaled(std::int64_t on_host, std::int64_t in_emulation);
/// Whether the running kernel is of a series such as "6.1".
bool is_kernel(const std::string& series);
bool is_realtime_kernel();
/// Of the guests' kernels, only Debian's 6.1 for arm64 refuses `fentry`.
bool guest_has_fentry();
std::int64_t now_ns();

/// The lowest and highest CPUs that the tests may use. They throw unless there are two.
int first_cpu();
int last_cpu();
/// Ties a thread to one CPU; 0 is the caller.
void pin(pid_t tid, int cpu);

/// /proc/TID/schedstat.
struct SchedStat {
  std::int64_t running_ns = 0;
  std::int64_t waiting_ns = 0;
  std::int64_t waits = 0;
  std::int64_t switches = 0;  // from /proc/TID/status: how often it has left a CPU

  static SchedStat of(pid_t tid);
  SchedStat operator-(const SchedStat& earlier) const;
};

/// Gives the caller a mount namespace of its own, from which no mount spreads to the machine.
void enter_private_mounts();

}  // namespace waitscope::test
