#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "symbols/mapping_watch.hpp"
#include "symbols/modules.hpp"
#include "symbols/program.hpp"

namespace waitscope {

/// Keeps the programs of the processes that matter, from /proc and the kernel's notices.
class Processes final : public Programs {
 public:
  Processes(Modules& modules, bool follow_all) : modules_(modules), follow_all_(follow_all) {}

  int fd() const override { return notices_.fd(); }
  void poll() override;
  void watch(pid_t pid) override;
  const Program* program(pid_t pid, std::uint64_t time_ns) override;
  bool is_settled(pid_t pid, std::uint64_t time_ns) override;
  void refresh_jits() override;
  void forget_before(std::uint64_t time_ns) override;
  std::vector<std::string> warnings() const override;

 private:
  struct Process {
    std::vector<Program> programs;  // oldest first, and never empty
    std::uint64_t read_ns = 0;      // when /proc was last asked, or when it began
    std::uint64_t exited_ns = 0;    // its main thread
    bool gone = false;              // then all its threads had exited by that time
    bool forbidden = false;
  };
  void apply(const MappingEvent& event);
  Program& begin_program(pid_t pid, std::uint64_t time_ns);
  Process& adopt(pid_t pid);
  void read_from_proc(pid_t pid, Process& process);
  void add_region(Program& program, const CodeRegion& region, pid_t tid, std::uint64_t time_ns);
  void refresh_jit(Program& program);
  void enforce_limit();

  Modules& modules_;
  bool follow_all_;
  MappingWatch notices_;
  std::unordered_map<pid_t, Process> processes_;
  std::unordered_map<pid_t, std::uint64_t> unwatched_since_ns_;  // their last fork or exec
  std::vector<std::weak_ptr<JitNames>> jits_;                    // those that have names
  std::uint64_t polled_ns_ = 0;
  std::uint64_t lost_ns_ = 0;
  bool lost_notices_ = false;
  std::uint64_t swept_ns_ = 0;
  std::size_t growth_ = 0;  // in mappings, since they were last counted
};

}  // namespace waitscope
