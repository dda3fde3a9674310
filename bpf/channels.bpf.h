// Whether a thread that sleeps on sockets and pipes waits for a reply, for a reader, or just for work.
#pragma once

#include "bpf/files.bpf.h"
#include "vmlinux/sleeps.h"

#define ITEMS_AT_ONCE 128
#define READY_ITEMS 8
#define POLL_ENTRIES 16
#define POLL_STACK_WORDS 448
#define MAX_TREE_DEPTH 64
#define NEVER_ASKED 0x7fffffff
#define DNS_PORT 0x3500  // big-endian
#define WRITES_OF_A_REQUEST 4
#define SEGMENTS_OF_A_REQUEST 64
#define FULL_SEGMENT_BYTES 1000

const struct reason_settings reason_settings __weak = {};

/// One look at a sleep. Its loops keep their state here, so that every step is the same to the verifier.
struct inquiry {
  struct look look;
  __u64 now_ns;
  __u64 asked_file;  // see `asked_fd`
  __u32 jiffies;
  __s32 asked_within;  // data that has come is a reply if the socket has sent within this many jiffies; or negative
  __u32 rounds;        // of ITEMS_AT_ONCE, that may go to an epoll's set
  bool is_among_many;
  bool is_unseen;   // the thread's last writing may have gone unseen
  bool met_client;  // one that awaits a reply, or has just had one
  __u8 padding;
  __u64 task;
  struct clients clients;
  __u64 depth;
  __u64 nodes[MAX_TREE_DEPTH];
  __u64 words[POLL_STACK_WORDS];
};

CHECKED_ONCE __u64 file_of(__u64 address, __u32 fd) {
  struct fdtable* table = BPF_CORE_READ((struct task_struct*)address, files, fdt);
  __u64 file = 0;
  if (fd < BPF_CORE_READ(table, max_fds)) bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
  return file;
}

/// Of several stalls in one sleep, the oldest counts.
RULE int note_channel(struct inquiry* inquiry, __u64 file, __u8 reason, __u8 kind, __u64 asked_ns) {
  struct look* look = &inquiry->look;
  // An unknown time, which is 0, wraps around to the latest.
  if (look->reason != REASON_NO_WORK && (reason == REASON_NO_WORK || look->asked_ns - 1 <= asked_ns - 1)) return 0;
  look->file = file;
  look->reason = reason;
  look->kind = kind;
  look->asked_ns = asked_ns;
  return 0;
}

/// An accepted socket inherits its listener's backlog. Where that is 0, only a client's SYN counts as a byte.
RULE bool is_tcp_client(struct sock* sock, struct tcp_sock* tcp) {
  if (BPF_CORE_READ(sock, sk_max_ack_backlog)) return false;
  const __u32 unacked = BPF_CORE_READ(tcp, snd_nxt) - BPF_CORE_READ(tcp, snd_una);
  return BPF_CORE_READ(tcp, bytes_acked) + unacked !=
         BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);
}

/// The kernel times data only to the jiffy. Within one, our data came last if the peer has yet to acknowledge it, or if
/// its latest segment was a bare ACK. So is an answer to a keepalive, but by then an ACK that we delayed in vain has
/// ended the "pingpong" mode.
RULE bool has_sent_last(struct tcp_sock* tcp, __u32 sent_at) {
  struct inet_connection_sock* connection = (struct inet_connection_sock*)tcp;
  const __s32 lead = (__s32)(sent_at - BPF_CORE_READ(connection, icsk_ack.lrcvtime));
  if (lead != 0) return lead > 0;
  if (!BPF_CORE_READ(tcp, bytes_received) || BPF_CORE_READ(tcp, write_seq) != BPF_CORE_READ(tcp, snd_una)) return true;
  return BPF_CORE_READ(tcp, snd_wl1) == BPF_CORE_READ(tcp, rcv_nxt) && BPF_CORE_READ(connection, icsk_ack.pingpong);
}

