#pragma once

#include "model/finding.hpp"
#include "model/report.hpp"
#include "model/snapshot.hpp"

namespace waitscope {

/// What a snapshot, of an interval or of a whole run, says about why its threads waited.
/// `command_running` tells that the scope's CMD outlived the snapshot, whose duration is then not CMD's own.
Findings diagnose(const Snapshot& snapshot, bool command_running = false);

/// The same of a recording's waits, calls and hold-ups together. Where it has reasons, the findings of its
/// explanation take the place of those on waits and hold-ups.
Findings diagnose(const RecordingReport& report);

}  // namespace waitscope
