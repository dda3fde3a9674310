// Carries out the steps that read a call's fields, which rules/sites.h defines.
#pragma once

#include "bpf/maps.bpf.h"

#define TEXT_WORDS (FIELD_TEXT_BYTES / 8)
#define CALL_WORDS (CALL_TEXT_BYTES / 8)
#define MAX_PAGE_REQUESTS 16
#define NO_LENGTH (~0ULL)

ARRAY_MAP(field_steps, struct field_step, 0, ON_DEMAND);

struct field_machine {
  __u64 registers[SITE_REGISTERS];
  __u64 site_address;
  __u64 moved_by;  // a goroutine's stack has, from `old_stack`
  __u64 old_stack[2];
  __u64 value;
  __u64 length;
  __u64 wanted;  // an address whose page is not in memory
  __u32 next_step;
  __u32 text_bytes;
  __u8 status;
  __u8 tries;
  bool has_text;
  bool in_kernel;
  __u32 faults;  // that reading has taken
  __u64 text[TEXT_WORDS + 1];
};

enum step_result { STEPS_GO_ON, STEPS_DONE, STEPS_WANT_PAGE };

RULE long read_memory(const struct field_machine* machine, void* to, __u32 bytes, __u64 address) {
  return machine->in_kernel ? bpf_probe_read_kernel(to, bytes, (const void*)address)
                            : bpf_probe_read_user(to, bytes, (const void*)address);
}

/// Asks for the first page, then for the last, and then gives up.
RULE int miss(struct field_machine* machine, __u64 address, __u64 bytes) {
  machine->faults++;
  if (machine->tries < 2) {
    machine->wanted = machine->tries++ ? address + bytes - 1 : address;
    return STEPS_WANT_PAGE;
  }
  machine->status = FIELD_UNREADABLE;
  return STEPS_GO_ON;
}

CHECKED_ONCE int read_text(struct field_machine* machine, __u64 limit) {
  if (!machine) return STEPS_DONE;
  if (limit > FIELD_TEXT_BYTES) limit = FIELD_TEXT_BYTES;
  const __u64 address = machine->value;
  if (!address && machine->length) {
    machine->status = FIELD_NULL_POINTER;
    return STEPS_GO_ON;
  }
  __builtin_memset(machine->text, 0, sizeof(machine->text));
  __u64 bytes = machine->length;
  if (bytes == NO_LENGTH) {
    // A byte more than is kept shows whether there is more, and the helper ends with a zero of its own.
    __u64 room = limit + 2;
    OPAQUE(room);
    if (room > sizeof(machine->text)) return STEPS_DONE;
    const long read = machine->in_kernel ? bpf_probe_read_kernel_str(machine->text, (__u32)room, (const void*)address)
                                         : read_user_text(machine->text, (__u32)room, address);
    if (read <= 0) return miss(machine, address, limit);
    bytes = (__u64)read - 1;
  }
  // A smaller limit is the size of an array, which its text may fill.
  if (bytes > limit && (limit == FIELD_TEXT_BYTES || machine->length != NO_LENGTH)) machine->status = FIELD_CUT;
  if (bytes > limit) bytes = limit;
  OPAQUE(bytes);
  if (bytes > FIELD_TEXT_BYTES) return STEPS_DONE;
  if (machine->length != NO_LENGTH && read_memory(machine, machine->text, (__u32)bytes, address)) {
    machine->status = FIELD_READ;
    return miss(machine, address, bytes);
  }
  ((char*)machine->text)[bytes] = 0;
  machine->text_bytes = (__u32)bytes;
  machine->has_text = true;
  __u64 hash = bytes;
  for (__u64 word = 0; word < TEXT_WORDS && word * 8 < READ_ONCE(machine->text_bytes); word++) {
    hash = text_hash(hash, machine->text[word]);
  }
  machine->value = hash;
  return STEPS_GO_ON;
}

CHECKED_ONCE int keep_text(const struct field_machine* machine, struct call_fields* fields, __u64 field) {
  if (!machine || !fields || field >= MAX_FIELDS) return 0;
  const __u32 room = (CALL_WORDS - fields->words_used) * 8;
  if (machine->text_bytes > room) fields->statuses[field] = FIELD_CUT;
  fields->lengths[field] = (__u16)(machine->text_bytes > room ? room : machine->text_bytes);
  fields->first_words[field] = (__u8)fields->words_used;
  for (__u64 word = 0; word < TEXT_WORDS && word * 8 < READ_ONCE(fields->lengths[field]); word++) {
    fields->words[fields->words_used++ % CALL_WORDS] = machine->text[word];
  }
  return 0;
}

RULE bool satisfies(const struct field_machine* machine, const struct field_step* step) {
  if (machine->status != FIELD_READ && machine->status != FIELD_CUT) return false;
  const __u64 bias = step->shift ? 1ULL << 63 : 0;
  const __u64 left = machine->value ^ bias;
  const __u64 right = (__u64)step->operand ^ bias;
  const bool is_equal = left == right && machine->status == FIELD_READ;
  return step->size & (is_equal ? FIELD_EQUAL : left < right ? FIELD_LESS : FIELD_GREATER);
}

