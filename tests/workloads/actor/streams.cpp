// An ADDRESS is IP:PORT for TCP, udp:IP:PORT, unix:PATH or fifo:PATH.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sockios.h>
#include <netinet/udp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "role.hpp"

namespace actor {
namespace {

/// Small, so that a slow reader wakes its writer several times a second.
constexpr int buffer_bytes = 16 << 10;

class Endpoint {
 public:
  explicit Endpoint(std::string address) {
    if (address.starts_with("unix:")) {
      sockaddr_un path{.sun_family = AF_UNIX, .sun_path = {}};
      address.copy(path.sun_path, sizeof path.sun_path - 1, std::strlen("unix:"));
      store(path);
      return;
    }
    if (address.starts_with("udp:")) {
      type_ = SOCK_DGRAM;
      address.erase(0, std::strlen("udp:"));
    }
    const std::size_t colon = address.find(':');
    store(sockaddr_in{.sin_family = AF_INET,
                      .sin_port = htons(static_cast<std::uint16_t>(std::stoi(address.substr(colon + 1)))),
                      .sin_addr = {inet_addr(address.substr(0, colon).c_str())},
                      .sin_zero = {}});
  }

  int listening(int backlog = 16) const {
    const int socket = open_socket();
    must(bind(socket, generic(), size_), "bind");
    if (type_ == SOCK_STREAM) must(listen(socket, backlog), "listen");
    return socket;
  }

  int connected() const {
    const int socket = open_socket();
    must(connect(socket, generic(), size_), "connect");
    return socket;
  }

 private:
  void store(const auto& address) {
    size_ = sizeof address;
    std::memcpy(&address_, &address, size_);
  }

  const sockaddr* generic() const { return reinterpret_cast<const sockaddr*>(&address_); }

  int open_socket() const {
    const int made = static_cast<int>(must(socket(address_.ss_family, type_, 0), "socket"));
    if (type_ == SOCK_DGRAM) return made;
    for (const int option : {SO_SNDBUF, SO_RCVBUF}) {
      must(setsockopt(made, SOL_SOCKET, option, &buffer_bytes, sizeof buffer_bytes), "setsockopt");
    }
    return made;
  }

