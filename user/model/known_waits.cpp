#include "model/known_waits.hpp"

namespace waitscope {

const KnownWait* known_sleep(const Stack& /*stack*/) { return nullptr; }
const KnownWait* known_detour(const Stack& /*stack*/) { return nullptr; }
std::string_view unseen_behind(std::string_view /*kind*/) { return ""; }
std::string_view sleeping_function(const Stack& /*stack*/) { return ""; }

}  // namespace waitscope
