#pragma once

namespace waitscope {

/// For a forked child that reads untrusted input: closes every descriptor but `kept`, drops shared memory, root and all
/// capabilities, limits how far its memory may grow, and bars the calls that a reader has no use for.
/// False if it still has privileges.
bool confine_process(int kept);

/// Kills a confined process that spends more than a few seconds of CPU time before the next call.
void renew_cpu_allowance();

}  // namespace waitscope
