// Calls a prologue with known registers and records what arrives where. See probe.hpp.
    .intel_syntax noprefix

.macro function name
    .globl \name
    .type \name, @function
\name:
    endbr64
.endm

// Fills in a Registers.
.macro record name
    .set field, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rbx, rbp, r12, r13, r14, r15, rsp
    mov [rip + \name + field], \register
    .set field, field + 8
    .endr
    movq [rip + \name + field], xmm0
    .irp slot, 1, 2, 3, 4, 5, 6, 7, 8, 9
    mov r11, [rip + stack_top - 8 * \slot]
    mov [rip + \name + field + 8 * \slot], r11
    .endr
.endm

    .text
function probe_call
    .irp register, rbx, rbp, r12, r13, r14, r15
    push \register
    .endr
    mov [rip + callers_stack], rsp
    lea rsp, [rip + stack_top]
    mov r11, rdi
    mov r10, rsi
    .set value, 0x1111
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rbx, rbp, r12, r13, r14, r15
    mov \register, value
    .set value, value + 0x1111
    .endr
    movq xmm0, r15
    .irp slot, 1, 2, 3, 4, 5, 6, 7, 8
    push \slot
    .endr
    pushfq
    or [rsp], r10
    popfq
    call r11
function probe_body
    record probe_at_body
    mov rsp, [rip + callers_stack]
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop \register
    .endr
    ret

function probe_hook
    record probe_at_hook
    jmp [rip + probe_original]

    .bss
    .balign 16
    .skip 1 << 18
stack_top:
callers_stack:
    .skip 8

    .section .note.GNU-stack, "", @progbits
