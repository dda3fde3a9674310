#pragma once

#include <string>

namespace waitscope {

/// A C++ or Rust name without its parameters, and any other as it is; at most `max_frame_text_bytes` of it.
/// A crafted name can take for ever, so this is for the ElfReader's process.
std::string demangle(const std::string& symbol);
/// Likewise, but with a C++ function's parameters, and with the result's type if it is a template.
std::string demangle_with_parameters(const std::string& symbol);

}  // namespace waitscope