RULE int look_at_tcp(struct inquiry* inquiry, __u64 file, struct sock* sock, bool is_full) {
  struct tcp_sock* tcp = (struct tcp_sock*)sock;
  const __u8 state = BPF_CORE_READ(sock, __sk_common.skc_state);
  if (state == TCP_LISTEN) return 0;
  if (state == TCP_SYN_SENT) return note_channel(inquiry, file, REASON_PEER, SLEEP_CONNECTION, 0);
  // A slow client does not hold up an event loop.
  if (is_full && !inquiry->is_among_many) return note_channel(inquiry, file, REASON_BACKPRESSURE, SLEEP_PLAIN, 0);
  if (!is_tcp_client(sock, tcp)) return 0;
  if (is_full) return note_channel(inquiry, file, REASON_BACKPRESSURE, SLEEP_PLAIN, 0);
  inquiry->look.may_ask = true;
  const __u32 sent_at = BPF_CORE_READ(tcp, lsndtime);
  const __s32 age = (__s32)(inquiry->jiffies - sent_at);
  const __u32 segments = BPF_CORE_READ(tcp, data_segs_out);
  if (BPF_CORE_READ(tcp, rcv_nxt) != BPF_CORE_READ(tcp, copied_seq)) {
    inquiry->met_client = segments != 0;
    if (!segments || inquiry->asked_within < 0 || age > inquiry->asked_within) return 0;
  } else {
    if (state != TCP_ESTABLISHED && state != TCP_FIN_WAIT1 && state != TCP_FIN_WAIT2) return 0;
    // An event loop also watches the spare connections of a pool, and those that only carry its logs away.
    const bool is_mute = !BPF_CORE_READ(tcp, bytes_received);
    const bool is_bulky = BPF_CORE_READ(tcp, bytes_sent) >= segments * (__u64)FULL_SEGMENT_BYTES;
    if (inquiry->is_among_many && is_mute && segments - 1 >= (is_bulky ? SEGMENTS_OF_A_REQUEST : WRITES_OF_A_REQUEST))
      return 0;
    if (!has_sent_last(tcp, sent_at)) return 0;
  }
  inquiry->met_client = true;
  const __u64 age_ns = age > 0 ? (__u64)age * reason_settings.jiffy_ns : 0;
  return note_channel(inquiry, file, REASON_PEER, SLEEP_REPLY, elapsed_ns(age_ns, inquiry->now_ns));
}

/// A server chooses its port. Sockets that only send, as to statsd, are watched by event loops too.
RULE int look_at_udp(struct inquiry* inquiry, __u64 file, struct sock* sock) {
  const __u16 remote_port = BPF_CORE_READ(sock, __sk_common.skc_dport);
  const bool is_client =
      BPF_CORE_READ(sock, __sk_common.skc_num) && !(BPF_CORE_READ(sock, sk_userlocks) & SOCK_BINDPORT_LOCK);
  // A resolver may keep its socket between questions. The kernel notes a CPU once a connected socket has had data.
  const bool asks = inquiry->is_among_many
                        ? remote_port == DNS_PORT && BPF_CORE_READ(sock, __sk_common.skc_incoming_cpu) < 0
                        : is_client && (remote_port || file == inquiry->asked_file);
  return asks ? note_channel(inquiry, file, REASON_PEER, SLEEP_REPLY, 0) : 0;
}

/// A client has no address, and its peer has the listener's. Nothing here is timed, so a request shows only as data
/// that the peer has not read, or as the wakeup that it caused.
RULE int look_at_unix(struct inquiry* inquiry, __u64 file, struct sock* sock, __u32 events) {
  struct unix_sock* local = (struct unix_sock*)sock;
  inquiry->look.hears_unix = true;
  const __s64 unread_bytes = BPF_CORE_READ(sock, sk_wmem_alloc.refs.counter) - 1;
  const bool is_full = (events & POLLOUT) && unread_bytes * 4 >= BPF_CORE_READ(sock, sk_sndbuf);
  if (is_full && !inquiry->is_among_many) return note_channel(inquiry, file, REASON_BACKPRESSURE, SLEEP_PLAIN, 0);
  if (!kernel_has_unix_sock() || BPF_CORE_READ(local, addr)) return 0;
  struct unix_sock* peer = (struct unix_sock*)BPF_CORE_READ(local, peer);
  // A peer that has closed, or that only receives as syslog does, is not connected back.
  if (!BPF_CORE_READ(peer, addr) || BPF_CORE_READ(peer, peer) != sock) return 0;
  if (!BPF_CORE_READ((struct sock*)peer, sk_socket))
    return note_channel(inquiry, file, REASON_PEER, SLEEP_CONNECTION, 0);
  if (is_full) return note_channel(inquiry, file, REASON_BACKPRESSURE, SLEEP_PLAIN, 0);
  if (unread_bytes > 0) return note_channel(inquiry, file, REASON_PEER, SLEEP_REPLY, 0);
  if (file == inquiry->asked_file) return note_channel(inquiry, file, REASON_PEER, SLEEP_AFTER_REQUEST, 0);
  return inquiry->is_unseen && !inquiry->is_among_many
             ? note_channel(inquiry, file, REASON_NO_WORK, SLEEP_MAYBE_REPLY, 0)
             : 0;
}

