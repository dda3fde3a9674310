#include "formats/perf/call_chains.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "base/text.hpp"

namespace waitscope::perf {
namespace {

constexpr std::string_view kernel_path = "[kernel.kallsyms]";
constexpr std::size_t most_recent_chains = std::size_t{1} << 14U;
/// A process has samples after the record of its exit.
constexpr std::size_t most_exited_kept = 256;

}  // namespace

void CallChains::map(std::string_view body, std::uint16_t misc, bool is_second_kind) {
  ftrace::ByteCursor cursor(body, false);
  const auto pid = static_cast<std::int32_t>(cursor.number<std::uint64_t>());
  const auto start = cursor.number<std::uint64_t>();
  const std::uint64_t end = start + cursor.number<std::uint64_t>();
  const auto offset = cursor.number<std::uint64_t>();
  RecordedFile file;
  if (is_second_kind) {
    ftrace::ByteCursor identity(cursor.bytes(32), false);
    if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
      file.build_id = hex_text(identity.bytes(static_cast<std::uint8_t>(identity.number<std::uint32_t>())));
    } else {
      identity.number<std::uint64_t>();  // its device
      file.inode = identity.number<std::uint64_t>();
      file.generation = identity.number<std::uint32_t>();
    }
  }
  file.path = up_to_nul(cursor.bytes(cursor.left())).substr(0, max_frame_text_bytes);
  const bool is_kernel = file.path.starts_with(kernel_path);
  const auto listed = description_.build_ids.find(is_kernel ? kernel_path : file.path);
  if (file.build_id.empty() && listed != description_.build_ids.end()) file.build_id = listed->second;
  if (is_kernel) kernel_ = {description_.machine.release, file.build_id, file.path.substr(kernel_path.size()), offset};
  if (pid <= 0 || end <= start || (misc & PERF_RECORD_MISC_MMAP_DATA) != 0) return;
  if (file.path == "//anon") file.path = "[anon]";
  if (mapping_count_ >= max_mappings || (files_.size() >= max_files && !files_.contains(file))) return;

  Process& process = processes_[pid];
  auto& mappings = process.by_end;
  mapping_count_ -= mappings.size();
  // It takes the place of whatever it overlaps.
  for (auto old = mappings.upper_bound(start); old != mappings.end() && old->second.start < end;) {
    Mapping& hidden = old->second;
    if (hidden.start < start) mappings[start] = hidden;
    if (old->first > end) hidden = {end, hidden.offset + (end - hidden.start), hidden.file};
    old = old->first > end ? mappings.end() : mappings.erase(old);
  }
  mappings[end] = {start, offset, &*files_.insert(std::move(file)).first};
  mapping_count_ += mappings.size();
  process.version = ++last_version_;
}

void CallChains::exec(std::int32_t pid) {
  if (const auto gone = processes_.extract(pid)) mapping_count_ -= gone.mapped().by_end.size();
}

void CallChains::fork(std::int32_t parent, std::int32_t child) {
  exec(child);
  const auto original = processes_.find(parent);
  if (original == processes_.end() || mapping_count_ >= max_mappings) return;
  mapping_count_ += original->second.by_end.size();
  processes_.emplace(child, Process{original->second.by_end, original->second.version});
}

void CallChains::exit(std::int32_t pid) {
  if (!processes_.contains(pid)) return;
  processes_[pid].has_exited = true;
  exited_.push_back(pid);
  if (exited_.size() <= most_exited_kept) return;
  if (const auto oldest = processes_.find(exited_.front()); oldest != processes_.end() && oldest->second.has_exited)
    exec(exited_.front());
  exited_.pop_front();
}

Frame CallChains::kernel_frame(std::uint64_t address) {
  Frame frame = names_ != nullptr ? names_->frame_in(kernel_, address) : Frame{"", "[kernel]", address, true};
  ++(frame.name.empty() ? unnamed_in_kernel_ : named_in_kernel_);
  return frame;
}

std::optional<Frame> CallChains::user_frame(const Process& process, std::uint64_t address) const {
  const auto found = process.by_end.upper_bound(address);
  if (found == process.by_end.end() || found->second.start > address) return std::nullopt;
  const auto& [start, offset, file] = found->second;
  if (file->path == "[anon]") return Frame{"", file->path, address};
  const std::uint64_t in_file = address - start + offset;
  return names_ != nullptr ? names_->frame_in(*file, in_file) : Frame{"", file->path, in_file};
}

const Stack* CallChains::stack_of(std::int32_t pid, std::string_view addresses, bool starts_in_kernel) {
  if (addresses.empty()) return nullptr;
  static const Process unmapped;
  const auto found = processes_.find(pid);
  const Process& process = found != processes_.end() ? found->second : unmapped;
  if (recent_.size() >= most_recent_chains) recent_.clear();
  StackRef& stack = recent_[std::hash<std::string_view>()(addresses) + process.version * 0x9e3779b97f4a7c15];
  if (stack) return stack.get();

  std::vector<Frame> frames;
  std::uint64_t context = starts_in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
  bool is_return = false;
  for (ftrace::ByteCursor cursor(addresses, false); cursor.left() > 0;) {
    const auto word = cursor.number<std::uint64_t>();
    // A call may be the last instruction of its function.
    const std::uint64_t address = word - (std::exchange(is_return, word < PERF_CONTEXT_MAX) ? 1 : 0);
    if (word >= PERF_CONTEXT_MAX) {
      context = word;
    } else if (context == PERF_CONTEXT_KERNEL) {
      frames.push_back(kernel_frame(address));
    } else if (context == PERF_CONTEXT_USER) {
      frames.push_back(user_frame(process, address).value_or(Frame{.offset = word}));
    }
  }
  const StackCut cut = finish_walk(frames);
  if (!frames.empty()) stack = table_.intern(frames, cut);
  return stack.get();
}

StackCut finish_walk(std::vector<Frame>& frames) {
  StackCut cut = StackCut::none;
  for (; frames.size() > 1 && frames.back().name.empty() && frames.back().module.empty(); frames.pop_back())
    cut = StackCut::stray_walk;
  if (frames.size() > max_stack_frames) {
    frames.resize(max_stack_frames);
    cut = StackCut::too_deep;
  }
  std::ranges::reverse(frames);
  return cut;
}

}  // namespace waitscope::perf
