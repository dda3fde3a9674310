#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/stack.hpp"
#include "model/unnamed_code.hpp"
#include "symbols/asked_processes.hpp"
#include "symbols/late_names.hpp"
#include "symbols/modules.hpp"
#include "symbols/unwinding.hpp"

namespace waitscope {

/// Names and unwinds the code of processes, as it was mapped at a given time.
///
/// A `pid` is a process's id as our /proc has it, and times are of CLOCK_MONOTONIC. What cannot be read gives
/// frames without names, never an exception. Use it from one thread at a time.
class Symbols {
 public:
  /// Whose files to hold from the moment that they are mapped. Any other process is watched from its first lookup.
  enum class Follow : std::uint8_t { watched_and_descendants, all_processes };

  explicit Symbols(Follow follow);
  /// For a run without end, in a few megabytes: see AskedProcesses. Call `note_space` before the lookups for a stack,
  /// and `close_files` after them.
  explicit Symbols(ExecTimes exec_times);

  /// Readable when `poll` has work; negative if there are no notices of new mappings.
  int fd() const { return programs_->fd(); }
  /// Takes note of forks, execs and new mappings, and opens their files. Lookups do so too when they have to.
  void poll() { programs_->poll(); }
  /// Reads a process's mappings now, and follows it and its future children.
  void watch(pid_t pid) { programs_->watch(pid); }
  /// `space` is any number that changes when the process maps other code.
  void note_space(pid_t pid, std::uint64_t time_ns, std::uint64_t space) { programs_->note_space(pid, time_ns, space); }
  /// Those that were opened only for lookups.
  void close_files() { programs_->close_files(); }
  /// Lets go of processes and programs that ended before this time. No lookup may be for an earlier one.
  void forget_before(std::uint64_t time_ns);

  /// Grows when a JIT has put other code where a frame was named, or has listed one that had no name. `forget_before`
  /// looks for that.
  std::uint64_t renamings() const { return programs_->renamings() + late_renamings_; }
  /// Reads the JITs' maps once more. What it returns must not outlive this, and tells nothing in a run without end.
  Hindsight look_back();

  Frame user_frame(pid_t pid, std::uint64_t time_ns, CodeAddress address);
  /// The global variable that holds the address, as `name` or `name+0x10`; empty if there is none.
  std::string data_name(pid_t pid, std::uint64_t time_ns, std::uint64_t address);
  /// Whether the address is in executable memory, as a real return address is.
  bool is_code(pid_t pid, std::uint64_t time_ns, std::uint64_t address);
  /// Whether an address that is no code by `is_code` will stay so, because all mappings are known or none may be.
  bool is_settled(pid_t pid, std::uint64_t time_ns) { return programs_->is_settled(pid, time_ns); }

  SimpleRule simple_rule(pid_t pid, std::uint64_t time_ns, CodeAddress address);
  /// `stack` is a copy of the memory from the stack pointer up. Set pc, sp and every other register that is known.
  Unwound unwind(pid_t pid, std::uint64_t time_ns, const Registers& registers, std::span<const std::byte> stack,
                 const OtherStack& other = {});
  /// Why the code at this address, where a walk has ended, has no unwind table.
  StackCut cut_at(pid_t pid, std::uint64_t time_ns, CodeAddress address);

  /// What has cost names so far for want of privileges or kernel support, a sentence each with its remedy.
  std::vector<std::string> warnings() const;

 private:
  /// A process at one moment. It lasts until the next call of `sight`.
  struct Sight {
    Programs& programs;
    const Program* program;
    pid_t pid;
    std::uint64_t time_ns;

    const CodeMapping* mapping_at(std::uint64_t address) const;
    const FrameRule* rule_at(CodeAddress address) const;
  };
  Sight sight(pid_t pid, std::uint64_t time_ns);
  /// A file in which a frame had no name.
  struct NamelessFile {
    Module::Access access;
    std::weak_ptr<const Fd> root;  // holding it would keep a container's mounts busy
  };
  std::string remedy_for(const std::string& path) const;

  Modules modules_;
  std::unique_ptr<Programs> programs_;
  std::shared_ptr<const Fd> own_root_;  // which processes with the same root share; null in a run without end
  LateNames late_names_;
  std::uint64_t late_renamings_ = 0;
  std::map<std::string, NamelessFile> nameless_files_;
};

}  // namespace waitscope
