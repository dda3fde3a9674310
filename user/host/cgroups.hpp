#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

/// The cgroup hierarchy that has a controller: v1, or else the unified one. Paths start at the top of the
/// machine's hierarchy, also in a cgroup namespace.
class CgroupHierarchy {
 public:
  /// `controller` is as v1 names it, or empty for the unified hierarchy. Reads mountinfo and cgroup under `proc_self`.
  /// It works, without files, even if the hierarchy is not mounted.
  CgroupHierarchy(std::string controller, const std::string& proc_self);

  bool is_v1() const { return is_v1_; }
  /// /proc shows paths from the top of our cgroup namespace, and hides where that is. Until this tells it, the top is
  /// taken for the machine's own, whose path is "".
  void set_namespace_top(std::string top);
  const std::string& namespace_top() const { return top_; }
  /// Null if the hierarchy is not mounted.
  std::optional<std::string> mount_point() const {
    return mounts_.empty() ? std::nullopt : std::optional(mounts_.front().point);
  }

  /// A task's cgroup, from the text of its /proc/PID/cgroup.
  std::optional<std::string> path_among(std::string_view memberships) const;
  /// Null if no mount reaches the cgroup.
  std::optional<std::string> folder_of(const std::string& path) const;

 protected:
  struct Mount {
    std::string point;
    std::string root;        // the cgroup that is mounted there
    std::string shown_root;  // as mountinfo has it
  };

  const std::vector<Mount>& mounts() const { return mounts_; }

 private:
  void read_mounts(const std::string& mountinfo);

  std::string controller_;
  bool is_v1_ = false;
  std::string top_;
  std::vector<Mount> mounts_;
};

/// The hierarchy of the CPU controller, whose cgroups are those that users name and that rows show.
class CpuCgroups : public CgroupHierarchy {
 public:
  explicit CpuCgroups(const std::string& proc_self = "/proc/self") : CgroupHierarchy("cpu", proc_self) {}

  /// The path of an existing cgroup, typed with or without the mount point, from the top of our namespace or else of
  /// the machine. `seen` are paths that exist though no mount may reach them. Throws an Error with the nearest name.
  std::string resolve(const std::string& typed, const std::vector<std::string>& seen = {}) const;
  /// Whether a mount reaches every cgroup of the machine.
  bool is_all_mounted() const;
  /// The kernel's id of a cgroup, which is its folder's inode number. Null if it is gone, or no mount reaches it.
  std::optional<std::uint64_t> find_id(const std::string& path) const;
  /// The file that sets a cgroup's quota, or empty if no mount reaches it.
  std::string quota_file(const std::string& path) const;

 private:
  std::optional<std::string> path_of_folder(const std::string& folder) const;
  std::string missing_hint(const std::string& path, std::vector<std::string> paths) const;
};

}  // namespace waitscope
