#include "hook/aarch64/instruction.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace mlc::hook::arch {
namespace {

using Kind = Instruction::Kind;

struct Encoding {
    std::uint32_t mask;
    std::uint32_t value;
    Kind kind;
    std::uint32_t offset_bits = 0;  // a signed count of instructions
};

constexpr std::uint32_t kOffset26 = 0x03ffffff;
constexpr std::uint32_t kOffset19 = 0x00ffffe0;
constexpr std::uint32_t kOffset14 = 0x0007ffe0;

// The first that matches counts.
constexpr Encoding kEncodings[] = {
    {0x1f000000, 0x10000000, Kind::kAddress, kOffset19},
    {0xff000000, 0xdc000000, Kind::kUnmovable},  // unallocated among the literals
    {0x3b000000, 0x18000000, Kind::kLiteral, kOffset19},
    {0xfc000000, 0x14000000, Kind::kJump, kOffset26},
    {0xfc000000, 0x94000000, Kind::kCall, kOffset26},
    {0xff000000, 0x54000000, Kind::kConditional, kOffset19},
    {0x7e000000, 0x34000000, Kind::kConditional, kOffset19},
    {0x7e000000, 0x36000000, Kind::kConditional, kOffset14},

    // Signatures that are salted with the instruction's own address.
    {0xffffffff, 0xd50324ff, Kind::kUnmovable},  // pacm
    {0xffff8000, 0xdac18000, Kind::kUnmovable},  // paciasppc and similar
    {0xff800000, 0xf3800000, Kind::kUnmovable},  // autiasppc, autibsppc
    // What must stay next to its neighbours.
    {0x3f800000, 0x08000000, Kind::kUnmovable},  // exclusive loads and stores
    {0x3b200c00, 0x19000400, Kind::kUnmovable},  // the steps of a memory copy or fill

    {0xff000000, 0xd5000000, Kind::kPlain},      // hints, barriers, system registers
    {0xfe000000, 0xd6000000, Kind::kPlain},      // branches to a register
    {0x1c000000, 0x14000000, Kind::kUnmovable},  // breakpoints, system calls, unknown branches
    {0x18000000, 0x00000000, Kind::kUnmovable},  // udf, SVE, SME
    {0x00000000, 0x00000000, Kind::kPlain},
};

}  // namespace

std::optional<Instruction> Instruction::at(const Function& function, std::size_t offset) {
    if (offset + kWidth > function.code.size()) return std::nullopt;
    Instruction instruction;
    std::memcpy(&instruction.word, &function.code[offset], kWidth);
    const Encoding& encoding = *std::ranges::find_if(
        kEncodings, [&](const Encoding& one) { return instruction.matches(one.mask, one.value); });
    instruction.kind = encoding.kind;
    instruction.offset_bits = encoding.offset_bits;
    if (encoding.offset_bits == 0) return instruction;

    const int width = std::popcount(encoding.offset_bits);
    const Address sign = Address{1} << (width - 1);
    Address distance =
        ((instruction.field(std::countr_zero(encoding.offset_bits), width) ^ sign) - sign) * kWidth;
    Address origin = function.entry + offset;
    if (encoding.kind == Kind::kAddress) {
        distance += instruction.field(29, 2);
        // adrp counts in units of 4 KiB, whatever the size of a page.
        const std::size_t unit = instruction.field(31, 1) != 0 ? 4096 : 1;
        origin = align_down(origin, unit);
        distance *= unit;
    }
    instruction.target = origin + distance;
    return instruction;
}

bool Instruction::is_call() const { return kind == Kind::kCall || matches(0xfee00000, 0xd6200000); }

bool Instruction::is_indirect_jump() const { return matches(0xfee00000, 0xd6000000); }

bool Instruction::falls_through() const {
    const bool traps = matches(0xffe00000, 0xd4200000) || matches(0xffff0000, 0);  // brk, udf
    return is_call() || !(kind == Kind::kJump || matches(0xfe000000, 0xd6000000) || traps);
}

bool Instruction::may_write_scratch() const {
    const bool is_pair = matches(0x38000000, 0x28000000);
    return field(0, 5) == kScratch || (is_pair && field(10, 5) == kScratch);
}

}  // namespace mlc::hook::arch
