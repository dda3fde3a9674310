#pragma once

#include <cstdlib>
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
  /// When the request went out that its sleep awaits a reply to, against the start of that; 0 if that is not known.
  std::int64_t asked_after_ns() const {
    // A socket's last sending is known only to the kernel's tick.
    constexpr std::int64_t vagueness_ns = 20'000'000;
    const auto ns = static_cast<std::int64_t>(record.look.asked_ns - record.start_ns);
    return record.look.asked_ns != 0 && std::abs(ns) > vagueness_ns ? ns : 0;
  }
  /// Whether the sleep in it goes on.
  bool still_sleeps() const { return has(ACCOUNT_OPEN) && record.last.ns == 0; }
};

}  // namespace waitscope
