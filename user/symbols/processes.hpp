#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "symbols/code_map.hpp"
#include "symbols/jit_names.hpp"
#include "symbols/mapping_watch.hpp"
#include "symbols/modules.hpp"

namespace waitscope {

/// What a pid ran from one fork or exec to the next.
struct Program {
  std::uint64_t since_ns = 0;
  std::uint64_t version = 0;
  std::shared_ptr<CodeMap> code;  // shared with forks until one of them maps something
  std::shared_ptr<const Fd> root;
  std::shared_ptr<JitNames> jit;  // only if it has code that may be a JIT's
  std::uint64_t jit_read_ns = 0;
};

/// Keeps the programs of the processes that matter, from /proc and the kernel's notices.
class Processes {
 public:
  Processes(Modules& modules, bool follow_all);

  const MappingWatch& notices() const { return notices_; }
  bool was_forbidden() const { return was_forbidden_; }
  bool lost_notices() const { return lost_notices_; }
  std::uint64_t renamings() const { return renamings_; }
  std::uint64_t now_ns() const;

  void poll();
  void watch(pid_t pid);
  void forget_before(std::uint64_t time_ns);
  /// Null if nothing is known of it. It lasts until the next call.
  const Program* program(pid_t pid, std::uint64_t time_ns);
  std::uint64_t version(pid_t pid, std::uint64_t time_ns);

 private:
  struct Process {
    std::vector<Program> programs;  // oldest first, and never empty
    std::uint64_t read_ns = 0;      // when /proc was last asked, or when it began
    std::uint64_t exited_ns = 0;    // its main thread
    bool gone = false;              // then all its threads had exited by that time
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
  std::int64_t clock_offset_ns_;
  MappingWatch notices_;
  std::unordered_map<pid_t, Process> processes_;
  std::unordered_map<pid_t, std::uint64_t> unwatched_since_ns_;  // their last fork or exec
  std::vector<std::weak_ptr<JitNames>> jits_;                    // those that have names
  std::uint64_t polled_ns_ = 0;
  std::uint64_t lost_ns_ = 0;
  bool lost_notices_ = false;
  std::uint64_t swept_ns_ = 0;
  std::uint64_t last_version_ = 0;
  std::uint64_t renamings_ = 0;
  std::size_t growth_ = 0;  // in mappings, since they were last counted
  bool was_forbidden_ = false;
};

}  // namespace waitscope
