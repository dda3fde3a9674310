#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file_io.hpp"
#include "serve/flight_recorder.hpp"
#include "serve/flight_verdict.hpp"
#include "serve/flight_window.hpp"

namespace waitscope {

/// Where recordings are saved. Ours are the regular files named waitscope-flight-TIME-TRIGGER.wscope, from this run or
/// an earlier one; no other file is counted or touched.
class FlightFolder {
 public:
  /// Makes the folder if its parent exists. Throws an Error unless a file can be written there.
  FlightFolder(const std::string& path, std::uint64_t max_bytes);

  struct Flight {
    FlightClip clip;
    std::int64_t unix_ns = 0;
    FlightTrigger trigger = FlightTrigger::signal;
    std::optional<LongWait> worst;
  };
  struct Saved {
    std::string path;
    std::uint64_t bytes = 0;
    std::string verdict;
  };
  /// Removes the files of the mildest incidents until the new one fits under the cap, and adds their paths to
  /// `removed`. Returns null, and removes nothing, if that would cost a clearly worse incident. The file appears whole,
  /// or an Error is thrown.
  std::optional<Saved> save(Flight flight, std::vector<std::string>& removed);

 private:
  struct Kept {
    std::string name;
    std::uint64_t bytes = 0;
    double weight_ns = 0;  // its wait, which counts for less as the file ages
    bool is_signalled = false;
  };

  /// Lightest first.
  std::vector<Kept> list();
  bool make_room(std::uint64_t bytes, const Flight& flight, std::vector<std::string>& removed);
  ReservedName reserve_path(std::int64_t unix_ns, FlightTrigger trigger) const;

  std::string path_;  // absolute, and ends in '/'
  std::uint64_t max_bytes_;
  std::map<std::string, std::uint64_t> waits_ns_;  // by name, so that each header is read once
};

}  // namespace waitscope
