// aarch64 functions in pages that the loader guards with BTI. Each takes 1 and returns 2.

.macro function name, lines:vararg
    .globl \name
    .type \name, %function
\name:
    .irp line, \lines
    \line
    .endr
    .size \name, . - \name
.endm

#define BTI_C "hint 34"
#define PACIASP "hint 25"
#define AUTIASP "hint 29"
#define PACIBSP "hint 27"
#define AUTIBSP "hint 31"
#define PUSH "stp x29, x30, [sp, -16]!"
#define POP "ldp x29, x30, [sp], 16"
#define ADD_ONE "add x0, x0, 1"
#define LONG "nop", "nop", "nop", "nop"

    .text
    .balign 16
one:
    .quad 1, 0
increment:
    add x0, x0, 1
    ret

function with_bti, BTI_C, ADD_ONE, LONG, ret
function with_key_a, PACIASP, PUSH, "mov x29, sp", LONG, "bl increment", POP, AUTIASP, ret
function with_key_b, PACIBSP, PUSH, "mov x29, sp", LONG, "bl increment", POP, AUTIBSP, ret
function with_both, BTI_C, PACIASP, PUSH, LONG, "bl increment", POP, AUTIASP, ret
function with_adr, BTI_C, "adr x1, one", "ldr x1, [x1]", "add x0, x0, x1", LONG, ret
function with_adrp, BTI_C, "adrp x1, one", "ldr x1, [x1, :lo12:one]", "add x0, x0, x1", LONG, ret
function with_ldr, BTI_C, "ldr x1, one", "add x0, x0, x1", LONG, ret
function with_ldrsw, BTI_C, "ldrsw x1, one", "add x0, x0, x1", LONG, ret
function with_ldr_q, BTI_C, "ldr q0, one", "fmov x1, d0", "add x0, x0, x1", LONG, ret
function with_cbz, BTI_C, "cbz x0, 1f", ADD_ONE, LONG, "1: ret"
function with_cbnz, BTI_C, "cbnz x0, increment", LONG, ret
function with_tbz, BTI_C, "tbz x0, 1, increment", LONG, ret
function with_b_cond, BTI_C, "cmp x0, 1", "b.eq increment", LONG, ret
function with_bl, BTI_C, "mov x2, x30", "nop", "nop", "bl increment", "ret x2"
function with_b, BTI_C, "b increment"

function with_breakpoint, BTI_C, "brk 0", LONG, ret
function with_loop, BTI_C, "1: subs x0, x0, 1", "b.ne 1b", LONG, ret
function with_no_room, BTI_C

// A function that keeps more registers than an ordinary one, and a slot that leads to it.
    .variant_pcs keeps_vectors
function keeps_vectors, BTI_C, ADD_ONE, ret
function calls_keeps_vectors, BTI_C, "b keeps_vectors"

    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5 // the name's size, the properties' size, NT_GNU_PROPERTY_TYPE_0
    .asciz "GNU"
    .long 0xc0000000, 4, 3, 0 // GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC

    .section .note.GNU-stack, "", %progbits
