#pragma once

#include "model/checkup.hpp"

// What `doctor` says of naming frames.

namespace waitscope {

Check check_user_symbols();
Check check_mapping_events();

}  // namespace waitscope
