// The probes of the kernel's functions. The loader puts a copy of each on every function, as fentry and fexit programs.
#pragma once

#include "bpf/function_calls.bpf.h"

#define MAX_ARGUMENT_WORDS 12

/// Each CPU has a few, for probes that interrupt or preempt each other. Task storage would have to be allocated, which
/// the probed function may be in the middle of.
struct kernel_draft {
  __u64 is_busy;
  struct call_draft draft;
};
ARRAY_MAP(kernel_drafts, struct kernel_draft, 0, ON_DEMAND);

/// Stands for the idle tasks, which host interrupts.
ARRAY_MAP(idle_threads, struct thread, 0, ON_DEMAND);

RULE struct thread* kernel_caller(struct task_struct* task) {
  if (task->pid) {
    struct thread* thread = bpf_task_storage_get(&threads, task, 0, 0);
    if (UNLIKELY(!thread)) count_loss(LOSS_NO_TASK_STORAGE);
    if (thread) refresh(task, thread);
    return thread;
  }
  const __u32 first = 0;
  struct thread* idle = bpf_map_lookup_elem(&idle_threads, &first);
  if (idle && UNLIKELY(!idle->announced)) {
    idle->identity.comm = idle->identity.process.comm = (union comm){.text = "swapper"};
    idle->identity.in_scope = idle->identity.calls_in_scope = function_settings.idle_in_scope;
    idle->announced = true;
  }
  return idle;
}

RULE void follow_kernel_site(__u64* context, const struct site* site, struct thread* thread, struct call_draft* draft,
                             bool is_exit) {
  const __u32 epoch = READ_ONCE(control.epoch);
  if (!epoch && !is_exit) return;
  // The context lies in a frame that the trampoline keeps for the length of the call.
  draft->key = open_call_key(site, thread->identity.id, address_of(context));
  struct field_machine* machine = &draft->machine;
  machine->in_kernel = true;
  if (is_exit) {
    struct open_call* call = bpf_map_lookup_elem(&open_calls, &draft->key);
    if (!call) return;
    bpf_get_func_ret(context, &machine->registers[KERNEL_RESULT]);
    if (site->first_step && !call->record.fields.is_dropped) {
      read_fields(machine, &call->record.fields, site->first_step, false);
    }
    return end_function_call(thread, call, &draft->key, true, epoch);
  }
  clear_fields(&draft->call.record.fields);
  if (site->first_step) {
    for (__u32 word = 0; word < MAX_ARGUMENT_WORDS; word++) bpf_get_func_arg(context, word, &machine->registers[word]);
    read_fields(machine, &draft->call.record.fields, site->first_step, false);
  }
  // The kernel skips a program while it is under way on that CPU.
  draft->call.may_end_unseen = true;
  draft->call.switches = task_switches(bpf_get_current_task_btf());
  begin_function_call(thread, draft, site, epoch);
}

/// Returns its index, or -1.
CHECKED_ONCE int take_kernel_draft(void) {
  for (__u32 depth = 0; depth < KERNEL_DRAFTS_PER_CPU; depth++) {
    const __u32 index = bpf_get_smp_processor_id() * KERNEL_DRAFTS_PER_CPU + depth;
    struct kernel_draft* draft = bpf_map_lookup_elem(&kernel_drafts, &index);
    if (draft && !__sync_lock_test_and_set(&draft->is_busy, 1)) return (int)index;
  }
  count_loss(LOSS_PROBE_SKIPPED);
  return -1;
}

RULE int on_kernel_site(__u64* context, bool is_exit) {
  const __u32 number = (__u32)bpf_get_attach_cookie(context);
  const struct site* site = bpf_map_lookup_elem(&sites, &number);
  struct thread* thread = site ? kernel_caller(bpf_get_current_task_btf()) : 0;
  if (!site || !thread) return 0;
  count_hits(site, 1, SITE_PROGRAM_NS);
  if (!thread->identity.calls_in_scope && !(is_exit && thread->functions.open)) return 0;
  const __u32 index = (__u32)take_kernel_draft();
  struct kernel_draft* own = bpf_map_lookup_elem(&kernel_drafts, &index);
  if (!own) return 0;
  follow_kernel_site(context, site, thread, &own->draft, is_exit);
  __sync_lock_test_and_set(&own->is_busy, 0);
  return 0;
}

SEC("function_entry")
int on_kernel_entry(__u64* context) { return on_kernel_site(context, false); }

SEC("function_exit")
int on_kernel_exit(__u64* context) { return on_kernel_site(context, true); }
