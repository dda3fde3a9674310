#include "host/cgroups.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_io.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"
#include "host/cgroup_spelling.hpp"

namespace waitscope {
namespace {

namespace fs = std::filesystem;

bool list_holds(std::string_view list, std::string_view separators, std::string_view item) {
  const auto items = split(list, separators);
  return std::find(items.begin(), items.end(), item) != items.end();
}

/// mountinfo spells white space and backslashes as three octal digits.
std::string unescape_mount_field(std::string_view field) {
  std::string text;
  for (std::size_t i = 0; i < field.size(); ++i) {
    const std::string_view digits = field.substr(i + 1, 3);
    if (field[i] == '\\' && digits.size() == 3 && digits.find_first_not_of("01234567") == std::string_view::npos) {
      text += static_cast<char>(std::stoi(std::string(digits), nullptr, 8));
      i += digits.size();
    } else {
      text += field[i];
    }
  }
  return text;
}

/// With a slash before each name and none at the end. Leading ".." stay, since they lead out of the namespace.
std::string normal_path(std::string_view typed) {
  std::vector<std::string_view> names;
  for (const std::string_view name : split(typed, "/")) {
    if (name == ".." && !names.empty() && names.back() != "..") {
      names.pop_back();
    } else if (name != ".") {
      names.push_back(name);
    }
  }
  std::string path;
  for (const std::string_view name : names) (path += '/') += name;
  return path.empty() ? "/" : path;
}

/// What is left of `path` below `top`, such as "" or "/a"; null if it is elsewhere.
std::optional<std::string> path_below(const std::string& top, const std::string& path) {
  if (path == top) return "";
  const std::string prefix = top == "/" ? top : top + "/";
  if (!path.starts_with(prefix)) return std::nullopt;
  std::string rest = path.substr(prefix.size() - 1);
  if (rest == "/.." || rest.starts_with("/../")) return std::nullopt;
  return rest;
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// Sorted. Cgroups come and go, so an error just ends the list.
std::vector<std::string> subfolders(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (is_folder(entry->path())) names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

/// The paths, from `top`, of the folders that lie one level below those of `level`.
std::vector<std::string> next_level(const std::string& top, const std::vector<std::string>& level) {
  std::vector<std::string> next;
  for (const std::string& parent : level) {
    for (const std::string& name : subfolders(top + parent)) next.push_back(fmt::format("{}/{}", parent, name));
  }
  return next;
}

std::string last_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// The path on the line that lists `controller`, or on the unified hierarchy's if it is empty.
std::optional<std::string> membership(std::string_view memberships, std::string_view controller) {
  for (const std::string_view line : split(memberships, "\n")) {
    // ID:CONTROLLERS:PATH, and the path may have colons of its own.
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    if (controllers == controller || list_holds(controllers, ",", controller))
      return std::string(line.substr(second + 1));
  }
  return std::nullopt;
}

}  // namespace

CgroupHierarchy::CgroupHierarchy(std::string controller, const std::string& proc_self)
    : controller_(std::move(controller)) {
  const std::string memberships = read_small_file(proc_self + "/cgroup").value_or("");
  is_v1_ = !controller_.empty() && membership(memberships, controller_);
  read_mounts(read_small_file(proc_self + "/mountinfo").value_or(""));
  set_namespace_top("");
}

void CgroupHierarchy::set_namespace_top(std::string top) {
  top_ = std::move(top);
  for (Mount& mount : mounts_) mount.root = normal_path(top_ + mount.shown_root);
}

void CgroupHierarchy::read_mounts(const std::string& mountinfo) {
  for (const std::string_view line : split(mountinfo, "\n")) {
    // ID PARENT DEVICE ROOT POINT OPTIONS [TAG]... - TYPE SOURCE OPTIONS, where the source may be empty.
    const auto fields = split(line, " ");
    const auto dash = std::find(fields.begin(), fields.end(), "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    Mount mount{.point = unescape_mount_field(fields[4]), .shown_root = unescape_mount_field(fields[3])};
    std::erase_if(mounts_, [&](const Mount& covered) { return covered.point == mount.point; });
    const bool is_ours =
        is_v1_ ? dash[1] == "cgroup" && list_holds(fields.back(), ",", controller_) : dash[1] == "cgroup2";
    if (is_ours && is_folder(mount.point)) mounts_.push_back(std::move(mount));
  }
}

std::optional<std::string> CgroupHierarchy::path_among(std::string_view memberships) const {
  const auto shown = membership(memberships, is_v1_ ? controller_ : "");
  return shown ? std::optional(normal_path(top_ + *shown)) : std::nullopt;
}

std::optional<std::string> CgroupHierarchy::folder_of(const std::string& path) const {
  for (const Mount& mount : mounts_) {
    if (const auto rest = path_below(mount.root, path)) return mount.point + *rest;
  }
  return std::nullopt;
}

std::optional<std::string> CpuCgroups::path_of_folder(const std::string& folder) const {
  if (!folder.starts_with('/')) return std::nullopt;
  // Where cpu is mounted with cpuacct, /sys/fs/cgroup/cpu is a link.
  std::error_code ignored;
  const std::string real = normal_path(fs::weakly_canonical(folder, ignored).string());
  std::optional<std::string> path;
  std::size_t longest = 0;
  for (const Mount& mount : mounts()) {
    const auto rest = path_below(mount.point, real);
    if (!rest || mount.point.size() < longest) continue;
    longest = mount.point.size();
    path = normal_path(mount.root + *rest);
  }
  return path;
}

bool CpuCgroups::is_all_mounted() const {
  constexpr std::uint64_t top_id = 1;
  return find_id("/") == top_id;
}

std::string CpuCgroups::resolve(const std::string& typed, const std::vector<std::string>& seen) const {
  const auto exists = [&](const std::string& path) { return find_id(path) || std::ranges::count(seen, path) > 0; };
  const auto mounted = path_of_folder(typed);
  if (!mounted && typed.starts_with('/') && access((typed + "/cgroup.procs").c_str(), F_OK) == 0) {
    throw Error(fmt::format("'{}' is not in the CPU controller's hierarchy", typed),
                fmt::format("give a cgroup under {}, or pick the tasks with -p or --comm",
                            mount_point().value_or("its mount point")));
  }
  std::vector<std::string> paths{mounted.value_or(normal_path(namespace_top() + "/" + typed))};
  // In a container, people type what they would on the machine, with its mount point too.
  if (!namespace_top().empty() || !is_all_mounted()) paths.push_back(normal_path(recorded_cgroup(typed)));
  if (const auto found = std::ranges::find_if(paths, exists); found != paths.end()) return *found;
  const std::string& path = mounted && is_all_mounted() ? *mounted : paths.back();
  throw Error(fmt::format("no cgroup '{}'{}", typed, folder_of(path) ? "" : " has a thread, and no mount reaches it"),
              missing_hint(path, seen));
}

// People mistype a name, or give a unit's name without the slices above it.
std::string CpuCgroups::missing_hint(const std::string& path, std::vector<std::string> paths) const {
  constexpr std::size_t max_searched = 5000;
  const auto mount = std::find_if(mounts().begin(), mounts().end(),
                                  [&](const Mount& each) { return path_below(each.root, path).has_value(); });
  if (mount != mounts().end()) {
    paths.clear();
    for (auto level = next_level(mount->point, {""}); !level.empty() && paths.size() < max_searched;
         level = next_level(mount->point, level)) {
      for (const std::string& rest : level) paths.push_back(normal_path(mount->root + rest));
    }
  }
  std::vector<std::string> names(paths.size());
  std::ranges::transform(paths, names.begin(), last_name);
  const std::vector<std::string> close_names = nearest_names(last_name(path), names);
  std::erase_if(paths, [&](const std::string& each) {
    return std::find(close_names.begin(), close_names.end(), last_name(each)) == close_names.end();
  });
  if (paths.empty() && mount == mounts().end()) return "list those with threads: waitscope sched --by cgroup --top all";
  if (paths.empty())
    return fmt::format("cgroups are the folders under {}; /proc/PID/cgroup names a task's", mount->point);
  paths.resize(std::min<std::size_t>(paths.size(), 3));
  return "did you mean " + join_alternatives(paths) + "?";
}

std::optional<std::uint64_t> CpuCgroups::find_id(const std::string& path) const {
  struct stat status{};
  if (stat(folder_of(path).value_or("").c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return status.st_ino;
}

std::string CpuCgroups::quota_file(const std::string& path) const {
  const auto folder = folder_of(path);
  return folder ? *folder + (is_v1() ? "/cpu.cfs_quota_us" : "/cpu.max") : "";
}

}  // namespace waitscope
