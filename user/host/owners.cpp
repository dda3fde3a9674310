#include "host/owners.hpp"

namespace waitscope {

class Owners::State {};

Owners::Owners() = default;
Owners::~Owners() = default;

std::optional<Owner> Owners::find(std::string_view /*cgroup_path*/, std::uint64_t /*now_ns*/) { return std::nullopt; }

}  // namespace waitscope
