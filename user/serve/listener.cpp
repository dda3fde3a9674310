#include "serve/listener.hpp"

#include <fmt/core.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

namespace ip = boost::asio::ip;

constexpr int listen_backlog = 256;

std::string listen_remedy(const ListenAddress& address, int code) {
  switch (code) {
    case EADDRINUSE:
      return fmt::format("`ss -ltnp sport = {}` shows what has that port; stop it, or give --listen another",
                         address.port);
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
      return "give --listen an address of this machine, as `ip address` lists them";
    case EACCES:
      return "give --listen a port above 1023, or grant CAP_NET_BIND_SERVICE";
    default:
      return "give --listen another address";
  }
}

}  // namespace

std::string ListenAddress::text() const { return fmt::format("{}:{}", is_ipv6() ? "[" + host + "]" : host, port); }

ListenAddress parse_listen_address(std::string_view text) {
  const auto refusal = [&](std::string_view cause) {
    return UsageError(fmt::format("--listen: '{}' {}", text, cause),
                      "give an IP address and a port, such as 127.0.0.1:9477 or [::1]:9477, or :9477 for all");
  };
  const std::string_view typed = trim(text);
  const std::size_t colon = typed.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  const auto port = to_number(has_host ? typed.substr(colon + 1) : typed);
  if (!port) throw refusal("does not end in a port");
  if (*port > UINT16_MAX) throw refusal("has a port above 65535");

  std::string host(has_host ? typed.substr(0, colon) : "localhost");
  if (host == "localhost") host = "127.0.0.1";
  // An IPv6 socket takes IPv4 too, but not every kernel has them.
  if (host.empty()) host = Fd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)) ? "[::]" : "0.0.0.0";
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  boost::system::error_code code;
  const ip::address address = ip::make_address(is_bracketed ? host.substr(1, host.size() - 2) : host, code);
  // Asio would take a zone, as in fe80::1%eth0, and ignore one that does not exist.
  if (code || address.is_v6() != is_bracketed || host.find('%') != std::string::npos)
    throw refusal("does not start with an IP address");
  return {address.to_string(), static_cast<std::uint16_t>(*port)};
}

Listener listen_on(const ListenAddress& address) {
  try {
    const ip::tcp::endpoint endpoint(ip::make_address(address.host), address.port);
    boost::asio::io_context io;
    ip::tcp::acceptor::rebind_executor<boost::asio::io_context::executor_type>::other acceptor(io, endpoint.protocol());
    // Or the connections of the last run would block a restart for a minute.
    acceptor.set_option(ip::tcp::acceptor::reuse_address(true));
    if (address.is_ipv6()) acceptor.set_option(ip::v6_only(false));
    acceptor.bind(endpoint);
    acceptor.listen(listen_backlog);
    const std::uint16_t port = acceptor.local_endpoint().port();
    return {Fd(acceptor.release()), {address.host, port}};
  } catch (const boost::system::system_error& error) {
    const int code = error.code().value();
    throw errno_error("cannot listen on " + address.text(), code, listen_remedy(address, code));
  }
}

}  // namespace waitscope
