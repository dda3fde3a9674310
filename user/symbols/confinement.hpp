#pragma once

#include <cstdint>

namespace waitscope {

/// For a forked child that reads untrusted input: closes every descriptor but `kept`, drops shared memory, root and all
/// capabilities, limits how far its memory may grow, and bars the calls that a reader has no use for.
/// False if it still has privileges.
bool confine_process(int kept);

enum class ConfinedTask : std::uint8_t {
  look_up,  // a few seconds of CPU time, and half a gigabyte
  search,   // most of a minute, and gigabytes: all debug information of a large program is read
};

/// Sets how much CPU time a confined process may spend before the next call, and how far its memory may have grown.
void renew_allowance(ConfinedTask task);

}  // namespace waitscope
