#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "analysis/thresholds.hpp"
#include "model/chain.hpp"

namespace waitscope {

/// The processes of one name in one place: a cgroup or, once cgroups have their names, OwnerTable::home_of.
struct ProgramKey {
  std::string name;
  std::string place;
  std::string function;  // if only the time in its calls is meant

  ProgramKey whole() const { return {name, place}; }
  auto operator<=>(const ProgramKey&) const = default;
};

/// Who kept each disk busy.
class DiskUsers {
 public:
  void add(const ReasonSpan& traffic) {
    constexpr std::uint64_t request_bytes = 32 << 10;  // what a request costs a disk, beside its data
    constexpr std::size_t most_users = 4096;
    const std::tuple key(traffic.on.device, traffic.behind.comm, traffic.behind.cgroup);
    if (users_.size() >= most_users && !users_.contains(key)) return;
    DiskUser& user = users_.try_emplace(key, DiskUser{traffic.behind}).first->second;
    if (user.who.pid != traffic.behind.pid) user.who.pid = 0;
    user.load += traffic.ns + traffic.count * request_bytes;
  }

  /// If a chain, or else its stall, ends at a disk that another program mostly used, that is its last link.
  void extend(Chain& chain, const ProgramKey& victim, Reason reason, const Obstacle& on, std::uint64_t ns) const {
    if (!chain.empty()) return extend_from(chain, chain.back());
    extend_from(chain, {.program = victim.name, .cgroup = victim.place, .reason = reason, .on = on, .ns = ns});
  }

 private:
  struct DiskUser {
    Behind who;
    std::uint64_t load = 0;
  };

  void extend_from(Chain& chain, const ChainLink& last) const {
    if (last.reason != Reason::disk || !last.on.limit.empty()) return;
    const DiskUser* rival = nullptr;
    std::uint64_t load = 0;
    for (const auto& [key, user] : users_) {
      if (std::get<0>(key) != last.on.device) continue;
      load += user.load;
      const std::string cgroup = last.cgroup.value_or("");
      const bool is_own =
          user.who.comm == last.program && (cgroup.empty() || user.who.cgroup.empty() || user.who.cgroup == cgroup);
      if (!is_own && (rival == nullptr || user.load > rival->load)) rival = &user;
    }
    if (rival == nullptr || !threshold::reaches(rival->load, threshold::disk_rival_share, load)) return;
    ChainLink link{.comm = rival->who.comm, .program = rival->who.comm, .reason = Reason::disk, .is_rival = true};
    link.on.device = last.on.device;
    link.ns = static_cast<std::uint64_t>(static_cast<double>(last.ns) * static_cast<double>(rival->load) /
                                         static_cast<double>(load));
    if (rival->who.pid != 0) link.pid = rival->who.pid;
    if (!rival->who.cgroup.empty()) link.cgroup = rival->who.cgroup;
    chain.push_back(std::move(link));
  }

  std::map<std::tuple<std::string, std::string, std::string>, DiskUser> users_;  // by disk, program and cgroup
};

}  // namespace waitscope
