// Sends on loopback, and says what the kernel's tcp_sendmsg was given.
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "probed.hpp"

unsigned queued_bytes(int socket) {
  unsigned figures[SK_MEMINFO_VARS] = {};
  socklen_t size = sizeof figures;
  require(getsockopt(socket, SOL_SOCKET, SO_MEMINFO, figures, &size) == 0, "the socket tells its memory");
  return figures[SK_MEMINFO_WMEM_QUEUED];
}

void play_send() {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  require(bind(listener, generic, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, generic, &size) == 0 && connect(client, generic, size) == 0,
          "it connects");

  // With no acknowledgement let in, and no two messages merged, only a send changes what is queued.
  sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog filter{1, &drop};
  require(setsockopt(client, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0, "the filter is set");
  const char message[500] = {};
  for (size_t bytes = 100; bytes <= sizeof message; bytes += 100) {
    const unsigned queued = queued_bytes(client);
    const long sent = send(client, message, bytes, MSG_EOR);
    printf("1 kernel:tcp_sendmsg size=%zu sk->sk_wmem_queued=%u retval=%ld\n", bytes, queued, sent);
  }
}

int main(int argc, char** argv) { return play_scene(argc, argv, {{"send", play_send}}); }
