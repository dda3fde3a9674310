// Who a task is and whether it is in scope. This is read once for each task, and again only when it changes.
#pragma once

#include "bpf/kernel_fields.bpf.h"

#define MAX_ANCESTORS 64

const struct cgroup_note blank_cgroup_note = {};

RULE bool scope_has(__u64 kind, __u64 value) {
  const struct scope_key key = {kind, value};
  return bpf_map_lookup_elem(&scope_members, &key) != 0;
}

RULE bool is_old_enough_to_be_named(struct task_struct* task) {
  return BPF_CORE_READ(task, start_time) <= settings.named_ns;
}

/// `task` is the thread with that tid, or the main thread of the process with that pid.
RULE bool scope_names(__u64 kind, __s32 number, struct task_struct* task) {
  return scope_has(kind, (__u64)number) && is_old_enough_to_be_named(task);
}

RULE bool scope_has_cpu(__u32 cpu) {
  return !settings.by_cpus || ((settings.cpus[(cpu / 64) % (MAX_CPUS / 64)] >> (cpu % 64)) & 1);
}

RULE bool scope_has_comm(const union comm* comm) {
  if (!settings.comm_count) return true;
  for (__u32 i = 0; i < MAX_COMM_PATTERNS && i < settings.comm_count; i++) {
    const struct comm_pattern* pattern = &settings.comms[i];
    if ((((comm->words[0] & pattern->mask.words[0]) ^ pattern->text.words[0]) |
         ((comm->words[1] & pattern->mask.words[1]) ^ pattern->text.words[1])) == 0) {
      return true;
    }
  }
  return false;
}

/// Notes one cgroup's name, and returns whether the scope lists it.
CHECKED_ONCE int note_cgroup(__u64 address, __u64 parent_address) {
  struct cgroup* cgroup = (struct cgroup*)address;
  struct cgroup* parent = (struct cgroup*)parent_address;
  const __u64 id = BPF_CORE_READ(cgroup, kn, id);
  if (!bpf_map_lookup_elem(&cgroup_notes, &id) &&
      bpf_map_update_elem(&cgroup_notes, &id, &blank_cgroup_note, BPF_NOEXIST) == 0) {
    struct cgroup_note* note = bpf_map_lookup_elem(&cgroup_notes, &id);
    if (!note) return 0;
    note->parent = parent ? BPF_CORE_READ(parent, kn, id) : 0;
    bpf_probe_read_kernel_str(note->name, sizeof(note->name), BPF_CORE_READ(cgroup, kn, name));
    if (kernel_counts_throttling()) {
      struct task_group* group = (struct task_group*)cpu_controller_in(&cgroup->subsys);
      if (group) note->throttled_ns = BPF_CORE_READ(group, cfs_bandwidth.throttled_time);
    }
    note->complete = 1;
    if (settings.by_cgroups) bpf_map_push_elem(&new_cgroups, &id, BPF_EXIST);
  }
  return settings.by_cgroups && scope_has(SCOPE_CGROUP, id);
}

/// Notes a cgroup and its ancestors, and returns whether it is in a subtree of the scope.
CHECKED_ONCE int note_lineage(__u64 address) {
  struct cgroup* cgroup = (struct cgroup*)address;
  int in_scope = 0;
  for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
    // A cgroup's own css is its first member.
    struct cgroup* parent = (struct cgroup*)BPF_CORE_READ(cgroup, self.parent);
    in_scope |= note_cgroup((__u64)cgroup, (__u64)parent);
    cgroup = parent;
  }
  return in_scope;
}

/// For the loader's own task.
CHECKED_ONCE int note_namespace_top(__u64 address) {
  struct cgroup* top = cgroup_in(BPF_CORE_READ((struct task_struct*)address, nsproxy, cgroup_ns, root_cset));
  note_lineage((__u64)top);
  counters.namespace_top = BPF_CORE_READ(top, kn, id);
  return 0;
}

