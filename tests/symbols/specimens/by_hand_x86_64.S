// What no compiler would write.
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name
.text

FUNCTION(reads_its_code)
  movzbl 1f(%rip), %eax
  jmp 2f
1: .byte 0xc3
2: ret
END(reads_its_code)

FUNCTION(jumps_over_data)
  jmp 1f
  .byte 0xb8
1: xor %eax, %eax
  nop; nop; ret
END(jumps_over_data)

FUNCTION(has_unreached_bytes)
  jmp 1f
  .byte 0xc3
1: ret
END(has_unreached_bytes)

FUNCTION(is_undecodable)
  .byte 0x06
  ret
END(is_undecodable)

FUNCTION(switches_stack)
  push %rbx
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %rbx
  ret
END(switches_stack)

FUNCTION(yields)
  jmp switches_stack
END(yields)

FUNCTION(starts_with_syscall)
  syscall
  ret
END(starts_with_syscall)

FUNCTION(starts_with_lock)
  lock incl (%rdi)
  ret
END(starts_with_lock)

FUNCTION(skips_lock)
  test %esi, %esi
  je 1f
  lock
1: incl (%rdi)
  ret
END(skips_lock)

FUNCTION(has_late_instructions)
  push %rbx
  vpcmpb $4, 0x40(%rdi), %zmm16, %k1
  kmovq %k1, %rax
  vaddps {rn-sae}, %zmm1, %zmm2, %zmm3
  vpternlogd $0xc3, 0x1234(%rdi, %rsi, 4), %zmm1, %zmm2
  rdsspq %rbx
  gf2p8affineqb $0xc3, %xmm1, %xmm2
  pop %rbx
  ret
END(has_late_instructions)

FUNCTION(slides)
  endbr64
  sub $24, %rsp
  mov %rdi, %rax
  xor %edi, %edi
  call has_unreached_bytes
after_call:
  add $24, %rsp
  ret
END(slides)

FUNCTION(loops_to_start)
  dec %edi
  jg loops_to_start
  ret
END(loops_to_start)

FUNCTION(is_entered_midway)
  mov %edi, %eax
.Lmidway:
  inc %eax
  ret
END(is_entered_midway)

FUNCTION(enters_midway)
  jmp .Lmidway
END(enters_midway)

FUNCTION(runs_on)
  inc %edi
END(runs_on)

FUNCTION(uses_retpoline)
  call 2f
1: pause
  jmp 1b
2: mov %rdi, (%rsp)
  ret
END(uses_retpoline)

#define CALLEE(name) .type name, @function; name: push %rbx; pop %rbx; ret; END(name)
CALLEE(only_called)
CALLEE(called_before_a_join)
CALLEE(called_before_a_store)
CALLEE(also_jumped_to)
CALLEE(also_pointed_to)
CALLEE(also_in_a_table)

FUNCTION(calls_all)
  call only_called
  mov %eax, %ebx
  call also_jumped_to
  call also_pointed_to
  call also_in_a_table
  jz 1f
  call called_before_a_join
1: call called_before_a_store
  mov %eax, (%rbx)
  lea also_pointed_to(%rip), %rax
  jmp also_jumped_to
END(calls_all)

.pushsection .data
  .quad also_in_a_table
.popsection

FUNCTION(has_no_size)
  ret

.section .note.GNU-stack, "", @progbits
