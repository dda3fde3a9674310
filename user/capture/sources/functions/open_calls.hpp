#pragma once

#include <cstdint>
#include <functional>

#include "capture/sources/functions/site_table.hpp"

namespace waitscope {

/// Visits the calls that were open at `end_ns`. Each record has its outcome: under way, with its time until then, or
/// left without a return. `is_gone` says that its process has exited; the call is then removed.
void sweep_open_calls(const Probes& probes, const SiteTable& sites, std::uint64_t end_ns,
                      const std::function<void(const open_call& call, bool is_gone)>& visit);

}  // namespace waitscope
