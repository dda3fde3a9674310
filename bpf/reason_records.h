// What the probes and their loader tell each other of the reasons for threads' time.
//
// A thread adds its short spans up by reason. A long one is sent in a record, with the sums of those before it.
#pragma once

#include "bpf/call_records.h"
#include "bpf/rules/reasons.h"

#define SLEEP_SITES 32768
#define QUEUED_WAKERS 1024
#define VISIT_TEXT_BYTES 512
#define COMMAND_BYTES 256

/// What a thread that sleeps in a call can be waiting for.
enum call_habit {
  CALL_OTHER,
  CALL_IDLES,
  CALL_SLEEPS,
  CALL_WAITS_FOR_CHILD,
  CALL_FUTEX,
  CALL_SEMAPHORE,
  CALL_POLLS,
  CALL_AWAITS_IO,
  CALL_SYNCS_ALL,
  CALL_EPOLL,  // from here on, the first argument is a descriptor
  CALL_LOCKS_FILE,
  CALL_SYNCS,
  CALL_CONNECTS,
  CALL_READS,
  CALL_WRITES,
};

/// Read-only, as `settings` is.
struct reason_settings {
  __u64 jiffy_ns;
  __u64 unasked_jiffies;  // an idle sleep that ends before this many have begun is too short to be told
  __u64 sample_period_ns;
  __u64 long_ns;  // in an endless run, which tells sparingly: the shortest stall that is always told. Otherwise 0
  __u64 record_every_ns;       // there, on each CPU, for the short stalls
  __u64 untold_running_ns;     // there, the most for one thread
  __u64 hooks_queued_wakeups;  // in place of `sched_waking`
  __u8 habits[ABI_COUNT][MAX_SHAPED_CALLS];
};

enum sleep_kind {
  SLEEP_PLAIN,
  SLEEP_FAULT,
  SLEEP_FUTEX,
  SLEEP_MUTEX,        // by the value that it waits on
  SLEEP_OWNED_MUTEX,  // and by an owner beside that
  SLEEP_PI_MUTEX,
  SLEEP_FILE_LOCK,
  SLEEP_SEMAPHORE,
  SLEEP_REPLY,
  SLEEP_MAYBE_REPLY,
  SLEEP_AFTER_REQUEST,  // on a Unix socket, which cannot tell whether the reply has come and gone
  SLEEP_CONNECTION,
  SLEEP_SIGNAL_STOP,
  SLEEP_TRACED,
  SLEEP_FROZEN,
};

/// What the kernel's own state says of a sleep.
struct look {
  __u64 file;  // the address of the one that it waits on, and of its inode
  __u64 inode;
  __u64 futex;
  __u64 object;     // stands for that futex among all who wait on it
  __u64 asked_ns;   // when it last sent to the peer; 0 if unknown
  __s16 call;       // negative for none
  bool hears_unix;  // a Unix socket may be among its descriptors
  bool is_partial;  // it has more descriptors than were looked at
  __u8 abi;
  __u8 reason;
  __u8 kind;
  bool may_ask;  // another thread could make it a wait for a reply
};

/// As identities have them; zeros for nobody.
struct who {
  __s32 tid;
  __s32 pid;
};

struct waker {
  struct who who;
  __u64 on_cpu_since_ns;
  // In a softirq, the running task is the waker only if it is in a call on the socket's other end.
  __u16 local_port;
  __u16 remote_port;  // big-endian
  bool in_softirq;
  bool wrote;
  __u8 padding[2];
};

#define KNOWN_CLIENTS 16
/// The descriptors of client sockets that looks have met in a thread's epoll sets, by their remainder.
struct clients {
  __u32 fds[KNOWN_CLIENTS];
};

struct disk {
  __u64 number;
  union comm name;
};

struct udp_target {
  __u32 address;
  __u32 port;  // both big-endian
};

/// Each sum has a count above its time.
#define BRIEF_NS_BITS 44
#define BRIEF_NS_MASK ((1ULL << BRIEF_NS_BITS) - 1)
#define BRIEF_SLOTS 32
enum brief_slot { BRIEF_UNKNOWN = CAUSE_COUNT, BRIEF_STEAL, BRIEF_RUNNING, FIRST_SLEEP_SLOT };  // after the causes

