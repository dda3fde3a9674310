// The uprobes. A site with fields has two programs: one that reads them and may sleep, and then one that does the rest.
// The kernel runs the newest first.
#pragma once

#include "bpf/function_calls.bpf.h"
#include "bpf/preemptible_calls.bpf.h"

/// Whether an address that calls return to has its probe.
SIZED_MAP(landings, BPF_MAP_TYPE_LRU_HASH, __u64, __u8, 0, ON_DEMAND);

#ifdef __TARGET_ARCH_arm64
enum { STACK_REGISTER = 31, GOROUTINE_REGISTER = 28, LINK_REGISTER = 30 };
#else
enum { STACK_REGISTER = 7, GOROUTINE_REGISTER = 14 };
#endif

/// Every uprobe's program must call this. From Linux 6.13 one may otherwise get a stack per CPU, which the next thread
/// overwrites while this one sleeps or is preempted, and that crashes the kernel. A tail call rules such a stack out,
/// even if the verifier finds it dead.
RULE void keep_to_threads_stack(struct pt_regs* regs) {
  if (function_settings.never) bpf_tail_call(regs, 0, 0);
}

/// While a thread is preempted inside this helper, the kernel gives no new task on that CPU any storage. From
/// Linux 6.10 a program can shield it.
RULE void* own_storage(void* map, __u64 flags, bool shields) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (shields) bpf_preempt_disable();
  void* storage = bpf_task_storage_get(map, task, 0, flags);
  if (shields) bpf_preempt_enable();
  return storage;
}

RULE __u64 user_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (const void*)address);
  return word;
}

/// In the order of DWARF's numbers.
RULE void copy_registers(const struct pt_regs* regs, __u64* copy) {
#ifdef __TARGET_ARCH_arm64
  bpf_probe_read_kernel(copy, SITE_REGISTERS * sizeof(*copy), regs);
#else
  copy[0] = regs->ax;
  copy[1] = regs->dx;
  copy[2] = regs->cx;
  copy[3] = regs->bx;
  copy[4] = regs->si;
  copy[5] = regs->di;
  copy[6] = regs->bp;
  copy[7] = regs->sp;
  copy[8] = regs->r8;
  copy[9] = regs->r9;
  copy[10] = regs->r10;
  copy[11] = regs->r11;
  copy[12] = regs->r12;
  copy[13] = regs->r13;
  copy[14] = regs->r14;
  copy[15] = regs->r15;
#endif
}

RULE bool is_still_at(const struct pt_regs* regs, const struct site* site) {
  return user_pc(regs) % SITE_PAGE_BYTES == site->page_offset;
}

/// A thread's pairs of USDT probes have keys in a row, from the outermost. One is inside another if it begins deeper in
/// the stack, and an end belongs to the pair that began at its own depth, or else to the innermost.
CHECKED_ONCE int find_pair(struct call_draft* draft, bool is_end) {
  if (!draft) return 0;
  const __u64 depth = draft->call.pair_depth = draft->machine.registers[STACK_REGISTER];
  for (int level = 0; level < MAX_NESTED_PAIRS; level++) {
    const __u64 key = draft->key;  // Linux 6.1 takes none from an argument's memory
    const struct open_call* pair = bpf_map_lookup_elem(&open_calls, &key);
    if (!pair) {
      draft->key -= is_end;
      return 0;
    }
    if (is_end ? pair->pair_depth == depth : pair->pair_depth <= depth) return 0;
    draft->key++;
  }
  return 0;
}

/// Those inside the draft's pair, as that ends or begins anew.
CHECKED_ONCE int abandon_inner_pairs(struct thread* thread, const struct call_draft* draft, __u32 epoch) {
  if (!thread || !draft || !epoch) return 0;
  __u64 key = draft->key;
  for (int level = 0; level < MAX_NESTED_PAIRS; level++) {
    key++;
    struct open_call* pair = bpf_map_lookup_elem(&open_calls, &key);
    if (!pair) break;
    close_call(thread, pair, &key, OUTCOME_NEVER_RETURNED, epoch);
  }
  return 0;
}

/// Fills in the draft's registers and key, and what its call has of the frame. Returns the frame's address.
RULE __u64 find_frame(const struct pt_regs* regs, const struct site* site, struct call_draft* draft) {
  __u64* registers = draft->machine.registers;
  struct open_call* call = &draft->call;
  copy_registers(regs, registers);
  // Another waitscope has carried out the return.
  if ((site->flags & SITE_ON_RET) && UNLIKELY(!is_still_at(regs, site))) registers[STACK_REGISTER] -= sizeof(__u64);
  const __u64 address = registers[site->frame_register % SITE_REGISTERS] + (__u64)(__s64)site->frame_offset;
  const __u64 tids = bpf_get_current_pid_tgid();
  __u64 owner = tids >> 32;
  call->frame = address;
  call->record.strand = call->stack[0] = call->stack[1] = 0;
  call->turn = 0;
  if (site->flags & SITE_BY_THREAD) {
    owner = tids;
    call->frame = 0;
  } else if (site->flags & SITE_IN_GO) {
    const __u64 goroutine = registers[GOROUTINE_REGISTER];
    bpf_probe_read_user(call->stack, sizeof(call->stack), (const void*)goroutine);
    if (site->turn_offset) bpf_probe_read_user(&call->turn, 1, (const void*)(goroutine + site->turn_offset));
    owner = mix(owner, goroutine);
    call->record.strand = goroutine;
    call->frame = call->stack[1] - address;
  }
  draft->key = open_call_key(site, owner, call->frame);
  if ((site->flags & SITE_BY_THREAD) && site->role != SITE_MARK) find_pair(draft, site->role == SITE_EXIT);
  return address;
}

