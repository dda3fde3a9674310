#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/spool_file.hpp"

namespace waitscope::import {

/// Puts records in the order of their times, and those of one time in the order in which they came. A batch of them is
/// in memory, and the rest in a nameless file. It is quickest where they come in long stretches that are in order.
class Sorter {
 public:
  using Take = std::function<void(std::uint64_t time_ns, std::string_view record)>;

  explicit Sorter(std::size_t batch_bytes = std::size_t{1} << 20U) : batch_bytes_(batch_bytes) {}

  /// The record is its parts, one after the other, and less than 4 GiB.
  void add(std::uint64_t time_ns, std::initializer_list<std::string_view> parts);
  /// Once only. `on_progress` gets the bytes that are done, and those of all.
  void play(const Take& take, const std::function<void(std::uint64_t, std::uint64_t)>& on_progress = {});

 private:
  /// Records that are in order, in the batch or in the file.
  struct Stretch {
    std::uint64_t first_ns;
    std::uint64_t offset;
  };
  class Cursor;

  template <typename Visit>
  void merge(std::vector<Stretch>& stretches, bool in_file, const Visit& visit);
  void spill();

  std::size_t batch_bytes_;
  std::vector<char> batch_;
  std::size_t used_ = 0;
  std::uint64_t last_ns_ = 0;
  std::vector<Stretch> in_batch_;
  std::vector<Stretch> in_file_;
  std::string merged_;
  std::optional<SpoolFile> file_;
};

}  // namespace waitscope::import
