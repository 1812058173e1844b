// makecontext would end each backtrace here, and makes AddressSanitizer warn.
#include "report/own_stack.hpp"

#include <array>

extern "C" void mlc_call_on_stack(void* argument, void (*function)(void*), void* top);

// The frame pointer keeps the old stack, for the return and for the unwinder.
asm(R"(
    .pushsection .text
    .balign 16
    .globl mlc_call_on_stack
    .hidden mlc_call_on_stack
    .type mlc_call_on_stack, %function
mlc_call_on_stack:
    .cfi_startproc)"
#if defined(__x86_64__)
    R"(
    push %rbp
    mov %rsp, %rbp
    .cfi_def_cfa %rbp, 16
    .cfi_offset %rbp, -16
    mov %rdx, %rsp
    call *%rsi
    leave)"
#else
    R"(
    stp x29, x30, [sp, -16]!
    mov x29, sp
    .cfi_def_cfa x29, 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov sp, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16)"
#endif
    R"(
    ret
    .cfi_endproc
    .size mlc_call_on_stack, . - mlc_call_on_stack
    .popsection
)");

namespace mlc::report {

void call_on_own_stack(FunctionRef<void()> function) {
    alignas(16) static constinit std::array<char, 128 << 10> stack{};
    mlc_call_on_stack(
        &function, [](void* it) { (*static_cast<FunctionRef<void()>*>(it))(); }, stack.end());
}

}  // namespace mlc::report
