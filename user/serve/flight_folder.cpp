#include "serve/flight_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cmath>
#include <ctime>
#include <exception>
#include <memory>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/file_io.hpp"
#include "base/output_file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/readers.hpp"
#include "formats/wscope/block_player.hpp"

namespace waitscope {
namespace {

constexpr std::string_view flight_name_start = "waitscope-flight-";
constexpr std::string_view flight_time_shape = "00000000T000000.000Z-";
constexpr std::string_view flight_name_ending = ".wscope";
constexpr const char* flight_folder_hint = "give --flight-dir a folder that can be listed and written";
/// Or old outages would fill the folder for ever.
constexpr double flight_half_life_seconds = 7 * 24 * 3600;
/// What was asked for outlasts stalls, but not outages.
constexpr std::uint64_t signalled_flight_weight_ns = 1'000'000'000;

/// 0 for a file that does not tell.
std::uint64_t read_incident_wait_ns(const std::string& path) {
  struct HeaderSink : EventSink {
    void begin(const StreamHeader& header) override {
      wait_ns = header.incident.ns;
      throw Error("only the header is wanted", "");
    }
    void event(const Event& /*event*/) override {}
    void end(std::uint64_t /*end_ns*/) override {}
    std::uint64_t wait_ns = 0;
  } sink;
  try {
    read_recording(path, sink);
  } catch (const std::exception&) {
    // Ignored: reading stops after the header, or the file is of no use to anyone.
  }
  return sink.wait_ns;
}

bool is_flight_name(std::string_view name) {
  if (!name.starts_with(flight_name_start) || !name.ends_with(flight_name_ending)) return false;
  name.remove_prefix(flight_name_start.size());
  name.remove_suffix(flight_name_ending.size());
  const auto fits = [](char shape, char letter) {
    return shape == '0' ? letter >= '0' && letter <= '9' : letter == shape;
  };
  return std::ranges::equal(flight_time_shape, name.substr(0, flight_time_shape.size()), fits) &&
         std::ranges::count(flight_trigger_names, name.substr(flight_time_shape.size())) > 0;
}

std::string absolute_folder(std::string path) {
  std::array<char, PATH_MAX> here{};
  if (!path.starts_with('/') && getcwd(here.data(), here.size()) != nullptr) {
    path.insert(0, here[1] == '\0' ? "/" : std::string(here.data()) + "/");
  }
  return path.ends_with('/') ? path : path + "/";
}

void make_flight_folder(const std::string& path) {
  if (mkdir(path.c_str(), 0755) == 0 || errno == EEXIST) return;
  throw errno_error("cannot make the folder " + path, errno,
                    errno == ENOENT ? "create its parent first" : flight_folder_hint);
}

/// Lets go of each block as it is played. A failure costs only the verdict.
std::string judge_clip(FlightClip clip, const std::optional<LongWait>& worst) {
  const auto play = [&](EventSink& sink) {
    wscope::BlockPlayer player(sink);
    for (auto& block : clip) {
      player.play(wscope::parse_label(*block).value(), *block);
      block.reset();
    }
    sink.end(player.end_ns());
  };
  try {
    return flight_verdict(play, worst);
  } catch (const std::exception& error) {
    return "no verdict, since " + terminal_safe(error.what());
  }
}

}  // namespace

FlightFolder::FlightFolder(const std::string& path, std::uint64_t max_bytes)
    : path_(absolute_folder(path)), max_bytes_(max_bytes) {
  if (path.empty()) throw UsageError("--flight-dir is empty", "give it a folder, such as /var/lib/waitscope");
  make_flight_folder(path);
  if (faccessat(AT_FDCWD, path_.c_str(), R_OK | W_OK | X_OK, AT_EACCESS) != 0) {
    throw errno_error("cannot save recordings in " + path, errno, flight_folder_hint);
  }
  try {
    const OutputFile never_committed(path_ + temporary_name());
  } catch (const Error& error) {
    // A disk may have room again by the time it is needed, and the metrics need none.
    if (errno != ENOSPC && errno != EDQUOT) throw Error(error.what(), flight_folder_hint);
  }
}

std::vector<FlightFolder::Kept> FlightFolder::list() {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path_.c_str()), closedir);
  if (!folder) throw errno_error("cannot open the folder " + path_, errno, "");
  const std::map<std::string, std::uint64_t> known_ns = std::exchange(waits_ns_, {});
  const std::time_t now = std::time(nullptr);
  std::vector<Kept> files;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string name = entry->d_name;
    struct stat status{};
    if (!is_flight_name(name)) continue;
    if (fstatat(dirfd(folder.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode)) {
      continue;
    }
    const auto known = known_ns.find(name);
    const std::uint64_t wait_ns = known != known_ns.end() ? known->second : read_incident_wait_ns(path_ + name);
    waits_ns_[name] = wait_ns;
    const bool is_signalled = name.ends_with("-signal.wscope");
    const auto fresh_ns = static_cast<double>(std::max(wait_ns, is_signalled ? signalled_flight_weight_ns : 0));
    const double age = std::max(std::difftime(now, status.st_mtime), 0.0) / flight_half_life_seconds;
    files.push_back(
        {name, static_cast<std::uint64_t>(status.st_size), fresh_ns * std::exp2(-age), is_signalled && wait_ns == 0});
  }
  // Names sort by time.
  std::ranges::sort(files, {}, [](const Kept& file) { return std::tie(file.weight_ns, file.name); });
  return files;
}

