#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace waitscope {

/// The value of one of the kernel's enumerators; null if it has none of that name, or its BTF cannot be read.
/// This takes no privileges.
std::optional<std::int32_t> kernel_enumerator(std::string_view name);

}  // namespace waitscope
