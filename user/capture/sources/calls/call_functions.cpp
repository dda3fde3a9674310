#include "capture/sources/calls/call_functions.hpp"

#include <bpf/btf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace waitscope {
namespace {

/// Calls whose function is not named after them. In `stem`, {} is the call's name; an empty one means no function.
struct Renaming {
  Abi abi;
  std::string_view stem;
  std::string_view calls;
};

constexpr auto renamings = std::to_array<Renaming>({
    {Abi::x86_64, "", "exit exit_group uselib set_thread_area get_thread_area"},
    {Abi::x86_64, "new{}", "stat fstat lstat uname"},
    {Abi::x86_64, "{}64", "sendfile"},
    {Abi::x86_64, "umount", "umount2"},
    {Abi::arm64, "", "exit exit_group"},
    {Abi::arm64, "new{}", "fstat uname"},
    {Abi::arm64, "{}64", "sendfile"},
    {Abi::arm64, "{}_64", "fadvise64"},
    {Abi::arm64, "arm64_{}", "personality"},
    {Abi::arm64, "umount", "umount2"},
    {Abi::i386, "", "exit exit_group vm86 vm86old"},
    {Abi::i386, "new{}", "stat fstat lstat uname"},
    {Abi::i386, "old{}", "umount"},
    {Abi::i386, "old_{}", "getrlimit readdir select"},
    {Abi::i386, "ia32_{}",
     "clone fadvise64 fadvise64_64 fallocate fstat64 fstatat64 ftruncate64 lstat64 mmap pread64 pwrite64 readahead "
     "stat64 sync_file_range truncate64"},
    {Abi::i386, "{}16",
     "chown fchown lchown getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid setgid "
     "setgroups setregid setresgid setresuid setreuid setuid"},
    {Abi::i386, "{}32",
     "clock_adjtime clock_gettime clock_settime stime time timer_gettime timer_settime timerfd_gettime "
     "timerfd_settime utime"},
    {Abi::i386, "{}_time32",
     "adjtimex clock_getres clock_nanosleep futex futimesat io_getevents mq_timedreceive mq_timedsend nanosleep ppoll "
     "pselect6 recvmmsg rt_sigtimedwait sched_rr_get_interval utimensat utimes"},
    {Abi::i386, "{}64", "fcntl"},
    {Abi::i386, "umount", "umount2"},
    {Abi::i386, "getrlimit", "ugetrlimit"},
    {Abi::i386, "select", "_newselect"},
    {Abi::i386, "llseek", "_llseek"},
    {Abi::i386, "mmap_pgoff", "mmap2"},
    {Abi::i386, "stat", "oldstat"},
    {Abi::i386, "fstat", "oldfstat"},
    {Abi::i386, "lstat", "oldlstat"},
    {Abi::i386, "uname", "olduname"},
    {Abi::i386, "olduname", "oldolduname"},
});

/// What follows "sys_" in the name of the call's function.
std::string function_stem(Syscall call) {
  std::string name = syscall_name(call);
  for (const Renaming& renaming : renamings) {
    if (renaming.abi == call.abi && std::ranges::count(split(renaming.calls, " "), name) > 0) {
      return fmt::format(fmt::runtime(renaming.stem), name);
    }
  }
  if (call.abi != Abi::i386) return name;
  // The calls that widened ids and times took over the plain functions, except where other arguments need translating.
  if (name.ends_with("32")) return name.substr(0, name.size() - 2);
  if (name.ends_with("time64") && !name.ends_with("_time64")) return name.substr(0, name.size() - 2);
  constexpr std::string_view translated = "io_pgetevents ppoll pselect6 recvmmsg rt_sigtimedwait";
  const std::string plain = name.substr(0, name.rfind("_time64"));
  return std::ranges::count(split(translated, " "), plain) > 0 ? name : plain;
}

/// Only a function whose sole argument is the caller's registers will do.
std::optional<std::uint32_t> find_entry_function(const btf* types, const std::string& name) {
  const int id = btf__find_by_name_kind(types, name.c_str(), BTF_KIND_FUNC);
  if (id < 0) return std::nullopt;
  const btf_type* prototype = btf__type_by_id(types, btf__type_by_id(types, static_cast<__u32>(id))->type);
  if (btf_vlen(prototype) != 1) return std::nullopt;
  const btf_type* argument = btf__type_by_id(types, btf_params(prototype)->type);
  while (btf_is_ptr(argument) || btf_is_mod(argument)) argument = btf__type_by_id(types, argument->type);
  if (std::string_view(btf__name_by_offset(types, argument->name_off)) != "pt_regs") return std::nullopt;
  return static_cast<std::uint32_t>(id);
}

std::vector<std::string> function_prefixes(Abi abi) {
  if (abi == Abi::x86_64) return {"__x64_sys_"};
  // Where both exist, which one is in use differs between calls and between kernels.
  if (abi == Abi::i386) return {"__ia32_sys_", "__ia32_compat_sys_"};
  return {abi == Abi::arm64 ? "__arm64_sys_" : "__arm64_compat_sys_"};
}

}  // namespace

std::vector<std::uint32_t> find_call_functions(const btf* types, Syscall call) {
  const std::string stem = function_stem(call);
  if (stem.empty()) return {};
  // On x86 the usual names of a call without arguments are aliases. Its ABIs share one function, unless i386 has its
  // own.
  if (call.abi == Abi::i386) {
    if (const auto own = find_entry_function(types, "__do_compat_sys_" + stem)) return {*own};
  }
  if (const auto shared = find_entry_function(types, "__do_sys_" + stem)) return {*shared};
  std::vector<std::uint32_t> ids;
  for (const std::string& prefix : function_prefixes(call.abi)) {
    if (const auto id = find_entry_function(types, prefix + stem)) ids.push_back(*id);
  }
  return ids;
}

bool kernel_serves(const btf* types, Abi abi) {
  if (abi == native_abi()) return true;
  const Abi narrow = native_abi() == Abi::x86_64 ? Abi::i386 : Abi::arm;
  return abi == narrow && find_entry_function(types, abi == Abi::i386 ? "__ia32_sys_read" : "__arm64_compat_sys_ioctl");
}

}  // namespace waitscope
