#include "model/frame_pattern.hpp"

#include <algorithm>

namespace waitscope {
namespace {

constexpr std::string_view kernel_boundary = "/";
/// No pattern reaches further into a program.
constexpr std::size_t matched_program_frames = 32;

constexpr std::string_view kernel_means_of_waiting =
    "schedule*|io_schedule*|preempt_schedule*|cond_resched*|switch_to*|context_switch|finish_task_switch|bpf_*|"
    "traceiter_*|trace_*|perf_trace_*|down|down_*|rwsem_*|rwbase_*|percpu_rwsem_*|percpu_down_*|mutex_*|rt_mutex_*|"
    "wait_for_common*|do_wait_for_common|wait_for_completion*|wait_woken|bit_wait*|wait_on_bit*|out_of_line_wait_*";
constexpr std::string_view c_library_files = "libc.so*|libc-2*|libpthread*|ld-musl*|libstdc++*";
/// A static program has the C library's functions in its own file.
constexpr std::string_view program_means_of_waiting =
    "syscall|syscall_c*|internal_syscall_cancel|*futex_*wait*|lll_*|timedwait*|pthread_cond_*|*sem_*wait*|epoll_*wait*|"
    "poll|ppoll|select|pselect|*nanosleep|usleep|*parking_lot_core::*|WaitEventSetWait*|WaitLatch|PGSemaphoreLock|"
    "pg_usleep";

/// Takes the text up to the first separator off `rest`.
std::string_view take_pattern_piece(std::string_view& rest, char separator) {
  const std::string_view piece = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(piece.size() + 1, rest.size()));
  return piece;
}

bool fits_glob(std::string_view name, std::string_view glob) {
  const std::size_t first = glob.find('*');
  if (first == std::string_view::npos) return name == glob;
  if (!name.starts_with(glob.substr(0, first))) return false;
  name.remove_prefix(first);
  glob.remove_prefix(first + 1);
  while (glob.find('*') != std::string_view::npos) {
    const std::string_view piece = take_pattern_piece(glob, '*');
    const std::size_t at = name.find(piece);
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + piece.size());
  }
  return name.ends_with(glob);
}

bool fits_any_glob(std::string_view name, std::string_view globs) {
  while (!globs.empty()) {
    if (fits_glob(name, take_pattern_piece(globs, '|'))) return true;
  }
  return false;
}

std::string_view without_leading_underscores(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('_'), name.size()));
}

}  // namespace

PatternFrames::PatternFrames(const Stack& stack) {
  auto frame = stack.frames.rbegin();
  for (; frame != stack.frames.rend() && frame->in_kernel; ++frame) {
    if (frame->name.empty()) continue;
    const std::string_view function = std::string_view(frame->name).substr(0, frame->name.find('.'));
    const std::string_view name = without_leading_underscores(function);
    entries_.push_back({std::string(name), fits_any_glob(name, kernel_means_of_waiting)});
    if (first_telling_.empty() && !entries_.back().is_means) first_telling_ = function;
  }
  if (entries_.empty()) entries_.push_back({"?"});
  entries_.push_back({std::string(kernel_boundary)});
  for (std::size_t count = 0; frame != stack.frames.rend() && count < matched_program_frames; ++frame, ++count) {
    const std::string_view file = std::string_view(frame->module).substr(frame->module.rfind('/') + 1);
    const std::string_view name = without_leading_underscores(frame->name);
    entries_.push_back({name.empty() ? "?" + std::string(file) : std::string(name),
                        fits_any_glob(file, c_library_files) || fits_any_glob(name, program_means_of_waiting)});
  }
}

bool PatternFrames::match_from(std::size_t depth, std::string_view steps,
                               std::span<const std::string_view> parts) const {
  if (steps.empty()) return parts.empty() || match_from(depth, parts.front(), parts.subspan(1));
  const std::string_view step = take_pattern_piece(steps, ' ');
  if (step != ".." && step != "~") {
    return depth < entries_.size() && fits_any_glob(entries_[depth].name, step) && match_from(depth + 1, steps, parts);
  }
  for (; depth < entries_.size(); ++depth) {
    if (match_from(depth, steps, parts)) return true;
    if (step == "~" ? !entries_[depth].is_means : entries_[depth].name == kernel_boundary) break;
  }
  return false;
}

}  // namespace waitscope
