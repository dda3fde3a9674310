#pragma once

#include <string>

#include "bpf/reason_records.h"
#include "model/stack.hpp"

namespace waitscope {

/// An account_record, with what it only points to.
struct Account {
  account_record record{};
  StackRef stack;
  // Of the file of its look, if it has one.
  std::string file;
  std::string unix_address;
  socket_ends ends{};
  std::uint64_t inode = 0;

  bool has(account_flag flag) const { return (record.flags & flag) != 0; }
  /// Whether the sleep in it goes on.
  bool still_sleeps() const { return has(ACCOUNT_OPEN) && record.last.ns == 0; }
};

}  // namespace waitscope
