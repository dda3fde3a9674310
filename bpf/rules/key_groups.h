// A coarse set of rows' keys, by which the probes tell whose rows are partial.
#pragma once

#include "bpf/rules/types.h"

#define KEY_GROUPS (1U << 17)

struct key_groups {
  __u64 words[KEY_GROUPS / 64];
};

/// `id` is a key's tid, or else its pid, or else 0.
RULE __u32 key_group(__s32 id) { return (__u32)id % KEY_GROUPS; }
