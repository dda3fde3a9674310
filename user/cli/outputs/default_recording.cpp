#include "cli/outputs/default_recording.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <optional>
#include <tuple>
#include <utility>

#include "base/error.hpp"

namespace waitscope {

ReservedName new_default_recording(std::string_view ending) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::array<char, 64> stem{};
  std::strftime(stem.data(), stem.size(), "waitscope-%Y%m%d-%H%M%S", &local);
  // Two recordings may start within one second, and nobody asked for the first to be replaced.
  for (int copy = 1;; ++copy) {
    const std::string path = fmt::format("{}{}{}", stem.data(), copy > 1 ? fmt::format("-{}", copy) : "", ending);
    if (auto name = reserve_name(path)) return std::move(*name);
  }
}

std::string newest_default_recording() {
  // Names are in local time, which can go back, so they only settle ties. A longer one is a later copy.
  std::optional<std::tuple<std::filesystem::file_time_type, std::size_t, std::string>> newest;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(".", error)) {
    const std::string name = entry.path().filename();
    if (fnmatch("waitscope-[0-9]*[0-9]-[0-9]*[0-9].wscope", name.c_str(), 0) != 0 || !entry.is_regular_file(error))
      continue;
    const std::tuple found(entry.last_write_time(error), name.size(), name);
    if (!newest || found > *newest) newest = found;
  }
  if (!newest) {
    throw Error("this directory has no recording named waitscope-YYYYMMDD-HHMMSS.wscope",
                "name the file, or make one with: sudo waitscope record -d 5");
  }
  return std::get<std::string>(*newest);
}

}  // namespace waitscope
