// What a sleeping thread waits for, from its state and the registers that its call saved. No call is hooked.
#pragma once

#include "bpf/channels.bpf.h"
#include "bpf/visits.bpf.h"

/// What only a pointer that the verifier has followed can tell of a task.
struct posture {
  __u64 task;
  __u64 registers;
  __u64 args[6];
  __s32 call;
  __u32 state;  // a switch_state
  __u8 abi;
  __u8 padding[7];
};

/// The room in which a CPU looks at a sleep and drafts a record. The first is the task iterator's.
struct reason_draft {
  __u64 interrupt_since_ns;
  __u64 interrupted_ns;    // that no sample has stood for yet
  __u64 interrupt_name;    // the address of that of the last to add to it
  __u64 records_until_ns;  // see `can_afford_record`
  struct posture posture;
  struct inquiry inquiry;
  struct wait_breakdown breakdown;
  struct account_record account;
  struct draft file;  // directly after either record
};
ARRAY_MAP(reason_drafts, struct reason_draft, 0, ON_DEMAND);

RULE struct reason_draft* reason_draft_at(__u32 index) { return bpf_map_lookup_elem(&reason_drafts, &index); }

RULE __u8 habit_of(__u8 abi, __s32 call) {
  __u64 number = (__u32)call;
  OPAQUE(number);
  return number < MAX_SHAPED_CALLS ? reason_settings.habits[abi % ABI_COUNT][number] : CALL_OTHER;
}

RULE void read_posture(struct task_struct* task, __u32 state, struct posture* posture) {
  const struct pt_regs* registers = (const struct pt_regs*)bpf_task_pt_regs(task);
  *posture = (struct posture){.task = address_of(task), .registers = address_of(registers), .state = state};
  posture->abi = call_abi(task);
  // A fault or an interrupt saves -1 in place of a number.
  posture->call = makes_calls(task) ? call_number(registers) : -1;
  read_call_args(registers, posture->abi, posture->args);
}

RULE int conclude(struct look* look, __u8 reason, __u8 kind) {
  look->reason = reason;
  look->kind = kind;
  return 0;
}

/// As glibc's mutex has, when it is taken. Only the thread itself can read its memory here.
RULE bool has_mutex_owner(struct inquiry* inquiry, const struct posture* posture) {
  enum { WORD, DEPTH, OWNER, USERS, FIELDS };
  __u32* mutex = (__u32*)inquiry->words;
  return posture->task == bpf_get_current_task() &&
         !bpf_probe_read_user(mutex, FIELDS * sizeof(*mutex), (const void*)posture->args[0]) &&
         (mutex[DEPTH] | (mutex[OWNER] - 1) | (mutex[USERS] - 1)) < FIRST_OUTSIDE_TID;
}

/// A thread that finds glibc's mutex taken sets it to 2, and sleeps on that value. Frames tell of other locks.
RULE int look_at_futex(struct inquiry* inquiry, const struct posture* posture) {
  struct look* look = &inquiry->look;
  enum { WAIT = 0, LOCK_PI = 6, LOCK_PI2 = 13, COMMAND = 127, PRIVATE = 128, CONTENDED = 2 };
  const __u64 command = posture->args[1] & COMMAND;
  struct task_struct* task = (struct task_struct*)posture->task;
  const int owner = (posture->args[1] & PRIVATE) ? BPF_CORE_READ(task, tgid) : 0;
  look->futex = posture->args[0];
  look->object = mix(mix(settings.seed, (__u64)owner), look->futex);
  if (command == LOCK_PI || command == LOCK_PI2) return conclude(look, REASON_LOCK, SLEEP_PI_MUTEX);
  if (command == WAIT && (__u32)posture->args[2] == CONTENDED) {
    return conclude(look, REASON_LOCK, has_mutex_owner(inquiry, posture) ? SLEEP_OWNED_MUTEX : SLEEP_MUTEX);
  }
  return conclude(look, REASON_NO_WORK, SLEEP_FUTEX);
}

