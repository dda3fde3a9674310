#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "symbols/modules.hpp"
#include "symbols/proc_maps.hpp"
#include "symbols/program.hpp"

namespace waitscope {

/// When a process last began an exec; 0 if that was long ago.
using ExecTimes = std::function<std::uint64_t(pid_t)>;

/// For a run without end. It follows nobody: a process is read from /proc when it is asked about, and a file is opened
/// when an address in it is. So one that has ended or run another program by then has no names.
class AskedProcesses final : public Programs {
 public:
  AskedProcesses(Modules& modules, ExecTimes exec_times) : modules_(modules), exec_times_(std::move(exec_times)) {}

  void note_space(pid_t pid, std::uint64_t time_ns, std::uint64_t space) override;
  const Program* program(pid_t pid, std::uint64_t time_ns) override;
  void prepare(pid_t pid, std::uint64_t time_ns, std::uint64_t address) override;
  bool is_settled(pid_t pid, std::uint64_t time_ns) override;
  void close_files() override;
  void forget_before(std::uint64_t time_ns) override;

 private:
  struct Asked {
    ProcessCode listed;
    Program program;  // with those of the regions that have been prepared
    std::uint64_t space = 0;
    std::uint64_t read_ns = 0;  // 0 if it must be read again
    std::uint64_t asked_ns = 0;
  };
  Asked& entry_of(pid_t pid);
  /// Null if /proc no longer shows the program that it ran then.
  Asked* as_of(pid_t pid, std::uint64_t time_ns);
  void read_jit(Asked& process, std::uint64_t time_ns);

  Modules& modules_;
  ExecTimes exec_times_;
  std::unordered_map<pid_t, Asked> processes_;
  std::size_t bytes_ = 0;  // at most, without the JITs' names
  std::vector<std::shared_ptr<Module>> in_use_;
  std::uint64_t swept_ns_ = 0;
};

}  // namespace waitscope
