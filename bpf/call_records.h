// The records of calls, and those that give their paths and descriptors their text.
#pragma once

#include "bpf/records.h"

#define MAX_TEXT_BYTES 4096  // PATH_MAX
#define MAX_NAME_BYTES 256
#define MAX_SHAPED_CALLS 512
#define DESCRIBED_FILES 8192
#define RESULT_INDEX 6

RECORD_KIND(RECORD_CALL_ENTER, 7);
struct call_enter_record {
  struct record_header header;
  __s32 number;
  __u32 abi;
  __u64 args[6];
};
static_assert(sizeof(struct call_enter_record) == 72, "");

RECORD_KIND(RECORD_CALL_EXIT, 8);
struct call_exit_record {
  struct record_header header;
  __s32 number;
  __u32 abi;
  __s64 result;
};
static_assert(sizeof(struct call_exit_record) == 32, "");

enum shape_flag {
  SHAPE_RETURNS_FILE = 1,
  SHAPE_CHANGES_FILE = 2,  // gives its socket an address, so the exit describes it again
  SHAPE_CLOSES_FILE = 4,
  SHAPE_EXECUTES = 8,
};

/// Which arguments of a call have text. Each entry is an argument's index plus one, or 0.
struct call_shape {
  __u8 files[2];
  __u8 paths[2];
  __u8 flags;
  __u8 padding[3];
} __attribute__((aligned(8)));

/// One draft for each probe. No syscall probe is preempted, and no interrupt uses a draft, so nothing else can reach
/// one that is in use.
enum draft_owner { DRAFT_AT_ENTRY, DRAFT_AT_EXIT, DRAFT_OWNERS };

enum text_form {
  TEXT_PATH,    // an argument's string
  TEXT_FILE,    // the names from the file up to the root, each ending in a zero
  TEXT_PSEUDO,  // the name of a file that is in no folder
  TEXT_SOCKET,  // the protocol's name, a zero, and a Unix socket's address
};

struct socket_ends {
  __u8 local[16];
  __u8 remote[16];
  __u64 peer_inode;
  __u16 family;
  __u16 local_port;
  __u16 remote_port;  // big-endian
  __u16 padding;
};

RECORD_KIND(RECORD_TEXT, 10);
/// `length` bytes follow it. In the ring of slow spans its time is 0, which sets it apart from them.
struct text_record {
  struct record_header header;
  __u64 id;  // a file's; for a path, that of the call that follows
  __u64 inode;
  __u32 magic;  // of the file system
  __u16 length;
  __u8 form;
  __u8 index;  // of the argument
  bool is_cut;
  bool is_deleted;
  __u8 padding[6];
  struct socket_ends ends;
};
static_assert(sizeof(struct text_record) == 96, "");

/// What a call's record is followed by if its shape has paths or descriptors. An id of 0 stands for none.
struct call_links {
  __u64 files[2];  // at an exit, just the first: the file that was returned or changed
  __u64 paths;
};

struct linked_enter_record {
  struct call_enter_record call;
  struct call_links links;
};

struct linked_exit_record {
  struct call_exit_record call;
  struct call_links links;
};

/// The probes and the loader keep a file's id in the same slot of their tables.
RULE __u32 slot_of_file(__u64 id) { return id % DESCRIBED_FILES; }
