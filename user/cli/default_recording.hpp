#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace waitscope {

struct DefaultRecording {
  std::string path;
  Fd reservation;  // keeps other runs off the name
};

/// "waitscope-YYYYMMDD-HHMMSS" and the ending, or the next such name that is free in the current directory.
DefaultRecording new_default_recording(std::string_view ending);

/// The last written of the `.wscope` files with such names. Throws if there is none.
std::string newest_default_recording();

}  // namespace waitscope
