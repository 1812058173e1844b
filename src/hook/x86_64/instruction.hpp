#pragma once

#include <Zydis/Zydis.h>

#include "hook/arch.hpp"

namespace mlc::hook::arch {

constexpr std::size_t kRelativeJump = 5;  // jmp rel32
constexpr std::size_t kLowJump = 7;       // jmp [address32], which works from anywhere

// Over 1 KiB. Functions that hold one are not inlined into each other, to keep stack frames small.
struct Instruction {
    Address address = 0;
    Bytes bytes;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    // Nothing if the bytes there are not a whole instruction.
    static std::optional<Instruction> at(const Function& function, std::size_t offset);

    std::size_t length() const { return bytes.size(); }
    std::span<const ZydisDecodedOperand> visible_operands() const {
        return {operands, decoded.operand_count_visible};
    }

    bool is_call() const { return decoded.mnemonic == ZYDIS_MNEMONIC_CALL; }
    bool is_jump() const { return decoded.mnemonic == ZYDIS_MNEMONIC_JMP; }
    bool is_padding() const;
    bool falls_through() const;

    // Whether it can be replaced by a jump, and made to do the same at another address.
    bool is_movable() const;

    // Where a direct jump or call leads.
    std::optional<Address> branch_target() const;
    // The address of a RIP-relative operand.
    std::optional<Address> data_target() const;

    bool mentions(ZydisRegister full_register) const;
};

inline ZydisRegister enclosing(ZydisRegister part) {
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

}  // namespace mlc::hook::arch
