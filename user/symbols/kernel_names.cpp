#include "symbols/kernel_names.hpp"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <string_view>

#include "symbols/line_follower.hpp"

namespace waitscope {
namespace {

constexpr std::string_view core_kernel_module = "[kernel]";
/// The list has no sizes. An address further than this from a function's start is not in it.
constexpr std::uint64_t max_kernel_function_bytes = 128 << 10;
/// Modules and BPF programs come and go, but reading the list takes a tenth of a second.
constexpr std::int64_t reread_kallsyms_s = 30;
constexpr std::size_t max_seen_kernel_addresses = 1 << 16;

std::int64_t uptime_s() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec + 1;
}

/// These share an address with a function, or name the padding before one.
bool is_linker_mark(std::string_view name) {
  return name.starts_with("__pfx_") || name.starts_with("__cfi_") || name.starts_with('$') || name == "_text" ||
         name == "_stext" || (name.starts_with("__") && (name.ends_with("text_start") || name.ends_with("text_end")));
}

}  // namespace

void KernelNames::add_line(std::string_view line) {
  std::uint64_t start = 0;
  const std::string_view rest(std::from_chars(line.begin(), line.end(), start, 16).ptr, line.end());
  if (start == 0 || rest.size() < 4 || std::string_view("tTwW").find(rest[1]) == std::string_view::npos) return;
  const std::size_t tab = rest.find('\t', 3);
  std::string_view name = rest.substr(3, tab - 3);
  const std::string_view module = tab == std::string_view::npos ? core_kernel_module : rest.substr(tab + 1);

  if (name == "_stext") core_start_ = start;
  if (name == "_etext") core_end_ = start;
  if (name == "_etext" || name == "_einittext") name = {};
  if (is_linker_mark(name)) return;
  const auto store = [&](std::string_view piece) {
    const auto offset = static_cast<std::uint32_t>(text_.size());
    text_.append(piece).push_back('\0');
    return offset;
  };
  if (text_.empty() || module != &text_[last_module_]) last_module_ = store(module);
  functions_.push_back({start, store(name), last_module_});
}

void KernelNames::read() {
  read_s_ = uptime_s();
  functions_.clear();
  text_.clear();
  // Untouched pages cost nothing, whereas growing would hold two copies.
  functions_.reserve(1 << 18);
  text_.reserve(8 << 20);
  for_each_line(path_, [&](std::string_view line) { add_line(line); });
  // Of aliases, the kernel lists first the one that it prints itself.
  std::ranges::sort(functions_, {}, [](const Function& function) { return std::pair(function.start, function.name); });
  functions_.erase(std::ranges::unique(functions_, {}, &Function::start).begin(), functions_.end());
}

Frame KernelNames::frame_at(std::uint64_t address) {
  if (read_s_ == 0) read();
  if (!functions_.empty() && (address < core_start_ || address >= core_end_)) {
    if (seen_outside_core_.size() >= max_seen_kernel_addresses) seen_outside_core_.clear();
    if (seen_outside_core_.insert(address).second && uptime_s() - read_s_ >= reread_kallsyms_s) read();
  }
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  if (after == functions_.begin() || address - after[-1].start > max_kernel_function_bytes) {
    return {.module = std::string(core_kernel_module), .in_kernel = true};
  }
  return {.name = &text_[after[-1].name], .module = &text_[after[-1].module], .in_kernel = true};
}

}  // namespace waitscope
