#include "symbols/modules.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/file_io.hpp"

namespace waitscope {
namespace {

/// A program that is run again and again is parsed once.
constexpr std::uint64_t unused_module_ns = 10'000'000'000;

/// A module has up to two descriptors. With the roots, and the slack between counts, they take under 3/4 of all.
std::size_t open_module_limit(std::size_t most) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 5, 8, most);
}

/// The kernel gives every 64-bit process the same one.
Fd copy_own_vdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  Fd copy(memfd_create("vdso", MFD_CLOEXEC));
  if (header == nullptr || !copy) return {};
  const std::size_t size = header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize;
  return write_all(copy.get(), {reinterpret_cast<const char*>(header), size}) == 0 ? std::move(copy) : Fd();
}

}  // namespace

Modules::Modules(Appetite appetite)
    : shared_{ElfReader(appetite)},
      max_cached_bytes_(appetite == Appetite::small ? 3 << 20 : 16 << 20),
      max_open_(open_module_limit(appetite == Appetite::small ? 512 : 2048)),
      vdso_(std::make_shared<Module>(shared_, "[vdso]", 0)) {
  vdso_->hold(copy_own_vdso());
}

std::shared_ptr<const Fd> Modules::root_of(pid_t tid) {
  auto root = TaskRoot{tid}.open();
  struct statx status{};
  if (!*root || statx(root->get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) != 0) {
    return std::make_shared<const Fd>();
  }
  const std::pair key(status.stx_mnt_id, status.stx_ino);
  if (const auto known = roots_.find(key); known != roots_.end() && !known->second.expired()) {
    return known->second.lock();
  }
  std::erase_if(roots_, [](const auto& entry) { return entry.second.expired(); });
  if (roots_.size() >= max_open_) return std::make_shared<const Fd>();
  roots_[key] = root;
  return root;
}

std::shared_ptr<Module> Modules::hold(const CodeRegion& region, const TaskRoot& root, std::uint64_t time_ns) {
  std::string_view path = region.path;
  if (path == "[vdso]") return region.start >> 32 != 0 ? vdso_ : nullptr;
  if (path.ends_with(" (deleted)")) path.remove_suffix(10);
  // Shared and huge anonymous memory has a file in name only.
  if (region.inode == 0 || !path.starts_with('/') || path == "/dev/zero" || path == "/anon_hugepage") return nullptr;

  make_room();
  Held& held = held_[{region.device, region.inode}];
  held.mapped_ns = time_ns;
  const Module::Place place{root, region.start, region.end};
  if (!held.module || !held.module->is_open()) ++opened_;
  if (held.module && held.module->hold(place)) return held.module;
  if (held.module) held.module->close();
  held.module = std::make_shared<Module>(shared_, std::string(path), region.inode);
  held.module->hold(place);
  return held.module;
}

void Modules::make_room() {
  if (opened_ < max_open_ / 4) return;
  opened_ = 0;
  std::vector<std::pair<std::pair<bool, std::uint64_t>, Module*>> open;
  if (held_.size() > max_open_)
    std::erase_if(held_, [](const auto& entry) { return entry.second.module.use_count() == 1; });
  for (const auto& [key, held] : held_) {
    if (held.module->is_open()) open.push_back({{held.module.use_count() > 1, held.mapped_ns}, held.module.get()});
  }
  // Old mappings belong to processes that last, through which the file can be found again.
  std::ranges::sort(open);
  for (std::size_t i = 0; i + max_open_ < open.size(); ++i) open[i].second->close();
}

void Modules::release_unused(std::uint64_t time_ns) {
  std::erase_if(held_, [&](const auto& entry) {
    return entry.second.module.use_count() == 1 && entry.second.mapped_ns + unused_module_ns < time_ns;
  });
  opened_ = max_open_;
  make_room();
}

void Modules::trim_caches() {
  if (shared_.cached_bytes < max_cached_bytes_) return;
  shared_.cached_bytes = 0;
  vdso_->forget_answers();
  for (const auto& [key, held] : held_) held.module->forget_answers();
}

}  // namespace waitscope