/// A task's tid in the loader's pid namespace.
CHECKED_ONCE int shown_tid(__u64 address) {
  struct task_struct* task = (struct task_struct*)address;
  const int kernel_tid = BPF_CORE_READ(task, pid);
  if (!settings.pid_namespace) return kernel_tid;
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u32 levels = BPF_CORE_READ(pid, level);
  for (__u64 level = 1; level <= MAX_PID_NS_LEVEL && level <= levels; level++) {
    struct upid* number = (struct upid*)((char*)&pid->numbers + level * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace) return BPF_CORE_READ(number, nr);
  }
  return FIRST_OUTSIDE_TID + kernel_tid;
}

/// Old kernels leave the tail of an earlier name behind the terminator.
RULE void read_comm(struct task_struct* task, union comm* comm) {
  comm->words[0] = comm->words[1] = 0;
  bpf_core_read_str(comm->text, sizeof(comm->text), &task->comm);
}

RULE __u64 mix(__u64 hash, __u64 value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 32);
}

RULE bool keeps_histories(void) { return settings.count_waits || settings.finds_reasons; }

RULE bool watches_standing(void) { return keeps_histories() || settings.record_sched; }

RULE void read_standing(struct task_struct* task, struct standing* standing) {
  *standing = (struct standing){.prio = (__s16)BPF_CORE_READ(task, normal_prio)};
  standing->flags = STANDING_HAS_PRIO | STANDING_HAS_GROUPS;
  if (BPF_CORE_READ(task, flags) & PF_KTHREAD) standing->flags |= STANDING_KERNEL_THREAD;
  if (BPF_CORE_READ(task, policy) == SCHED_IDLE) standing->flags |= STANDING_IDLE_POLICY;
  // Each exec puts the stack in a new place, and a fork keeps it there. During an exec this is 0.
  const __u64 stack = BPF_CORE_READ(task, mm, env_end);
  if (stack) standing->lineage = (__u16)mix(settings.seed, stack);
  if (!bpf_core_field_exists(task->sched_task_group)) return;
  struct task_group* group = BPF_CORE_READ(task, sched_task_group);
  const __u32 autogroup = bpf_core_field_exists(group->autogroup) ? (__u32)BPF_CORE_READ(group, autogroup, id) : 0;
  if (autogroup) standing->autogroup = (__u16)(1 + autogroup % 0xffff);
  // An autogroup has no cgroup, so its level reads as the root's.
  struct cgroup* cgroup = task_cgroup(task);
  const int levels = BPF_CORE_READ(cgroup, level) - BPF_CORE_READ(group, css.cgroup, level);
  standing->unweighted_levels = (__u8)(levels & ~(levels >> 31));
}

/// Fills in all of an identity but its id, and its scope but for whose calls count.
CHECKED_ONCE int read_identity(__u64 address, struct identity* identity, bool in_family) {
  struct task_struct* task = (struct task_struct*)address;
  if (!identity) return 0;
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  // A task that has been reaped is in no namespace any more, though it still runs for a moment.
  if (!identity->tid || BPF_CORE_READ(task, thread_pid)) {
    identity->tid = shown_tid(address);
    identity->pid = shown_tid((__u64)leader);
    identity->parent_pid = shown_tid((__u64)BPF_CORE_READ(task, real_parent, group_leader));
  }
  identity->process.tgid = (__u32)BPF_CORE_READ(task, tgid);
  identity->process.pid = identity->pid < FIRST_OUTSIDE_TID ? identity->pid : 0;
  read_comm(task, &identity->comm);
  read_comm(leader, &identity->process.comm);
  if (watches_standing()) read_standing(task, &identity->process.standing);

  bool in_scope = true;
  if (settings.watch_identity) {
    struct cgroup* cgroup = task_cgroup(task);
    identity->process.cgroup = BPF_CORE_READ(cgroup, kn, id);
    in_scope = note_lineage((__u64)cgroup) || !settings.by_cgroups;
  }
  if (settings.command_pid || settings.with_children) {
    in_scope = in_scope && in_family;
  } else if (settings.by_pids) {
    in_scope = in_scope && scope_names(SCOPE_PID, identity->pid, leader);
  }
  identity->in_scope =
      in_scope && scope_has_comm(&identity->comm) && (!settings.by_tids || scope_names(SCOPE_TID, identity->tid, task));
  const bool names_members = settings.command_pid || settings.by_pids || settings.by_tids || settings.comm_count;
  if (names_members && identity->in_scope) identity->process.tgid |= HOLDER_IN_COMMAND;
  return 0;
}

