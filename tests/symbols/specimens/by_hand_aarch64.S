// What the planner must know of arm64. Any host can read it.
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name
.arch armv8.5-a
.text

FUNCTION(signs_return)
  paciasp
  cbz x0, 1f
  autiasp
  ret
1: retaa
END(signs_return)

FUNCTION(has_literal)
  bti c
  ldr w0, 1f
  blr x1
  ret
1: .word 0xd65f03c0
END(has_literal)

FUNCTION(calls_tail)
  tbz w0, #3, 1f
  b .Lreturns
1: ret
END(calls_tail)

FUNCTION(returns)
.Lreturns:
  ret
END(returns)

FUNCTION(jumps_away)
  br x0
END(jumps_away)

FUNCTION(starts_exclusive)
  ldxr x1, [x0]
  ret
END(starts_exclusive)

FUNCTION(retries)
  nop
1: ldxr x1, [x0]
  bl .Lreturns
  add x1, x1, #1
  stxr w2, x1, [x0]
  bl .Lreturns
  ret
END(retries)

FUNCTION(switches_stack)
  mov sp, x0
  ret
END(switches_stack)
