#include "formats/strace/names.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <string>
#include <unordered_map>
#include <utility>

#include "abi/syscall_table.hpp"
#include "abi/unnumbered_calls.hpp"
#include "base/text.hpp"

namespace waitscope::strace {
namespace {

constexpr std::array named_abis{Abi::x86_64, Abi::i386, Abi::arm64};

constexpr auto calls_by_effect = std::to_array<std::pair<Effect, std::string_view>>({
    {Effect::clone, "clone clone3 fork vfork"},
    {Effect::exec, "execve execveat"},
    {Effect::exit, "exit exit_group"},
    {Effect::prctl, "prctl"},
    {Effect::tells_tid, "gettid set_tid_address"},
    {Effect::tells_pid, "getpid"},
    {Effect::write, "write"},
    {Effect::open, "open openat openat2 creat"},
    {Effect::dup, "dup dup2 dup3"},
    {Effect::fcntl, "fcntl fcntl64"},
    {Effect::close, "close"},
    {Effect::close_range, "close_range"},
    {Effect::pipe, "pipe pipe2"},
    {Effect::socket, "socket"},
    {Effect::socketpair, "socketpair"},
    {Effect::accept, "accept accept4"},
    {Effect::connect, "connect"},
    {Effect::bind, "bind"},
});

std::unordered_map<std::string_view, CallName> index_call_names() {
  std::unordered_map<std::string_view, CallName> names;
  for (const Abi abi : named_abis) {
    std::int32_t number = 0;
    for (const std::string_view name : syscall_table(abi)) {
      if (!name.empty()) {
        names.try_emplace(name, CallName{name}).first->second.numbers[static_cast<std::size_t>(abi)] = number;
      }
      ++number;
    }
  }
  for (const std::string_view name : known_unnumbered_names()) names.try_emplace(name, keep_call_name(name).value());
  for (const auto& [effect, listed] : calls_by_effect) {
    for (const std::string_view name : split(listed, " ")) names.at(name).effect = effect;
  }
  // strace's own spellings, past and present.
  for (const auto& [alias, name] : {std::pair("pread", "pread64"), {"pwrite", "pwrite64"}, {"fstatat", "newfstatat"}}) {
    names.try_emplace(alias, names.at(name));
  }
  return names;
}

const std::unordered_map<std::string_view, CallName>& known_call_names() {
  static const auto names = index_call_names();
  return names;
}

std::unordered_map<std::string, std::uint32_t> index_errno_names() {
  constexpr std::uint32_t past_last_named = 600;
  std::unordered_map<std::string, std::uint32_t> codes{
      {"EWOULDBLOCK", EAGAIN}, {"EDEADLOCK", EDEADLK}, {"ENOTSUP", EOPNOTSUPP}};
  for (std::uint32_t code = 1; code < past_last_named; ++code) codes.try_emplace(errno_name(code), code);
  return codes;
}

}  // namespace

Syscall CallName::in(Abi preferred) const {
  for (const Abi abi : {preferred, Abi::x86_64, Abi::i386}) {
    if (is_in(abi)) return {abi, numbers[static_cast<std::size_t>(abi)]};
  }
  return {Abi::arm64, numbers.back()};
}

std::optional<CallName> find_call_name(std::string_view name) {
  const auto& names = known_call_names();
  if (const auto found = names.find(name); found != names.end()) return found->second;
  constexpr std::string_view unnamed = "syscall_";
  if (!name.starts_with(unnamed)) return std::nullopt;
  name.remove_prefix(unnamed.size());
  const bool is_hex = name.starts_with("0x");
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(name.begin() + (is_hex ? 2 : 0), name.end(), number, is_hex ? 16 : 10);
  if (error != std::errc() || end != name.end() || number < 0) return std::nullopt;
  return CallName{unnamed, {number, number, number}};
}

std::optional<CallName> keep_call_name(std::string_view name) {
  const std::optional<Syscall> call = unnumbered_call(Abi::unknown, name);
  if (!call) return std::nullopt;
  return CallName{unnumbered_name(*call), {call->number, call->number, call->number}};
}

bool ends_known_name(std::string_view name) {
  return std::ranges::any_of(known_call_names(), [&](const auto& known) { return known.first.ends_with(name); });
}

std::optional<std::uint32_t> find_errno(std::string_view name) {
  static const auto codes = index_errno_names();
  const auto found = codes.find(std::string(name));
  return found == codes.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace waitscope::strace
