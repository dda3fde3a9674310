// Visits to the tasks outside the loader's pid namespace, which the kernel's iterator leaves out.
//
// They are found in the machine's own tree of pids. A pointer that is read this way opens no task storage, so a visit
// works on a copy of it. What the first visit learns of a task that has none waits in `outsiders`.
#pragma once

#include "bpf/visits.bpf.h"

#define MAX_TREE_LEVELS 6
#define MAX_STORAGES 32  // of all programs on the machine, for one task
#define STEPS_PER_RUN 256

struct outside_walk outside_walk;
static struct thread outsider_copy;

/// The address of a task's `struct thread`, or 0.
RULE __u64 storage_at(struct task_struct* task) {
  const __u64 map = address_of(&threads);
  struct hlist_node* node = BPF_CORE_READ(task, bpf_storage, list.first);
  for (int seen = 0; seen < MAX_STORAGES && node; seen++) {
    struct bpf_local_storage_elem* element =
        (struct bpf_local_storage_elem*)((__u64)node - bpf_core_field_offset(struct bpf_local_storage_elem, snode));
    if ((__u64)BPF_CORE_READ(element, sdata.smap) == map) return (__u64)&element->sdata.data;
    node = BPF_CORE_READ(node, next);
  }
  return 0;
}

/// For a thread that no event has shown. Those that sleep are left out until they wake: most of a machine's do.
RULE bool stand_in(struct task_struct* task, struct thread* copy, const struct sighting* seen) {
  const __u64 key = outsider_key(task);
  if (control.visit_purpose == VISIT_FIND && seen->state != STATE_ASLEEP) {
    const struct outsider found = {copy->identity.id ? copy->identity.id : new_task_id(), seen->state};
    if (bpf_map_update_elem(&outsiders, &key, &found, BPF_ANY)) count_loss(LOSS_NO_TASK_STORAGE);
    // If a probe has met it meanwhile, that gave it another id, and will introduce it.
    if (!copy->identity.id && storage_at(task)) bpf_map_delete_elem(&outsiders, &key);
  }
  return adopt_outsider(task, copy) || (control.visit_purpose == VISIT_LIST && copy->identity.id);
}

CHECKED_ONCE int visit_outsider(__u64 address) {
  struct task_struct* task = (struct task_struct*)address;
  if (shown_tid(address) < FIRST_OUTSIDE_TID) return 0;
  if (control.visit_purpose == VISIT_PREPARE) return note_lineage((__u64)task_cgroup(task));
  struct sighting seen = {};
  sight(address, &seen);
  // Without storage the read fails, which leaves zeros.
  bpf_probe_read_kernel(&outsider_copy, sizeof(outsider_copy), (const void*)storage_at(task));
  if (!outsider_copy.epoch && !stand_in(task, &outsider_copy, &seen)) return 0;
  __u64 index = outside_walk.count;
  OPAQUE(index);
  if (index < VISITS_PER_RUN && fill_visit(address, &outsider_copy, &seen, &outside_walk.visits[index])) {
    outside_walk.count++;
  }
  return 0;
}

/// Visits the walk's next pid, or passes over the empty part of the tree that it lies in.
CHECKED_ONCE int step_through_pids(__u64 root) {
  enum { NODE_TAG = 2, TAG_MASK = 3 };
  const __u64 slots = bpf_core_field_size(struct xa_node, slots) / sizeof(void*);
  const __u64 number = outside_walk.next_pid;
  __u64 entry = root;
  __u64 shift = 0;
  for (int level = 0; level < MAX_TREE_LEVELS && (entry & TAG_MASK) == NODE_TAG; level++) {
    struct xa_node* node = (struct xa_node*)(entry - NODE_TAG);
    shift = BPF_CORE_READ(node, shift);
    if (level == 0 && number >> shift >= slots) {
      outside_walk.next_pid = FIRST_OUTSIDE_TID;
      return 0;
    }
    bpf_probe_read_kernel(&entry, sizeof(entry), (const __u64*)&node->slots + ((number >> shift) & (slots - 1)));
  }
  outside_walk.next_pid = (__u32)(((number >> shift) + 1) << shift);
  struct pid* pid = (struct pid*)entry;
  const __u64 link = pid ? (__u64)BPF_CORE_READ(pid, tasks[0].first) : 0;
  return link ? visit_outsider(link - bpf_core_field_offset(struct task_struct, pid_links)) : 0;
}

/// The loader runs this, and takes the visits, until the walk is past the last pid.
SEC("raw_tp")
int visit_outsiders(void) {
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  struct pid* own = BPF_CORE_READ(task, thread_pid);
  struct upid* outermost = (struct upid*)&own->numbers;
  const __u64 root = (__u64)BPF_CORE_READ(outermost, ns, idr.idr_rt.xa_head);
  outside_walk.count = 0;
  for (int step = 0; step < STEPS_PER_RUN; step++) {
    if (READ_ONCE(outside_walk.count) >= VISITS_PER_RUN || READ_ONCE(outside_walk.next_pid) >= FIRST_OUTSIDE_TID) break;
    step_through_pids(root);
  }
  return 0;
}