/// For a descriptor that is watched for these events, and has had none of them.
CHECKED_ONCE int look_at_channel(struct inquiry* inquiry, __u64 address, __u32 events) {
  struct file* file = (struct file*)address;
  if (!inquiry || !address) return 0;
  const __u16 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
  const bool only_writes = (events & (POLLIN | POLLOUT)) == POLLOUT;
  // One that waits for an edge need not be full.
  if (type == S_IFIFO && only_writes && !(events & EPOLLET)) {
    return note_channel(inquiry, address, REASON_BACKPRESSURE, SLEEP_PLAIN, 0);
  }
  if (type != S_IFSOCK) return 0;
  struct socket* socket = BPF_CORE_READ(file, private_data);
  struct sock* sock = BPF_CORE_READ(socket, sk);
  const __u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);
  if (family == AF_UNIX) return look_at_unix(inquiry, address, sock, events);
  bool is_full = only_writes && !inquiry->is_among_many;
  if (!is_full && (events & POLLOUT)) is_full = BPF_CORE_READ(socket, flags) & (1 << SOCK_NOSPACE);
  if (family != AF_INET && family != AF_INET6) return 0;
  const __u16 protocol = BPF_CORE_READ(sock, sk_protocol);
  if (protocol == IPPROTO_TCP) return look_at_tcp(inquiry, address, sock, is_full);
  return protocol == IPPROTO_UDP && !is_full ? look_at_udp(inquiry, address, sock) : 0;
}

RULE void look_at_item(struct inquiry* inquiry, __u64 address) {
  struct epitem* item = (struct epitem*)address;
  look_at_channel(inquiry, (__u64)BPF_CORE_READ(item, ffd.file), BPF_CORE_READ(item, event.events));
  if (!inquiry->met_client) return;
  inquiry->met_client = false;
  const __u32 fd = (__u32)BPF_CORE_READ(item, ffd.fd);
  inquiry->clients.fds[fd % KNOWN_CLIENTS] = fd;
}

RULE void push_node(struct inquiry* inquiry, struct rb_node* node) {
  inquiry->nodes[inquiry->depth % MAX_TREE_DEPTH] = (__u64)node;
  inquiry->depth += node != 0;
}

/// Returns whether there are more.
CHECKED_ONCE int look_at_next_item(struct inquiry* inquiry) {
  if (!inquiry || !inquiry->depth) return 0;
  // An item starts with its node in the tree.
  struct rb_node* node = (struct rb_node*)inquiry->nodes[--inquiry->depth % MAX_TREE_DEPTH];
  push_node(inquiry, BPF_CORE_READ(node, rb_left));
  push_node(inquiry, BPF_CORE_READ(node, rb_right));
  look_at_item(inquiry, (__u64)node);
  return 1;
}

CHECKED_ONCE int look_at_more_items(struct inquiry* inquiry) {
  for (int item = 0; item < ITEMS_AT_ONCE; item++) {
    if (!look_at_next_item(inquiry)) return 0;
  }
  return inquiry && --inquiry->rounds;
}

CHECKED_ONCE int look_at_known_client(struct inquiry* inquiry, __u64 known) {
  const __u32 fd = inquiry ? inquiry->clients.fds[known % KNOWN_CLIENTS] : 0;
  return inquiry && fd ? look_at_channel(inquiry, file_of(inquiry->task, fd), POLLIN) : 0;
}

