#include "model/owner_table.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/cgroup_name.hpp"

namespace waitscope {
namespace {

std::string_view path_of_entry(const OwnerTable::Entry& entry) { return entry->path; }

std::string_view cgroup_above(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

}  // namespace

bool OwnerTable::add(const OwnedCgroup& named) {
  const auto place = std::ranges::lower_bound(entries_, std::string_view(named.path), {}, path_of_entry);
  const bool is_known = place != entries_.end() && (*place)->path == named.path;
  if (is_known ? **place == named : entries_.size() >= max_entries) return false;
  *(is_known ? place : entries_.emplace(place)) = std::make_shared<const OwnedCgroup>(named);
  return true;
}

void OwnerTable::add(const OwnerTable& other) {
  for (const Entry& entry : other.entries_) add(*entry);
}

void OwnerTable::copy_line(const OwnerTable& other, std::string_view path) {
  for (const OwnedCgroup* named = other.find(path); named != nullptr; named = other.find(cgroup_above(named->path))) {
    add(*named);
  }
}

void OwnerTable::erase_if(const std::function<bool(const OwnedCgroup&)>& is_needless) {
  std::erase_if(entries_, [&](const Entry& entry) { return is_needless(*entry); });
}

const OwnedCgroup* OwnerTable::find(std::string_view path) const {
  for (; !path.empty() && !entries_.empty(); path = cgroup_above(path)) {
    const auto place = std::ranges::lower_bound(entries_, path, {}, path_of_entry);
    if (place != entries_.end() && (*place)->path == path) return place->get();
  }
  return nullptr;
}

std::string OwnerTable::name_of(std::string_view path) const {
  const OwnedCgroup* named = find(path);
  if (named == nullptr) {
    std::string name = name_cgroup(path).short_name;
    return name == path ? "" : name;
  }
  const Owner& owner = named->owner;
  std::string name = owner.pod.empty() ? "" : owner.pod_namespace + "/" + owner.pod;
  if (!owner.container.empty()) name += (name.empty() ? "" : "/") + owner.container;
  const std::string_view below = path.substr(named->path.size());
  if (below == runtimes_subgroup) return name;
  // A pause container has no name.
  const std::string id = name_cgroup(below).container_id;
  return name + (id.empty() ? std::string(below) : "/" + id.substr(0, shown_id_length));
}

std::string OwnerTable::label(std::string_view path, std::size_t max_bytes) const {
  const std::string name = path.size() > max_bytes || is_contained(path) ? name_of(path) : "";
  return name.empty() ? std::string(path) : name;
}

std::string OwnerTable::home_of(std::string_view path) const {
  return is_contained(path) || name_cgroup(path).is_service() ? name_of(path) : "";
}

std::string OwnerTable::in_home(std::string_view path) const {
  const std::string home = home_of(path);
  return home.empty() ? "" : " in " + terminal_safe(home);
}

bool OwnerTable::is_contained(std::string_view path) const {
  const CgroupName ids = name_cgroup(path);
  return !ids.pod_uid.empty() || !ids.container_id.empty() || find(path) != nullptr;
}

}  // namespace waitscope
