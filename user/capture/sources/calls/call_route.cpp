#include "capture/sources/calls/call_route.hpp"

#include <algorithm>
#include <cerrno>

#include "capture/kernel_types.hpp"
#include "capture/load_errors.hpp"
#include "capture/sources/calls/preemption.hpp"

namespace waitscope {
namespace {

class KernelFunctions {
 public:
  KernelFunctions() {
    if (!types_) throw load_error("cannot read the kernel's types", errno);
  }

  bool has(const char* name) const { return btf__find_by_name_kind(types_.get(), name, BTF_KIND_FUNC) >= 0; }

  /// Linux 7.2 added this function as it stopped turning preemption off around syscall tracepoints.
  bool preempts_call_probes() const {
    return has("trace_call_bpf_faultable") && kernel_is_preemptible().value_or(true);
  }

 private:
  KernelTypes types_ = load_kernel_types();
};

}  // namespace

bool preempts_call_probes() { return KernelFunctions().preempts_call_probes(); }

CallRoute choose_call_route(bool may_hook_dispatch) {
  const KernelFunctions kernel;
  if (!kernel.preempts_call_probes()) return CallRoute::tracepoints;
  const auto has = [&](const char* name) { return kernel.has(name); };
  const bool can_hook = has("register_fprobe_ips") && std::ranges::all_of(dispatch_functions, has);
  return may_hook_dispatch && can_hook ? CallRoute::dispatch : CallRoute::shielded;
}

}  // namespace waitscope
