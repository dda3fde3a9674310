#include "capture/sources/calls/preemption.hpp"

#include <bpf/bpf.h>
#include <sys/utsname.h>

#include <memory>
#include <string_view>

#include "capture/kernel_types.hpp"
#include "preemption.skel.h"

namespace waitscope {
namespace {

/// The modes are none, voluntary, full and lazy, but a kernel without the first two may number the others from 0.
int first_preemptible_mode() { return kernel_enumerator("preempt_dynamic_full").value_or(2); }

std::optional<bool> chosen_mode_is_preemptible() {
  const std::unique_ptr<preemption_bpf, decltype(&preemption_bpf__destroy)> reader(preemption_bpf__open_and_load(),
                                                                                   preemption_bpf__destroy);
  bpf_test_run_opts run{.sz = sizeof(run)};
  if (!reader || bpf_prog_test_run_opts(bpf_program__fd(reader->progs.read_mode), &run) != 0) return std::nullopt;
  const auto mode = static_cast<int>(run.retval);
  return mode < 0 ? std::nullopt : std::optional(mode >= first_preemptible_mode());
}

}  // namespace

std::optional<bool> kernel_is_preemptible() {
  utsname system{};
  if (uname(&system) != 0) return std::nullopt;
  const std::string_view version = system.version;
  if (version.find(" PREEMPT_DYNAMIC") != std::string_view::npos) return chosen_mode_is_preemptible();
  return version.find(" PREEMPT") != std::string_view::npos;
}

}  // namespace waitscope
