// Just the kernel fields that the probes read. Their order here means nothing: libbpf finds each by name in the
// running kernel's BTF. A suffix such as `___old` marks another release's form of the same type.
#pragma once

#include "vmlinux/files.h"
#include "vmlinux/types.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_REPORTED 0x4f  // sleeping, uninterruptible, stopped, traced, parked
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000
#define EXIT_ZOMBIE 0x20
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define MAX_RT_PRIO 100
#define SCHED_IDLE 5
#define MAX_PID_NS_LEVEL 32
#define RUNTIME_INF (~0ULL)
#define X86_TS_COMPAT 0x2
#define X86_TRAP_FLAG 0x100
#define X86_SHADOW_STACK 0x1
#define X86_USER32_CS 0x23
#define ARM64_PSR_MODE32 0x10
#define ARM64_TIF_32BIT (1UL << 22)

enum cgroup_subsys_id { cpu_cgrp_id };

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
  struct list_head *next, *prev;
};

struct kernfs_node {
  const char* name;
  __u64 id;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
  int nr_populated_csets;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  int level;
  int nr_populated_csets;
  struct cgroup_subsys_state* subsys[1];
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
  struct cgroup* dfl_cgrp;
};

struct cgroup_namespace {
  struct css_set* root_cset;
};

struct nsproxy {
  struct cgroup_namespace* cgroup_ns;
};

struct hrtimer {
  __s64 _softexpires;
};

struct cfs_bandwidth {
  struct hrtimer period_timer;
  __s64 period;
  __u64 quota;
  __u64 throttled_time;
};

struct autogroup {
  unsigned long id;
};

typedef struct {
  __s64 counter;
} atomic64_t;

struct task_group {
  struct cgroup_subsys_state css;
  void* cfs_rq;
  struct task_group* parent;
  struct list_head siblings, children;
  atomic64_t load_avg;
  struct autogroup* autogroup;
  struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
  __u64 nr_switches;
  struct task_struct* curr;
  __u64 clock;
  __u64 clock_pelt;
  unsigned long lost_idle_time;
  __u64 prev_steal_time_rq;
};

struct cfs_rq {
  struct rq* rq;
  struct task_group* tg;
  int throttle_count;
  __u64 throttled_clock_pelt;
  __u64 throttled_clock_pelt_time;
  __u64 throttled_clock_self;
  __u64 throttled_clock_self_time;
};

struct sched_entity {
  __u64 sum_exec_runtime, prev_sum_exec_runtime;
  struct cfs_rq* cfs_rq;
};

struct sched_dl_entity {
  __u64 dl_runtime;
  __u64 dl_period;
  unsigned int dl_throttled : 1;
};

struct ns_common {
  unsigned int inum;
};

struct hlist_node {
  struct hlist_node* next;
};

struct hlist_head {
  struct hlist_node* first;
};

struct xa_node {
  unsigned char shift;
  void* slots[1];
};

struct xarray {
  void* xa_head;
};

struct idr {
  struct xarray idr_rt;
};

struct bpf_local_storage_data {
  void* smap;
  __u8 data[1];
};

struct bpf_local_storage_elem {
  struct hlist_node snode;
  struct bpf_local_storage_data sdata;
};

struct bpf_local_storage {
  struct hlist_head list;
};

struct pid_namespace {
  struct idr idr;
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct hlist_head tasks[1];
  struct upid numbers[1];
};

struct thread_info {
  unsigned long flags;
  __u32 status;
  __u32 cpu;
  __u64 preempt_count;
};

struct thread_struct {
#ifdef __TARGET_ARCH_arm64
  struct {
    unsigned long tp_value;
  } uw;
#else
  unsigned long fsbase;
  unsigned long features;
#endif
};

struct sigpending {
  struct {
    unsigned long sig[1];
  } signal;
};

struct __call_single_node {
  unsigned int u_flags;
};

struct task_struct {
  struct __call_single_node wake_entry;
  struct thread_info thread_info;
  unsigned int __state;
  unsigned int flags;
  unsigned int on_cpu;  // this and the next are single bytes in Linux 7.3; libbpf resizes only unsigned loads
  unsigned int on_rq;
  int prio;
  unsigned int policy;
  int normal_prio;
  struct sched_entity se;
  struct sched_dl_entity dl;
  struct task_group* sched_task_group;
  struct nsproxy* nsproxy;
  int exit_state;
  int pid;
  int tgid;
  unsigned int ptrace;
  unsigned int in_iowait : 1;
  unsigned long jobctl;
  struct task_struct* real_parent;
  struct task_struct* parent;
  struct list_head children, sibling;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  unsigned long nvcsw;
  unsigned long nivcsw;
  char comm[16];
  struct css_set* cgroups;
  struct files_struct* files;
  struct fs_struct* fs;
  struct mm_struct* mm;
  struct sigpending pending;
  __u64 start_time;
  __u64 self_exec_id;
  __u64 parent_exec_id;
  struct hlist_node pid_links[1];
  struct bpf_local_storage* bpf_storage;
  struct thread_struct thread;
};

struct task_struct___old {
  unsigned int cpu;
};

struct pt_regs {
#ifdef __TARGET_ARCH_arm64
  __u64 regs[31];
  __u64 sp, pc, orig_x0;
  __s32 syscallno;
#else
  unsigned long bx, cx, dx, si, di, bp, r8, r9, r10, r11, r12, r13, r14, r15, ax, orig_ax, ip, flags, sp;
#endif
};

struct bpf_mem_alloc {
  void* cache;
};

struct bpf_prog_stats {
  struct {
    __u64 v;
  } misses;
};

struct bpf_prog {
  struct bpf_prog_stats* stats;
};

struct bpf_array {
  void* pptrs[1];
};

struct seq_file;

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

#pragma clang attribute pop
#pragma clang diagnostic pop

typedef void (*btf_trace_sched_switch___with_state)(void*, bool, struct task_struct*, struct task_struct*, unsigned);
