#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/owner.hpp"

namespace waitscope {

/// A stream names a cgroup's owner again when it mentions the cgroup and has not done so for this long. So to start a
/// stream anew takes only the owners of live tasks, and those that were told lately.
inline constexpr std::uint64_t owner_retold_ns = 10'000'000'000;

/// The cgroup of a pod or a container.
struct OwnedCgroup {
  std::string path;
  Owner owner;

  bool operator==(const OwnedCgroup&) const = default;
};

/// The names that go with cgroups' paths. Everything else holds paths alone, and looks here only as it is shown, since
/// a name may come later than its cgroup's first events. Copies share their entries, which never change.
class OwnerTable {
 public:
  using Entry = std::shared_ptr<const OwnedCgroup>;
  static constexpr std::size_t max_entries = 32768;

  /// Returns whether that is news. A full table takes no new paths.
  bool add(const OwnedCgroup& named);
  void add(const OwnerTable& other);
  /// Adds what `other` has for this cgroup and those above it.
  void copy_line(const OwnerTable& other, std::string_view path);
  void erase_if(const std::function<bool(const OwnedCgroup&)>& is_needless);
  /// In the order of their paths.
  std::span<const Entry> entries() const { return entries_; }

  /// The innermost entry at or above a cgroup, or null.
  const OwnedCgroup* find(std::string_view path) const;
  /// "shop/web-0/app", "redis" or "nginx.service", and then what the path has below that. A pod or container that is
  /// not here goes by its id. Empty for a cgroup that no platform made. Like `label`, it is not safe to print.
  std::string name_of(std::string_view path) const;
  /// The name of a pod or container; for others the path, or a unit's name if the path is longer than `max_bytes`.
  std::string label(std::string_view path, std::size_t max_bytes) const;
  /// The name of the pod, container or service that a program runs in. Empty in a login session, or a plain cgroup.
  std::string home_of(std::string_view path) const;
  /// " in shop/web-0/app", to follow the name of a thread; or nothing. It is safe to print.
  std::string in_home(std::string_view path) const;
  /// The same for pods and containers alone, where a line is short of room.
  std::string in_container(std::string_view path) const { return is_contained(path) ? in_home(path) : ""; }
  /// Whether it is at or below a pod or container, named or not.
  bool is_contained(std::string_view path) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace waitscope
