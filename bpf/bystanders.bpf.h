// What others do that can explain a stall later: stopping a process, loading a disk, addressing a datagram.
#pragma once

#include "bpf/accounts.bpf.h"

#define PAGE_BYTES 4096

SIZED_MAP(stop_notes, BPF_MAP_TYPE_LRU_HASH, __u32, struct stop_note, 0, ON_DEMAND);  // by tgid
HASH_MAP(disk_traffic, struct traffic_key, struct traffic, 0, ON_DEMAND);

RULE struct thread* running_thread(void) {
  struct task_struct* task = bpf_get_current_task_btf();
  return READ_ONCE(control.epoch) && task->pid ? bpf_task_storage_get(&threads, task, 0, 0) : 0;
}

SEC("tp_btf/signal_generate")
int on_signal(__u64* context) {
  enum { SIGSTOP = 19, SIGTTOU = 22 };
  const __u64 signal = (__u32)context[0];
  if (signal < SIGSTOP || signal > SIGTTOU) return 0;
  struct identity sender = {};
  read_identity(bpf_get_current_task(), &sender, false);
  const struct stop_note note = {sender.process, signal};
  const __u32 tgid = (__u32)((struct task_struct*)context[2])->tgid;
  bpf_map_update_elem(&stop_notes, &tgid, &note, BPF_ANY);
  return 0;
}

/// Kernel threads only write back what others have dirtied.
CHECKED_ONCE int count_traffic(struct thread* thread, __u64 device, __u64 bytes, __u64 requests) {
  if (!thread || !device || (thread->identity.process.standing.flags & STANDING_KERNEL_THREAD)) return 0;
  const struct traffic_key key = {BPF_CORE_READ((struct block_device*)device, bd_disk, part0, bd_dev),
                                  thread->identity.process.tgid};
  struct disk* disk = &thread->reasons.disk;
  if (disk->number != key.disk) read_disk((struct block_device*)device, disk);
  struct traffic* traffic = bpf_map_lookup_elem(&disk_traffic, &key);
  if (traffic) {
    __sync_fetch_and_add(&traffic->bytes, bytes);
    __sync_fetch_and_add(&traffic->requests, requests);
    return 0;
  }
  const struct traffic first = {bytes, requests, thread->identity.process, disk->name};
  bpf_map_update_elem(&disk_traffic, &key, &first, BPF_NOEXIST);
  return 0;
}

SEC("raw_tp/block_bio_queue")
int on_disk_request(__u64* context) {
  struct bio* request = (struct bio*)context[0];
  struct thread* thread = running_thread();
  if (!thread) return 0;
  thread->reasons.has_io = true;
  return count_traffic(thread, (__u64)BPF_CORE_READ(request, bi_bdev), BPF_CORE_READ(request, bi_iter.bi_size), 1);
}

/// A folio may be larger than a page, so this can only understate.
SEC("raw_tp/writeback_dirty_folio")
int on_dirty_page(__u64* context) {
  struct address_space* mapping = (struct address_space*)context[1];
  return count_traffic(running_thread(), (__u64)BPF_CORE_READ(mapping, host, i_sb, s_bdev), PAGE_BYTES, 0);
}

/// A socket that is not connected keeps no note of where it sent to, but each datagram is routed.
SEC("tp_btf/fib_table_lookup")
int on_route(__u64* context) {
  const struct flowi4* flow = (const struct flowi4*)context[1];
  if (flow->__fl_common.flowic_proto != IPPROTO_UDP || flow->__fl_common.flowic_iif != LOOPBACK_IFINDEX) return 0;
  struct thread* thread = running_thread();
  if (!thread || !flow->uli.ports.dport) return 0;
  thread->reasons.udp = (struct udp_target){flow->daddr, flow->uli.ports.dport};
  thread->reasons.asked_fd =
      (__u32)first_call_arg((const struct pt_regs*)bpf_task_pt_regs(bpf_get_current_task_btf())) + 1;
  return 0;
}

SEC("tp_btf/sched_process_exec")
int on_command(__u64* context) {
  struct task_struct* task = (struct task_struct*)context[0];
  struct thread* thread = READ_ONCE(control.epoch) ? thread_of(task) : 0;
  struct outlet outlet;
  if (!thread || !thread->identity.in_scope || !open_outlet(&outlet)) return 0;
  struct command_record* record = begin_event(&outlet, sizeof(*record), RECORD_COMMAND, thread, 0);
  if (!record) return 0;
  __u64 bytes = task->mm->arg_end - task->mm->arg_start;
  OPAQUE(bytes);
  if (bytes > COMMAND_BYTES) bytes = COMMAND_BYTES;
  record->bytes = bpf_probe_read_user(record->arguments, (__u32)bytes, (const void*)task->mm->arg_start) ? 0 : bytes;
  send_record(&outlet, record);
  return 0;
}
