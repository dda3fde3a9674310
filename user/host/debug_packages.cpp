#include "host/debug_packages.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <string_view>

namespace waitscope {
namespace {

// A container chooses what its lists hold.
constexpr std::size_t max_dpkg_entries = 100'000;
constexpr std::size_t max_dpkg_list_bytes = 4 << 20;
constexpr std::size_t max_dpkg_bytes = 128 << 20;

std::string dpkg_owner(const Fd& root, const std::string& path) {
  const std::string folder = "/var/lib/dpkg/info/";
  const Fd place = locate_in(root, folder);
  if (!place) return {};
  const std::string line = "\n" + path + "\n";
  // /lib and /bin are links into /usr, and many packages still list their files under those.
  const std::string older_line = path.starts_with("/usr/") ? "\n" + line.substr(5) : line;
  std::error_code error;
  std::filesystem::directory_iterator entry("/proc/self/fd/" + std::to_string(place.get()), error);
  std::string list;
  std::size_t bytes = 0;
  for (std::size_t seen = 0; entry != end(entry) && seen < max_dpkg_entries && bytes < max_dpkg_bytes;
       entry.increment(error), ++seen) {
    const std::string name = entry->path().filename();
    if (!name.ends_with(".list")) continue;
    const Fd file = open_regular_in(root, folder + name);
    list.assign(std::min(static_cast<std::size_t>(stamp_of(file).size), max_dpkg_list_bytes) + 1, '\n');
    bytes += list.size();
    if (pread(file.get(), &list[1], list.size() - 1, 0) <= 0) continue;
    if (list.find(line) == std::string::npos && list.find(older_line) == std::string::npos) continue;
    std::string package = name.substr(0, std::min(name.find(':'), name.size() - 5));
    // It ends up in advice that may be pasted into a shell.
    if (package.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == std::string::npos) return package;
  }
  return {};
}

/// A few sources have one package of debug files in the main archive, in place of one for each of their packages.
std::string debian_debug_package(const std::string& package) {
  const auto matches = [&](const char* pattern) { return fnmatch(pattern, package.c_str(), 0) == 0; };
  const auto with_version = [&](std::string_view source) {
    const std::size_t version = package.find_first_of("0123456789");
    return std::string(source) + package.substr(version, package.find('-', version) - version) + "-dbg";
  };
  if (package == "libc6") return "libc6-dbg";
  if (matches("python3.[0-9]*") || matches("libpython3.[0-9]*")) return with_version("python");
  if (matches("openjdk-[0-9]*")) return with_version("openjdk-");
  return package + "-dbgsym, from the distribution's archive of debug packages";
}

}  // namespace

std::string debug_package_hint(const std::string& path, const TaskRoot& root) {
  const auto folder = root.open();
  if (const std::string package = dpkg_owner(*folder, path); !package.empty()) {
    return "install " + debian_debug_package(package);
  }
  // Reading rpm's database would take SQLite. What is under /usr, but not /usr/local, is the distribution's.
  const bool has_rpm = locate_in(*folder, "/var/lib/rpm/.") && !locate_in(*folder, "/var/lib/dpkg/status");
  const bool is_plain = std::ranges::all_of(path, [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("/+-._").find(letter) != std::string_view::npos;
  });
  if (!has_rpm || !is_plain || !path.starts_with("/usr/") || path.starts_with("/usr/local/")) return {};
  return "run dnf debuginfo-install " + path;
}

}  // namespace waitscope
