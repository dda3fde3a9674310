#include "capture/sources/reasons/open_ends.hpp"

#include <arpa/inet.h>

#include "base/units.hpp"
#include "capture/file_text.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_known_ends = 16384;

std::string unmapped_endpoint(int family, const __u8* address, std::uint16_t port) {
  const bool is_mapped = family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(reinterpret_cast<const in6_addr*>(address));
  return endpoint_text(is_mapped ? AF_INET : family, is_mapped ? address + 12 : address, port);
}

std::string_view host_of(std::string_view endpoint) { return endpoint.substr(0, endpoint.rfind(':')); }
std::uint64_t port_of(std::string_view endpoint) {
  return to_number(endpoint.substr(endpoint.rfind(':') + 1)).value_or(0);
}
bool is_loopback(std::string_view endpoint) { return endpoint.starts_with("127.") || endpoint.starts_with("[::1]"); }

Channel any_connection(const Channel& channel) { return {.network = channel.network, .remote = channel.remote}; }

}  // namespace

Channel channel_of(const socket_ends& ends, std::uint64_t network) {
  if (ends.family != AF_INET && ends.family != AF_INET6) return {.other_inode = ends.peer_inode};
  return {.network = network,
          .local = unmapped_endpoint(ends.family, ends.local, ends.local_port),
          .remote = ends.remote_port != 0 ? unmapped_endpoint(ends.family, ends.remote, ntohs(ends.remote_port)) : ""};
}

std::int32_t OpenEnds::find(const Channel& channel, std::int32_t asker, bool is_open) {
  if (channel.other_inode == 0 && channel.remote.empty()) return 0;
  if (const auto known = answers_.find(channel); known != answers_.end()) return known->second;
  if (is_open) {
    const auto [question, is_new] = questions_.try_emplace(channel, Question{asker});
    if (is_new && channel.other_inode != 0) by_inode_.emplace(channel.other_inode, &*question);
    if (is_new && channel.other_inode == 0) {
      by_remote_port_.emplace(port_of(channel.remote), &*question);
      by_local_port_.emplace(port_of(channel.local), &*question);
    }
  }
  const auto usual = channel.other_inode == 0 ? answers_.find(any_connection(channel)) : answers_.end();
  return usual != answers_.end() && !is_open ? usual->second : 0;
}

void OpenEnds::learn(const Channel& channel, std::int32_t pid) {
  if (answers_.size() >= most_known_ends) answers_.clear();
  if (!channel.remote.empty()) answers_[any_connection(channel)] = pid;
}

void OpenEnds::consider(const open_end& end) {
  const bool is_internet = end.ends.family == AF_INET || end.ends.family == AF_INET6;
  const bool is_connected = end.ends.remote_port != 0;
  const std::uint64_t number = !is_internet   ? end.inode
                               : is_connected ? ntohs(end.ends.remote_port)
                                              : end.ends.local_port;
  auto [entry, last] = (!is_internet ? by_inode_ : is_connected ? by_local_port_ : by_remote_port_).equal_range(number);
  const Channel other = entry != last ? channel_of(end.ends, end.network) : Channel{};
  for (; entry != last; ++entry) {
    auto& [asking, question] = *entry->second;
    // Of those who share an end, the youngest is likeliest to use it: the others passed it on.
    if (!is_internet) {
      if (asking.other_inode == end.inode && (end.pid != question.asker || question.owner == 0))
        question.owner = end.pid;
      continue;
    }
    const bool is_near = other.network == asking.network;
    if (is_loopback(asking.remote) && !is_near) continue;
    if (is_connected) {
      // Address translation on the way may have changed where the connection leads.
      if (other.remote == asking.local && (other.local == asking.remote || !is_near)) question.owner = end.pid;
    } else if (end.listens != 0 || end.protocol == IPPROTO_UDP) {
      const bool takes_any = host_of(other.local) == "0.0.0.0" || host_of(other.local) == "[::]";
      const bool is_here = is_near && (is_loopback(asking.remote) || host_of(asking.remote) == host_of(asking.local));
      if (other.local == asking.remote || (takes_any && is_here && port_of(other.local) == port_of(asking.remote))) {
        question.listener = end.pid;
      }
    }
  }
}

bool OpenEnds::end_walk() {
  bool has_found = false;
  for (const auto& [channel, question] : questions_) {
    const std::int32_t pid = question.owner != 0 ? question.owner : question.listener;
    if (pid != 0) learn(channel, pid);
    answers_[channel] = pid;
    has_found |= pid != 0;
  }
  if (answers_.size() > 2 * most_known_ends) answers_.clear();
  questions_.clear();
  by_inode_ = by_local_port_ = by_remote_port_ = {};
  return has_found;
}

}  // namespace waitscope
