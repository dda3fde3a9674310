#include "serve/notifier.hpp"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "base/error.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

/// So a few late or lost messages do not end the service.
constexpr std::uint64_t feeds_per_timeout = 4;

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Notifier::Notifier() {
  const std::string_view path = environment_value("NOTIFY_SOCKET");
  if (!(path.starts_with('/') || path.starts_with('@')) || path.size() >= sizeof address_.sun_path) return;
  std::ranges::copy(path, address_.sun_path);
  if (path.starts_with('@')) address_.sun_path[0] = 0;
  address_bytes_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0) throw errno_error("cannot notify systemd", errno, "add AF_UNIX to the unit's RestrictAddressFamilies");
  socket_ = Fd(fd);

  const auto timeout_us = to_number(environment_value("WATCHDOG_USEC"));
  const auto watched = to_number(environment_value("WATCHDOG_PID"));
  if (timeout_us > 0U && (!watched || *watched == static_cast<std::uint64_t>(getpid()))) {
    watchdog_interval_.emplace(std::clamp<std::uint64_t>(*timeout_us / feeds_per_timeout, 1'000, 60'000'000));
  }
}

void Notifier::send(std::string_view message) const {
  if (!socket_) return;
  sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address_),
         address_bytes_);
}

}  // namespace waitscope
