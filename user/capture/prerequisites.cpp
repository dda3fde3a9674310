#include "capture/prerequisites.hpp"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <span>

#include "base/fd.hpp"
#include "base/file_io.hpp"
#include "base/shortage.hpp"
#include "capture/kernel_types.hpp"
#include "capture/load_errors.hpp"
#include "host/checks.hpp"
#include "host/machine.hpp"

namespace waitscope {
namespace {

/// bpf_probe_read_kernel(the stack, 8, null); return 0;
constexpr auto kernel_reader = std::to_array<bpf_insn>({
    {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
    {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
    {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = 8},
    {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3},
    {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
    {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0},
    {.code = BPF_JMP | BPF_EXIT},
});

/// Returns 0 or an errno.
int try_loading(std::span<const bpf_insn> code) {
  const Fd program(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, nullptr, "GPL", code.data(), code.size(), nullptr));
  return program ? 0 : errno;
}

Check check_privileges() {
  const Check check{.name = "privileges", .required = true};
  if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON))) {
    return check.lacking("permission denied", std::string(privileges_remedy));
  }
  switch (try_loading(std::span(kernel_reader).last(2))) {
    case EPERM:
    case EACCES:
      return check.lacking("permission denied, in spite of our capabilities",
                           "in a container, use the host's user namespace, and allow the bpf syscall in its seccomp "
                           "and SELinux or AppArmor profiles");
    case ENOSYS:
    case EINVAL:
      return check.lacking("the kernel takes no BPF programs for tracing",
                           "use a kernel built with CONFIG_BPF_SYSCALL=y and CONFIG_BPF_EVENTS=y");
    default:  // the real load will tell of a shortage
      return check.ok(has_capability(CAP_SYS_ADMIN) ? "BPF programs load, with CAP_SYS_ADMIN"
                                                    : "BPF programs load, with CAP_BPF and CAP_PERFMON");
  }
}

Check check_btf() {
  const Check check{.name = "btf", .required = true};
  if (access("/sys/kernel/btf/vmlinux", R_OK) == 0) return check.ok("/sys/kernel/btf/vmlinux describes the kernel");
  return check.lacking("the kernel's BTF, /sys/kernel/btf/vmlinux, is missing",
                       "mount sysfs on /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

// Containers seldom have securityfs. But under lockdown the verifier knows no helper that reads the kernel's memory.
Check check_lockdown(bool can_load) {
  const Check check{.name = "lockdown", .required = true};
  const std::string modes = read_small_file("/sys/kernel/security/lockdown").value_or("");
  if (modes.find("[confidentiality]") != std::string::npos || (can_load && try_loading(kernel_reader) == EINVAL)) {
    return check.lacking("kernel lockdown forbids reading the kernel's memory",
                         "boot with lockdown=integrity rather than lockdown=confidentiality");
  }
  if (modes.find("[integrity]") != std::string::npos) return check.ok("integrity, which allows tracing");
  if (can_load) return check.ok("probes may read the kernel's memory");
  return modes.empty() ? check.untried("needs privileges, or securityfs") : check.ok("none");
}

}  // namespace

Check check_running_kernel(bool probes_work) {
  const Machine machine = read_machine();
  if (Check by_release = check_kernel(machine, probes_work); by_release.is_ok()) return by_release;
  // A helper that came in the oldest release that will do.
  const char* helper = machine.arch == "aarch64" ? "BPF_FUNC_copy_from_user_task" : "BPF_FUNC_task_pt_regs";
  return check_kernel(machine, kernel_enumerator(helper).has_value());
}

void require_room_to_start() {
  // Less than any command that traces needs.
  constexpr std::size_t least_descriptors = 16;
  constexpr std::size_t least_bytes = std::size_t{12} << 20U;
  if (spare_descriptors(least_descriptors) < least_descriptors) throw errno_error("cannot load the probes", EMFILE, "");
  if (const auto remedy = memory_limit_remedy(least_bytes))
    throw errno_error("cannot load the probes", ENOMEM, *remedy);
}

std::vector<Check> check_prerequisites() {
  const Check privileges = check_privileges();
  return {privileges, check_btf(), check_lockdown(privileges.is_ok())};
}

void require_tracing_support() {
  for (const Check& check : check_prerequisites()) {
    if (check.state == CheckState::lacking) throw LoadError({"cannot load the probes: " + check.detail, check.remedy});
  }
}

}  // namespace waitscope
