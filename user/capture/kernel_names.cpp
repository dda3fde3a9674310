#include "capture/kernel_names.hpp"

#include <bpf/bpf.h>

#include <string>

namespace waitscope {
namespace {

constexpr std::size_t max_known_kernel_addresses = 2048;
/// Modules and BPF programs come and go, and others take their addresses.
constexpr std::uint64_t kernel_names_kept_ns = 10'000'000'000;

/// The kernel gives these no module. Its own functions with such prefixes go on with a word, not with a tag or a key.
bool is_bpf_image(std::string_view name) {
  const auto goes_on_with_digits = [&](std::string_view prefix, std::size_t count) {
    return name.starts_with(prefix) && name.size() >= prefix.size() + count &&
           name.find_first_not_of("0123456789abcdef", prefix.size()) >= prefix.size() + count;
  };
  return goes_on_with_digits("bpf_prog_", 16) || goes_on_with_digits("bpf_trampoline_", 4);
}

}  // namespace

Frame parse_kernel_name(std::string_view text) {
  const std::string_view name = text.starts_with("0x") ? "" : text.substr(0, text.find(' '));
  std::string_view module = is_bpf_image(name) ? "[bpf]" : "[kernel]";
  if (const std::size_t space = text.find(' '); space != std::string_view::npos) module = text.substr(space + 1);
  return {.name = std::string(name), .module = std::string(module), .in_kernel = true};
}

Frame KernelNames::frame_at(CodeAddress address, std::uint64_t time_ns) {
  if (known_.size() >= max_known_kernel_addresses || time_ns > known_since_ns_ + kernel_names_kept_ns) {
    known_.clear();
    known_since_ns_ = time_ns;
  }
  const std::uint64_t running_at = address.pc - (address.is_return ? 1 : 0);
  if (const auto known = known_.find(running_at); known != known_.end()) return known->second;
  bpf_test_run_opts run{.sz = sizeof(run), .ctx_in = &running_at, .ctx_size_in = sizeof(running_at)};
  const bool has_answer = bpf_prog_test_run_opts(program_fd_, &run) == 0 && run.retval != 0;
  Frame frame = parse_kernel_name(has_answer ? answer_ : "");
  if (frame.name.empty()) {
    frame.offset = address.pc;
  } else {
    known_[running_at] = frame;
  }
  return frame;
}

}  // namespace waitscope