RULE int look_at_descriptor(struct inquiry* inquiry, const struct posture* posture, __u8 habit) {
  struct look* look = &inquiry->look;
  const __u64 file = file_of(posture->task, (__u32)posture->args[0]);
  look->file = file;
  if (habit == CALL_LOCKS_FILE) return conclude(look, REASON_LOCK, SLEEP_FILE_LOCK);
  if (habit == CALL_CONNECTS) return conclude(look, REASON_PEER, SLEEP_CONNECTION);
  const __u16 type = BPF_CORE_READ((struct file*)file, f_inode, i_mode) & S_IFMT;
  const bool is_stored = type == S_IFREG || type == S_IFBLK || type == S_IFDIR;
  // Files such as /proc/kmsg only look like stored ones.
  if (habit == CALL_SYNCS || (is_stored && (posture->state & SWITCH_UNINTERRUPTIBLE))) {
    return conclude(look, REASON_DISK, SLEEP_PLAIN);
  }
  if (posture->state & SWITCH_UNINTERRUPTIBLE) return conclude(look, REASON_UNEXPLAINED, SLEEP_PLAIN);
  if (habit == CALL_WRITES && type != S_IFSOCK) return conclude(look, REASON_BACKPRESSURE, SLEEP_PLAIN);
  if (habit == CALL_WRITES) {
    look_at_channel(inquiry, file, POLLOUT);
    return look->reason == REASON_NO_WORK ? conclude(look, REASON_BACKPRESSURE, SLEEP_PLAIN) : 0;
  }
  return look_at_channel(inquiry, file, POLLIN);
}

RULE int look_at_call(struct inquiry* inquiry, const struct posture* posture, bool has_io) {
  struct look* look = &inquiry->look;
  const __u8 habit = habit_of(posture->abi, posture->call);
  if (habit > CALL_EPOLL) return look_at_descriptor(inquiry, posture, habit);
  if (habit == CALL_SYNCS_ALL || (habit == CALL_AWAITS_IO && has_io)) return conclude(look, REASON_DISK, SLEEP_PLAIN);
  if (habit == CALL_WAITS_FOR_CHILD) return conclude(look, REASON_CHILD, SLEEP_PLAIN);
  if (posture->state & SWITCH_UNINTERRUPTIBLE) {
    struct task_struct* task = (struct task_struct*)posture->task;
    const bool is_in_io = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) != 0;
    return conclude(look, is_in_io ? REASON_DISK : REASON_UNEXPLAINED, posture->call < 0 ? SLEEP_FAULT : SLEEP_PLAIN);
  }
  switch (habit) {
    case CALL_EPOLL:
      return look_at_epoll(inquiry, file_of(posture->task, (__u32)posture->args[0]));
    case CALL_FUTEX:
      return look_at_futex(inquiry, posture);
    case CALL_SEMAPHORE:
      return conclude(look, REASON_LOCK, SLEEP_SEMAPHORE);
    case CALL_POLLS:
      // With no descriptors to poll it has no table.
      return look_at_poll(inquiry, posture->task, posture->registers) || (posture->args[0] && posture->args[1])
                 ? 0
                 : conclude(look, REASON_TIMER, SLEEP_PLAIN);
    case CALL_SLEEPS:
      return conclude(look, REASON_TIMER, SLEEP_PLAIN);
    case CALL_OTHER:
      return posture->call < 0 ? 0 : conclude(look, REASON_UNEXPLAINED, SLEEP_PLAIN);
    default:
      return 0;
  }
}

/// Leaves its answer in the inquiry. The caller sets the posture, `asked_within` and `rounds`.
/// Calls go deep from here, and the verifier allows 8 frames and 512 bytes of stack in all, so only a program's own
/// function may call this.
CHECKED_ONCE int look_at_sleep(struct reason_draft* draft, struct reason_notes* notes) {
  if (!draft || !notes) return 0;
  struct inquiry* inquiry = &draft->inquiry;
  const struct posture* posture = &draft->posture;
  struct task_struct* task = (struct task_struct*)posture->task;
  struct look* look = &inquiry->look;
  *look = (struct look){.call = (__s16)posture->call, .abi = posture->abi, .reason = REASON_NO_WORK};
  // The freezers of cgroup v1 and v2.
  if ((BPF_CORE_READ(task, __state) & TASK_FROZEN) || (BPF_CORE_READ(task, jobctl) & JOBCTL_TRAP_FREEZE)) {
    return conclude(look, REASON_STOPPED, SLEEP_FROZEN);
  }
  if (posture->state & SWITCH_STOPPED) return conclude(look, REASON_STOPPED, SLEEP_SIGNAL_STOP);
  if (posture->state & SWITCH_TRACED) return conclude(look, REASON_STOPPED, SLEEP_TRACED);
  if (posture->state & (SWITCH_IDLE | SWITCH_PARKED)) return 0;
  inquiry->now_ns = bpf_ktime_get_ns();
  inquiry->jiffies = (__u32)bpf_jiffies64();
  inquiry->is_among_many = false;
  inquiry->is_unseen = !notes->is_seen || notes->is_new_here;
  inquiry->asked_file = notes->asked_fd ? file_of(posture->task, notes->asked_fd - 1) : 0;
  inquiry->task = posture->task;
  inquiry->met_client = false;
  inquiry->clients = notes->clients;
  look_at_call(inquiry, posture, notes->sleeps_with_io);
  notes->clients = inquiry->clients;
  struct file* file = (struct file*)look->file;
  if (file) look->inode = (__u64)BPF_CORE_READ(file, f_inode);
  return 0;
}

