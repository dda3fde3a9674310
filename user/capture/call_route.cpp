#include "capture/call_route.hpp"

#include <bpf/btf.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "capture/load_errors.hpp"
#include "capture/preemption.hpp"

namespace waitscope {

CallRoute choose_call_route(bool may_hook_dispatch) {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__load_vmlinux_btf(), btf__free);
  if (!types) throw load_error("cannot read the kernel's types", errno);
  const auto has = [&](const char* function) {
    return btf__find_by_name_kind(types.get(), function, BTF_KIND_FUNC) >= 0;
  };
  // Linux 7.2 added this function as it stopped turning preemption off around syscall tracepoints.
  if (!has("trace_call_bpf_faultable") || !kernel_is_preemptible().value_or(true)) return CallRoute::tracepoints;
  const bool can_hook = has("register_fprobe_ips") && std::ranges::all_of(dispatch_functions, has);
  return may_hook_dispatch && can_hook ? CallRoute::dispatch : CallRoute::shielded;
}

}  // namespace waitscope
