#include "serve/http_server.hpp"

#include <pthread.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <set>
#include <thread>
#include <tuple>
#include <vector>

#include "base/error.hpp"
#include "base/shortage.hpp"

namespace waitscope {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

/// For Asio's own four, the task iterator and the flight recorder's files, which clients must never crowd out.
constexpr std::size_t reserved_descriptors = 28;
/// Past a burst, each accept, read or write is followed by this much rest.
constexpr std::chrono::microseconds time_per_step{250};
constexpr std::chrono::milliseconds burst_time{250};
constexpr std::chrono::milliseconds rest_without_descriptors{100};
/// Each connection holds this much while it waits, and most requests fit.
constexpr std::size_t read_bytes = 1024;
/// Left to itself, the kernel would hold a whole body for each client that does not read.
constexpr int send_buffer_bytes = 64 << 10;
/// Closing a socket that has unread input resets it, and may take the response with it. So the client closes first.
constexpr std::chrono::seconds closing_time{2};

std::size_t affordable_connections(std::size_t wanted) {
  const std::size_t spare = spare_descriptors(wanted + reserved_descriptors);
  if (spare <= reserved_descriptors) {
    throw Error("too few descriptors are left to serve anyone", std::string(descriptors_remedy));
  }
  return spare - reserved_descriptors;
}

}  // namespace

class HttpServer::State {
 public:
  State(const Listener& listener, HttpHandler handler, HttpLimits limits)
      : acceptor_(io, listener.address.is_ipv6() ? tcp::v6() : tcp::v4(), dup(listener.socket.get())),
        handler_(std::move(handler)),
        limits_(limits) {}

  void run() {
    pthread_setname_np(pthread_self(), "waitscope-http");
    accept();
    io.run();
  }

  asio::io_context io{1};

 private:
  using Clock = std::chrono::steady_clock;
  using Code = boost::system::error_code;
  /// Asio's default, which can hold any executor, takes longer to compile.
  template <typename Object>
  using OnIo = Object::template rebind_executor<asio::io_context::executor_type>::other;

  struct Connection {
    OnIo<tcp::socket> socket;
    Clock::time_point deadline;  // of its present step
    bool is_idle = false;
    bool is_closing = false;
    std::string input;
    std::string head;
    std::shared_ptr<const std::string> body;  // while it is being sent
  };
  using Client = std::shared_ptr<Connection>;

  /// A newcomer is never turned away: it takes the place of the stalest.
  void accept() {
    acceptor_.async_accept([this](Code code, OnIo<tcp::socket> socket) {
      if (std::set{EMFILE, ENFILE, ENOBUFS, ENOMEM}.contains(code.value())) {
        if (!clients_.empty()) drop(clients_.front());
        std::this_thread::sleep_for(rest_without_descriptors);
      } else if (!code) {
        if (clients_.size() >= limits_.connections) drop(clients_.front());
        std::ignore = socket.set_option(tcp::no_delay(true), code);
        std::ignore = socket.set_option(tcp::socket::send_buffer_size(send_buffer_bytes), code);
        const auto client = std::make_shared<Connection>(std::move(socket));
        begin_step(client, limits_.request_time);
        read(client);
      }
      pace();
      accept();
    });
  }

  void read(const Client& client) {
    const std::size_t held = client->is_closing ? 0 : client->input.size();
    client->input.resize(std::min(held + read_bytes, max_request_bytes));
    client->socket.async_read_some(asio::buffer(client->input) + held, [=, this](Code code, std::size_t length) {
      if (code || !client->socket.is_open()) return drop(client);
      client->input.resize(held + length);
      client->is_closing ? read(client) : respond(client);
      pace();
    });
  }

