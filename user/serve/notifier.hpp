#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <chrono>
#include <optional>
#include <string_view>

#include "base/fd.hpp"

namespace waitscope {

/// Tells systemd how the service is doing, as sd_notify(3) describes. It does nothing without NOTIFY_SOCKET.
class Notifier {
 public:
  Notifier();

  bool has_manager() const { return address_bytes_ != 0; }
  /// Such as "READY=1". It never waits; a message that finds no room is lost.
  void send(std::string_view message) const;
  /// How often to send "WATCHDOG=1", if a watchdog is set for this process.
  std::optional<std::chrono::microseconds> watchdog_interval() const { return watchdog_interval_; }

 private:
  Fd socket_;
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t address_bytes_ = 0;
  std::optional<std::chrono::microseconds> watchdog_interval_;
};

}  // namespace waitscope
