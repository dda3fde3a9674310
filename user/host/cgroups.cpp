#include "host/cgroups.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_io.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"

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
  own_path_ = path_among(memberships).value_or("/");
  read_mounts(read_small_file(proc_self + "/mountinfo").value_or(""));
  for (const Mount& mount : std::vector(mounts_)) add_namespace_mounts(mount);
}

void CgroupHierarchy::read_mounts(const std::string& mountinfo) {
  for (const std::string_view line : split(mountinfo, "\n")) {
    // ID PARENT DEVICE ROOT POINT OPTIONS [TAG]... - TYPE SOURCE OPTIONS, where the source may be empty.
    const auto fields = split(line, " ");
    const auto dash = std::find(fields.begin(), fields.end(), "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    Mount mount{unescape_mount_field(fields[4]), unescape_mount_field(fields[3])};
    std::erase_if(mounts_, [&](const Mount& covered) { return covered.point == mount.point; });
    const bool is_ours =
        is_v1_ ? dash[1] == "cgroup" && list_holds(fields.back(), ",", controller_) : dash[1] == "cgroup2";
    if (is_ours && is_folder(mount.point)) mounts_.push_back(std::move(mount));
  }
}

// A mount from outside our cgroup namespace has a root such as "/../..", which hides the names on the way down to
// ours. The folder that lists our pid gives them away, and each step of the way then serves as a mount.
void CgroupHierarchy::add_namespace_mounts(const Mount& outer) {
  const auto steps = split(outer.root, "/");
  if (steps.empty() || steps.back() != "..") return;
  std::vector<std::string> level{""};
  for (std::size_t i = 0; i < steps.size(); ++i) level = next_level(outer.point, level);
  for (const std::string& candidate : level) {
    const auto pids = read_small_file(outer.point + candidate + own_path_ + "/cgroup.procs");
    if (!pids || !list_holds(*pids, "\n", std::to_string(getpid()))) continue;
    for (Mount step{outer.point + candidate, "/"}; step.root != outer.root;) {
      mounts_.push_back(step);
      step = {normal_path(step.point + "/.."), normal_path(step.root + "/..")};
    }
    return;
  }
}

std::optional<std::string> CgroupHierarchy::path_among(std::string_view memberships) const {
  return membership(memberships, is_v1_ ? controller_ : "");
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

std::string CpuCgroups::resolve(const std::string& typed) const {
  if (mounts().empty()) {
    throw Error(fmt::format("cannot find cgroup '{}': the CPU controller's hierarchy is not mounted", typed),
                "mount it under /sys/fs/cgroup, or pick the tasks with -p or --comm");
  }
  const auto mounted = path_of_folder(typed);
  std::string path = mounted.value_or(normal_path(typed));
  const auto folder = folder_of(path);
  if (folder && is_folder(*folder)) return path;

  if (!mounted && typed.starts_with('/') && access((typed + "/cgroup.procs").c_str(), F_OK) == 0) {
    throw Error(fmt::format("'{}' is not in the CPU controller's hierarchy", typed),
                fmt::format("give a cgroup under {}, or pick the tasks with -p or --comm", mounts()[0].point));
  }
  if (!folder) {
    throw Error(fmt::format("cannot find cgroup '{}': no mount reaches it", typed),
                fmt::format("only {} is mounted, at {}", mounts()[0].root, mounts()[0].point));
  }
  throw Error(fmt::format("no cgroup '{}'", typed), missing_hint(path));
}

// People mistype a name, or give a unit's name without the slices above it.
std::string CpuCgroups::missing_hint(const std::string& path) const {
  constexpr std::size_t max_searched = 5000;
  const Mount& mount = *std::find_if(mounts().begin(), mounts().end(),
                                     [&](const Mount& each) { return path_below(each.root, path).has_value(); });
  std::vector<std::string> paths;
  std::vector<std::string> names;
  for (auto level = next_level(mount.point, {""}); !level.empty() && paths.size() < max_searched;
       level = next_level(mount.point, level)) {
    for (const std::string& rest : level) {
      paths.push_back(normal_path(mount.root + rest));
      names.push_back(last_name(rest));
    }
  }
  const std::vector<std::string> close_names = nearest_names(last_name(path), names);
  std::erase_if(paths, [&](const std::string& each) {
    return std::find(close_names.begin(), close_names.end(), last_name(each)) == close_names.end();
  });
  if (paths.empty())
    return fmt::format("cgroups are the folders under {}; /proc/PID/cgroup names a task's", mount.point);
  paths.resize(std::min<std::size_t>(paths.size(), 3));
  return "did you mean " + join_alternatives(paths) + "?";
}

std::optional<std::uint64_t> CpuCgroups::find_id(const std::string& path) const {
  struct stat status{};
  if (stat(folder_of(path).value_or("").c_str(), &status) != 0) return std::nullopt;
  return status.st_ino;
}

std::uint64_t CpuCgroups::id_of(const std::string& path) const {
  if (const auto id = find_id(path)) return *id;
  const int code = errno;
  throw errno_error(fmt::format("cannot read cgroup '{}'", path), code, "check that it still exists");
}

std::string CpuCgroups::quota_file(const std::string& path) const {
  const auto folder = folder_of(path);
  return folder ? *folder + (is_v1() ? "/cpu.cfs_quota_us" : "/cpu.max") : "";
}

}  // namespace waitscope
