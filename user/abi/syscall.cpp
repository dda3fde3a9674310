#include "abi/syscall.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "abi/syscall_table.hpp"
#include "abi/unnumbered_calls.hpp"
#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"

namespace waitscope {
namespace {

constexpr std::array all_abis{Abi::x86_64, Abi::i386, Abi::arm64, Abi::arm};
constexpr std::string_view unnamed_call_prefix = "syscall_";

bool matches_call_pattern(std::string_view name, std::string_view pattern) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

/// Selects what no table has. Returns false if no call can have that name.
bool select_in_files(std::string_view name, std::set<Syscall>& calls) {
  if (const auto numbered = find_syscall(Abi::unknown, name)) {
    calls.insert(*numbered);
    return true;
  }
  const auto call = unnumbered_call(Abi::unknown, name);
  if (!call) return false;
  calls.insert(*call);
  for (const Abi abi : all_abis) calls.insert({abi, call->number});
  return true;
}

void select_matching_calls(std::string_view pattern, std::set<Syscall>& calls) {
  for (const Abi abi : all_abis) {
    std::int32_t number = 0;
    for (const std::string_view name : syscall_table(abi)) {
      if (matches_call_pattern(name, pattern)) calls.insert({abi, number});
      ++number;
    }
  }
}

std::vector<std::string> call_class_names() {
  std::vector<std::string> names;
  for (const SyscallClass& known : syscall_classes()) names.emplace_back(known.name);
  return names;
}

std::vector<std::string_view> patterns_of_class(std::string_view name) {
  const auto classes = syscall_classes();
  const auto found = std::ranges::find(classes, name, &SyscallClass::name);
  if (found == classes.end()) {
    const std::vector<std::string> names = call_class_names();
    throw UsageError(fmt::format("unknown syscall class '{}'", name),
                     suggest(name, names, "use " + join_alternatives(names)));
  }
  return split(found->members, " ");
}

UsageError unknown_call_error(const std::string& typed) {
  const std::string cause = fmt::format("unknown syscall '{}'", typed);
  std::vector<std::string> names = call_class_names();
  if (std::ranges::count(names, "%" + typed) > 0) return {cause, fmt::format("did you mean %{}?", typed)};
  // Names from other ABIs would crowd out the ones that this machine's programs use.
  for (const std::string_view name : syscall_table(native_abi())) {
    if (!name.empty()) names.emplace_back(name);
  }
  return {cause, suggest(typed, names, "give a name such as openat, a class such as %file, or syscall_NUMBER")};
}

/// Returns whether any table has it.
bool select_named_call(const std::string& name, std::set<Syscall>& calls) {
  bool is_known = false;
  for (const Abi abi : all_abis) {
    const std::optional<Syscall> call = find_syscall(abi, name);
    // A bare number means something else in each ABI, so elsewhere it selects only a call that is shown by that name.
    if (!call || (abi != native_abi() && syscall_name(*call) != name)) continue;
    calls.insert(*call);
    is_known = true;
  }
  return is_known;
}

}  // namespace

std::string_view abi_name(Abi abi) {
  constexpr auto names = std::to_array<std::string_view>({"x86_64", "i386", "arm64", "arm", "unknown"});
  return names.at(static_cast<std::size_t>(abi));
}

Abi native_abi() {
#if defined(__aarch64__)
  return Abi::arm64;
#elif defined(__x86_64__)
  return Abi::x86_64;
#else
#error "there is no syscall table for this architecture"
#endif
}

std::string syscall_name(Syscall call) {
  const auto table = syscall_table(call.abi);
  const auto index = static_cast<std::size_t>(call.number);
  if (index < table.size() && !table[index].empty()) return std::string(table[index]);
  if (const std::string_view name = unnumbered_name(call); !name.empty()) return std::string(name);
  return fmt::format("{}{}", unnamed_call_prefix, call.number);
}

std::optional<Syscall> find_syscall(Abi abi, std::string_view name) {
  if (name.empty()) return std::nullopt;
  const auto table = syscall_table(abi);
  if (const auto found = std::ranges::find(table, name); found != table.end()) {
    return Syscall{abi, static_cast<std::int32_t>(found - table.begin())};
  }
  if (!name.starts_with(unnamed_call_prefix)) return std::nullopt;
  name.remove_prefix(unnamed_call_prefix.size());
  Syscall call{.abi = abi};
  const auto [end, error] = std::from_chars(name.begin(), name.end(), call.number);
  return error == std::errc() && end == name.end() ? std::optional(call) : std::nullopt;
}

std::vector<Syscall> select_syscalls(const std::vector<std::string>& names_and_classes) {
  std::set<Syscall> calls;
  for (const std::string& name : names_and_classes) {
    if (name.starts_with('%')) {
      for (const std::string_view pattern : patterns_of_class(name)) select_matching_calls(pattern, calls);
    } else if (!select_named_call(name, calls)) {
      throw unknown_call_error(name);
    }
  }
  return {calls.begin(), calls.end()};
}

std::vector<Syscall> select_recorded_syscalls(const std::vector<std::string>& names_and_classes) {
  std::set<Syscall> calls;
  for (const std::string& name : names_and_classes) {
    if (name.starts_with('%')) {
      for (const std::string_view pattern : patterns_of_class(name)) {
        select_matching_calls(pattern, calls);
        for (const std::string_view known : known_unnumbered_names()) {
          if (matches_call_pattern(known, pattern)) select_in_files(known, calls);
        }
      }
    } else if (!select_named_call(name, calls) || name.starts_with(unnamed_call_prefix)) {
      if (!select_in_files(name, calls)) throw unknown_call_error(name);
    }
  }
  return {calls.begin(), calls.end()};
}

}  // namespace waitscope