RULE void read_scoped_identity(__u64 task, const struct thread* thread, struct identity* identity) {
  *identity = thread->identity;
  read_identity(task, identity, thread->in_family);
  // Writing out our own calls would make more of them, without end.
  identity->calls_in_scope = identity->in_scope && identity->pid != settings.own_pid;
}

RULE __u64 mix_comm(__u64 hash, const union comm* comm) { return mix(mix(hash, comm->words[0]), comm->words[1]); }

RULE __u64 hash_key(const struct identity* identity, __u8 fields, __u64 kind) {
  __u64 hash = mix(settings.seed, kind);
  if (fields & KEY_TID) hash = mix(hash, identity->id);
  if (fields & KEY_TID) hash = mix(hash, (__u64)identity->tid);
  if (fields & KEY_PID) hash = mix(hash, (__u64)identity->pid);
  if (fields & KEY_COMM) hash = mix_comm(hash, &identity->comm);
  if (fields & KEY_PROCESS_COMM) hash = mix_comm(hash, &identity->process.comm);
  // Remedies go by a row's first thread, so namesakes that call for different ones are kept apart until the loader.
  const bool names_waiter = kind == ROW_WAITS && (fields & (KEY_COMM | KEY_PID)) && !(fields & KEY_CPU);
  if (names_waiter) hash = mix(hash, rank_of(&identity->process.standing));
  if ((fields & KEY_CGROUP) || names_waiter) hash = mix(hash, identity->process.cgroup);
  return hash;
}

RULE bool same_identity(const struct identity* a, const struct identity* b) {
  __u64 difference = 0;
  for (__u64 word = 0; word < sizeof(*a) / 8; word++) difference |= ((const __u64*)a)[word] ^ ((const __u64*)b)[word];
  // Or the compiler compares word by word, and the verifier follows all 512 ways through.
  OPAQUE(difference);
  return difference == 0;
}

/// How many generations above a task's process the nearest one of the scope's pids is, or -1.
CHECKED_ONCE int distance_to_named(__u64 address) {
  struct task_struct* process = BPF_CORE_READ((struct task_struct*)address, group_leader);
  const int reach = settings.with_children ? MAX_ANCESTORS : 1;
  for (int distance = 0; distance <= reach && BPF_CORE_READ(process, pid); distance++) {
    if (scope_names(SCOPE_PID, shown_tid((__u64)process), process)) return distance;
    process = BPF_CORE_READ(process, real_parent, group_leader);
  }
  return -1;
}

RULE __u64 scope_generation(void) { return settings.by_cgroups ? READ_ONCE(control.scope_generation) : 0; }

RULE __u32 new_task_id(void) { return __sync_fetch_and_add(&counters.last_task_id, 1) + 1; }

RULE __u64 outsider_key(struct task_struct* task) { return (__u64)task ^ BPF_CORE_READ(task, start_time); }

/// Gives a thread what a visit learned of it before it had storage. Returns whether one did.
RULE bool adopt_outsider(struct task_struct* task, struct thread* thread) {
  const __u64 key = outsider_key(task);
  const struct outsider* found = bpf_map_lookup_elem(&outsiders, &key);
  if (!found) return false;
  thread->identity.id = found->id;
  thread->found_state = (__u8)found->state;
  thread->found = true;
  return true;
}

/// For a task that has no id yet.
CHECKED_ONCE int meet(__u64 address, struct thread* thread) {
  struct task_struct* task = (struct task_struct*)address;
  if (!thread || (settings.pid_namespace && adopt_outsider(task, thread))) return 0;
  const int distance = settings.by_pids ? distance_to_named(address) : -1;
  if (settings.with_children && distance >= 0) thread->in_family = true;
  // A waker and the thread itself can get here at once.
  if (__sync_val_compare_and_swap(&thread->identity.id, 0, new_task_id()) != 0) return 0;
  if (!settings.with_children && distance == 1 && BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid)) {
    __sync_fetch_and_add(&counters.outside_children, 1);
  }
  return 0;
}

