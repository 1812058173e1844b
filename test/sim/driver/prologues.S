/* The exported entries: the real driver's prologue, byte for byte, then a jump to the gate with the
 * arguments as they came. On aarch64 it is what a compiler makes of the same test, with branch
 * protection. */

#if defined(__x86_64__)
.macro body target
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %r12
    sub $8, %rsp
    cmpl $0x321cba00, sim_shutdown_word(%rip)
    .byte 0x0f, 0x84 /* je, with the 32-bit offset that the assembler would shorten */
    .long 1f - . - 4
    .cfi_remember_state
    leave
    .cfi_def_cfa %rsp, 8
    jmp *\target(%rip)
1:  .cfi_restore_state
    mov $4, %eax
    leave
    .cfi_def_cfa %rsp, 8
    ret
.endm
#elif defined(__aarch64__)
.macro body target
    hint 25 /* paciasp */
    .cfi_negate_ra_state
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    adrp x9, sim_shutdown_word
    mov x29, sp
    ldr w9, [x9, :lo12:sim_shutdown_word]
    mov w10, 0xba00
    movk w10, 0x321c, lsl 16
    cmp w9, w10
    ldp x29, x30, [sp], 16
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    hint 29 /* autiasp */
    .cfi_negate_ra_state
    b.eq 1f
    adrp x16, \target
    ldr x16, [x16, :lo12:\target]
    br x16
1:  mov w0, 4
    ret
.endm
#endif

.macro entry symbol, target
    .p2align 4
    .globl \symbol
    .type \symbol, %function
\symbol:
    .cfi_startproc
    body \target
    .cfi_endproc
    .size \symbol, . - \symbol
.endm

    .text
#define SIM_ENTRY(symbol, name, since, needs, per_thread, function) entry symbol, sim_gate_##symbol;
#include "entries.def"

    .section .note.GNU-stack, "", %progbits
