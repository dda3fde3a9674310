#include "abi/unnumbered_calls.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <string>
#include <unordered_map>

#include "base/siphash.hpp"

namespace waitscope {
namespace {

constexpr std::size_t longest_call_name = 64;

std::int32_t number_of_name(std::string_view name) {
  return INT32_MIN + static_cast<std::int32_t>(siphash({}, name) % (1U << 30U));
}

/// It only grows, and a number never changes its name, so no user of it can affect another.
struct KeptCallNames {
  KeptCallNames() {
    for (const std::string_view name : known_unnumbered_names()) by_number.emplace(number_of_name(name), name);
  }

  std::mutex mutex;
  std::unordered_map<std::int32_t, std::string> by_number;
};

KeptCallNames& kept_call_names() {
  static KeptCallNames kept;
  return kept;
}

bool is_call_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  };
  return !name.empty() && name.size() <= longest_call_name && name.front() > '9' &&
         std::ranges::all_of(name, is_allowed);
}

}  // namespace

std::optional<Syscall> unnumbered_call(Abi abi, std::string_view name) {
  if (!is_call_name(name)) return std::nullopt;
  const Syscall call{abi, number_of_name(name)};
  KeptCallNames& kept = kept_call_names();
  const std::scoped_lock lock(kept.mutex);
  if (kept.by_number.size() < max_unnumbered_calls) kept.by_number.try_emplace(call.number, name);
  const auto found = kept.by_number.find(call.number);
  return found != kept.by_number.end() && found->second == name ? std::optional(call) : std::nullopt;
}

std::string_view unnumbered_name(Syscall call) {
  if (!is_unnumbered(call)) return {};
  KeptCallNames& kept = kept_call_names();
  const std::scoped_lock lock(kept.mutex);
  const auto found = kept.by_number.find(call.number);
  return found == kept.by_number.end() ? std::string_view() : found->second;
}

std::span<const std::string_view> known_unnumbered_names() {
  static constexpr auto names = std::to_array<std::string_view>(
      {"send", "recv", "sync_file_range2", "arm_sync_file_range", "arm_fadvise64_64", "cacheflush", "set_tls"});
  return names;
}

}  // namespace waitscope
