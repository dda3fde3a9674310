#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/import/importer.hpp"
#include "formats/readers.hpp"

namespace waitscope::profiles {

/// A stack of a profile, with its weight. What the profile does not tell stays as it is here.
struct ProfileEntry {
  std::string_view comm = "profile";
  std::int32_t pid = unknown_pid;
  std::int32_t tid = unknown_pid;
  thread_state state = STATE_UNKNOWN;
  std::vector<Frame> frames;  // outermost first
  std::uint64_t weight = 0;   // nanoseconds, unless the profile is counted
  std::uint64_t count = 0;    // of the samples or spans in that time
};

struct ProfileHeader {
  bool is_counted = false;
  std::uint64_t duration_ns = 0;
  std::optional<std::int64_t> start_unix_ns;
  Losses lost;
};

/// Makes a stream of a profile. That has no times, so each entry is a sample at the stream's start.
class ProfilePlayer {
 public:
  /// Throws an Error if the options ask for a part of it.
  ProfilePlayer(const std::string& name, EventSink& sink, const ReadOptions& options, const ProfileHeader& header);

  /// False for one that weighs over a year.
  bool add(ProfileEntry& entry);
  void note_damage(LossReason reason, std::uint64_t count);
  /// Ends the stream, and returns notes for the user.
  std::vector<std::string> finish();

 private:
  std::string name_;
  bool is_counted_;
  import::Importer importer_;
  StackTable table_;
  std::map<std::pair<std::int32_t, std::string>, std::int32_t> made_up_tids_;
  Losses lost_;
};

}  // namespace waitscope::profiles
