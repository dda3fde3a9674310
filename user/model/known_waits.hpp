// What the frames of the kernel and of common runtimes say that a thread is waiting for.
#pragma once

#include <cstdint>
#include <string_view>

#include "model/reasons.hpp"
#include "model/stack.hpp"

namespace waitscope {

/// Where to find who holds a lock, if no wakeup has shown it.
enum class HolderSource : std::uint8_t {
  none,
  mutex_word,    // the owner's tid lies beside the futex word, as in a pthread_mutex_t
  rwlock_words,  // likewise that of the writer, in a pthread_rwlock_t
  mmap_lock,
  inode_lock,
  file_lock,
  named_thread,  // the thread of its process that has `holder_name`
};

struct KnownWait {
  Reason reason = Reason::no_work;
  std::string_view kind;  // becomes Obstacle::kind. If it is empty, the call's name is used
  HolderSource holder = HolderSource::none;
  std::string_view holder_name;
  bool reads_pages = false;  // it is `disk`, unless the pages were evicted from a working set: then it is `memory`
  /// Set if a stall could look the same as this idle sleep. It names the tool that can tell, as a clause:
  /// "waits for Go's mutexes, which its block profile shows".
  std::string_view unseen;
  bool knows_sockets = false;  // it is idle even if one of them seems to await a reply
  bool is_remote = false;      // no disk of this machine is behind it
};

/// CPython's locks, queues and events all sleep alike. Only the Python function that called tells them apart.
inline constexpr std::string_view python_lock_kind = "Python lock";
inline constexpr std::string_view unknown_futex_kind = "unknown futex";

/// For a thread that is off the CPU. Null if the frames say no more than its call does.
const KnownWait* known_sleep(const Stack& stack);
/// For a sample. Null if it runs its own code, or the kernel's for it.
const KnownWait* known_detour(const Stack& stack);
/// Whether some KnownWait has this kind.
bool is_known_kind(std::string_view kind);
/// KnownWait::unseen for a kind; empty if there is none.
std::string_view unseen_behind(std::string_view kind);
/// The innermost kernel function that is not part of going to sleep; empty if there is none.
std::string_view sleeping_function(const Stack& stack);

}  // namespace waitscope
