#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "formats/readers.hpp"

namespace waitscope::text {

/// What a container tells beside its ftrace text.
struct TextSurroundings {
  std::vector<std::pair<std::int32_t, std::int32_t>> processes;  // a tid and its pid
  bool is_cut = false;
};

/// As `ReadableFormat::read`.
std::vector<std::string> read_text(Input& input, EventSink& sink, const ReadOptions& options,
                                   const TextSurroundings& around);

}  // namespace waitscope::text
