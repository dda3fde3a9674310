#pragma once

#include <string>
#include <vector>

#include "model/facts.hpp"

namespace waitscope {

/// For TraceWriter::notes in a format that has no place for stacks.
inline std::vector<std::string> with_note_on_stacks(std::vector<std::string> notes, const Facts& facts) {
  if (facts.stacks || facts.is_profile())
    notes.emplace_back("left out the stacks: a .wscope, .pftrace or .json file holds them");
  return notes;
}

}  // namespace waitscope
