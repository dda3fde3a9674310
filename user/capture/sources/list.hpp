#pragma once

#include <array>
#include <memory>

#include "capture/data_source.hpp"

namespace waitscope {

/// Gives null if the session's options do not want the source.
using SourceMaker = std::unique_ptr<DataSource>(Session& session);

SourceMaker make_slow_spans, make_scheduler, make_calls, make_rows, make_tracepoints, make_stacks, make_reasons,
    make_functions;

/// Each step of DataSource goes through them in this order.
inline constexpr std::array source_makers = {make_slow_spans,  make_scheduler, make_calls,   make_rows,
                                             make_tracepoints, make_stacks,    make_reasons, make_functions};

}  // namespace waitscope
