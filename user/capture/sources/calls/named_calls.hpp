#pragma once

#include <bpf/bpf.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "capture/options.hpp"
#include "capture/program_handler.hpp"

struct bpf_program;

namespace waitscope {

/// Hooks the kernel functions of the calls that the scope names, so that other calls run no probe at all.
///
/// The kernel ties a program to one function as it loads it. So while libbpf loads the two syscall probes, this loads a
/// copy of each for every function. The originals go on the tracepoints if anything is refused.
class NamedCalls {
 public:
  /// Comes before the probes are opened. Until `attach`, no other thread may open any.
  explicit NamedCalls(const CaptureOptions& options);

  /// Comes after libbpf has attached the other probes. Returns the links.
  std::vector<Fd> attach();

  /// Why the tracepoints are used instead; empty if they are not.
  const std::string& obstacle() const { return obstacle_; }
  const std::vector<Fd>& programs() const { return copies_; }

 private:
  /// The entry or the exit.
  struct End {
    const char* tracepoint;
    bpf_attach_type hook;
    std::uint32_t tracepoint_type = 0;
    std::optional<ProgramHandler> handler;
    const bpf_program* original = nullptr;
  };

  std::string find_functions(const std::vector<Syscall>& calls);
  void load_copies(const bpf_program* program, bpf_prog_load_opts options, bpf_attach_type hook);
  void give_up(const char* action);

  std::array<End, 2> ends_{{{"sys_enter", BPF_TRACE_FENTRY}, {"sys_exit", BPF_TRACE_FEXIT}}};
  std::vector<std::uint32_t> functions_;
  std::string obstacle_;
  std::vector<Fd> copies_;
  std::vector<Fd> links_;
};

/// For an obstacle to hooking one common call.
std::string named_calls_remedy(const std::string& obstacle);

}  // namespace waitscope
