#include "hook/x86_64/instruction.hpp"

#include <algorithm>

namespace mlc::hook::arch {
namespace {

bool is_trap(const ZydisDecodedInstruction& decoded) {
    return decoded.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
           decoded.mnemonic == ZYDIS_MNEMONIC_UD2 || decoded.mnemonic == ZYDIS_MNEMONIC_HLT;
}

// jo to jg; not loop, jrcxz or xbegin, which have no opposite.
bool tests_flags(const ZydisDecodedInstruction& decoded) {
    const unsigned family = decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80;
    return (decoded.opcode & 0xf0U) == family;
}

}  // namespace

std::optional<Instruction> Instruction::at(const Function& function, std::size_t offset) {
    std::optional<Instruction> result;  // decoded in place: a second copy would take 1 KiB of stack
    if (offset >= function.code.size()) return result;
    const Bytes rest = function.code.subspan(offset);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);

    Instruction& instruction = result.emplace();
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, rest.data(), rest.size(),
                                             &instruction.decoded, instruction.operands))) {
        result.reset();
        return result;
    }
    instruction.address = function.entry + offset;
    instruction.bytes = rest.first(instruction.decoded.length);
    return result;
}

bool Instruction::is_padding() const {
    return decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
}

bool Instruction::falls_through() const {
    return !is_jump() && decoded.meta.category != ZYDIS_CATEGORY_RET && !is_trap(decoded);
}

bool Instruction::is_movable() const {
    // A debugger knows its breakpoint by the address, and hides the real first byte under it.
    if (is_trap(decoded) || (decoded.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0) return false;
    // A thread can be stopped half way through these, and then starts them again.
    constexpr ZydisInstructionAttributes kRepeats =
        ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    if ((decoded.attributes & kRepeats) != 0 || decoded.meta.category == ZYDIS_CATEGORY_SYSCALL) {
        return false;
    }
    if (branch_target()) return is_call() || is_jump() || tests_flags(decoded);
    return (decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) == 0 || data_target().has_value();
}

std::optional<Address> Instruction::branch_target() const {
    if (decoded.raw.imm[0].is_relative == 0) return std::nullopt;
    return address + length() + static_cast<Address>(decoded.raw.imm[0].value.s);
}

std::optional<Address> Instruction::data_target() const {
    for (const ZydisDecodedOperand& operand : visible_operands()) {
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP) {
            return address + length() + static_cast<Address>(operand.mem.disp.value);
        }
    }
    return std::nullopt;
}

bool Instruction::mentions(ZydisRegister full_register) const {
    return std::any_of(operands, operands + decoded.operand_count, [&](const auto& operand) {
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
            return enclosing(operand.mem.base) == full_register ||
                   enclosing(operand.mem.index) == full_register;
        }
        return operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
               enclosing(operand.reg.value) == full_register;
    });
}

}  // namespace mlc::hook::arch
