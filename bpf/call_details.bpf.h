// A call's paths and descriptors, for recordings and for slow calls.
//
// A recording describes a file once, and calls carry its id. A slow call is rare, so its entry only notes where things
// are, and its exit sends the texts.
#pragma once

#include "bpf/files.bpf.h"
#include "bpf/rings.bpf.h"

#define SHORT_TEXT_BYTES 160
#define CLOSED_TEXT_BYTES 416

const struct call_shape call_shapes[ABI_COUNT][MAX_SHAPED_CALLS] __weak = {};

/// The id that the loader was last told of, for each slot.
ARRAY_MAP(described_files, __u64, 0, ALWAYS);

/// What a call's exit needs from its entry.
struct call_note {
  __u64 args[6];
  __u64 files[2];
  __u64 inodes[2];
  __u64 unread_paths[2];
  struct text_record closed;  // by its exit, a file that was closed is gone
  char closed_text[CLOSED_TEXT_BYTES];
};

TASK_MAP(call_notes, struct call_note);

struct call_args {
  __u64 values[6];
};

RULE struct call_note* own_note(void) {
  struct call_note* note =
      bpf_task_storage_get(&call_notes, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (UNLIKELY(!note)) count_loss(LOSS_NO_TASK_STORAGE);
  return note;
}

RULE struct call_shape shape_of(__u8 abi, __s32 number) {
  __u64 index = (__u32)number;
  OPAQUE(index);
  if (index >= MAX_SHAPED_CALLS) return (struct call_shape){};
  return call_shapes[abi % ABI_COUNT][index];
}

/// `place` is an entry of a shape, other than 0.
RULE __u64 arg_at(const __u64* args, __u8 place) {
  __u64 index = place - 1ULL;
  OPAQUE(index);
  return index < 6 ? args[index] : 0;
}

/// After an exec the old memory is gone, but the kernel has put a copy of the path behind the environment.
RULE __u64 path_at_exit(__u64 address, __u8 flags, __s64 result) {
  if (!address || !(flags & SHAPE_EXECUTES) || result != 0) return address;
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  return BPF_CORE_READ(task, mm, env_end);
}

RULE bool send_draft_within(const struct outlet* outlet, const struct draft* draft, __u64 length, __u64 capacity) {
  struct text_record* record = begin_record(outlet, sizeof(*record) + capacity, RECORD_TEXT, 0);
  if (!record) return false;
  const __u64 skipped = sizeof(struct record_header);
  bpf_probe_read_kernel((char*)record + skipped, (__u32)(sizeof(*record) - skipped + length),
                        (const char*)draft + skipped);
  // The fill level is looked at by the count of records, which a few long ones would outrun.
  if (capacity > SHORT_TEXT_BYTES) outlet->state->records |= RECORDS_PER_FILL_CHECK - 1;
  send_record(outlet, record);
  return true;
}

/// A reservation's size must be a constant, so there are two.
CHECKED_ONCE int send_draft(struct draft* draft, __u64 id, __u32 index) {
  struct outlet outlet;
  if (!draft || !open_outlet(&outlet)) return 0;
  draft->record.id = id;
  draft->record.index = (__u8)index;
  __u64 length = draft->record.length;
  OPAQUE(length);
  if (length <= SHORT_TEXT_BYTES) return send_draft_within(&outlet, draft, length, SHORT_TEXT_BYTES);
  OPAQUE(length);
  return length <= MAX_TEXT_BYTES && send_draft_within(&outlet, draft, length, MAX_TEXT_BYTES);
}

/// Sets `id` to that of a file which the loader knows. A slot is filled only once the description is in a ring, so
/// one that was dropped is sent again.
CHECKED_ONCE int link_file(__u64 file, __u32 owner, __u64* id) {
  if (!file || !id) return 0;
  const __u64 current_id = id_of_file((struct file*)file);
  const __u32 slot = slot_of_file(current_id);
  __u64* described = bpf_map_lookup_elem(&described_files, &slot);
  if (!described) return 0;
  if (UNLIKELY(*described != current_id)) {
    struct draft* draft = draft_of(owner);
    if (!draft) return 0;
    draft_file(draft, file);
    if (!send_draft(draft, current_id, 0)) return 0;
    *described = current_id;
  }
  *id = current_id;
  return 0;
}

/// Returns whether the path was sent.
CHECKED_ONCE int link_path(__u64 address, __u32 owner, __u32 index, __u64 id) {
  struct draft* draft = draft_of(owner);
  return draft && address && draft_path(draft, address) && send_draft(draft, id, index);
}

/// Differs from that of any other entry or exit near it on this CPU.
RULE __u64 paths_id(const struct thread* thread, __u32 owner) {
  return mix(mix(thread->call.entry_ns, thread->identity.id), owner) | 1;
}

CHECKED_ONCE int link_entry(const struct thread* thread, const struct call_shape* shape, const struct call_args* args,
                            struct call_links* links) {
  if (!thread || !shape || !args || !links) return 0;
  __u64 file = 0;
  if (shape->files[0]) {
    file = file_at((__u32)arg_at(args->values, shape->files[0]));
    link_file(file, DRAFT_AT_ENTRY, &links->files[0]);
  }
  if (shape->files[1])
    link_file(file_at((__u32)arg_at(args->values, shape->files[1])), DRAFT_AT_ENTRY, &links->files[1]);
  if (!shape->paths[0] && !(shape->flags & SHAPE_CHANGES_FILE)) return 0;

  struct call_note* note = own_note();
  if (!note) return 0;
  note->files[0] = file;
  links->paths = paths_id(thread, DRAFT_AT_ENTRY);
  for (int i = 0; i < 2; i++) {
    const __u64 address = shape->paths[i] ? arg_at(args->values, shape->paths[i]) : 0;
    const bool is_done = !address || link_path(address, DRAFT_AT_ENTRY, shape->paths[i] - 1U, links->paths);
    note->unread_paths[i] = is_done ? 0 : address;
  }
  return 0;
}

CHECKED_ONCE int link_exit(const struct thread* thread, const struct call_shape* shape, __s64 result,
                           struct call_links* links) {
  if (!thread || !shape || !links) return 0;
  if ((shape->flags & SHAPE_RETURNS_FILE) && result >= 0)
    link_file(file_at((__u32)result), DRAFT_AT_EXIT, &links->files[0]);
  if (!shape->paths[0] && !(shape->flags & SHAPE_CHANGES_FILE)) return 0;

  const struct call_note* note = own_note();
  if (!note) return 0;
  if (shape->flags & SHAPE_CHANGES_FILE) link_file(note->files[0], DRAFT_AT_EXIT, &links->files[0]);
  // By now the kernel has read the path itself, which brought its page in.
  const __u64 id = paths_id(thread, DRAFT_AT_EXIT);
  for (int i = 0; i < 2; i++) {
    const __u64 address = path_at_exit(note->unread_paths[i], shape->flags, result);
    if (address && link_path(address, DRAFT_AT_EXIT, shape->paths[i] - 1U, id)) links->paths = id;
  }
  return 0;
}

/// For a call that may turn out slow.
CHECKED_ONCE int note_entry(const struct call_shape* shape, const struct call_args* args) {
  struct call_note* note = own_note();
  if (!shape || !args || !note) return 0;
  __builtin_memcpy(note->args, args->values, sizeof(note->args));
  for (int i = 0; i < 2; i++) {
    note->files[i] = shape->files[i] ? file_at((__u32)arg_at(args->values, shape->files[i])) : 0;
    struct file* file = (struct file*)note->files[i];
    if (file) note->inodes[i] = (__u64)BPF_CORE_READ(file, f_inode);
  }
  if (!(shape->flags & SHAPE_CLOSES_FILE) || !note->files[0]) return 0;
  struct draft* draft = draft_of(DRAFT_AT_ENTRY);
  if (!draft) return 0;
  draft_file(draft, note->files[0]);
  bpf_probe_read_kernel(&note->closed, sizeof(note->closed) + CLOSED_TEXT_BYTES, draft);
  if (note->closed.length <= CLOSED_TEXT_BYTES) return 0;
  note->closed.length = CLOSED_TEXT_BYTES;
  note->closed.is_cut = true;
  return 0;
}

CHECKED_ONCE int send_slow_draft(struct draft* draft, __u64 id, __u32 index) {
  if (!draft) return 0;
  draft->record.header = (struct record_header){0, 0, (__u16)bpf_get_smp_processor_id(), RECORD_TEXT, 0};
  draft->record.id = id;
  draft->record.index = (__u8)index;
  __u64 length = draft->record.length;
  OPAQUE(length);
  if (length > MAX_TEXT_BYTES) return 0;
  if (bpf_ringbuf_output(&slow_ring, draft, sizeof(draft->record) + length, BPF_RB_NO_WAKEUP))
    count_loss(LOSS_RING_FULL);
  return 0;
}

/// Sends the texts of a slow call, under the time of its end, and gives its arguments. Returns whether it knows them.
CHECKED_ONCE int send_slow_texts(const struct call_shape* shape, __s64 result, __u64 end_ns, struct call_args* args) {
  const struct call_note* note = bpf_task_storage_get(&call_notes, bpf_get_current_task_btf(), 0, 0);
  struct draft* draft = draft_of(DRAFT_AT_EXIT);
  if (!shape || !args || !note || !draft) return 0;
  __builtin_memcpy(args->values, note->args, sizeof(note->args));
  for (int i = 0; i < 2; i++) {
    const __u64 address = shape->paths[i] ? path_at_exit(arg_at(note->args, shape->paths[i]), shape->flags, result) : 0;
    if (address && draft_path(draft, address)) send_slow_draft(draft, end_ns, shape->paths[i] - 1U);

    // If another thread closed the descriptor meanwhile, the file is freed only after this probe.
    struct file* file = (struct file*)note->files[i];
    if (!file) continue;
    if (shape->flags & SHAPE_CLOSES_FILE) {
      bpf_probe_read_kernel(draft, sizeof(note->closed) + CLOSED_TEXT_BYTES, &note->closed);
    } else {
      if ((__u64)BPF_CORE_READ(file, f_inode) != note->inodes[i]) continue;
      draft_file(draft, (__u64)file);
    }
    send_slow_draft(draft, end_ns, shape->files[i] - 1U);
  }
  const __u64 returned = (shape->flags & SHAPE_RETURNS_FILE) && result >= 0 ? file_at((__u32)result) : 0;
  if (!returned) return 1;
  draft_file(draft, returned);
  send_slow_draft(draft, end_ns, RESULT_INDEX);
  return 1;
}
