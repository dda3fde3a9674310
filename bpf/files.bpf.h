// What a descriptor is open on, read from the task's own file table.
#pragma once

#include "bpf/call_records.h"
#include "bpf/identity.bpf.h"

#define MAX_PATH_STEPS 256

/// Where a text is put together.
struct draft {
  struct text_record record;
  char text[MAX_TEXT_BYTES + MAX_NAME_BYTES];
  // The walk is kept here rather than in registers, so that every step looks the same to the verifier.
  __u64 dentry;
  __u64 mount;
  __u64 root_dentry;
  __u64 root_mount;
};

SIZED_MAP(drafts, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct draft, 0, ON_DEMAND);

RULE struct draft* draft_of(__u32 owner) { return bpf_map_lookup_elem(&drafts, &owner); }

/// The address of the `struct file` behind a descriptor of the current task, or 0.
RULE __u64 file_at(__u32 fd) {
  struct fdtable* table = bpf_get_current_task_btf()->files->fdt;
  if (fd >= table->max_fds) return 0;
  __u64 file = 0;
  bpf_probe_read_kernel(&file, sizeof(file), table->fd + fd);
  return file;
}

/// Null for other files, and for a socket's name that was opened with O_PATH.
RULE struct sock* sock_of(struct file* file, struct inode* inode) {
  if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFSOCK) return 0;
  struct socket* socket = BPF_CORE_READ(file, private_data);
  return socket ? BPF_CORE_READ(socket, sk) : 0;
}

/// False if Unix sockets are a module.
RULE bool kernel_has_unix_sock(void) { return bpf_core_type_exists(struct unix_sock); }

/// Takes `ends` zeroed.
CHECKED_ONCE int read_socket_ends(__u64 address, struct socket_ends* ends) {
  if (!ends) return 0;
  struct sock_common* common = (struct sock_common*)address;
  ends->family = BPF_CORE_READ(common, skc_family);
  if (ends->family == AF_INET) {
    bpf_core_read(ends->local, 4, &common->skc_rcv_saddr);
    bpf_core_read(ends->remote, 4, &common->skc_daddr);
  } else if (ends->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
    bpf_core_read(ends->local, 16, &common->skc_v6_rcv_saddr);
    bpf_core_read(ends->remote, 16, &common->skc_v6_daddr);
  } else {
    if (ends->family != AF_UNIX || !kernel_has_unix_sock()) return 0;
    struct unix_sock* local = (struct unix_sock*)address;
    struct sock* peer = BPF_CORE_READ(local, peer);
    struct socket* accepted = peer ? BPF_CORE_READ(peer, sk_socket) : 0;
    if (accepted) ends->peer_inode = BPF_CORE_READ(accepted, file, f_inode, i_ino);
    // Only so that binding changes the id.
    ends->local_port = BPF_CORE_READ(local, addr) != 0;
    return 0;
  }
  ends->local_port = BPF_CORE_READ(common, skc_num);
  ends->remote_port = BPF_CORE_READ(common, skc_dport);
  return 0;
}

/// A hash of what a file's description is made from, so no reuse of a number or an address can confuse two files,
/// and a rename, an unlink or a connection gives a new id. Looking at every ancestor would cost too much: instead the
/// upper half moves on every 256 ticks, which leaves the slot as it is.
RULE __u64 id_of_file(struct file* file) {
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  __u64 hash = mix(mix(settings.seed, (__u64)inode), BPF_CORE_READ(inode, i_ino));
  struct sock* sock = sock_of(file, inode);
  if (sock) {
    union {
      struct socket_ends ends;
      __u64 words[sizeof(struct socket_ends) / 8];
    } state = {};
    read_socket_ends((__u64)sock, &state.ends);
    for (__u64 word = 0; word < sizeof(state) / 8; word++) hash = mix(hash, state.words[word]);
  } else {
    // Each read through a helper costs as much as all the hashing, so the mount and the dentry are read as one.
    __u64 path[2] = {};
    bpf_core_read(path, sizeof(path), &file->f_path);
    struct dentry* dentry = (struct dentry*)path[1];
    struct fs_struct* view = bpf_get_current_task_btf()->fs;
    hash = mix(mix(hash, path[0]), (__u64)BPF_CORE_READ(view, root.dentry));
    hash = mix(hash, BPF_CORE_READ(inode, i_generation));
    hash = mix(hash, BPF_CORE_READ(dentry, d_hash.pprev) != 0);
    // The kernel salts a name's hash with its folder. Files in no folder have none, and many share one inode.
    const __u64 name = BPF_CORE_READ(dentry, d_name.hash_len);
    hash = mix(hash, name);
    if (!(__u32)name) {
      __u64 start[3] = {};
      bpf_probe_read_kernel_str(start, sizeof(start), BPF_CORE_READ(dentry, d_name.name));
      hash = mix(mix(mix(hash, start[0]), start[1]), start[2]);
    }
  }
  return (hash + (bpf_jiffies64() >> 8 << 32)) | 1ULL << 63;
}

