#pragma once

#include "hook/arch.hpp"

namespace mlc::hook::arch {

constexpr std::size_t kWidth = 4;          // of every instruction
constexpr std::size_t kAbsoluteJump = 16;  // ldr x16, 8; br x16; an address
constexpr std::size_t kBranchReach = std::size_t{1} << 27;

// Linkers' veneers use x16 and x17, so they carry nothing into a function.
constexpr unsigned kScratch = 17;

constexpr std::uint32_t kBtiC = 0xd503245f;
constexpr std::uint32_t kBtiJc = 0xd50324df;
constexpr std::uint32_t kPaciasp = 0xd503233f;
constexpr std::uint32_t kPacibsp = 0xd503237f;

struct Instruction {
    // All except the first two depend on their own address.
    enum class Kind {
        kUnmovable,
        kPlain,
        kAddress,      // adr, adrp
        kLiteral,      // ldr, ldrsw, prfm
        kJump,         // b
        kCall,         // bl
        kConditional,  // b.cond, cbz, cbnz, tbz, tbnz
    };

    std::uint32_t word = 0;
    Kind kind = Kind::kUnmovable;
    Address target = 0;
    std::uint32_t offset_bits = 0;  // those of `word` that give the target

    // Nothing past the end of the code.
    static std::optional<Instruction> at(const Function& function, std::size_t offset);

    unsigned field(unsigned lowest, unsigned width) const {
        return word >> lowest & ((1U << width) - 1);
    }
    bool matches(std::uint32_t mask, std::uint32_t value) const { return (word & mask) == value; }

    bool signs_return_address() const { return word == kPaciasp || word == kPacibsp; }
    // Whether an indirect call may land here in a guarded page.
    bool is_landing_pad() const {
        return word == kBtiC || word == kBtiJc || signs_return_address();
    }

    bool is_call() const;
    bool is_indirect_jump() const;
    bool falls_through() const;
    bool may_write_scratch() const;
};

}  // namespace mlc::hook::arch
