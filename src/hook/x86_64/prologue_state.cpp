#include "hook/x86_64/prologue_state.hpp"

#include <algorithm>

namespace mlc::hook::arch {
namespace {

constexpr std::int64_t kMaxStackReservation = 1 << 20;

// The number that encodes the general register which `operand` is or is part of.
std::optional<unsigned> register_number(const ZydisDecodedOperand& operand) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return std::nullopt;
    const ZydisRegister full = enclosing(operand.reg.value);
    if (ZydisRegisterGetClass(full) != ZYDIS_REGCLASS_GPR64) return std::nullopt;
    return static_cast<unsigned>(full - ZYDIS_REGISTER_RAX);
}

bool is_register(const ZydisDecodedOperand& operand, ZydisRegister name) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == name;
}

bool is_scratch(ZydisRegister full) {
    return full == ZYDIS_REGISTER_RAX || full == ZYDIS_REGISTER_R10 || full == ZYDIS_REGISTER_R11;
}

}  // namespace

bool PrologueState::follow(const Instruction& instruction) {
    const auto operands = instruction.visible_operands();
    const ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
    switch (mnemonic) {
        case ZYDIS_MNEMONIC_ENDBR64:
        case ZYDIS_MNEMONIC_NOP: return true;
        case ZYDIS_MNEMONIC_PUSH: return push(operands[0]);
        case ZYDIS_MNEMONIC_ADD:
        case ZYDIS_MNEMONIC_SUB: return reserve(instruction);
        case ZYDIS_MNEMONIC_CMP:
        case ZYDIS_MNEMONIC_LEA:
        case ZYDIS_MNEMONIC_MOV:
        case ZYDIS_MNEMONIC_MOVSX:
        case ZYDIS_MNEMONIC_MOVSXD:
        case ZYDIS_MNEMONIC_MOVZX:
        case ZYDIS_MNEMONIC_TEST:
        case ZYDIS_MNEMONIC_XOR: break;
        default: return false;
    }
    // The source first: the destination may be the frame pointer that addresses it.
    if (!allows(operands[1]) || !allows(operands[0])) return false;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(operands[0], ZYDIS_REGISTER_RBP) &&
        is_register(operands[1], ZYDIS_REGISTER_RSP)) {
        frame_pointer_ = stack_pointer_;
    }
    return true;
}

bool PrologueState::push(const ZydisDecodedOperand& operand) {
    const std::optional<unsigned> number = register_number(operand);
    if (!number || operand.size != 64 || is_register(operand, ZYDIS_REGISTER_RSP)) return false;
    stack_pointer_ += 8;
    if (saved_at_[*number] == 0) saved_at_[*number] = stack_pointer_;
    return true;
}

bool PrologueState::reserve(const Instruction& instruction) {
    const auto operands = instruction.visible_operands();
    if (!is_register(operands[0], ZYDIS_REGISTER_RSP)) return false;
    if (operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return false;
    const std::int64_t amount = operands[1].imm.value.s;
    const Depth growth = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_SUB ? amount : -amount;
    stack_pointer_ += growth;
    return growth >= 0 && growth <= kMaxStackReservation;
}

bool PrologueState::allows(const ZydisDecodedOperand& operand) {
    const bool written = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return allows_memory(operand, written);
    if (!written) return true;

    const std::optional<unsigned> number = register_number(operand);
    if (!number) return false;
    const ZydisRegister full = enclosing(operand.reg.value);
    if (full == ZYDIS_REGISTER_RBP) frame_pointer_.reset();
    changed_[*number] = saved_at_[*number] != 0;
    return changed_[*number] || is_scratch(full);
}

// Only the stack: anything else could fault, or be seen by another thread, before the hook has run.
bool PrologueState::allows_memory(const ZydisDecodedOperand& operand, bool written) const {
    const auto& memory = operand.mem;
    if (memory.type == ZYDIS_MEMOP_TYPE_AGEN) return true;
    if (memory.index != ZYDIS_REGISTER_NONE || memory.segment != ZYDIS_REGISTER_SS) return false;

    std::optional<Depth> base;
    if (memory.base == ZYDIS_REGISTER_RSP) base = stack_pointer_;
    if (memory.base == ZYDIS_REGISTER_RBP) base = frame_pointer_;
    if (!base) return false;
    if (!written) return true;

    const Depth deepest = *base - memory.disp.value;
    const Depth shallowest = deepest - operand.size / 8;
    return shallowest >= 0 && std::none_of(saved_at_.begin(), saved_at_.end(), [&](Depth slot) {
               return shallowest < slot && slot - 8 < deepest;
           });
}

// The registers first: a signal could overwrite their slots once the stack pointer has moved up.
void PrologueState::undo(Assembler& out) const {
    for (unsigned number = 0; number < changed_.size(); ++number) {
        if (!changed_[number]) continue;
        // mov register, [rsp+disp32]
        out.emit({number < 8 ? 0x48U : 0x4cU, 0x8b, 0x84 | (number % 8) << 3, 0x24});
        out.number(static_cast<std::int32_t>(stack_pointer_ - saved_at_[number]));
    }
    if (stack_pointer_ == 0) return;
    out.emit({0x48, 0x81, 0xc4});  // add rsp, imm32
    out.number(static_cast<std::int32_t>(stack_pointer_));
}

}  // namespace mlc::hook::arch