/// The commonest come first. Unexplained sleeps have the place that `steal` would.
RULE __u64 sleep_slot(__u64 reason, __u64 state) {
  return FIRST_SLEEP_SLOT + 2 * (REASON_NO_WORK - (reason < REASON_LOCK ? REASON_STEAL : reason)) +
         (state == STATE_BLOCKED);
}
static_assert(FIRST_SLEEP_SLOT + 2 * (REASON_COUNT - REASON_STEAL) <= BRIEF_SLOTS, "");

struct briefs {
  __u64 since_ns;
  __u64 sums[BRIEF_SLOTS];
};

/// Kept with each thread. What every switch needs comes first.
struct reason_notes {
  __u64 site;  // the key of the one where it last slept
  __u64 next_look_ns;
  __u32 jiffies;  // this and the next four are of its last sleep
  __u8 reason;
  bool is_seen;  // its start was
  bool has_look;
  bool hears_unix;  // as its look says
  __u32 follow_generation;
  __u32 asked_fd;  // plus one: its writing there has woken somebody, and nobody's writing has woken it since
  bool is_followed;
  bool tells_next;
  bool is_newborn : 1;
  bool is_new_here : 1;  // in its first sleep at a site. A server that has just accepted is awake, so no request wakes
                         // it
  __u8 padding : 6;
  bool has_io;  // it has sent a request to a disk since it last slept
  bool sleeps_with_io;
  bool may_be_stall;  // its sleep may be a request's, or the loader has yet to say what its frames tell
  bool has_waker;
  bool was_stalled;  // at the last visit that looked at it
  struct briefs briefs;
  struct waker waker;
  __u64 stack;
  __u32 visited;        // stands for the sleep that visits need not look at again
  __u32 told_switches;  // its count, plus one, when a visit last told its sums
  struct look look;
  struct clients clients;
  struct disk disk;
  struct udp_target udp;
};

enum account_flag {
  ACCOUNT_OPEN = 1,  // its last span goes on
  ACCOUNT_INHERITED = 2,
  ACCOUNT_BIRTH = 4,
  ACCOUNT_EXIT = 8,
  ACCOUNT_FOLLOWED = 16,
  ACCOUNT_HAS_LOOK = 32,
  ACCOUNT_CUT = 64,       // the end of its sleep was too long ago for a look
  ACCOUNT_SETTLED = 128,  // visits for stalls will pass over this sleep
};

/// Who may be behind a sleep or a spin that has not ended.
struct suspects {
  struct who mmap_lock;
  struct who inode_lock;
  struct who kin;  // its youngest child, or its tracer
};

RECORD_KIND(RECORD_ACCOUNT, 12);
/// A thread's short spans up to `start_ns`, then a sleep, then a wait or a run. The file of the look follows, as a
/// text_record, if it has one.
struct account_record {
  struct record_header header;
  struct identity identity;
  struct briefs briefs;
  __u64 start_ns;
  struct span sleep;
  struct span last;
  __u64 stolen_ns;  // of a run
  __u64 stack;
  __u64 thread_pointer;
  __u64 network;    // stands for a socket's namespace
  __s32 inner_tid;  // as it knows itself
  __u8 cause;       // of a wait
  __u8 flags;
  __u8 counted_reason;
  bool is_in_call;  // of a probed function
  struct look look;
  struct waker waker;
  struct suspects suspects;
  struct disk disk;
  struct udp_target udp;
  struct holder culprit;
  struct limit limit;
};

struct visited_account {
  struct account_record account;
  struct text_record file;
  char text[VISIT_TEXT_BYTES];
};

RECORD_KIND(RECORD_SAMPLE, 13);
/// The file whose inode lock another thread holds may follow.
struct sample_record {
  struct record_header header;  // its task is 0 unless it is followed
  __u64 stack;
  struct suspects suspects;
  union comm interrupt;  // the name of the one that this sample stands for, if any
  struct who who;
  __s32 parent_pid;
  __u32 padding;
};

RECORD_KIND(RECORD_COMMAND, 14);
struct command_record {
  struct record_header header;
  __u64 bytes;
  char arguments[COMMAND_BYTES];
};

/// A socket, or the end of a pipe that is read.
struct open_end {
  struct socket_ends ends;
  __u64 inode;
  __u64 network;
  __s32 pid;
  __u16 protocol;
  __u16 listens;
};

struct stop_note {
  struct holder sender;
  __u64 signal;
};

struct traffic_key {
  __u32 disk;
  __u32 tgid;
};

struct traffic {
  __u64 bytes;
  __u64 requests;
  struct holder process;
  union comm disk_name;
};
