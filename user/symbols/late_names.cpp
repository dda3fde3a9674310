#include "symbols/late_names.hpp"

#include <utility>

namespace waitscope {
namespace {

constexpr std::size_t max_late_name_bytes = 16 << 20;
constexpr std::size_t late_place_bytes = 96;

}  // namespace

void LateNames::await(pid_t pid, const std::shared_ptr<JitNames>& jit, std::uint64_t address,
                      std::uint64_t running_at) {
  if (const auto known = places_.find(address); known != places_.end()) {
    known->second.is_ambiguous |= known->second.pid != pid || !known->second.name.empty();
    return;
  }
  // The other half is for their names.
  if (places_.size() * late_place_bytes >= max_late_name_bytes / 2) return;
  places_[address] = {pid, running_at};
  if (jit) awaited_[jit].addresses.push_back(address);
}

bool LateNames::collect() {
  bool found = false;
  for (auto at = awaited_.begin(); at != awaited_.end();) {
    JitNames& jit = *at->first;
    Awaited& awaited = at->second;
    if (std::exchange(awaited.revision, jit.revision()) != jit.revision()) {
      found |= std::erase_if(awaited.addresses, [&](std::uint64_t address) {
                 Place& place = places_[address];
                 const std::string_view name = jit.name_at(place.running_at);
                 if (bytes_ < max_late_name_bytes / 2) bytes_ += (place.name = name).size();
                 return !name.empty();
               }) != 0;
    }
    // Once its process is forgotten, nobody reads its map again.
    at = awaited.addresses.empty() || at->first.use_count() == 1 ? awaited_.erase(at) : std::next(at);
  }
  return found;
}

std::string_view LateNames::name_at(std::uint64_t address) const {
  const auto place = places_.find(address);
  return place != places_.end() && !place->second.is_ambiguous ? place->second.name : std::string_view();
}

std::optional<pid_t> LateNames::process_at(std::uint64_t address) const {
  const auto place = places_.find(address);
  return place != places_.end() ? std::optional(place->second.pid) : std::nullopt;
}

}  // namespace waitscope
