#include "cli/flags/flag_values.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

constexpr int most_links_followed = 40;

std::optional<struct stat> status_of(const std::string& path, int standard_fd) {
  struct stat status{};
  const int result = path == "-" ? fstat(standard_fd, &status) : stat(path.c_str(), &status);
  return result == 0 ? std::optional(status) : std::nullopt;
}

/// Equal for two outputs that lead to the same file, whether or not it exists yet.
std::string output_identity(const std::string& path) {
  if (const auto status = status_of(path, STDOUT_FILENO)) return fmt::format("{}:{}", status->st_dev, status->st_ino);
  std::error_code error;
  std::filesystem::path place = std::filesystem::absolute(path, error);
  for (int links = 0; links < most_links_followed && is_symlink(place, error); ++links) {
    place = place.parent_path() / read_symlink(place, error);
  }
  place = weakly_canonical(place, error);
  return error ? path : place.string();
}

}  // namespace

std::vector<std::string> list_items(const Arguments& arguments, std::string_view name) {
  std::vector<std::string> items;
  for (const std::string& list : arguments.all(name)) {
    auto pieces = split(list, ",");
    std::ranges::transform(pieces, pieces.begin(), trim);
    std::erase(pieces, "");
    // An unset shell variable must not widen the scope to the whole machine.
    if (pieces.empty()) throw UsageError(fmt::format("--{}: the list is empty", name), "give at least one item");
    for (const std::string_view piece : pieces) {
      if (std::ranges::find(items, piece) == items.end()) items.emplace_back(piece);
    }
  }
  return items;
}

std::optional<std::chrono::nanoseconds> duration_value(const Arguments& arguments, std::string_view name) {
  const auto text = arguments.last(name);
  if (!text) return std::nullopt;
  return std::chrono::nanoseconds(parse_duration_ns(*text, fmt::format("--{}", name)));
}

std::vector<std::string> output_paths(const Arguments& arguments) {
  std::vector<std::string> paths = arguments.all("output");
  std::set<std::string> places;
  for (const std::string& path : paths) {
    if (path.empty()) throw UsageError("--output: the name is empty", "give a path, or - for stdout");
    if (path.size() > 1 && path.starts_with('-')) {
      throw UsageError("--output: '" + path + "' looks like a flag", "give a file's name, or write ./" + path);
    }
    if (!places.insert(output_identity(path)).second) {
      throw UsageError("--output: " + path + " is given twice", "give each -o a file of its own");
    }
  }
  return paths;
}

std::vector<std::string> output_paths_or_stdout(const Arguments& arguments) {
  return arguments.has("output") ? output_paths(arguments) : std::vector<std::string>{"-"};
}

void refuse_to_replace(const std::string& input, const std::vector<std::string>& outputs) {
  const auto read = status_of(input, STDIN_FILENO);
  if (!read || !(S_ISREG(read->st_mode) || S_ISFIFO(read->st_mode))) return;
  for (const std::string& path : outputs) {
    const auto written = status_of(path, STDOUT_FILENO);
    if (written && written->st_dev == read->st_dev && written->st_ino == read->st_ino) {
      throw UsageError((path == "-" ? "stdout" : path) + " is the recording that is being read",
                       "write to another file");
    }
  }
}

}  // namespace waitscope