  void respond(const Client& client) {
    if (std::exchange(client->is_idle, false)) begin_step(client, limits_.request_time);
    const std::optional<HttpRequest> request = take_request(client->input);
    if (!request) return read(client);
    const HttpResponse response = request->refusal != 0 ? refusal_response(request->refusal) : handler_(*request);
    client->is_closing = !request->keep_alive;
    client->head = response_head(response, request->keep_alive);
    if (request->method != "HEAD") client->body = response.body;
    begin_step(client, limits_.response_time);
    drop_readers_of_old_bodies();
    const std::array<asio::const_buffer, 2> parts{asio::buffer(client->head),
                                                  client->body ? asio::buffer(*client->body) : asio::const_buffer()};
    const auto paced = [this](Code code, std::size_t /*sent*/) -> std::size_t {
      pace();
      return code ? 0 : SIZE_MAX;
    };
    asio::async_write(client->socket, parts, paced, [=, this](Code code, std::size_t /*length*/) {
      code || !client->socket.is_open() ? drop(client) : end_response(client);
    });
  }

  void end_response(const Client& client) {
    client->body.reset();
    client->is_idle = true;
    begin_step(client, client->is_closing ? closing_time : limits_.idle_time);
    Code ignored;
    if (client->is_closing) std::ignore = client->socket.shutdown(tcp::socket::shutdown_send, ignored);
    client->is_closing || client->input.empty() ? read(client) : respond(client);
  }

  void begin_step(const Client& client, Clock::duration limit) {
    std::erase(clients_, client);
    clients_.push_back(client);
    client->deadline = Clock::now() + limit;
    watch_deadline(client->deadline);
  }

  /// Asio polls the sockets before it fires a timer, so nobody is dropped for the time that the handler has taken.
  void watch_deadline(Clock::time_point deadline) {
    if (deadline >= timer_.expiry()) return;
    timer_.expires_at(deadline);
    timer_.async_wait([this, deadline](Code code) {
      if (code) return;
      Clock::time_point next = Clock::time_point::max();
      timer_.expires_at(next);
      for (const Client& client : std::vector(clients_)) {
        if (client->deadline <= deadline) drop(client);
      }
      for (const Client& client : clients_) next = std::min(next, client->deadline);
      watch_deadline(next);
    });
  }

  void drop_readers_of_old_bodies() {
    std::set<const std::string*> kept;
    std::size_t bytes = 0;
    std::size_t largest = 0;
    for (const Client& client : std::vector(clients_.rbegin(), clients_.rend())) {
      if (!client->body || kept.contains(client->body.get())) continue;
      bytes += client->body->size();
      largest = std::max(largest, client->body->size());
      if (bytes - largest <= limits_.pinned_bytes) {
        kept.insert(client->body.get());
      } else {
        drop(client);
      }
    }
  }

  void drop(const Client& client) {
    Code ignored;
    std::ignore = client->socket.close(ignored);
    client->body.reset();
    std::erase(clients_, Client(client));
  }

  void pace() {
    paid_until_ = std::max(paid_until_, Clock::now() - burst_time) + time_per_step;
    std::this_thread::sleep_until(paid_until_);
  }

  OnIo<tcp::acceptor> acceptor_;
  OnIo<asio::steady_timer> timer_{io, Clock::time_point::max()};
  HttpHandler handler_;
  HttpLimits limits_;
  Clock::time_point paid_until_;
  std::vector<Client> clients_;  // by the start of their present steps, so the stalest is first
};

HttpServer::HttpServer(const Listener& listener, HttpHandler handler, HttpLimits limits) {
  limits.connections = affordable_connections(limits.connections);
  state_ = std::make_unique<State>(listener, std::move(handler), limits);
  try {
    thread_ = std::async(std::launch::async, &State::run, state_.get());
  } catch (const std::system_error& error) {
    constexpr std::size_t ample_stack_bytes = std::size_t{64} << 20U;
    throw errno_error(
        "cannot start the server's thread", error.code().value(),
        memory_limit_remedy(ample_stack_bytes).value_or("raise `ulimit -u`, or TasksMax in a systemd unit"));
  }
}

HttpServer::~HttpServer() { state_->io.stop(); }

void HttpServer::post(std::function<void()> chore) { asio::post(state_->io, std::move(chore)); }

void HttpServer::throw_if_failed() const {
  if (thread_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) thread_.get();
}

}  // namespace waitscope