RULE int end_field(struct field_machine* machine, struct call_fields* fields, const struct field_step* step) {
  __u64 field = step->field;
  OPAQUE(field);
  if (field >= MAX_FIELDS) return STEPS_DONE;
  if (step->op == STEP_REQUIRE) {
    fields->is_dropped = !satisfies(machine, step);
    if (fields->is_dropped) return STEPS_DONE;
  } else {
    fields->values[field] = machine->status <= FIELD_CUT ? machine->value : 0;
    fields->statuses[field] = machine->status | (step->op == STEP_SAVE ? FIELD_SAVED : 0);
    if (machine->has_text) keep_text(machine, fields, field);
  }
  machine->status = FIELD_READ;
  machine->has_text = false;
  machine->length = NO_LENGTH;
  return STEPS_GO_ON;
}

RULE int change_value(struct field_machine* machine, struct call_fields* fields, const struct field_step* step) {
  const __u64 operand = (__u64)step->operand;
  const __u64 value = machine->value;
  __u64 size = step->size;
  OPAQUE(size);
  if (!value && (step->op == STEP_LOAD || (step->op == STEP_ADD && size))) {
    machine->status = FIELD_NULL_POINTER;
    return STEPS_GO_ON;
  }
  switch (step->op) {
    case STEP_REGISTER:
      machine->value = machine->registers[size % SITE_REGISTERS] + operand;
      break;
    case STEP_CONSTANT:
      machine->value = operand;
      break;
    case STEP_ADDRESS:
      machine->value = machine->site_address + operand;
      break;
    case STEP_SAVED: {
      const __u64 saved = fields->values[step->field % MAX_FIELDS];
      const bool was_on_stack = saved >= machine->old_stack[0] && saved < machine->old_stack[1];
      machine->value = saved + (was_on_stack ? machine->moved_by : 0);
      machine->status = fields->statuses[step->field % MAX_FIELDS] & (FIELD_SAVED - 1);
      break;
    }
    case STEP_FAIL:
      machine->status = (__u8)size;
      break;
    case STEP_LOAD: {
      __u64 loaded = 0;
      if (size > sizeof(loaded)) return STEPS_DONE;
      if (read_memory(machine, &loaded, (__u32)size, value + operand)) return miss(machine, value + operand, size);
      machine->value = loaded;
      break;
    }
    case STEP_ADD:
      machine->value = value + operand;
      break;
    case STEP_BITS:
      machine->value = value >> (step->shift % 64) << (-size % 64) >> (-size % 64);
      break;
    case STEP_SIGNED_BITS:
      machine->value = (__u64)((__s64)(value >> (step->shift % 64) << (-size % 64)) >> (-size % 64));
      break;
    case STEP_OBJECT:
      if (!fields->object) fields->object = value;
      break;
    case STEP_LENGTH:
      machine->length = value == NO_LENGTH ? value - 1 : value;
      break;
    default:
      return read_text(machine, operand);
  }
  return STEPS_GO_ON;
}

CHECKED_ONCE int take_step(struct field_machine* machine, struct call_fields* fields) {
  if (!machine || !fields) return STEPS_DONE;
  const __u32 index = machine->next_step;
  const struct field_step* step = bpf_map_lookup_elem(&field_steps, &index);
  if (!step || step->op == STEP_END) return STEPS_DONE;
  int result = STEPS_GO_ON;
  if (step->op >= STEP_KEEP) {
    result = end_field(machine, fields, step);
  } else if (machine->status == FIELD_READ) {
    result = change_value(machine, fields, step);
  }
  if (result != STEPS_GO_ON) return result;
  machine->next_step++;
  machine->tries = 0;
  return STEPS_GO_ON;
}

/// The registers and addresses in `machine` have been set. Only a program that may sleep can have a page brought in.
RULE void read_fields(struct field_machine* machine, struct call_fields* fields, __u32 first_step, bool may_sleep) {
  machine->next_step = first_step;
  machine->status = FIELD_READ;
  machine->length = NO_LENGTH;
  machine->has_text = false;
  machine->tries = 0;
  machine->faults = 0;
#pragma clang loop unroll(disable)
  for (int turn = 0; turn < MAX_FIELD_STEPS + MAX_PAGE_REQUESTS; turn++) {
    const int result = take_step(machine, fields);
    if (result == STEPS_DONE) return;
    if (result != STEPS_WANT_PAGE) continue;
    machine->faults += may_sleep;
    // The text is read anew after this.
    if (!may_sleep || bpf_copy_from_user(machine->text, 1, (const void*)machine->wanted)) {
      machine->status = FIELD_UNREADABLE;
    }
  }
}

RULE void clear_fields(struct call_fields* fields) {
  __builtin_memset(fields, 0, __builtin_offsetof(struct call_fields, words));
}