bool FlightFolder::make_room(std::uint64_t bytes, const Flight& flight, std::vector<std::string>& removed) {
  std::vector<Kept> files = list();
  for (const Kept& file : files) bytes += file.bytes;
  std::erase_if(files, [&](const Kept& file) {
    return flight.trigger != FlightTrigger::signal && !file.is_signalled &&
           is_clearly_worse(file.weight_ns, static_cast<double>(flight.worst ? flight.worst->ns() : 0));
  });
  std::uint64_t spare_bytes = 0;
  for (const Kept& file : files) spare_bytes += file.bytes;
  if (bytes - spare_bytes > max_bytes_) return false;

  int refusal = 0;
  for (const Kept& file : files) {
    if (bytes <= max_bytes_) break;
    if (unlink((path_ + file.name).c_str()) == 0 || errno == ENOENT) {
      bytes -= file.bytes;
      removed.push_back(path_ + file.name);
    } else {
      refusal = errno;
    }
  }
  if (bytes > max_bytes_) throw errno_error("cannot remove old recordings from " + path_, refusal, "");
  return true;
}

ReservedName FlightFolder::reserve_path(std::int64_t unix_ns, FlightTrigger trigger) const {
  for (;; unix_ns += 1'000'000) {
    std::string time = format_iso_time(unix_ns);
    std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
    const std::string path =
        fmt::format("{}{}{}-{}{}", path_, flight_name_start, time,
                    flight_trigger_names.at(static_cast<std::size_t>(trigger)), flight_name_ending);
    if (auto name = reserve_name(path)) return std::move(*name);
  }
}

std::optional<FlightFolder::Saved> FlightFolder::save(Flight flight, std::vector<std::string>& removed) {
  std::uint64_t bytes = 0;
  for (const auto& block : flight.clip) bytes += block->size();
  if (bytes > max_bytes_) {
    throw Error(fmt::format("it takes {}, which is more than --flight-max-size", format_bytes(bytes)), "");
  }
  make_flight_folder(path_);  // someone may have cleared it out
  if (!make_room(bytes, flight, removed)) return std::nullopt;
  const ReservedName name = reserve_path(flight.unix_ns, flight.trigger);
  OutputFile file(name.path);
  file.share_as_folder();
  for (const auto& block : flight.clip) file.write(*block);
  file.commit();
  return Saved{file.path(), bytes, judge_clip(std::move(flight.clip), flight.worst)};
}

}  // namespace waitscope