/// Takes the process that is to become CMD into the scope at its exec. Returns whether that is still to come.
RULE bool awaits_command(struct task_struct* task, struct thread* thread) {
  if (!settings.command_pid || thread->in_family) return false;
  if (shown_tid((__u64)task) != settings.command_pid || !is_old_enough_to_be_named(task)) return false;
  thread->in_family = BPF_CORE_READ(task, self_exec_id) != BPF_CORE_READ(task, parent_exec_id);
  return !thread->in_family;
}

/// A waker and the thread itself can get here at once. They write the same values.
CHECKED_ONCE int describe(__u64 address, struct thread* thread) {
  struct task_struct* task = (struct task_struct*)address;
  if (!thread) return 0;
  if (!thread->identity.id) meet(address, thread);
  const bool is_settled = !awaits_command(task, thread);
  thread->css_set = (__u64)BPF_CORE_READ(task, cgroups) + scope_generation();
  thread->kernel_tid = BPF_CORE_READ(task, pid);
  thread->normal_prio = BPF_CORE_READ(task, normal_prio);
  if (bpf_core_field_exists(task->sched_task_group)) thread->task_group = (__u64)BPF_CORE_READ(task, sched_task_group);
  bpf_core_read(&thread->raw_comm, sizeof(thread->raw_comm), &task->comm);
  struct identity identity;
  read_scoped_identity(address, thread, &identity);
  const bool changed = !same_identity(&thread->identity, &identity);
  thread->identity = identity;
  thread->wait_hash = hash_key(&identity, settings.wait_key, ROW_WAITS);
  thread->call_hash = hash_key(&identity, settings.call_key, ROW_CALLS);
  thread->row_cpu = NO_CACHED_ROW;
  if (changed) thread->announced = false;
  thread->described = is_settled;
  return 0;
}

RULE bool depends_on_tids(void) {
  // The first two imply the third, but without them the compiler spills a register on the way into every call.
  return settings.record_sched || settings.record_calls || settings.sends_events || settings.report_slow ||
         settings.by_tids || settings.stack_states || ((settings.wait_key | settings.call_key) & KEY_TID);
}

RULE bool identity_is_current(struct task_struct* task, const struct thread* thread) {
  if (!thread->described) return false;
  if (!settings.watch_identity) return true;
  union comm comm;
  read_raw_comm(task, &comm);
  if (!same_comm(&comm, &thread->raw_comm) || (__u64)task->cgroups != thread->css_set - scope_generation())
    return false;
  if (watches_standing()) {
    if (task->normal_prio != thread->normal_prio) return false;
    if (bpf_core_field_exists(task->sched_task_group) && (__u64)task->sched_task_group != thread->task_group)
      return false;
  }
  // When a second thread execs, it and the main thread exchange tids.
  if (depends_on_tids() && task->pid != thread->kernel_tid) return false;
  if (!((settings.wait_key | settings.call_key) & KEY_PROCESS_COMM) || task->pid == task->tgid) return true;
  read_raw_comm(task->group_leader, &comm);
  return same_comm(&comm, &thread->identity.process.comm);
}

/// The verifier lets a privileged program read a pointer as a number only after a trip through memory.
RULE __u64 address_of(const void* pointer) {
  __u64 address = 0;
  const void* copy = pointer;
  bpf_probe_read_kernel(&address, sizeof(address), &copy);
  return address;
}

/// Creates the storage if need be; a failure is counted.
RULE struct thread* storage_of(struct task_struct* task) {
  struct thread* thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (UNLIKELY(!thread)) count_loss(LOSS_NO_TASK_STORAGE);
  return thread;
}

RULE void refresh(struct task_struct* task, struct thread* thread) {
  if (UNLIKELY(!identity_is_current(task, thread))) describe(address_of(task), thread);
}

RULE struct thread* thread_of(struct task_struct* task) {
  struct thread* thread = storage_of(task);
  if (thread) refresh(task, thread);
  return thread;
}
