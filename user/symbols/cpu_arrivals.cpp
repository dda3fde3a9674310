#include "symbols/cpu_arrivals.hpp"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <string_view>

#include "base/units.hpp"

namespace waitscope {

CpuArrivals::CpuArrivals()
    : socket_(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT)) {
  const sockaddr_nl from_kernel{.nl_family = AF_NETLINK, .nl_groups = 1};
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&from_kernel), sizeof from_kernel) != 0) socket_ = Fd();
}

std::optional<std::set<int>> CpuArrivals::take() {
  constexpr std::string_view prefix = "online@/devices/system/cpu/cpu";
  std::set<int> cpus;
  bool lost = false;
  while (socket_) {
    // Only a message's first string matters, and the zero at the end stays.
    std::array<char, 64> start{};
    if (recv(socket_.get(), start.data(), start.size() - 1, 0) < 0) {
      if (errno != ENOBUFS) break;
      lost = true;
    }
    const std::string_view subject(start.data());
    if (!subject.starts_with(prefix)) continue;
    if (const auto cpu = to_number(subject.substr(prefix.size()))) cpus.insert(static_cast<int>(*cpu));
  }
  return lost ? std::nullopt : std::optional(cpus);
}

}  // namespace waitscope
