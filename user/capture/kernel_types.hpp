#pragma once

#include <bpf/btf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "bpf/contract.h"

namespace waitscope {

using KernelTypes = std::unique_ptr<btf, decltype(&btf__free)>;

/// Null if they cannot be read.
inline KernelTypes load_kernel_types() { return {btf__load_vmlinux_btf(), btf__free}; }

/// Where the probes can see whether they run in an interrupt. Its mask is 0 if they cannot.
interrupt_count find_interrupt_count(const KernelTypes& types);
bool has_tracepoint(const KernelTypes& types, std::string_view name);

/// The value of one of the kernel's enumerators; null if it has none of that name, or its BTF cannot be read.
/// This takes no privileges.
std::optional<std::int32_t> kernel_enumerator(std::string_view name);

}  // namespace waitscope