CHECKED_ONCE int look_at_epoll(struct inquiry* inquiry, __u64 file) {
  if (!inquiry || !file) return 0;
  struct eventpoll* set = BPF_CORE_READ((struct file*)file, private_data);
  inquiry->is_among_many = true;
  // Whatever has just ended the sleep is found here, however large the set is.
  struct list_head* ready = BPF_CORE_READ(set, rdllist.next);
  for (int item = 0; item < READY_ITEMS && ready && ready != &set->rdllist; item++) {
    look_at_item(inquiry, (__u64)ready - bpf_core_field_offset(struct epitem, rdllink));
    ready = BPF_CORE_READ(ready, next);
  }
  if (inquiry->look.reason != REASON_NO_WORK) return 0;
  inquiry->depth = 0;
  push_node(inquiry, BPF_CORE_READ(set, rbr.rb_root.rb_node));
  for (int round = 0; round < ITEMS_AT_ONCE && look_at_more_items(inquiry); round++) continue;
  if (!inquiry->depth) return 0;
  inquiry->look.may_ask = inquiry->look.hears_unix = inquiry->look.is_partial = true;
  // A server's few connections of its own hide among those of its clients, but keep their descriptors.
  for (__u64 known = 0; known < KNOWN_CLIENTS; known++) look_at_known_client(inquiry, known);
  return 0;
}

RULE struct poll_table_entry* poll_entry(struct poll_wqueues* table, __u64 index) {
  return (struct poll_table_entry*)((__u64)&table->inline_entries +
                                    index * bpf_core_type_size(struct poll_table_entry));
}

/// Returns whether this is the table of the poll under way. Earlier calls leave theirs behind, but in no wait queue.
CHECKED_ONCE int look_at_poll_table(struct inquiry* inquiry, __u64 address) {
  struct poll_wqueues* table = (struct poll_wqueues*)address;
  struct poll_table_entry* first = poll_entry(table, 0);
  const int count = BPF_CORE_READ(table, inline_index);
  if (!inquiry || count <= 0 || BPF_CORE_READ(first, wait.private) != table) return 0;
  if (BPF_CORE_READ(first, wait.entry.next, prev) != &first->wait.entry) return 0;
  inquiry->is_among_many = count > 2;  // many clients poll one socket and a pipe that wakes them
  for (__u64 index = 0; index < POLL_ENTRIES && index < (__u64)count; index++) {
    struct poll_table_entry* entry = poll_entry(table, index);
    look_at_channel(inquiry, (__u64)BPF_CORE_READ(entry, filp), BPF_CORE_READ(entry, key));
  }
  return 1;
}

/// The descriptors of a poll or select are in the thread's own memory, which only it can read. But the kernel keeps a
/// table of them on its stack, below the saved registers, and that names the task.
CHECKED_ONCE int look_at_poll(struct inquiry* inquiry, __u64 task, __u64 registers) {
  if (!inquiry) return 0;
  const __u64 start = registers - sizeof(inquiry->words);
  if (bpf_probe_read_kernel(inquiry->words, sizeof(inquiry->words), (const void*)start)) return 0;
  const __u64 first_table = start - bpf_core_field_offset(struct poll_wqueues, polling_task);
  for (__u64 word = POLL_STACK_WORDS; word-- > 0;) {
    if (inquiry->words[word] == task && look_at_poll_table(inquiry, first_table + word * 8)) return 1;
  }
  return 0;
}

/// For the loader to find who has the other end of a socket or pipe.
SEC("iter/task_file")
int visit_open_end(struct bpf_iter__task_file* context) {
  struct task_struct* task = context->task;
  struct file* file = context->file;
  if (!task || !file) return 0;
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  struct sock* sock = sock_of(file, inode);
  const bool reads_pipe = (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFIFO && (file->f_mode & FMODE_READ);
  if (!sock && !reads_pipe) return 0;
  struct open_end end = {.inode = BPF_CORE_READ(inode, i_ino), .pid = shown_tid(address_of(task->group_leader))};
  if (sock) {
    read_socket_ends((__u64)sock, &end.ends);
    end.network = mix(settings.seed, (__u64)BPF_CORE_READ(sock, __sk_common.skc_net.net));
    end.protocol = BPF_CORE_READ(sock, sk_protocol);
    end.listens = BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN;
  }
  bpf_seq_write(context->meta->seq, &end, sizeof(end));
  return 0;
}
