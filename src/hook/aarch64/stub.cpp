// A stub has two parts:
//
//   landing:   take the signature off the return address, if the entry put one on; jump to the hook
//   original:  the function's first instructions, moved here; jump back to the rest
#include <cstring>

#include "hook/aarch64/instruction.hpp"

namespace mlc::hook::arch {
namespace {

using Kind = Instruction::Kind;

constexpr unsigned kLink = 30;
constexpr std::uint32_t kPacToAut = 0x80;  // makes autiasp of paciasp, and autibsp of pacibsp

constexpr std::size_t kMaxMovedBytes = 9 * kWidth;
static_assert(kStubSize >= (kAbsoluteJump / kWidth + 3) * kMaxMovedBytes);

// Writes the few instructions that stubs are made of, for a given address. None changes the flags.
class Assembler {
  public:
    Assembler(std::span<std::uint8_t> buffer, Address address)
        : buffer_(buffer), address_(address) {}

    std::size_t size() const { return size_; }

    void emit(std::uint32_t word) {
        if (size_ + kWidth > buffer_.size()) __builtin_trap();  // see the assertion above
        std::memcpy(&buffer_[size_], &word, kWidth);
        size_ += kWidth;
    }

    void set(unsigned destination, Address value) {
        for (unsigned part = 0; part < 4; ++part) {
            const std::uint32_t opcode = part == 0 ? 0xd2800000 : 0xf2800000;  // movz, movk
            emit(opcode | part << 21 | (value >> 16 * part & 0xffff) << 5 | destination);
        }
    }

    // A landing pad for calls also accepts a jump through x16.
    void far_jump_to_landing_pad(Address target) {
        emit(0x58000050);  // ldr x16, 8
        emit(0xd61f0200);  // br x16
        emit(static_cast<std::uint32_t>(target));
        emit(static_cast<std::uint32_t>(target >> 32));
    }

    bool reaches(Address target) const {
        return distance(target) + kBranchReach < 2 * kBranchReach;
    }

    // To anywhere: in a guarded page, only `ret` may land where no landing pad is.
    void jump(Address target) {
        if (reaches(target)) return emit(0x14000000 | (distance(target) / kWidth & 0x03ffffff));
        set(kScratch, target);
        emit(0xd65f0000 | kScratch << 5);
    }

    // The same branch, but to a jump that is otherwise stepped over.
    void jump_as(const Instruction& branch) {
        emit((branch.word & ~branch.offset_bits) | 2 << 5);
        Assembler step_over(buffer_.subspan(size_), address_ + size_);
        size_ += kWidth;
        jump(branch.target);
        step_over.jump(address_ + size_);
    }

  private:
    Address distance(Address target) const { return target - (address_ + size_); }

    std::span<std::uint8_t> buffer_;
    Address address_;
    std::size_t size_ = 0;
};

// The same load as `literal`, but from the address in the scratch register.
std::uint32_t through_scratch(const Instruction& literal) {
    constexpr std::uint32_t kLoads[2][4] = {
        {0xb9400000, 0xf9400000, 0xb9800000, 0xf9800000},  // ldr w, ldr x, ldrsw, prfm
        {0xbd400000, 0xfd400000, 0x3dc00000},              // ldr s, ldr d, ldr q
    };
    return kLoads[literal.field(26, 1)][literal.field(30, 2)] | kScratch << 5 | literal.field(0, 5);
}

// Writes code to `out` that has the same effect as the instruction, which ends at `next`.
void move(const Instruction& instruction, Address next, Assembler& out) {
    switch (instruction.kind) {
        case Kind::kAddress: return out.set(instruction.field(0, 5), instruction.target);
        case Kind::kConditional: return out.jump_as(instruction);
        case Kind::kLiteral:
            out.set(kScratch, instruction.target);
            return out.emit(through_scratch(instruction));
        case Kind::kCall:
            // It returns to the function, for which the unwinder has tables.
            out.set(kLink, next);
            [[fallthrough]];
        case Kind::kJump: return out.jump(instruction.target);
        default: return out.emit(instruction.word);
    }
}

}  // namespace

std::optional<Stub> build_stub(const Function& function, const Site& site, Address address,
                               Address hook, Jump jump) {
    Stub stub;  // all udf
    Assembler out(stub.code, address);
    Assembler at_site(stub.jump, function.entry + site.offset);
    if (site.length == kAbsoluteJump) {
        at_site.far_jump_to_landing_pad(address);
    } else {
        at_site.jump(address);
    }

    const Instruction first = Instruction::at(function, 0).value_or(Instruction{});
    out.emit(kBtiC);
    if (first.signs_return_address()) out.emit(first.word | kPacToAut);
    if (jump == Jump::kNearest && out.reaches(hook)) {
        out.jump(hook);
    } else {
        out.far_jump_to_landing_pad(hook);
    }

    stub.original_offset = out.size();
    if (!first.is_landing_pad()) out.emit(kBtiC);
    const std::size_t end = site.offset + site.length;
    for (std::size_t offset = 0; offset < end; offset += kWidth) {
        const std::optional<Instruction> instruction = Instruction::at(function, offset);
        if (!instruction) return std::nullopt;
        move(*instruction, function.entry + offset + kWidth, out);
    }
    out.jump(function.entry + end);
    return stub;
}

}  // namespace mlc::hook::arch