  sockaddr_storage address_{};
  socklen_t size_ = 0;
  int type_ = SOCK_STREAM;
};

bool is_fifo(const std::string& address) { return address.starts_with("fifo:"); }

int open_fifo(const std::string& address, int flags) { return must_open(address.substr(std::strlen("fifo:")), flags); }

/// The receiving end, once a sender has come.
int receive_at(const std::string& address) {
  if (is_fifo(address)) {
    say_ready();
    return open_fifo(address, O_RDONLY);
  }
  const int listener = Endpoint(address).listening();
  say_ready();
  return static_cast<int>(must(accept(listener, nullptr, nullptr), "accept"));
}

int send_to(const std::string& address) {
  return is_fifo(address) ? open_fifo(address, O_WRONLY) : Endpoint(address).connected();
}

void put_byte(int stream, char byte) { must(write(stream, &byte, 1), "write"); }

char take_byte(int stream) {
  char byte = 0;
  if (must(read(stream, &byte, 1), "read") == 0) _exit(0);
  return byte;
}

void take_line(int stream) {
  while (take_byte(stream) != '\n') {
  }
}

// ADDRESS
void log_flat_out(const Words& words) {
  const int stream = send_to(words.at(0));
  const std::string line = std::string(1023, 'x') + '\n';
  say_ready();
  for (;;) must(write(stream, line.data(), line.size()), "write");
}

// ADDRESS
void read_slowly(const Words& words) {
  const int stream = receive_at(words.at(0));
  std::array<char, buffer_bytes> block{};
  while (must(read(stream, block.data(), block.size()), "read") > 0) nap_ms(50);
}

// ADDRESS
void ask(const Words& words) {
  const int stream = send_to(words.at(0));
  for (long turn = 0;; ++turn) {
    put_byte(stream, '\n');
    take_line(stream);
    if (turn == 0) say_ready();
  }
}

// ADDRESS: sends each request a byte at a time.
void ask_slowly(const Words& words) {
  const int stream = send_to(words.at(0));
  say_ready();
  for (;; take_line(stream)) {
    for (const char byte : std::string("get\n")) {
      nap_ms(100);
      put_byte(stream, byte);
    }
  }
}

// ADDRESS PAUSE_MS
void tell(const Words& words) {
  const int stream = send_to(words.at(0));
  say_ready();
  for (;; nap_ms(std::stol(words.at(1)))) put_byte(stream, '\n');
}

// ADDRESS asleep|computing MS
void answer(const Words& words) {
  const auto work = words.at(1) == "asleep" ? nap_ms : compute_ms;
  for (const int client = receive_at(words.at(0));; put_byte(client, '\n')) {
    take_line(client);
    work(std::stol(words.at(2)));
  }
}

// ADDRESS UPSTREAM: one epoll set awaits both requests and replies.
void relay(const Words& words) {
  const int upstream = send_to(words.at(1));
  const int client = receive_at(words.at(0));
  const int events = static_cast<int>(must(epoll_create1(0), "epoll_create1"));
  for (const int stream : {upstream, client}) {
    epoll_event wanted{.events = EPOLLIN, .data = {.fd = stream}};
    must(epoll_ctl(events, EPOLL_CTL_ADD, stream, &wanted), "epoll_ctl");
  }
  for (epoll_event event{};;) {
    if (epoll_wait(events, &event, 1, -1) != 1) continue;
    put_byte(event.data.fd == client ? upstream : client, take_byte(event.data.fd));
  }
}

// ADDRESS
void ignore(const Words& words) {
  Endpoint(words.at(0)).listening();
  say_ready();
  rest();
}

// ADDRESS. A backlog of 0 has room for one connection, and the kernel drops the SYNs of any other.
void fill_accept_queue(const Words& words) {
  const Endpoint endpoint(words.at(0));
  endpoint.listening(0);
  endpoint.connected();
  say_ready();
  rest();
}

// ADDRESS
void dial(const Words& words) {
  say_ready();
  send_to(words.at(0));
}

// ADDRESS. A long filter runs on each datagram, in the softirq that receives it, and drops it.
void sift(const Words& words) {
  std::vector<sock_filter> code(1000, {.code = BPF_ALU | BPF_DIV | BPF_K, .jt = 0, .jf = 0, .k = 3});
  code.back() = {.code = BPF_RET | BPF_K, .jt = 0, .jf = 0, .k = 0};
  const sock_fprog filter{.len = static_cast<unsigned short>(code.size()), .filter = code.data()};
  const int socket = Endpoint(words.at(0)).listening();
  must(setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter), "setsockopt");
  say_ready();
  rest();
}

// ADDRESS. It keeps the receiving CPU busy for about two thirds of the time, however fast that is. More would be left
// to ksoftirqd, or would lock that CPU up.
void flood(const Words& words) {
  // A write is cut into datagrams only where it is received.
  constexpr int datagram_bytes = 16;
  const std::string datagrams(32UL * datagram_bytes, 'x');
  move_to(Cpu::first);
  const int socket = send_to(words.at(0));
  must(setsockopt(socket, SOL_UDP, UDP_SEGMENT, &datagram_bytes, sizeof datagram_bytes), "setsockopt");
  say_ready();
  for (;;) {
    const double start = clock_ms();
    for (int i = 0; i < 8; ++i) must(send(socket, datagrams.data(), datagrams.size(), 0), "send");
    // Until it is received, a datagram is charged to its sender.
    for (int unreceived = 1; must(ioctl(socket, SIOCOUTQ, &unreceived), "ioctl") == 0 && unreceived > 0;) usleep(50);
    usleep(static_cast<useconds_t>(std::min((clock_ms() - start) * 500, 100'000.0)));
  }
}

}  // namespace

std::function<void()> asker_of(const std::string& address) {
  return [stream = send_to(address)] {
    put_byte(stream, '\n');
    take_line(stream);
  };
}

Roles stream_roles() {
  return {{"log", log_flat_out}, {"read-slowly", read_slowly},
          {"ask", ask},          {"ask-slowly", ask_slowly},
          {"tell", tell},        {"answer", answer},
          {"relay", relay},      {"ignore", ignore},
          {"dial", dial},        {"fill-accept-queue", fill_accept_queue},
          {"flood", flood},      {"sift", sift}};
}

}  // namespace actor