RULE int read_site(struct pt_regs* regs, bool may_sleep, bool shields) {
  keep_to_threads_stack(regs);
  const __u32 number = (__u32)bpf_get_attach_cookie(regs);
  const struct site* site = bpf_map_lookup_elem(&sites, &number);
  const struct thread* thread = own_storage(&threads, 0, shields);
  // Where its name or cgroup decides, only the other program can tell whether a thread has come into the scope.
  const bool is_outside = thread && thread->described && !thread->identity.calls_in_scope && !settings.by_cgroups &&
                          !settings.comm_count && !settings.by_tids;
  if (!site || is_outside || !READ_ONCE(control.epoch)) return 0;
  struct call_draft* draft = own_storage(&call_drafts, 0, shields);
  if (!draft) return 0;
  find_frame(regs, site, draft);
  struct field_machine* machine = &draft->machine;
  struct call_fields* fields = &draft->call.record.fields;
  machine->site_address = user_pc(regs);
  if (site->role == SITE_EXIT) {
    // An entry of a hash map may be freed while we sleep, so the work is done on a copy.
    const struct open_call* call = bpf_map_lookup_elem(&open_calls, &draft->key);
    if (!call || call->record.fields.is_dropped) return 0;
    bpf_probe_read_kernel(fields, sizeof(*fields), &call->record.fields);
    machine->old_stack[0] = call->stack[0];
    machine->old_stack[1] = call->stack[1];
    machine->moved_by = draft->call.stack[1] - call->stack[1];
  } else {
    clear_fields(fields);
  }
  read_fields(machine, fields, site->first_step, may_sleep);
  draft->read_for = draft->key + number;
  count_hits(site, 0, SITE_PROGRAM_NS + machine->faults * (__u64)function_control.trap_ns);
  return 0;
}

SEC("uprobe.s")
int read_shielded_site(struct pt_regs* regs) { return read_site(regs, true, true); }

SEC("uprobe.s")
int read_site_patiently(struct pt_regs* regs) { return read_site(regs, true, false); }

/// For kernels before 6.0.
SEC("uprobe")
int read_site_at_once(struct pt_regs* regs) { return read_site(regs, false, false); }

/// Returns whether the call will be seen as it returns. If not, the loader has been asked to see to that.
CHECKED_ONCE int has_landing(const struct thread* thread, const struct site* site, __u64 address, __u64 entry) {
  if (!thread || !site) return 0;
  const __s64 distance = (__s64)(address - entry);
  __u64 key = planned_landing_key(site->function, (__s32)distance);
  if (distance == (__s32)distance && bpf_map_lookup_elem(&landings, &key)) return 1;
  key = open_call_key(site, thread->identity.process.tgid, address);
  const __u8* is_probed = bpf_map_lookup_elem(&landings, &key);
  if (LIKELY(is_probed)) return *is_probed;
  struct landing_record request = {.key = key, .address = address, .pid = thread->identity.pid};
  request.function = site->function;
  const __u8 not_yet = 0;
  struct outlet outlet;
  if (!open_outlet(&outlet) || bpf_map_update_elem(&landings, &key, &not_yet, BPF_NOEXIST)) return 0;
  if (!send_copy(&outlet, &request.header, RECORD_LANDING, sizeof(request), sizeof(request), COPY_URGENT)) {
    bpf_map_delete_elem(&landings, &key);
  }
  return 0;
}

RULE void enter_site(struct thread* thread, const struct site* site, struct call_draft* draft, __u64 frame_address,
                     __u64 pc, __u32 epoch) {
  struct open_call* call = &draft->call;
#ifdef __TARGET_ARCH_arm64
  (void)frame_address;
  const __u64 return_address = draft->machine.registers[LINK_REGISTER];
  call->link = site->copy ? 0 : (__u32)return_address;
#else
  const __u64 return_address = call->frame ? user_word(frame_address - sizeof(__u64)) : 0;
  call->return_address = return_address;
#endif
  call->may_end_unseen = (site->flags & SITE_NEEDS_LANDING) && !has_landing(thread, site, return_address, pc);
  struct task_struct* task = bpf_get_current_task_btf();
  call->switches = task_switches(task);
  call->thread_pointer = thread_pointer(task);
  begin_function_call(thread, draft, site, epoch);
}

