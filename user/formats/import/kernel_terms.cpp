#include "formats/import/kernel_terms.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "bpf/rules/thread_clock.h"
#include "model/stack.hpp"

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

/// Before Linux 4.14 it was the task's own state, and preemption was 1024, 2048 or 4096.
std::uint16_t state_from_number(std::int64_t number) {
  constexpr std::int64_t old_idle = 1026;
  if (number == old_idle) return SWITCH_IDLE;
  auto state = static_cast<std::uint16_t>(number & 0xff);
  // Beside another state, 128 is the old mark of a sleep that a fatal signal ends.
  if (state > SWITCH_IDLE) state -= SWITCH_IDLE;
  return number > 0xff ? std::uint16_t{SWITCH_PREEMPTED} : state;
}

Waker context_of(std::uint8_t flags) {
  constexpr unsigned interrupts_off = 0x01;
  constexpr unsigned in_hard_or_soft_interrupt = 0x08 | 0x10;
  if ((flags & interrupts_off) == 0) return Waker::unknown;
  return (flags & in_hard_or_soft_interrupt) != 0 ? Waker::interrupt : Waker::task;
}

Waker context_of(std::string_view flags) {
  if (flags.size() < 3 || (flags[0] != 'd' && flags[0] != 'D')) return Waker::unknown;
  // A kernel with PREEMPT_RT's patches has a column for lazy preemption before that one.
  return flags.substr(2, 2).find_first_of("hHszZ") != std::string_view::npos ? Waker::interrupt : Waker::task;
}

Waker context_of(const Stack& stack) {
  constexpr auto signs = std::to_array<std::string_view>({"sysvec_", "_interrupt", "do_softirq", "handle_softirqs",
                                                          "do_IRQ", "handle_irq", "irq_exit", "el1_irq", "el0_irq"});
  Waker context = Waker::unknown;
  for (const Frame& frame : stack.frames) {
    if (!frame.in_kernel || frame.name.empty()) continue;
    const auto is_held = [&](std::string_view sign) { return frame.name.find(sign) != std::string::npos; };
    if (std::ranges::any_of(signs, is_held) && !is_held("interruptible")) return Waker::interrupt;
    context = Waker::task;
  }
  return context;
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
