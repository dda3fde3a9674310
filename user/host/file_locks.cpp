#include "host/file_locks.hpp"

namespace waitscope {
std::map<FileLockWaiter, pid_t> read_file_lock_holders(const std::string&) { return {}; }
}  // namespace waitscope
