#include "serve/capabilities.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/error.hpp"

namespace waitscope {
namespace {

using CapabilityList = std::vector<cap_value_t>;
using CapabilitySets = std::unique_ptr<std::remove_pointer_t<cap_t>, int (*)(void*)>;

void check_capability_call(bool succeeded) {
  if (!succeeded) throw errno_error("cannot drop capabilities", errno, "allow the syscalls capset and prctl");
}

CapabilityList permitted_capabilities() {
  const CapabilitySets sets(cap_get_proc(), cap_free);
  check_capability_call(sets != nullptr);
  CapabilityList permitted;
  for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
    cap_flag_value_t value = CAP_CLEAR;
    cap_get_flag(sets.get(), capability, CAP_PERMITTED, &value);
    if (value == CAP_SET) permitted.push_back(capability);
  }
  return permitted;
}

/// This empties the inheritable set, and with it the ambient one.
void set_capabilities(const CapabilityList& permitted, const CapabilityList& effective) {
  const CapabilitySets sets(cap_init(), cap_free);
  check_capability_call(sets != nullptr);
  for (const cap_value_t capability : permitted) cap_set_flag(sets.get(), CAP_PERMITTED, 1, &capability, CAP_SET);
  for (const cap_value_t capability : effective) cap_set_flag(sets.get(), CAP_EFFECTIVE, 1, &capability, CAP_SET);
  check_capability_call(cap_set_proc(sets.get()) == 0);
}

/// What it takes to save files in the folder. Call it with no capability in effect.
CapabilityList needed_for_folder(const std::string& folder) {
  // Once a file belongs to the user who ran sudo, even giving it a name takes CAP_DAC_OVERRIDE.
  if (geteuid() == 0 && std::getenv("SUDO_UID") != nullptr) return {CAP_CHOWN, CAP_DAC_OVERRIDE};
  if (faccessat(AT_FDCWD, folder.c_str(), R_OK | W_OK | X_OK, AT_EACCESS) != 0) return {CAP_DAC_OVERRIDE};
  return {};
}

/// Before Linux 5.19, kernel.unprivileged_bpf_disabled also bars the use of maps that are open already. Call it with no
/// capability in effect.
bool open_maps_need_cap_bpf() {
  bpf_attr no_map{};
  no_map.map_fd = UINT32_MAX;
  return syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &no_map, sizeof no_map) < 0 && errno == EPERM;
}

/// The capabilities for reading other processes and their files would also allow these calls. Returns whether they are
/// barred now.
bool bar_meddling() {
#ifdef __x86_64__
  constexpr std::uint32_t own_arch = AUDIT_ARCH_X86_64;
#else
  constexpr std::uint32_t own_arch = AUDIT_ARCH_AARCH64;
#endif
  constexpr std::uint32_t x32_calls = 0x40000000;
  const sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
  std::vector<sock_filter> steps{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, own_arch, 1, 0),
                                 refuse,
                                 BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                 BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, x32_calls, 0, 1),
                                 refuse};
  for (const int call : {SYS_ptrace, SYS_process_vm_writev, SYS_pidfd_getfd, SYS_open_by_handle_at}) {
    steps.insert(steps.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint32_t>(call), 0, 1), refuse});
  }
  steps.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace

void drop_spare_capabilities(const std::optional<std::string>& flight_dir, bool reads_processes) {
  const CapabilityList permitted = permitted_capabilities();
  // Without CAP_SETPCAP the bounding set stays, but no_new_privs keeps an exec from drawing on it.
  check_capability_call(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  if (std::ranges::count(permitted, CAP_SETPCAP) > 0) {
    set_capabilities(permitted, {CAP_SETPCAP});
    for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
      check_capability_call(cap_drop_bound(capability) == 0);
    }
  }
  set_capabilities(permitted, {});
  CapabilityList kept = flight_dir ? needed_for_folder(*flight_dir) : CapabilityList();
  if (open_maps_need_cap_bpf()) kept.push_back(CAP_BPF);
  if (reads_processes && bar_meddling()) kept.insert(kept.end(), {CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH});
  std::erase_if(kept, [&](cap_value_t capability) { return std::ranges::count(permitted, capability) == 0; });
  set_capabilities(kept, kept);
}

}  // namespace waitscope
