#include "serve/http_server.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <map>
#include <system_error>
#include <vector>

#include "base/error.hpp"
#include "base/shortage.hpp"

namespace waitscope {
namespace {

/// For the task iterator and the flight recorder's files, which clients must never crowd out.
constexpr std::size_t reserved_descriptors = 24;
/// Past a burst, each accept, read or write is followed by this much rest.
constexpr std::chrono::microseconds time_per_step{250};
constexpr std::chrono::milliseconds burst_time{250};
constexpr std::chrono::milliseconds rest_without_descriptors{100};

std::size_t affordable_connections(std::size_t wanted) {
  const std::size_t spare = spare_descriptors(wanted + reserved_descriptors);
  if (spare <= reserved_descriptors) {
    throw Error("too few descriptors are left to serve anyone", std::string(descriptors_remedy));
  }
  return spare - reserved_descriptors;
}

}  // namespace

HttpServer::HttpServer(int listener, HttpHandler handler, std::function<void()> chore, HttpLimits limits)
    : listener_(listener), handler_(std::move(handler)), chore_(std::move(chore)), limits_(limits) {
  limits_.connections = affordable_connections(limits.connections);
  const auto serve = [this] {
    pthread_setname_np(pthread_self(), "waitscope-http");
    try {
      while (!stopping_) serve_round();
    } catch (...) {
      failure_ = std::current_exception();
      has_failed_ = true;
    }
  };
  try {
    thread_ = std::thread(serve);
  } catch (const std::system_error& error) {
    constexpr std::size_t ample_stack_bytes = std::size_t{64} << 20U;
    throw errno_error(
        "cannot start the server's thread", error.code().value(),
        memory_limit_remedy(ample_stack_bytes).value_or("raise `ulimit -u`, or TasksMax in a systemd unit"));
  }
}

HttpServer::~HttpServer() {
  stopping_ = true;
  wakeup_.raise();
  thread_.join();
}

void HttpServer::throw_if_failed() const {
  if (has_failed_) std::rethrow_exception(failure_);
}

void HttpServer::serve_round() {
  std::vector<pollfd> fds{{wakeup_.fd(), POLLIN, 0}, {listener_, POLLIN, 0}};
  Clock::time_point due = Clock::now() + std::chrono::hours(1);
  for (const HttpConnection& connection : connections_) {
    fds.push_back({connection.fd(), connection.events(), 0});
    due = std::min(due, connection.deadline());
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max(due - Clock::now(), {}));
  const int ready = poll(fds.data(), fds.size(), static_cast<int>(left.count()));
  if (ready < 0 && errno != EINTR) throw errno_error("cannot wait for requests", errno, "raise `ulimit -n`");

  if (fds[0].revents != 0) {
    wakeup_.clear();
    if (chore_) chore_();
  }
  // Nobody is timed out for what the handler takes in this round, nor without a last look at their socket.
  const Clock::time_point polled_at = Clock::now();
  auto polled = fds.begin() + 2;
  for (auto connection = connections_.begin(); connection != connections_.end() && !stopping_; ++polled) {
    const bool lives = (polled->revents == 0 || connection->advance(handler_)) && connection->deadline() > polled_at;
    connection = lives ? std::next(connection) : connections_.erase(connection);
  }
  drop_readers_of_old_bodies();
  if (fds[1].revents != 0) accept_clients();
  pace(ready);
}

/// A newcomer is never turned away: it takes the place of the stalest. Few come in each round, so that each gets
/// several rounds before it can be the stalest itself.
void HttpServer::accept_clients() {
  for (std::size_t count = 0; count <= limits_.connections / 16; ++count) {
    const int fd = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
      if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        drop_stalest();
        std::this_thread::sleep_for(rest_without_descriptors);
      }
      return;
    }
    if (connections_.size() >= limits_.connections) drop_stalest();
    connections_.emplace_back(Fd(fd), limits_);
    pace(1);
  }
}

void HttpServer::drop_stalest() {
  if (!connections_.empty()) connections_.erase(std::ranges::min_element(connections_, {}, &HttpConnection::since));
}

void HttpServer::drop_readers_of_old_bodies() {
  while (true) {
    std::map<const std::string*, Clock::time_point> last_asked;
    for (const HttpConnection& connection : connections_) {
      if (connection.body() == nullptr) continue;
      last_asked[connection.body()] = std::max(last_asked[connection.body()], connection.since());
    }
    if (last_asked.empty()) return;
    const auto [oldest, newest] =
        std::ranges::minmax_element(last_asked, {}, [](const auto& entry) { return entry.second; });
    std::size_t bytes = 0;
    for (const auto& [body, when] : last_asked) bytes += body == newest->first ? 0 : body->size();
    if (bytes <= limits_.pinned_bytes) return;
    const std::string* const dropped = oldest->first;
    connections_.remove_if([&](const HttpConnection& connection) { return connection.body() == dropped; });
  }
}

void HttpServer::pace(int steps) {
  paid_until_ = std::max(paid_until_, Clock::now() - burst_time) + steps * time_per_step;
  std::this_thread::sleep_until(paid_until_);
}

}  // namespace waitscope
