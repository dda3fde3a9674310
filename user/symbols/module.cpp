#include "symbols/module.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <string_view>
#include <vector>

namespace waitscope {
namespace {

constexpr std::size_t cached_answer_bytes = 96;
/// An overlay of several file systems tells their files apart in the highest bits of what `stat` gives.
constexpr unsigned overlay_inode_bits = 16;

/// The dynamic loader's and musl's entry points have no tables, and make their calls within this many bytes.
constexpr std::uint64_t entry_code_bytes = 64;
/// Where threads start in C libraries that have no table to say so.
constexpr auto thread_entries = std::to_array<std::string_view>({"_start", "clone", "__clone", "clone3", "__clone3"});

Fd open_own_root() { return Fd(open("/", O_PATH | O_DIRECTORY | O_CLOEXEC)); }

bool link_names(const std::string& link, const std::string& path) {
  char target[PATH_MAX];
  const ssize_t size = readlink(link.c_str(), target, sizeof target);
  const std::string_view text(target, static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return text == path || text == path + " (deleted)";
}

std::string path_by_build_id(const std::string& id) {
  return "/usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
}

std::vector<std::string> debug_file_paths(const std::string& path, const ElfSummary& summary) {
  std::vector<std::string> paths;
  if (const std::string id = summary.build_id.data(); id.size() > 2) paths.push_back(path_by_build_id(id));
  if (const std::string link = summary.debug_link.data(); !link.empty() && link.find('/') == std::string::npos) {
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    if (folder + link != path) paths.push_back(folder + link);
    paths.push_back(folder + ".debug/" + link);
    paths.push_back("/usr/lib/debug" + folder + link);
  }
  return paths;
}

}  // namespace

Module::Module(Shared& shared, std::string path, std::uint64_t inode)
    : shared_(shared), path_(std::move(path)), inode_(inode) {}

// The process may have mapped something else there by now, and the path may lead to a newer file. Devices are not
// compared, since btrfs and overlayfs give a mapping another one than they give `stat`.
Fd Module::find_file() {
  if (!place_) return {};
  const auto is_it = [&](const Fd& file) { return file && (stamp_of(file).inode ^ inode_) << overlay_inode_bits == 0; };
  const std::string link = fmt::format("/proc/{}/map_files/{:x}-{:x}", place_->root.tid, place_->start, place_->end);
  // An overlay may renumber inodes altogether.
  if (Fd file = open_regular(link); is_it(file) || (file && link_names(link, path_))) return file;
  // That link takes CAP_CHECKPOINT_RESTORE. Without it, only a program's own file is found once it is deleted.
  const std::string program = fmt::format("/proc/{}/exe", place_->root.tid);
  if (Fd file = link_names(program, path_) ? open_regular(program) : Fd(); is_it(file)) return file;
  bool is_forbidden = errno == EACCES;
  if (Fd file = open_regular_in(*place_->root.open(), path_); is_it(file)) return file;
  is_forbidden |= errno == EACCES;
  if (Fd file = open_regular_in(open_own_root(), path_); is_it(file)) return file;
  shared_.was_forbidden |= is_forbidden;
  was_forbidden_ = is_forbidden;
  return {};
}

bool Module::hold(Place place) {
  if (!place_ || !place.root.held || *place.root.held) place_ = std::move(place);
  if (!is_open()) file_.fd = find_file();
  if (!is_open()) return stamp_ == FileStamp();
  if (stamp_ == FileStamp()) {
    stamp_ = stamp_of(file_.fd);
    forget_answers();
    return true;
  }
  return stamp_of(file_.fd) == stamp_;
}

void Module::hold(Fd image) {
  file_.fd = std::move(image);
  stamp_ = stamp_of(file_.fd);
}

void Module::close() {
  reader_.close(file_);
  reader_.close(debug_);
  debug_sought_ = false;
}

void Module::forget_answers() {
  names_.clear();
  variables_.clear();
  rules_.clear();
}

bool Module::ready() {
  if (stamp_ == FileStamp()) return false;
  if (!is_open()) file_.fd = find_file();
  // No names are better than those of whatever was written over it.
  was_lost_ = stamp_of(file_.fd) != stamp_;
  return !was_lost_;
}

Module::Access Module::access() const {
  if (stamp_ != FileStamp() && !was_lost_) return Access::readable;
  return was_forbidden_ ? Access::forbidden : Access::gone;
}

bool Module::has_summary() {
  if (!summary_ && ready()) summary_ = reader_.summary(file_).value_or(ElfSummary());
  return summary_.has_value();
}

std::optional<std::uint64_t> Module::linked_address(std::uint64_t offset) {
  if (!has_summary()) return {};
  for (const ElfSummary::Segment& segment : summary_->code) {
    if (offset - segment.offset < segment.size) return offset - segment.offset + segment.address;
  }
  return {};
}

std::uint64_t Module::address_of(std::uint64_t offset) { return linked_address(offset).value_or(offset); }

bool Module::try_debug_file(Fd candidate) {
  if (!candidate) return false;
  ElfHandle file{std::move(candidate)};
  const auto found = reader_.summary(file);
  const bool by_id = summary_->build_id[0] != '\0';
  if (found && (by_id ? found->build_id == summary_->build_id : reader_.crc(file) == summary_->debug_link_crc)) {
    debug_.fd = std::move(file.fd);
    debug_.key = file.key;
    return true;
  }
  reader_.close(file);
  return false;
}

ElfHandle& Module::debug_file() {
  if (std::exchange(debug_sought_, true)) return debug_;
  const Fd own_root = open_own_root();
  const auto root = place_ ? place_->root.open() : nullptr;
  for (const std::string& path : debug_file_paths(path_, *summary_)) {
    debug_path_ = path;
    if (root && try_debug_file(open_regular_in(*root, path))) break;
    if (try_debug_file(open_regular_in(own_root, path))) break;
  }
  return debug_;
}

Fd Module::find_shared_debug_file() {
  const bool is_separate = static_cast<bool>(debug_file().fd);
  const auto linker = is_separate ? reader_.summary(debug_) : summary_;
  if (!linker || std::string_view(linker->shared_debug_id.data()).size() <= 2) return {};
  std::string link = linker->shared_debug_path.data();
  const std::string& beside = is_separate ? debug_path_ : path_;
  if (!link.starts_with('/')) link.insert(0, beside.substr(0, beside.rfind('/') + 1));

  const Fd own_root = open_own_root();
  const auto root = place_ ? place_->root.open() : nullptr;
  for (const std::string& path : {link, path_by_build_id(linker->shared_debug_id.data())}) {
    for (const Fd* tree : {root ? &*root : &own_root, &own_root}) {
      ElfHandle file{open_regular_in(*tree, path)};
      const auto found = reader_.summary(file);
      Fd fd = std::move(file.fd);
      reader_.close(file);
      if (found && found->build_id == linker->shared_debug_id) return fd;
    }
  }
  return {};
}

const Fd& Module::file() {
  if (!ready()) close();
  return file_.fd;
}

std::string Module::interpreter() { return has_summary() ? summary_->interpreter.data() : ""; }

FilePlan Module::plan_functions(const FunctionQuery& query, bool lists_only) {
  if (!has_summary() || !ready()) return {.trouble = "it cannot be opened, or has been rewritten since it was mapped"};
  const Fd shared = find_shared_debug_file();
  return reader_.plan(file_, {debug_file().fd.get(), shared.get()}, query, lists_only);
}

bool Module::is_landing(std::uint64_t offset) {
  return linked_address(offset) && ready() && reader_.is_landing(file_, {debug_file().fd.get()}, offset);
}

const std::string& Module::name_at(std::uint64_t offset) {
  const auto [entry, is_new] = names_.try_emplace(offset);
  std::string& name = entry->second;
  if (!is_new) return name;
  if (const auto address = linked_address(offset); address && ready()) {
    name = reader_.name_at(file_, *address);
    if (name.empty()) name = reader_.name_at(debug_file(), *address);
  }
  shared_.cached_bytes += cached_answer_bytes + name.size();
  return name;
}

std::string Module::variable_after(std::uint64_t end_offset, std::uint64_t distance) {
  if (!has_summary()) return {};
  // A mapping ends with its page, which may be past its segment's end.
  std::uint64_t address = summary_->end;
  for (const ElfSummary::Segment& segment : summary_->code) {
    if (segment.size != 0 && segment.offset < end_offset)
      address = end_offset - segment.offset + segment.address + distance;
  }
  if (address >= summary_->end) return {};
  const auto [entry, is_new] = variables_.try_emplace(address);
  std::string& name = entry->second;
  if (!is_new) return name;
  if (ready()) {
    name = reader_.variable_at(file_, address);
    if (name.empty()) name = reader_.variable_at(debug_file(), address);
  }
  shared_.cached_bytes += cached_answer_bytes + name.size();
  return name;
}

FrameRule Module::read_rule(std::uint64_t offset, bool is_return) {
  const auto address = linked_address(offset);
  if (!address || !ready()) return {};
#if defined(__aarch64__)
  // A handler returns to its first instruction, and a return address is looked up one byte earlier.
  if (path_ == "[vdso]" && name_at(offset + 1) == "__kernel_rt_sigreturn") return FrameRule::signal_return();
#endif
  auto row = reader_.row_at(file_, *address);
  if (!row) row = reader_.row_at(debug_file(), *address);
  if (!row && summary_->entry != 0 && *address - summary_->entry < entry_code_bytes) return FrameRule::outermost();
  // Only below a call: the thread that calls `clone` stops in it too.
  if (is_return && !row && std::ranges::count(thread_entries, name_at(offset)) != 0) return FrameRule::outermost();
  return row ? FrameRule(*row) : FrameRule();
}

const FrameRule& Module::rule_at(std::uint64_t offset, bool is_return) {
  const auto [entry, is_new] = rules_.try_emplace(offset * 2 + (is_return ? 1 : 0));
  if (is_new) {
    entry->second = read_rule(offset, is_return);
    shared_.cached_bytes += cached_answer_bytes + entry->second.step_count() * sizeof(RuleStep);
  }
  return entry->second;
}

}  // namespace waitscope
