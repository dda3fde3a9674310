#include "abi/call_args.hpp"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "abi/call_signature.hpp"
#include "abi/syscall_table.hpp"
#include "abi/unnumbered_calls.hpp"

// The numbers are the kernel's, and the same in every ABI that has a table of names. Headers would lack the newest.

namespace waitscope {
namespace {

/// A bit for each word, the lowest for the first.
struct WordUse {
  unsigned used = 0;
  unsigned doubtful = 0;
};

constexpr unsigned first_words(unsigned count) { return (1U << count) - 1; }

/// Some operations of a call, and the words that they use.
struct Operations {
  unsigned used;
  std::initializer_list<std::uint32_t> codes;
};

/// An operation that is not listed has the first `common` words, and perhaps others.
WordUse by_operation(std::uint64_t code, unsigned common, std::initializer_list<Operations> groups) {
  for (const auto& [used, codes] : groups) {
    if (std::ranges::find(codes, static_cast<std::uint32_t>(code)) != codes.end()) return {used};
  }
  return {first_words(common), ~first_words(common)};
}

WordUse futex_use(const CallArgs& args) {
  constexpr std::uint64_t private_or_realtime = 128 | 256;
  return by_operation(args[1] & ~private_or_realtime, 2,
                      {{0b000011, {7, 8}},        // UNLOCK_PI, TRYLOCK_PI
                       {0b000111, {1}},           // WAKE
                       {0b001011, {6, 13}},       // LOCK_PI, LOCK_PI2
                       {0b001111, {0}},           // WAIT
                       {0b011111, {3, 11}},       // REQUEUE, WAIT_REQUEUE_PI
                       {0b100111, {10}},          // WAKE_BITSET
                       {0b101111, {9}},           // WAIT_BITSET
                       {0b111111, {4, 5, 12}}});  // CMP_REQUEUE, WAKE_OP, CMP_REQUEUE_PI
}

WordUse fcntl_use(const CallArgs& args) {
  // Those that return what they get, then those that take a number or a structure.
  return by_operation(args[1], 2,
                      {{first_words(2), {1, 3, 9, 11, 1025, 1028, 1032, 1034}},
                       {first_words(3), {0,  2,  4,  5,    6,    7,    8,    10,   12,   13,   14,   15,   16,  17,
                                         36, 37, 38, 1024, 1026, 1027, 1030, 1031, 1033, 1035, 1036, 1037, 1038}}});
}

WordUse ioctl_use(const CallArgs& args) {
  const auto request = static_cast<std::uint32_t>(args[1]);
  // TIOCEXCL, TIOCNXCL, TIOCCONS, TIOCNOTTY, TIOCSBRK, TIOCCBRK, TIOCVHANGUP, FIONCLEX, FIOCLEX, TIOCSERCONFIG
  const WordUse use = by_operation(
      request, 2, {{first_words(2), {0x540c, 0x540d, 0x541d, 0x5422, 0x5427, 0x5428, 0x5437, 0x5450, 0x5451, 0x5453}}});
  // A request with a direction has an argument. Those of terminals and sockets are older than that rule.
  const bool has_argument = request >> 30U != 0 || (request > 0x5400 && request <= 0x5460) || request >> 8U == 0x89;
  return use.doubtful != 0 && has_argument ? WordUse{first_words(3)} : use;
}

WordUse prctl_use(const CallArgs& args) {
  return by_operation(
      args[0], 1,
      {{first_words(1), {3, 7, 13, 21, 27, 30, 31, 32, 34, 39, 42, 46, 51, 56, 58, 64, 66, 68}},
       {first_words(2), {1,  2,  4,  5,  6,  8,  9,  10, 11, 12, 14, 15, 16, 19, 20, 23, 24,        25,
                         26, 28, 29, 36, 37, 38, 40, 45, 50, 52, 54, 55, 57, 63, 65, 67, 0x59616d61}},
       {first_words(3), {33, 41, 47, 53}},         // MCE_KILL, SET_THP_DISABLE, CAP_AMBIENT, SET_SPECULATION_CTRL
       {first_words(args[1] == 2 ? 3 : 2), {22}},  // SET_SECCOMP, with a filter or without
       {first_words(4), {35}},                     // SET_MM
       {first_words(5), {59, 62, 0x53564d41}}});   // SET_SYSCALL_USER_DISPATCH, SCHED_CORE, SET_VMA
}

WordUse ptrace_use(const CallArgs& args) {
  return by_operation(
      args[0], 1,
      {{0b0001, {0}},                      // TRACEME
       {0b0011, {8, 16, 0x4207, 0x4208}},  // KILL, ATTACH, INTERRUPT, LISTEN
       {0b1011, {7, 9, 12, 13, 14, 15, 17, 24, 31, 32, 0x4200, 0x4201, 0x4202, 0x4203}},
       {0b1111, {1, 2, 3, 4, 5, 6, 0x4204, 0x4205, 0x4206, 0x4209, 0x420a, 0x420b, 0x420c, 0x420d, 0x420e, 0x420f}}});
}

WordUse keyctl_use(const CallArgs& args) {
  return by_operation(args[0], 1,
                      {{first_words(1), {18}},
                       {first_words(2), {1, 3, 7, 14, 16, 21}},
                       {first_words(3), {0, 5, 8, 9, 15, 22, 31}},
                       {first_words(4), {2, 4, 6, 11, 13, 17, 29, 32}},
                       {first_words(5), {10, 12, 19, 20, 23, 24, 25, 26, 27, 28, 30}}});
}

/// i386's one call for semaphores, messages and shared memory. Its upper half is a version.
WordUse ipc_use(const CallArgs& args) {
  return by_operation(args[0] & 0xffffU, 1,
                      {{0b000111, {13}},                                       // MSGGET
                       {0b001111, {2, 23}},                                    // SEMGET, SHMGET
                       {0b010001, {22}},                                       // SHMDT
                       {0b010111, {1, 14, 24}},                                // SEMOP, MSGCTL, SHMCTL
                       {0b011111, {3, 11, 21}},                                // SEMCTL, MSGSND, SHMAT
                       {0b110111, {4}},                                        // SEMTIMEDOP
                       {args[0] >> 16U != 0 ? 0b111111U : 0b011111U, {12}}});  // MSGRCV
}

WordUse semctl_use(const CallArgs& args) {
  // IPC_RMID, and those that return what they get.
  return by_operation(args[2] & 0xffU, 3,
                      {{first_words(3), {0, 11, 12, 14, 15}}, {first_words(4), {1, 2, 3, 13, 16, 17, 18, 19, 20}}});
}

/// The order of the last two differs by ABI.
template <unsigned child_tid, unsigned tls>
WordUse clone_use(const CallArgs& args) {
  const auto if_flagged = [&](std::uint64_t flags, unsigned word) { return (args[0] & flags) != 0 ? 1U << word : 0; };
  // PARENT_SETTID or PIDFD; CHILD_SETTID or CHILD_CLEARTID; SETTLS
  return {first_words(2) | if_flagged(0x101000, 2) | if_flagged(0x1200000, child_tid) | if_flagged(0x80000, tls)};
}

/// The words from `count` on are used only if a condition holds.
WordUse more_if(bool condition, unsigned count) { return {condition ? ~0U : first_words(count)}; }

constexpr std::uint64_t creating_open_flags = 0x40 | 0x400000;  // O_CREAT and __O_TMPFILE

using UseRule = WordUse (*)(const CallArgs&);

UseRule use_rule_for(Abi abi, std::string_view name) {
  if (name == "futex" || name == "futex_time64") return futex_use;
  if (name == "fcntl" || name == "fcntl64") return fcntl_use;
  if (name == "ioctl") return ioctl_use;
  if (name == "prctl") return prctl_use;
  if (name == "ptrace") return ptrace_use;
  if (name == "keyctl") return keyctl_use;
  if (name == "ipc") return ipc_use;
  if (name == "semctl") return semctl_use;
  if (name == "clone") return abi == Abi::x86_64 ? clone_use<3, 4> : clone_use<4, 3>;
  if (name == "open" || name == "mq_open") {
    return [](const CallArgs& args) { return more_if((args[1] & creating_open_flags) != 0, 2); };
  }
  if (name == "openat") return [](const CallArgs& args) { return more_if((args[2] & creating_open_flags) != 0, 3); };
  // MREMAP_FIXED or MREMAP_DONTUNMAP
  if (name == "mremap") return [](const CallArgs& args) { return more_if((args[3] & 6U) != 0, 4); };
  // MEMBARRIER_CMD_FLAG_CPU
  if (name == "membarrier") return [](const CallArgs& args) { return more_if((args[1] & 1U) != 0, 2); };
  // Not EPOLL_CTL_DEL
  if (name == "epoll_ctl") return [](const CallArgs& args) { return more_if(std::uint32_t(args[1]) != 2, 3); };
  // Not ARCH_GET_CPUID
  if (name == "arch_prctl") return [](const CallArgs& args) { return more_if(std::uint32_t(args[0]) != 0x1011, 1); };
  // LINUX_REBOOT_CMD_RESTART2
  if (name == "reboot") return [](const CallArgs& args) { return more_if(std::uint32_t(args[2]) == 0xa1b2c3d4, 3); };
  // KCMP_FILE or KCMP_EPOLL_TFD
  if (name == "kcmp") {
    return [](const CallArgs& args) { return more_if(std::uint32_t(args[2]) == 0 || std::uint32_t(args[2]) == 7, 3); };
  }
  return nullptr;
}

WordUse word_use(Syscall call, const Signature& signature, const CallArgs& args) {
  static const auto rules = [] {
    std::array<std::vector<UseRule>, 3> by_abi;
    for (const Abi abi : {Abi::x86_64, Abi::i386, Abi::arm64}) {
      for (const std::string_view name : syscall_table(abi)) {
        by_abi.at(static_cast<std::size_t>(abi)).push_back(use_rule_for(abi, name));
      }
    }
    return by_abi;
  }();
  const unsigned all = first_words(signature.count);
  if (!signature.is_known) return {0, all};
  if (is_unnumbered(call)) return {all};
  const UseRule rule = rules.at(static_cast<std::size_t>(call.abi)).at(static_cast<std::size_t>(call.number));
  const WordUse use = rule != nullptr ? rule(args) : WordUse{all};
  return {use.used & all, use.doubtful & all};
}

bool has_32_bits(ArgKind kind) {
  return kind == ArgKind::descriptor || kind == ArgKind::integer || kind == ArgKind::flags || kind == ArgKind::mode;
}

}  // namespace

CallArgs without_spare_registers(Syscall call, CallArgs args) {
  const Signature& signature = signature_of(call);
  const unsigned used = word_use(call, signature, args).used;
  for (std::size_t index = 0; index < args.size(); ++index) {
    std::uint64_t& word = args[index];
    if ((used >> index & 1U) == 0) {
      word = 0;
    } else if (has_32_bits(signature.parameters[index].kind) && word >> 32U != UINT32_MAX) {
      word &= UINT32_MAX;
    }
  }
  return args;
}

bool may_be_spare(Syscall call, const CallArgs& args, std::size_t index) {
  return (word_use(call, signature_of(call), args).doubtful >> index & 1U) != 0;
}

}  // namespace waitscope
