#pragma once

#include "hook/x86_64/assembler.hpp"
#include "hook/x86_64/instruction.hpp"

namespace mlc::hook::arch {

// What a prologue has done so far, for as long as that can be undone. Undone means that the stack
// pointer, the arguments and the registers that a callee must save are as they were at the entry.
// The flags, rax, r10, r11 and the stack below the return address carry nothing into a function.
class PrologueState {
  public:
    // Accounts for the next instruction. False if it cannot be undone; this object is then
    // unusable.
    bool follow(const Instruction& instruction);

    void undo(Assembler& out) const;

  private:
    // Positions count bytes down from the stack pointer at the entry.
    using Depth = std::int64_t;

    bool push(const ZydisDecodedOperand& operand);
    bool reserve(const Instruction& instruction);
    bool allows(const ZydisDecodedOperand& operand);
    bool allows_memory(const ZydisDecodedOperand& operand, bool written) const;

    Depth stack_pointer_ = 0;
    std::optional<Depth> frame_pointer_;
    std::array<Depth, 16> saved_at_{};  // by register number; 0 if it was not pushed
    std::array<bool, 16> changed_{};    // only ever those that were pushed
};

}  // namespace mlc::hook::arch
