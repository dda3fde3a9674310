#pragma once

#include <array>
#include <vector>

#include "capture/data_source.hpp"
#include "capture/program_handler.hpp"
#include "capture/sources/functions/probe_keeper.hpp"

namespace waitscope {

/// Hooks the kernel's functions, each with its own copies of the two programs. Make it before the probes are opened.
class KernelHooks {
 public:
  KernelHooks(Session& session, const FilePlan& plan);

  void configure(probes_bpf& object);
  /// Those that the kernel refuses are noted. Throws an Error if it takes none.
  void attach(SiteTable& sites, ProbeKeeper& keeper);

 private:
  struct Hooked {
    const FunctionPlan* plan;
    std::array<Fd, 2> programs;  // by site_role
    int error = 0;
  };
  void load_copies(site_role role, const bpf_program* program, bpf_prog_load_opts& options);
  static Error refusal(const Hooked& function);

  Session& session_;
  std::vector<Hooked> functions_;
  ProgramHandler entries_;
  ProgramHandler exits_;
};

}  // namespace waitscope
