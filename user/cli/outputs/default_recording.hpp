#pragma once

#include <string>
#include <string_view>

#include "base/file_io.hpp"

namespace waitscope {

/// "waitscope-YYYYMMDD-HHMMSS" and the ending, or the next such name that is free in the current directory.
ReservedName new_default_recording(std::string_view ending);

/// The last written of the `.wscope` files with such names. Throws if there is none.
std::string newest_default_recording();

}  // namespace waitscope
