#pragma once

#include <map>
#include <optional>

#include "capture/sources/reasons/account.hpp"
#include "host/file_locks.hpp"
#include "model/known_waits.hpp"
#include "model/reason_span.hpp"

namespace waitscope {

/// Finds who holds a lock that is still being waited for.
class Holders {
 public:
  /// What was read for the last visit is out of date.
  void begin_visit();
  Behind find(const Account& account, HolderSource source, std::string_view holder_name);

 private:
  struct ListedThread {
    std::int32_t tid = 0;
    std::int32_t inner_tid = 0;
    std::string comm;
  };

  Behind owner_in_memory(const Account& account, HolderSource source);
  const std::vector<ListedThread>& threads_of(std::int32_t pid);

  std::optional<std::map<FileLockWaiter, pid_t>> file_locks_;
  std::map<std::int32_t, std::vector<ListedThread>> threads_;
};

}  // namespace waitscope
