#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace waitscope {

/// A process that waits for a lock on the file with this inode number. OFD locks have no process, and are under pid -1.
using FileLockWaiter = std::pair<pid_t, std::uint64_t>;

/// For each flock, POSIX or OFD lock that is being waited for, a live process that holds the lock in its way.
/// Where the locker has gone it reads every process's descriptors, so call it a few times a second at most. In a pid
/// namespace the kernel lists neither a flock whose locker has gone nor its waiters.
std::map<FileLockWaiter, pid_t> read_file_lock_holders(const std::string& proc = "/proc");

}  // namespace waitscope
