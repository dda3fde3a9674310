#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "abi/call_detail.hpp"
#include "abi/syscall.hpp"

namespace waitscope {

/// A call to be shown. The functions below append RAW BYTES: paths stand as they are, so the caller escapes the result
/// for its format, as it does a task's name.
struct CallView {
  Syscall call;
  std::array<std::uint64_t, 6> args{};
  const CallDetail* detail = nullptr;
  std::optional<std::int64_t> result;  // none at the entry
};

/// As syscall_name(), without a string of its own.
void append_call_name(std::string& out, Syscall call);

/// 6 for a call without a known signature. A call with `written_args` has one, named "args".
std::size_t arg_count(const CallView& call);

/// "fd", "path", or "arg0" without a signature. It lives as long as the program.
std::string_view arg_name(const CallView& call, std::size_t index);

/// `7</data/appendonly.aof>`, `AT_FDCWD`, `"/x"`, `-1`, `0x80000`, `NULL`. Text that was cut is followed by `...`.
void append_arg(std::string& out, const CallView& call, std::size_t index);

/// Every argument, with ", " between.
void append_args(std::string& out, const CallView& call);

/// `0`, `3</x>`, `0x7f0000001000`, `-1 ENOENT`, `? ERESTARTSYS`, or `?` without a result.
void append_result(std::string& out, const CallView& call);

/// `fdatasync(7</data/appendonly.aof>) = 0`; without a result it ends at the bracket.
void append_call(std::string& out, const CallView& call);

/// What the call is about: the file that it opened, else its first path, else its first descriptor's; empty if none.
/// It points into the call's detail.
std::string_view main_file(const CallView& call);

/// The errno or restart code in a result, for errno_name(); 0 if the call succeeded.
std::uint32_t error_of_result(std::int64_t result);

/// Whether a signal ended the call: EINTR, or one of the kernel's restart codes.
bool was_interrupted(std::int64_t result);

}  // namespace waitscope
