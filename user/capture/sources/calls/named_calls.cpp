#include "capture/sources/calls/named_calls.hpp"

#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "capture/kernel_types.hpp"
#include "capture/load_errors.hpp"
#include "capture/sources/calls/call_functions.hpp"
#include "capture/sources/calls/preemption.hpp"
#include "host/checks.hpp"
#include "host/machine.hpp"

namespace waitscope {
namespace {

/// Each function adds to the time that starting and stopping take.
constexpr std::size_t max_hooked_functions = 8;

constexpr const char* unread_preemption = "the kernel's preemption mode cannot be read";
constexpr const char* preemptible_kernel = "the kernel is preemptible, so calls would be missed";
constexpr const char* other_tracer = "another tracer has hooked one of the calls";
constexpr const char* unseen_tracers = "seeing other tracers' hooks takes CAP_SYS_ADMIN";

std::string too_many_functions() {
  return fmt::format("the calls have more than {} kernel functions", max_hooked_functions);
}

/// A change to a function's hooks makes the calls then under way skip every hook on their return. So we keep off a
/// function that has one already, or may have.
std::string other_tracers_obstacle(const std::vector<std::uint32_t>& functions) {
  for (std::uint32_t id = 0; bpf_link_get_next_id(id, &id) == 0;) {
    const Fd link(bpf_link_get_fd_by_id(id));
    bpf_link_info info{};
    std::uint32_t bytes = sizeof(info);
    if (!link || bpf_obj_get_info_by_fd(link.get(), &info, &bytes) != 0) continue;
    if (info.type == BPF_LINK_TYPE_TRACING && std::ranges::count(functions, info.tracing.target_btf_id) > 0) {
      return other_tracer;
    }
  }
  return errno == ENOENT ? "" : unseen_tracers;
}

/// What rules the functions out, whichever they are.
std::string general_obstacle(const CaptureOptions& options) {
  if (options.scope.syscalls.empty()) return "no calls are named";
  if (std::getenv("WAITSCOPE_HOOK_ALL_CALLS") != nullptr) return "WAITSCOPE_HOOK_ALL_CALLS is set";
  if (options.stacks || options.record_stacks) return "the hooks would show in kernel stacks";
  if (std::ranges::count(options.scope.syscalls, native_abi(), &Syscall::abi) > std::ptrdiff_t{max_hooked_functions}) {
    return too_many_functions();
  }
  // A function's hook can be preempted. The kernel then skips it for every other thread on that CPU, and the probes
  // would share their drafts and shards.
  const std::optional<bool> preemptible = kernel_is_preemptible();
  if (!preemptible) return unread_preemption;
  return *preemptible ? preemptible_kernel : "";
}

}  // namespace

std::string named_calls_remedy(const std::string& obstacle) {
  if (obstacle == unread_preemption) return "run with CAP_SYSLOG, on a kernel built with CONFIG_KALLSYMS_ALL=y";
  if (obstacle == preemptible_kernel) return preemption_remedy(read_machine());
  if (obstacle == other_tracer) return "stop the other tracer";
  if (obstacle == unseen_tracers) return "run as root";
  return "use a kernel built with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS=y, and leave WAITSCOPE_HOOK_ALL_CALLS unset";
}

NamedCalls::NamedCalls(const CaptureOptions& options) : obstacle_(general_obstacle(options)) {
  if (obstacle_.empty()) obstacle_ = find_functions(options.scope.syscalls);
  if (!obstacle_.empty()) return;
  for (End& end : ends_) {
    const auto on_load = [this, &end](const bpf_program* program, bpf_prog_load_opts& loading) {
      end.original = program;
      loading.attach_btf_id = end.tracepoint_type;
      load_copies(program, loading, end.hook);
    };
    end.handler.emplace(fmt::format("tp_btf/{}", end.tracepoint), BPF_TRACE_RAW_TP, on_load);
  }
}

std::string NamedCalls::find_functions(const std::vector<Syscall>& calls) {
  const KernelTypes types = load_kernel_types();
  if (!types) return "the kernel's types cannot be read";
  std::set<std::uint32_t> functions;
  for (const Syscall call : calls) {
    if (!kernel_serves(types.get(), call.abi)) continue;
    const std::vector<std::uint32_t> ids = find_call_functions(types.get(), call);
    if (ids.empty()) return fmt::format("{} has no function to hook for {}", syscall_name(call), abi_name(call.abi));
    functions.insert(ids.begin(), ids.end());
    if (functions.size() > max_hooked_functions) return too_many_functions();
  }
  functions_.assign(functions.begin(), functions.end());
  for (End& end : ends_) {
    const std::string name = fmt::format("btf_trace_{}", end.tracepoint);
    const int id = btf__find_by_name_kind(types.get(), name.c_str(), BTF_KIND_TYPEDEF);
    if (id < 0) return "the kernel has no syscall tracepoints";
    end.tracepoint_type = static_cast<std::uint32_t>(id);
  }
  return "";
}

void NamedCalls::load_copies(const bpf_program* program, bpf_prog_load_opts options, bpf_attach_type hook) {
  options.expected_attach_type = hook;
  for (const std::uint32_t function : functions_) {
    if (!obstacle_.empty()) return;
    options.attach_btf_id = function;
    copies_.push_back(load_program_copy(program, options));
    if (!copies_.back()) give_up("the kernel refuses to load");
  }
}

std::vector<Fd> NamedCalls::attach() {
  for (End& end : ends_) end.handler.reset();
  // Asked at the last moment, for the sake of copies that start together.
  if (obstacle_.empty()) obstacle_ = other_tracers_obstacle(functions_);
  if (!obstacle_.empty()) copies_.clear();
  for (std::size_t index = 0; index < copies_.size(); ++index) {
    links_.emplace_back(bpf_raw_tracepoint_open(nullptr, copies_[index].get()));
    if (!links_.back()) give_up("the kernel refuses to attach");
  }
  for (const End& end : ends_) {
    if (obstacle_.empty() || end.original == nullptr) continue;
    links_.emplace_back(bpf_raw_tracepoint_open(nullptr, bpf_program__fd(end.original)));
    if (!links_.back()) throw load_error("cannot attach the probes", errno);
  }
  return std::move(links_);
}

void NamedCalls::give_up(const char* action) {
  obstacle_ = fmt::format("{} a function's hook: {}", action, errno_text(errno));
  links_.clear();
  copies_.clear();
}

}  // namespace waitscope
