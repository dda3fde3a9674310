#pragma once

#include <cstddef>
#include <string>

#include "model/finding.hpp"
#include "model/snapshot.hpp"
#include "views/text_layout.hpp"

// What the text view and `top` both say about a snapshot as a whole.

namespace waitscope {

/// The summary and the verdicts; with `advice`, also each limit, remedy and what was ruled out.
TextLines finding_lines(const Findings& findings, bool advice, std::size_t width);

/// "65,476 waits, 4.1 s in all".
std::string totals_text(const Row& total, const Snapshot& snapshot);

/// "pending: 2 threads, the oldest api 812 for 3 ms on CPU 1"; nothing if all are below a millisecond.
TextLines pending_lines(const Snapshot& waits, std::size_t width);

/// "unreturned: futex in api 812, asleep for 3 s", a line for each of the longest, from a millisecond on.
TextLines open_call_lines(const Snapshot& calls, std::size_t width);

/// "lost: none", or "lost: missed_switch 2".
std::string losses_text(const Losses& lost);

/// What the source cannot tell.
TextLines source_notes(const Snapshot& snapshot, std::size_t width);
TextLines note_lines(const std::vector<std::string>& notes, std::size_t width);

}  // namespace waitscope
