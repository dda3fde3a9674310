// The kernel fields behind a descriptor, declared as in kernel.h.
#pragma once

#include "vmlinux/types.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define UNIX_PATH_MAX 108

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct gendisk {
  char disk_name[32];
  struct block_device* part0;
};

struct block_device {
  struct gendisk* bd_disk;
  __u32 bd_dev;
};

struct rw_semaphore {
  struct {
    __s64 counter;
  } count, owner;
};

struct super_block {
  struct block_device* s_bdev;
  unsigned long s_magic;
};

struct inode {
  unsigned short i_mode;
  unsigned long i_ino;
  __u32 i_generation;
  struct super_block* i_sb;
  struct rw_semaphore i_rwsem;
};

struct qstr {
  __u64 hash_len;
  const unsigned char* name;
};

struct hlist_bl_node {
  struct hlist_bl_node** pprev;
};

struct dentry_operations {
  void* d_dname;
};

struct dentry {
  struct hlist_bl_node d_hash;
  struct dentry* d_parent;
  struct qstr d_name;
  const struct dentry_operations* d_op;
};

struct vfsmount {
  struct dentry* mnt_root;
};

struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
};

struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};

struct file {
  unsigned int f_mode;
  struct path f_path;
  struct inode* f_inode;
  void* private_data;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct fs_struct {
  struct path root;
};

struct mm_struct {
  unsigned long exec_vm;
  unsigned long start_code, end_code, start_brk, brk, start_stack;
  unsigned long arg_start, arg_end, env_end;
  struct rw_semaphore mmap_lock;
};

struct in6_addr {
  __u8 bytes[16];
};

struct sock_common {
  __be32 skc_daddr;
  __be32 skc_rcv_saddr;
  __be16 skc_dport;
  __u16 skc_num;
  unsigned short skc_family;
  unsigned char skc_state;
  int skc_incoming_cpu;
  struct {
    void* net;
  } skc_net;
  struct in6_addr skc_v6_daddr;
  struct in6_addr skc_v6_rcv_saddr;
};

struct sock {
  struct sock_common __sk_common;
  struct socket* sk_socket;
  struct {
    struct {
      int counter;
    } refs;
  } sk_wmem_alloc;
  int sk_sndbuf;
  __u8 sk_userlocks;
  __u16 sk_protocol;
  __u32 sk_max_ack_backlog;
};

struct socket {
  unsigned long flags;
  struct file* file;
  struct sock* sk;
};

struct unix_address {
  int len;  // the address itself follows this field
};

struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
};

#pragma clang attribute pop
#pragma clang diagnostic pop
