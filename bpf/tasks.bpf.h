// The birth of a task.
#pragma once

#include "bpf/call_drafts.bpf.h"
#include "bpf/identity.bpf.h"

RULE bool follows_descent(void) { return settings.command_pid || settings.with_children; }

/// The parent is the running task. A child that is orphaned later keeps what it is given here.
RULE int beget(struct task_struct* task) {
  struct thread* child = storage_of(task);
  provide_call_draft(task);
  if (!child || !follows_descent()) return 0;
  const struct thread* parent = thread_of(bpf_get_current_task_btf());
  if (!parent || !parent->in_family || child->in_family) return 0;
  child->in_family = true;
  child->described = false;
  return 0;
}

/// Creates the child's storage here, since allocating under a run queue's lock can fail.
SEC("tp_btf/task_newtask")
int on_new_task(__u64* context) { return beget((struct task_struct*)context[0]); }