/// After an exception, the frame has had another call, if only the handler's to the runtime. Another tracer's return
/// probe puts the start of a page for the return address.
RULE bool has_own_return_address(const struct open_call* call, const struct call_draft* draft, __u64 frame_address) {
#ifdef __TARGET_ARCH_arm64
  (void)frame_address;
  const __u64 own = call->link;
  const __u64 found = (__u32)draft->machine.registers[LINK_REGISTER];
#else
  (void)draft;
  const __u64 own = call->return_address;
  const __u64 found = user_word(frame_address - sizeof(__u64));
#endif
  return call->record.strand || found == own || found % SITE_PAGE_BYTES == 0 || own % SITE_PAGE_BYTES == 0;
}

RULE void follow_site(const struct pt_regs* regs, const struct site* site, __u32 number, bool shields) {
  const __u32 epoch = READ_ONCE(control.epoch);
  if (!epoch && site->role != SITE_EXIT) return;
  struct thread* thread = own_storage(&threads, BPF_LOCAL_STORAGE_GET_F_CREATE, shields);
  if (!thread) return count_loss(LOSS_NO_TASK_STORAGE);
  refresh(bpf_get_current_task_btf(), thread);
  // A call may end in another thread than it began in.
  if (site->role != SITE_EXIT && !thread->identity.calls_in_scope) return;
  struct call_draft* draft = own_storage(&call_drafts, BPF_LOCAL_STORAGE_GET_F_CREATE, shields);
  if (!draft) return count_loss(LOSS_NO_TASK_STORAGE);
  const __u64 frame_address = find_frame(regs, site, draft);
  const bool was_read = site->first_step && draft->read_for == draft->key + number;
  draft->read_for = 0;
  if (site->role != SITE_EXIT) {
    if (site->role == SITE_ENTRY && (site->flags & SITE_BY_THREAD)) abandon_inner_pairs(thread, draft, epoch);
    if (!site->first_step) clear_fields(&draft->call.record.fields);
    if (!site->first_step || LIKELY(was_read))
      return enter_site(thread, site, draft, frame_address, user_pc(regs), epoch);
    if (!READ_ONCE(function_control.is_attaching)) count_loss(LOSS_PROBE_SKIPPED);
    return;
  }
  struct open_call* call = bpf_map_lookup_elem(&open_calls, &draft->key);
  if (!call || ((site->flags & SITE_MAY_JOIN) && !has_own_return_address(call, draft, frame_address))) return;
  if (site->flags & SITE_BY_THREAD) abandon_inner_pairs(thread, draft, epoch);
  struct call_fields* fields = &call->record.fields;
  if (was_read) bpf_probe_read_kernel(fields, sizeof(*fields), &draft->call.record.fields);
  const bool kept_thread = !call->record.strand || (site->turn_offset && call->turn == draft->call.turn);
  end_function_call(thread, call, &draft->key, kept_thread, epoch);
}

/// The kernel does not emulate `ret`, and stepping over it takes ten times as long as all else in a virtual machine.
/// From Linux 6.18 it leaves an instruction out if a probe has moved the program counter. Returns whether this one has.
RULE bool finish_return(struct pt_regs* regs, const struct site* site) {
#ifdef __TARGET_ARCH_arm64
  (void)regs;
  (void)site;
  return false;
#else
  if (!function_settings.may_set_registers || !READ_ONCE(function_control.finishes_returns) ||
      !(site->flags & SITE_ON_RET) || !site->runs_last || !is_still_at(regs, site) || (regs->flags & X86_TRAP_FLAG)) {
    return false;
  }
  struct task_struct* task = bpf_get_current_task_btf();
  if (bpf_core_field_exists(task->thread.features) && (task->thread.features & X86_SHADOW_STACK)) return false;
  __u64 top[2];
  if (bpf_probe_read_user(top, sizeof(top), (const void*)(regs->sp - sizeof(__u64)))) return false;
  // If another probe has carried it out, what it popped is where we are.
  if (top[0] == regs->ip || top[1] == regs->ip) return false;
  regs->ip = top[1];
  regs->sp += sizeof(__u64);
  return true;
#endif
}

RULE int hit_site(struct pt_regs* regs, bool shields) {
  keep_to_threads_stack(regs);
  const __u32 number = (__u32)bpf_get_attach_cookie(regs);
  const struct site* site = bpf_map_lookup_elem(&sites, &number);
  if (!site) return 0;
  follow_site(regs, site, number, shields);
  const bool is_finished = finish_return(regs, site);
  const __u64 step_ns = !is_finished && (site->flags & SITE_IS_STEPPED) ? function_control.step_ns : 0;
  count_hits(site, site->runs_last, SITE_PROGRAM_NS + (site->runs_last ? function_control.trap_ns + step_ns : 0));
  return 0;
}

SEC("uprobe")
int on_shielded_site(struct pt_regs* regs) { return hit_site(regs, true); }

SEC("uprobe")
int on_site(struct pt_regs* regs) { return hit_site(regs, false); }
