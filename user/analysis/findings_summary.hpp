#pragma once

#include <string>

#include "model/finding.hpp"
#include "model/snapshot.hpp"

// The sentences that are not findings.

namespace waitscope {

/// "make took 9 s. Its threads ran ...".
std::string command_summary(const Snapshot& snapshot, bool command_running);

/// For waits, calls or both, once their findings are listed: what was not judged and, without a finding, what was ruled
/// out and what to try.
void add_verdict(const Snapshot* waits, const Snapshot* calls, Findings& findings);

}  // namespace waitscope