CHECKED_ONCE int read_who(__u64 address, struct who* who) {
  if (!who) return 0;
  *who = (struct who){};
  if (!address) return 0;
  who->tid = shown_tid(address);
  who->pid = shown_tid((__u64)BPF_CORE_READ((struct task_struct*)address, group_leader));
  return 0;
}

/// One that readers hold names the last of them. On PREEMPT_RT it is another structure, and names nobody.
RULE __u64 owner_of(struct rw_semaphore* lock) {
  if (!bpf_core_field_exists(lock->owner) || !BPF_CORE_READ(lock, count.counter)) return 0;
  return (__u64)BPF_CORE_READ(lock, owner.counter) & ~RWSEM_OWNER_FLAGS;
}

CHECKED_ONCE int find_suspects(__u64 address, __u64 file, struct suspects* suspects) {
  struct task_struct* task = (struct task_struct*)address;
  if (!suspects) return 0;
  struct mm_struct* mm = BPF_CORE_READ(task, mm);
  struct inode* inode = file ? BPF_CORE_READ((struct file*)file, f_inode) : 0;
  const __u64 mmap_owner = mm ? owner_of(&mm->mmap_lock) : 0;
  const __u64 inode_owner = inode ? owner_of(&inode->i_rwsem) : 0;
  read_who(mmap_owner == address ? 0 : mmap_owner, &suspects->mmap_lock);
  read_who(inode_owner == address ? 0 : inode_owner, &suspects->inode_lock);
  __u64 kin = (__u64)BPF_CORE_READ(task, children.prev);
  kin = kin == (__u64)&task->children ? 0 : kin - bpf_core_field_offset(struct task_struct, sibling);
  if (BPF_CORE_READ(task, ptrace)) kin = (__u64)BPF_CORE_READ(task, parent);
  return read_who(kin, &suspects->kin);
}

RULE void read_disk(struct block_device* device, struct disk* disk) {
  struct gendisk* whole = BPF_CORE_READ(device, bd_disk);
  disk->number = BPF_CORE_READ(whole, part0, bd_dev);
  disk->name.words[0] = disk->name.words[1] = 0;
  bpf_core_read_str(disk->name.text, sizeof(disk->name.text), &whole->disk_name);
}

/// Drafts the file of the record's look, unless that has been closed meanwhile. Returns the bytes that this takes.
CHECKED_ONCE int draft_obstacle(struct reason_draft* draft, __u64 task) {
  if (!draft) return 0;
  struct account_record* account = &draft->account;
  struct file* file = (struct file*)account->look.file;
  struct inode* inode = (struct inode*)account->look.inode;
  if (!file || BPF_CORE_READ(file, f_inode) != inode) {
    account->look.file = 0;
    return 0;
  }
  struct block_device* device = BPF_CORE_READ(inode, i_sb, s_bdev);
  if (device) read_disk(device, &account->disk);
  struct sock* sock = sock_of(file, inode);
  if (sock) account->network = mix(settings.seed, (__u64)BPF_CORE_READ(sock, __sk_common.skc_net.net));
  draft_file_of(&draft->file, (__u64)file, task);
  // A client is known by the address of its peer.
  if (sock && kernel_has_unix_sock() && draft->file.record.ends.family == AF_UNIX &&
      !draft->file.record.ends.local_port) {
    append_unix_address(&draft->file, (struct unix_sock*)BPF_CORE_READ((struct unix_sock*)sock, peer));
  }
  return (int)sizeof(struct text_record) + draft->file.record.length;
}
