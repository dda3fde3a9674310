#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/spool_file.hpp"
#include "model/stream.hpp"

namespace waitscope::import {

/// Keeps a stream's events until its header is known: a block of them in memory, and the rest in a nameless file.
/// The types of typed events must outlive it.
class HeldEvents {
 public:
  void add(const Event& event);
  /// Once only.
  void play(EventSink& sink);

 private:
  template <typename Value>
  void put(const Value& value) {
    put_bytes(&value, sizeof(value));
  }
  void put_bytes(const void* bytes, std::size_t size);
  void put_text(std::string_view text);
  void put_detail(const CallDetail* detail);

  std::vector<char> block_;
  std::size_t used_ = 0;
  std::optional<SpoolFile> file_;
};

}  // namespace waitscope::import