RULE bool append_name(struct draft* draft, struct dentry* dentry) {
  const unsigned char* name = BPF_CORE_READ(dentry, d_name.name);
  __u64 length = draft->record.length;
  OPAQUE(length);
  if (length >= MAX_TEXT_BYTES) return false;
  const long bytes = bpf_probe_read_kernel_str(draft->text + length, MAX_NAME_BYTES, name);
  if (bytes <= 0 || length + (__u64)bytes > MAX_TEXT_BYTES) return false;
  draft->record.length = (__u16)(length + (__u64)bytes);
  return true;
}

/// Takes one step toward the task's root, and returns whether there are more.
CHECKED_ONCE int climb(struct draft* draft) {
  if (!draft) return 0;
  struct dentry* dentry = (struct dentry*)draft->dentry;
  struct vfsmount* mounted = (struct vfsmount*)draft->mount;
  const __u64 offset = bpf_core_field_offset(struct mount, mnt);
  bool is_top = draft->dentry == draft->root_dentry && draft->mount == draft->root_mount;
  if (!is_top && dentry == BPF_CORE_READ(mounted, mnt_root)) {
    struct mount* mount = (struct mount*)(draft->mount - offset);
    struct mount* parent = BPF_CORE_READ(mount, mnt_parent);
    draft->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
    draft->mount = (__u64)parent + offset;
    if (parent != mount) return 1;
    is_top = true;
  }
  draft->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
  if (!is_top && draft->dentry != (__u64)dentry) return append_name(draft, dentry);
  draft->record.is_cut = false;
  return 0;
}

RULE void append_unix_address(struct draft* draft, struct unix_sock* sock) {
  struct unix_address* address = BPF_CORE_READ(sock, addr);
  if (!address) return;
  const __u64 family_bytes = sizeof(short);
  __u64 bytes = (__u64)BPF_CORE_READ(address, len) - family_bytes;
  __u64 length = draft->record.length;
  OPAQUE(bytes);
  OPAQUE(length);
  if (bytes > UNIX_PATH_MAX + 1 || length >= MAX_TEXT_BYTES) return;
  const char* name = (const char*)&address->len + sizeof(int) + family_bytes;
  if (bpf_probe_read_kernel(draft->text + length, (__u32)bytes, name) == 0) draft->record.length += (__u16)bytes;
}

/// A path starts at the root of the task at `viewer`.
CHECKED_ONCE int draft_file_of(struct draft* draft, __u64 address, __u64 viewer) {
  if (!draft) return 0;
  struct file* file = (struct file*)address;
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  struct dentry* dentry = BPF_CORE_READ(file, f_path.dentry);
  struct vfsmount* mounted = BPF_CORE_READ(file, f_path.mnt);
  struct text_record* record = &draft->record;
  __builtin_memset(record, 0, sizeof(*record));
  record->inode = BPF_CORE_READ(inode, i_ino);
  record->magic = (__u32)BPF_CORE_READ(inode, i_sb, s_magic);

  struct sock* sock = sock_of(file, inode);
  const bool has_parent = BPF_CORE_READ(dentry, d_parent) != dentry;
  const struct dentry_operations* operations = BPF_CORE_READ(dentry, d_op);
  if (sock) {
    record->form = TEXT_SOCKET;
    append_name(draft, dentry);
    read_socket_ends((__u64)sock, &record->ends);
    if (record->ends.family == AF_UNIX && kernel_has_unix_sock()) append_unix_address(draft, (struct unix_sock*)sock);
    return 0;
  }
  if (!has_parent && operations && BPF_CORE_READ(operations, d_dname) && dentry != BPF_CORE_READ(mounted, mnt_root)) {
    record->form = TEXT_PSEUDO;
    append_name(draft, dentry);
    return 0;
  }
  record->form = TEXT_FILE;
  record->is_deleted = has_parent && !BPF_CORE_READ(dentry, d_hash.pprev);
  record->is_cut = true;
  struct task_struct* task = (struct task_struct*)viewer;
  draft->root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
  draft->root_mount = (__u64)BPF_CORE_READ(task, fs, root.mnt);
  draft->dentry = (__u64)dentry;
  draft->mount = (__u64)mounted;
  for (int step = 0; step < MAX_PATH_STEPS; step++) {
    if (!climb(draft)) break;
  }
  return 0;
}

RULE void draft_file(struct draft* draft, __u64 address) { draft_file_of(draft, address, bpf_get_current_task()); }

/// Returns false if the string is not in memory, which a probe cannot wait for.
RULE bool draft_path(struct draft* draft, __u64 address) {
  const long bytes = read_user_text(draft->text, MAX_TEXT_BYTES + 1, address);
  if (bytes <= 0) return false;
  __builtin_memset(&draft->record, 0, sizeof(draft->record));
  draft->record.form = TEXT_PATH;
  draft->record.length = (__u16)(bytes - 1);
  draft->record.is_cut = bytes > MAX_TEXT_BYTES;
  return true;
}
