// The kernel fields that tell what a sleeping thread waits for, declared as in kernel.h.
#pragma once

#include "vmlinux/kernel.h"

#define S_IFIFO 0010000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFREG 0100000
#define FMODE_READ 1
#define POLLIN 0x1
#define POLLOUT 0x4
#define EPOLLET (1U << 31)
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define LOOPBACK_IFINDEX 1
#define SOCK_BINDPORT_LOCK 8
#define SOCK_NOSPACE 2
#define JOBCTL_TRAP_FREEZE (1UL << 23)
#define SOFTIRQ_OFFSET 0x100
#define RWSEM_OWNER_FLAGS 7ULL

enum { TCP_ESTABLISHED = 1, TCP_SYN_SENT = 2, TCP_FIN_WAIT1 = 4, TCP_FIN_WAIT2 = 5, TCP_LISTEN = 10 };

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inet_connection_sock {
  struct {
    __u8 pingpong;
    __u32 lrcvtime;
  } icsk_ack;
};

struct tcp_sock {
  __u32 rcv_nxt, copied_seq, snd_nxt, snd_una, snd_wl1, write_seq, lsndtime, data_segs_out;
  __u64 bytes_received, bytes_sent, bytes_acked, bytes_retrans;
};

struct rb_node {
  struct rb_node* rb_right;
  struct rb_node* rb_left;
};

struct eventpoll {
  struct list_head rdllist;
  struct {
    struct {
      struct rb_node* rb_node;
    } rb_root;
  } rbr;
};

struct epitem {
  struct list_head rdllink;
  struct {
    struct file* file;
    int fd;
  } ffd;
  struct {
    __u32 events;
  } event;
};

struct poll_table_entry {
  struct file* filp;
  __u32 key;
  struct {
    void* private;
    struct list_head entry;
  } wait;
};

struct poll_wqueues {
  struct task_struct* polling_task;
  int inline_index;
  struct poll_table_entry inline_entries[1];
};

struct address_space {
  struct inode* host;
};

struct bio {
  struct block_device* bi_bdev;
  struct {
    unsigned int bi_size;
  } bi_iter;
};

struct irqaction {
  const char* name;
};

struct flowi4 {
  struct {
    int flowic_iif;
    __u8 flowic_proto;
  } __fl_common;
  __be32 daddr;
  union {
    struct {
      __be16 dport;
    } ports;
  } uli;
};

struct bpf_iter__task_file {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
  struct file* file;
};

#pragma clang attribute pop
#pragma clang diagnostic pop
