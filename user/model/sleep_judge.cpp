#include "model/sleep_judge.hpp"

#include <linux/futex.h>
#include <sched.h>

#include <algorithm>
#include <charconv>

#include "abi/call_text.hpp"
#include "base/text.hpp"
#include "model/frame_pattern.hpp"

namespace waitscope {

enum class SleepJudge::CallUse : std::uint8_t {
  unknown,
  timer,
  child,
  clone,
  idle,
  poll,
  futex,
  file_lock,
  sync,
  connect,
  read,
  write
};

namespace {

using CallUse = SleepJudge::CallUse;

constexpr std::size_t most_judged_keys = 1 << 16;
/// Where Linux begins the ports that it picks for clients, unless it is told otherwise.
constexpr int first_client_port = 32768;

constexpr auto call_uses = std::to_array<std::pair<CallUse, std::string_view>>({
    {CallUse::timer, "nanosleep clock_nanosleep clock_nanosleep_time64"},
    {CallUse::child, "wait4 waitid waitpid vfork"},
    {CallUse::clone, "clone"},
    {CallUse::idle, "accept accept4 pause rt_sigsuspend rt_sigtimedwait msgrcv mq_timedreceive"},
    {CallUse::poll, "poll ppoll"},
    {CallUse::futex, "futex futex_time64"},
    {CallUse::file_lock, "flock fcntl fcntl64"},
    {CallUse::sync, "fsync fdatasync sync syncfs sync_file_range msync"},
    {CallUse::connect, "connect"},
    {CallUse::read, "read readv pread64 preadv preadv2 recvfrom recvmsg recvmmsg"},
    {CallUse::write, "write writev pwrite64 pwritev pwritev2 sendto sendmsg sendmmsg sendfile"},
});

CallUse use_of_call_named(std::string_view name) {
  for (const auto& [use, names] : call_uses) {
    if (std::ranges::count(split(names, " "), name) > 0) return use;
  }
  return CallUse::unknown;
}

/// From `__x64_sys_read` or, where that has jumped on and left no frame, `ksys_read`. Empty if there is neither.
std::string_view call_in_frames(const Stack& stack) {
  for (const Frame& frame : stack.frames) {
    const std::string_view name = std::string_view(frame.name).substr(0, frame.name.find('.'));
    const std::size_t at = name.find("sys_");
    if (frame.in_kernel && at != std::string_view::npos && !name.ends_with("sys_call")) return name.substr(at + 4);
  }
  return "";
}

bool matches_frames(const Stack& stack, std::string_view pattern) { return PatternFrames(stack).match({&pattern, 1}); }

/// Whether the function that makes the futex call is named for locking, as `spin_lock_slow` and `Mutex::Lock` are.
bool is_under_lock_function(const Stack& stack) {
  const auto caller = std::find_if(stack.frames.rbegin(), stack.frames.rend(), [](const Frame& frame) {
    return !frame.in_kernel && frame.name != "syscall" && frame.name.find("futex_wait") == std::string::npos;
  });
  if (caller == stack.frames.rend()) return false;
  const std::string_view name = std::string_view(caller->name).substr(0, caller->name.find_first_of("<("));
  const std::string_view last = name.substr(name.find_last_of(":.") + 1);
  return std::ranges::any_of(split(last, "_"), [](std::string_view word) {
    return word == "lock" || word == "rdlock" || word == "wrlock" || word.starts_with("Lock") || word.ends_with("Lock");
  });
}

std::string_view file_of(const SleepSigns& signs) {
  if (signs.entry == nullptr) return "";
  return main_file({.call = signs.entry->call, .detail = signs.entry->detail});
}

/// From `TCP:[10.0.0.1:41000->10.0.0.2:80]`; empty for any other descriptor.
std::string_view remote_end_of(std::string_view file) {
  const std::size_t arrow = file.find("->");
  const bool is_inet = (file.starts_with("TCP") || file.starts_with("UDP")) && file.ends_with(']');
  return is_inet && arrow != std::string_view::npos ? file.substr(arrow + 2, file.size() - arrow - 3) : "";
}

bool ends_in_client_port(std::string_view address) {
  int port = 0;
  std::from_chars(address.data() + (address.rfind(':') + 1), address.data() + address.size(), port);
  return port >= first_client_port;
}

bool may_be_on_disk(std::string_view file) {
  return file.empty() || (file.starts_with('/') && !file.starts_with("/proc/") && !file.starts_with("/sys/"));
}

/// A client that has just sent awaits a reply, and a server awaits work. Only their ports tell them apart.
std::optional<JudgedSleep> judge_sleeping_read(std::string_view file, bool has_sent) {
  if (file.starts_with("pipe:") || file.starts_with("/dev/") || file.starts_with("anon_inode:")) return JudgedSleep{};
  const std::string_view remote = remote_end_of(file);
  const bool is_client = ends_in_client_port(file.substr(0, file.find("->")));
  if (remote.empty() || is_client == ends_in_client_port(remote)) return std::nullopt;
  if (!is_client) return JudgedSleep{};
  return has_sent ? std::optional(JudgedSleep{Reason::peer}) : std::nullopt;
}

bool has_lock_word_arguments(const CallEnter& entry) {
  const int operation = static_cast<int>(entry.args[1]) & FUTEX_CMD_MASK;
  return (operation == FUTEX_WAIT && static_cast<std::uint32_t>(entry.args[2]) == 2) || operation == FUTEX_LOCK_PI ||
         operation == FUTEX_LOCK_PI2;
}

}  // namespace

bool waits_on_lock_word(const CallEnter& entry) {
  return has_lock_word_arguments(entry) && syscall_name(entry.call).starts_with("futex");
}

Obstacle obstacle_of(const SleepSigns& signs, const JudgedSleep& judged) {
  Obstacle on{.kind = std::string(judged.kind)};
  if (on.kind.empty() && signs.stack != nullptr && judged.reason == Reason::unexplained) {
    on.kind = sleeping_function(*signs.stack);
  }
  if (on.kind.empty() && signs.call) on.kind = syscall_name(*signs.call);
  if (on.kind.empty() && signs.stack != nullptr) on.kind = call_in_frames(*signs.stack);
  if (judged.reason == Reason::stopped || judged.reason == Reason::memory) return on;
  const std::string_view file = file_of(signs);
  const std::string_view remote = remote_end_of(file);
  on.name = remote.empty() ? file : remote;
  return on;
}

JudgedSleep SleepJudge::judge(const SleepSigns& signs) {
  const StackSigns frames = read(signs.stack);
  const KnownWait* known = frames.known;
  if (known != nullptr && known->unseen.empty()) return {known->reason, known->kind};
  const CallUse of_call = signs.call ? use_of(*signs.call) : CallUse::unknown;
  const CallUse use = of_call != CallUse::unknown ? of_call : frames.use;
  if (use == CallUse::futex && frames.is_under_lock) return {Reason::lock, "futex"};
  if (known != nullptr) return {known->reason, known->kind, true};
  if (const auto judged = judge_call(use, signs)) return *judged;
  if (signs.state == STATE_BLOCKED) return {Reason::unexplained};
  return {.is_unsure = !frames.awaits_notice};
}

std::optional<JudgedSleep> SleepJudge::judge_call(CallUse use, const SleepSigns& signs) {
  const auto only_if = [](bool holds, Reason reason) {
    return holds ? std::optional(JudgedSleep{reason}) : std::nullopt;
  };
  // Any call can block on a page fault or a lock of the kernel's, which is not the sleep that it is for.
  const bool is_asleep = signs.state == STATE_ASLEEP;
  const CallEnter* entry = signs.entry;
  switch (use) {
    case CallUse::timer:
      return only_if(is_asleep, Reason::timer);
    case CallUse::child:
      return JudgedSleep{Reason::child};
    case CallUse::clone:
      return only_if(entry != nullptr && (entry->args[0] & CLONE_VFORK) != 0, Reason::child);
    case CallUse::idle:
      return only_if(is_asleep, Reason::no_work);
    case CallUse::poll:
      return only_if(is_asleep && entry != nullptr && entry->args[1] == 0, Reason::timer);
    case CallUse::futex:
      return only_if(is_asleep && entry != nullptr && has_lock_word_arguments(*entry), Reason::lock);
    case CallUse::file_lock:
      return only_if(is_asleep, Reason::lock);
    case CallUse::sync:
      return JudgedSleep{Reason::disk};
    case CallUse::connect:
      return only_if(is_asleep, Reason::peer);
    case CallUse::read:
      if (!is_asleep) return only_if(may_be_on_disk(file_of(signs)), Reason::disk);
      return judge_sleeping_read(file_of(signs), signs.previous_call && use_of(*signs.previous_call) == CallUse::write);
    case CallUse::write:
      return is_asleep ? JudgedSleep{Reason::backpressure} : only_if(may_be_on_disk(file_of(signs)), Reason::disk);
    case CallUse::unknown:
      break;
  }
  return std::nullopt;
}

SleepJudge::StackSigns SleepJudge::read(const Stack* stack) {
  if (stack == nullptr) return {};
  if (stacks_.size() > most_judged_keys) stacks_.clear();
  const auto [entry, is_new] = stacks_.try_emplace(stack->hash);
  if (!is_new) return entry->second;
  const bool lacks_room =
      matches_frames(*stack, "~ *pipe_write|pipe_wait_writable|sk_stream_wait_memory|sock_alloc_send*");
  entry->second = {.known = known_sleep(*stack),
                   .use = lacks_room ? CallUse::write : use_of_call_named(call_in_frames(*stack)),
                   .is_under_lock = is_under_lock_function(*stack),
                   .awaits_notice = matches_frames(
                       *stack, ".. / ~ pthread_cond_*|*pthread_*join*|std::condition_variable::*|std::thread::join")};
  return entry->second;
}

CallUse SleepJudge::use_of(Syscall call) {
  if (calls_.size() > most_judged_keys) calls_.clear();
  const auto [entry, is_new] = calls_.try_emplace(std::uint64_t{static_cast<std::uint32_t>(call.number)} << 8U |
                                                  static_cast<std::uint8_t>(call.abi));
  if (is_new) entry->second = use_of_call_named(syscall_name(call));
  return entry->second;
}

}  // namespace waitscope
