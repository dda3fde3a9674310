// From the names that strace prints to the numbers that events hold.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "abi/syscall.hpp"

namespace waitscope::strace {

/// What a call tells about threads and descriptors.
enum class Effect : std::uint8_t {
  none,
  clone,
  exec,
  exit,
  prctl,
  tells_tid,
  tells_pid,
  write,
  open,
  dup,
  fcntl,
  close,
  close_range,
  pipe,
  socket,
  socketpair,
  accept,
  connect,
  bind,
};

struct CallName {
  std::string_view name;
  std::array<std::int32_t, 3> numbers{-1, -1, -1};  // by Abi
  Effect effect = Effect::none;

  bool is_in(Abi abi) const { return numbers[static_cast<std::size_t>(abi)] != -1; }
  /// In the preferred ABI if that has it.
  Syscall in(Abi preferred) const;
};

/// A name that we know, or "syscall_0x1c3".
std::optional<CallName> find_call_name(std::string_view name);
/// Any other name, as of another machine or a newer kernel.
std::optional<CallName> keep_call_name(std::string_view name);
/// Whether a name may be what a cut has left of a known one.
bool ends_known_name(std::string_view name);

std::optional<std::uint32_t> find_errno(std::string_view name);

}  // namespace waitscope::strace
