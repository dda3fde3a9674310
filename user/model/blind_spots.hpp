#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.hpp"

namespace waitscope {

/// What a source with these facts cannot tell of waits, or of calls: a sentence each.
std::vector<std::string> blind_spots(const Facts& facts, const TableKind* kind);

/// The same of both, with one sentence for each lack.
std::vector<std::string> blind_spots(const Facts& facts);

/// The one that no output may pass over, since another recording would cure it: no durations, or no wakeups.
std::optional<std::string> curable_blind_spot(const Facts& facts);

}  // namespace waitscope
