#include "symbols/jit_names.hpp"

#include <charconv>
#include <ctime>
#include <optional>

#include "base/file_io.hpp"
#include "base/text.hpp"
#include "model/stack.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t jit_file_bytes_per_kept = 8;
constexpr std::size_t jit_function_bytes = 96;
/// A map that keeps growing is compared with what was read of it at 20 MB a second, at most.
constexpr std::chrono::nanoseconds jit_comparison_rest_per_byte{50};

std::optional<std::uint64_t> take_hex(std::string_view& text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  if (error != std::errc() || end == text.end() || (*end != ' ' && *end != '\t')) return {};
  text = trim({end, text.end()});
  return value;
}

std::vector<std::string_view> status_values(std::string_view status, std::string_view label) {
  const std::size_t start = status.find(label);
  if (start == std::string_view::npos) return {};
  status.remove_prefix(start + label.size());
  return split(status.substr(0, status.find('\n')), "\t ");
}

}  // namespace

JitNames::JitNames(TaskRoot root, std::string path, uid_t owner)
    : root_(std::move(root)), path_(std::move(path)), owner_(owner) {}

std::shared_ptr<JitNames> JitNames::of_process(const TaskRoot& root) {
  const std::string status = read_small_file("/proc/" + std::to_string(root.tid) + "/status").value_or("");
  // The last is its pid in its own namespace.
  auto pids = status_values(status, "\nNStgid:");
  if (pids.empty()) pids = status_values(status, "\nTgid:");
  const auto users = status_values(status, "\nUid:");
  if (pids.empty() || users.empty()) return nullptr;
  uid_t owner = 0;
  std::from_chars(users.back().begin(), users.back().end(), owner);
  return std::make_shared<JitNames>(root, "/tmp/perf-" + std::string(pids.back()) + ".map", owner);
}

bool JitNames::refresh(std::size_t max_bytes) {
  const Fd file = open_regular_in(*root_.open(), path_, LastLink::refuse);
  struct stat status{};
  // Anybody may write to /tmp.
  if (!file || fstat(file.get(), &status) != 0 || (status.st_uid != owner_ && status.st_uid != 0)) return false;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (std::exchange(inode_, status.st_ino) != status.st_ino || size < lines_.offset() || was_rewritten(file))
    lines_ = {};
  const std::uint64_t before = lines_.offset();
  lines_.read(file, std::min(size, max_bytes * jit_file_bytes_per_kept),
              [&](std::string_view line) { add_line(line, max_bytes); });
  return lines_.offset() != before;
}

/// Some JITs dump their whole map again into the same file, which its size does not tell from adding to it.
bool JitNames::was_rewritten(const Fd& file) {
  const FileStamp stamp = stamp_of(file);
  const auto now = std::chrono::steady_clock::now();
  if (stamp == compared_ || now < compare_after_) return false;
  compare_after_ = now + jit_comparison_rest_per_byte * static_cast<std::int64_t>(lines_.offset());
  // A file's time is coarse, so a fresh stamp may yet cover another write.
  if (std::time(nullptr) > stamp.modified_s + 1) compared_ = stamp;
  return !lines_.is_continued_by(file);
}

void JitNames::add_line(std::string_view line, std::size_t max_bytes) {
  const auto start = take_hex(line);
  const auto size = take_hex(line);
  if (!start || !size || *start + *size <= *start) return;
  const std::uint64_t end = *start + *size;
  const std::string_view name = line.substr(0, max_frame_text_bytes);
  if (const auto same = functions_.find(end);
      same != functions_.end() && same->second.start == *start && same->second.name == name)
    return;
  // The memory has been used again, so what was in it is gone.
  for (auto old = functions_.upper_bound(*start); old != functions_.end() && old->second.start < end;) {
    bytes_ -= jit_function_bytes + old->second.name.size();
    is_outdated_ |= old->second.was_given;
    old = functions_.erase(old);
  }
  if (bytes_ + jit_function_bytes + name.size() > max_bytes) return;
  bytes_ += jit_function_bytes + name.size();
  functions_[end] = {*start, std::string(name)};
  ++revision_;
}

std::string_view JitNames::name_at(std::uint64_t address) {
  was_asked_ = true;
  const auto at = functions_.upper_bound(address);
  if (at == functions_.end() || at->second.start > address) return {};
  at->second.was_given = true;
  return at->second.name;
}

std::uint64_t JitNames::size_at(std::uint64_t address) const {
  const auto at = functions_.upper_bound(address);
  return at != functions_.end() && at->second.start <= address ? at->first - at->second.start : 0;
}

}  // namespace waitscope
