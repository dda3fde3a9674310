#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/stack.hpp"
#include "symbols/kernel_names.hpp"
#include "symbols/modules.hpp"
#include "symbols/processes.hpp"
#include "symbols/unwinding.hpp"

namespace waitscope {

/// Names and unwinds the code of the kernel and of processes, as it was mapped at a given time.
///
/// A `pid` is a process's id as our /proc has it, and times are of CLOCK_MONOTONIC. What cannot be read gives
/// frames without names, never an exception. Use it from one thread at a time.
class Symbols {
 public:
  /// Whose files to hold from the moment that they are mapped. Any other process is watched from its first lookup.
  enum class Follow : std::uint8_t { watched_and_descendants, all_processes };

  explicit Symbols(Follow follow) : processes_(modules_, follow == Follow::all_processes) {}

  /// Readable when `poll` has work; negative if the kernel refuses to tell of new mappings.
  int fd() const { return processes_.notices().fd(); }
  /// Takes note of forks, execs and new mappings, and opens their files. Lookups do so too when they have to.
  void poll() { processes_.poll(); }
  /// Reads a process's mappings now, and follows it and its future children.
  void watch(pid_t pid) { processes_.watch(pid); }
  /// Lets go of processes and programs that ended before this time. No lookup may be for an earlier one.
  void forget_before(std::uint64_t time_ns) { processes_.forget_before(time_ns); }

  /// While this stays the same, so do the answers for a process's addresses: a key for caches of whole stacks.
  /// It is 0 if the mappings are unknown, and no two processes share another value.
  std::uint64_t version(pid_t pid, std::uint64_t time_ns) { return processes_.version(pid, time_ns); }
  /// Grows when a JIT has put other code where a frame was named. `forget_before` looks for that.
  std::uint64_t renamings() const { return processes_.renamings(); }

  /// Spares the first `kernel_frame` a tenth of a second.
  void read_kernel_names() { kernel_.read(); }
  Frame kernel_frame(CodeAddress address);
  Frame user_frame(pid_t pid, std::uint64_t time_ns, CodeAddress address);
  /// The global variable that holds the address, as `name` or `name+0x10`; empty if there is none.
  std::string data_name(pid_t pid, std::uint64_t time_ns, std::uint64_t address);
  /// Whether the address is in executable memory, as a real return address is.
  bool is_code(pid_t pid, std::uint64_t time_ns, std::uint64_t address);

  SimpleRule simple_rule(pid_t pid, std::uint64_t time_ns, CodeAddress address);
  /// `stack` is a copy of the memory from the stack pointer up. Set pc, sp and every other register that is known.
  Unwound unwind(pid_t pid, std::uint64_t time_ns, const Registers& registers, std::span<const std::byte> stack);

  /// What has cost names so far for want of privileges or kernel support, a sentence each with its remedy.
  std::vector<std::string> warnings() const;

 private:
  const Program* program_of(pid_t pid, std::uint64_t time_ns);

  KernelNames kernel_;
  Modules modules_;
  Processes processes_;
};

}  // namespace waitscope
