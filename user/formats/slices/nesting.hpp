// A viewer's track holds slices that nest, and none that overlap in part. These take them in the order of their ends.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace waitscope {

/// What one track holds so far.
class Nesting {
 public:
  /// If the slice fits, takes it and returns where it is to start: 1 ns early if it begins with one that it holds,
  /// since viewers take the first in the file for the outer one.
  std::optional<std::uint64_t> fit(std::uint64_t start_ns, std::uint64_t end_ns);
  /// For one that is there whether it fits or not.
  void occupy(std::uint64_t start_ns, std::uint64_t end_ns);
  std::uint64_t end_ns() const { return outermost_.empty() ? 0 : outermost_.back().end_ns; }

 private:
  struct Extent {
    std::uint64_t start_ns;
    std::uint64_t end_ns;
  };

  std::vector<Extent>::iterator first_past(std::uint64_t time_ns);
  void close_narrow_gaps();

  std::vector<Extent> outermost_;  // in order
};

/// A track that a writer makes when it first puts something there.
struct SideTrack {
  enum class Home : std::uint8_t { thread, process, machine };

  Home home = Home::thread;
  std::string name;
  std::uint64_t handle = 0;  // the writer's own
};

/// Tracks for slices that overlap. Those of one owner stay together for as long as they nest.
class TrackPool {
 public:
  static constexpr std::size_t max_tracks = 2048;

  struct Place {
    SideTrack* track;
    std::uint64_t start_ns;
  };

  /// Up to `unshared` tracks, at least one, each owner gets a new one. Their names are `name` and a number.
  TrackPool(SideTrack::Home home, std::string name, std::size_t unshared)
      : home_(home), name_(std::move(name)), unshared_(unshared) {}

  /// Nothing if all tracks are taken at that time.
  std::optional<Place> place(std::uint64_t owner, std::uint64_t start_ns, std::uint64_t end_ns);

 private:
  struct Entry {
    SideTrack track;
    std::uint64_t owner = 0;
    Nesting nesting;
  };
  using Entries = std::list<Entry>;

  std::optional<Place> try_on(Entries::iterator entry, std::uint64_t start_ns, std::uint64_t end_ns);

  SideTrack::Home home_;
  std::string name_;
  std::size_t unshared_;
  Entries entries_;  // the least recently used first
  std::unordered_map<std::uint64_t, Entries::iterator> by_owner_;
};

}  // namespace waitscope
