#include "capture/kernel_enums.hpp"

#include <bpf/btf.h>

#include <memory>
#include <span>

namespace waitscope {

std::optional<std::int32_t> kernel_enumerator(std::string_view name) {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__parse_raw("/sys/kernel/btf/vmlinux"), btf__free);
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
