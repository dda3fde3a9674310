#include "formats/import/kernel_terms.hpp"

#include <array>
#include <utility>

#include "bpf/rules/thread_clock.h"

namespace waitscope::import {

std::optional<std::uint16_t> state_from_letters(std::string_view letters) {
  if (letters.empty()) return std::nullopt;
  unsigned state = SWITCH_RUNNABLE;
  bool is_modified = false;
  for (const char letter : letters) {
    // The letters of all releases. Before Linux 4.14, "x" was a dead task and "D|N" an idle one.
    constexpr std::string_view known = "SDTtXZPI+xN";
    constexpr std::array<unsigned, known.size()> bits{
        SWITCH_SLEEPING, SWITCH_UNINTERRUPTIBLE, SWITCH_STOPPED, SWITCH_TRACED,    SWITCH_DEAD,
        SWITCH_ZOMBIE,   SWITCH_PARKED,          SWITCH_IDLE,    SWITCH_PREEMPTED, SWITCH_DEAD,
        SWITCH_IDLE};
    if (const std::size_t index = known.find(letter); index != std::string_view::npos) {
      state |= bits[index];
    } else if (letter == 'K' || letter == 'W' || letter == 'n') {
      is_modified = true;
    } else if (letter != 'R' && letter != '|') {
      return std::nullopt;
    }
  }
  if ((state & SWITCH_PREEMPTED) != 0) return SWITCH_PREEMPTED;
  if ((state & SWITCH_IDLE) != 0) return SWITCH_IDLE;
  if (state == SWITCH_RUNNABLE && is_modified) return SWITCH_SLEEPING;
  return static_cast<std::uint16_t>(state);
}

std::optional<Syscall> call_from_event_name(Abi abi, std::string_view name) {
  constexpr auto aliases = std::to_array<std::pair<std::string_view, std::string_view>>({{"newstat", "stat"},
                                                                                         {"newlstat", "lstat"},
                                                                                         {"newfstat", "fstat"},
                                                                                         {"newuname", "uname"},
                                                                                         {"umount", "umount2"},
                                                                                         {"sysctl", "_sysctl"},
                                                                                         {"llseek", "_llseek"},
                                                                                         {"mmap_pgoff", "mmap2"}});
  for (const auto& [kernels, ours] : aliases) {
    if (name == kernels) name = ours;
  }
  if (name == "sendfile64" && abi != Abi::i386) name = "sendfile";
  for (const Abi candidate : {abi, Abi::x86_64, Abi::arm64, Abi::i386}) {
    if (const auto call = find_syscall(candidate, name)) return call;
  }
  return std::nullopt;
}

std::optional<Abi> abi_of_machine(std::string_view arch) {
  if (arch == "x86_64" || arch == "amd64") return Abi::x86_64;
  if (arch.starts_with("aarch64") || arch == "arm64") return Abi::arm64;
  if (arch.starts_with("arm")) return Abi::arm;
  if (arch.starts_with('i') && arch.ends_with("86")) return Abi::i386;
  return std::nullopt;
}

}  // namespace waitscope::import
