#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace waitscope {

inline constexpr std::string_view default_listen_address = "127.0.0.1:9477";

struct ListenAddress {
  std::string host;  // an IP address, in its shortest form
  std::uint16_t port = 0;

  /// "127.0.0.1:9477" or "[::1]:9477".
  std::string text() const;
  bool is_ipv6() const { return host.find(':') != std::string::npos; }
  bool is_loopback() const { return host.starts_with("127.") || host == "::1" || host.starts_with("::ffff:127."); }
};

/// "ADDRESS:PORT", "[IPV6]:PORT" or "localhost:PORT". ":PORT" is every address, and a bare port is on loopback. No name
/// is looked up. Throws a UsageError.
ListenAddress parse_listen_address(std::string_view text);

struct Listener {
  Fd socket;
  ListenAddress address;  // with the port that the kernel picked for 0
};

/// Throws an Error that names the remedy.
Listener listen_on(const ListenAddress& address);

}  // namespace waitscope
