#include "capture/kernel_types.hpp"

#include <span>
#include <string>

namespace waitscope {
namespace {

// The bits of the kernel's preempt count for a softirq being served, a hard interrupt and an NMI. The last two moved
// up when it began to count how often interrupts are disabled.
constexpr std::uint64_t old_interrupt_bits = 0x00ff0100;
constexpr std::uint64_t new_interrupt_bits = 0x7f000100;

std::optional<std::int64_t> per_cpu_offset(const btf* types, std::string_view name) {
  const int id = btf__find_by_name_kind(types, ".data..percpu", BTF_KIND_DATASEC);
  if (id < 0) return std::nullopt;
  const btf_type* section = btf__type_by_id(types, static_cast<std::uint32_t>(id));
  for (const btf_var_secinfo& variable : std::span(btf_var_secinfos(section), btf_vlen(section))) {
    if (btf__name_by_offset(types, btf__type_by_id(types, variable.type)->name_off) == name) return variable.offset;
  }
  return std::nullopt;
}

}  // namespace

bool has_tracepoint(const KernelTypes& types, std::string_view name) {
  return types && btf__find_by_name_kind(types.get(), ("btf_trace_" + std::string(name)).c_str(), BTF_KIND_TYPEDEF) > 0;
}

interrupt_count find_interrupt_count(const KernelTypes& types) {
  if (!types) return {};
  const std::uint64_t mask =
      per_cpu_offset(types.get(), "local_interrupt_disable_state") ? new_interrupt_bits : old_interrupt_bits;
#if defined(__aarch64__)
  return {.mask = mask};
#else
  const std::optional<std::int64_t> run_queue = per_cpu_offset(types.get(), "runqueues");
  std::optional<std::int64_t> count = per_cpu_offset(types.get(), "__preempt_count");
  // From Linux 6.2 to 6.14 it follows the pointer to the current task.
  if (const auto hot = per_cpu_offset(types.get(), "pcpu_hot")) count = *hot + 8;
  if (!run_queue || !count) return {};
  return {.mask = mask, .from_run_queue = *count - *run_queue};
#endif
}

std::optional<std::int32_t> kernel_enumerator(std::string_view name) {
  const KernelTypes types(btf__parse_raw("/sys/kernel/btf/vmlinux"), btf__free);
  if (!types) return std::nullopt;
  for (std::uint32_t id = 1; id < btf__type_cnt(types.get()); ++id) {
    const btf_type* type = btf__type_by_id(types.get(), id);
    if (!btf_is_enum(type)) continue;
    for (const auto& member : std::span(btf_enum(type), btf_vlen(type))) {
      if (name == btf__name_by_offset(types.get(), member.name_off)) return member.val;
    }
  }
  return std::nullopt;
}

}  // namespace waitscope
