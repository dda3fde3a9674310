#pragma once

#include <vector>

#include "model/checkup.hpp"

namespace waitscope {

/// By its release or, if that is too old, by what has been backported to it.
Check check_running_kernel(bool probes_work);

/// Throws if our own limits leave too little to find anything out, since all that is tried would then seem lacking.
void require_room_to_start();

/// Privileges, BTF and lockdown: what every probe needs, and libbpf would report only obscurely. It loads two programs
/// of a few instructions, and attaches nothing.
std::vector<Check> check_prerequisites();

/// Throws the first of them that is lacking.
void require_tracing_support();

}  // namespace waitscope
