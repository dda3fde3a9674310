#include "host/pressures.hpp"

namespace waitscope {
class Pressures::State {};
Pressures::Pressures(const std::string&) {}
Pressures::~Pressures() = default;
MemoryPressure Pressures::memory_of(Process, std::uint64_t) { return {}; }
std::optional<BindingLimit> Pressures::io_limit_of(Process, dev_t, std::uint64_t) { return {}; }
std::optional<BindingLimit> Pressures::freezer_of(Process, std::uint64_t) { return {}; }
}  // namespace waitscope
