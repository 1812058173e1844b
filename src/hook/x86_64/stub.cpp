// A stub has two parts:
//
//   landing:   undo the prologue up to the site; jump to the hook
//   original:  the function's first instructions, moved here; jump back to the rest
#include "hook/arch.hpp"
#include "hook/x86_64/assembler.hpp"
#include "hook/x86_64/instruction.hpp"
#include "hook/x86_64/prologue_state.hpp"

namespace mlc::hook::arch {
namespace {

// Another tool may later overwrite this much of the entry, so the original returns past it if it
// can.
constexpr std::size_t kMaxForeignPatchBytes = 14;

constexpr std::uint8_t kBreakpoint = 0xcc;

// For an operand that is out of RIP's reach: the same instruction, with the address in r11.
[[gnu::noinline]] bool move_through_r11(const Instruction& instruction, Address target,
                                        Assembler& out) {
    ZydisEncoderRequest request;
    if (!ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
            &instruction.decoded, instruction.operands, instruction.decoded.operand_count_visible,
            &request))) {
        return false;
    }
    for (ZydisEncoderOperand& operand : std::span(request.operands, request.operand_count)) {
        if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
        operand.mem.base = ZYDIS_REGISTER_R11;
        operand.mem.displacement = 0;
    }
    std::uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZyanUSize length = sizeof bytes;
    if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, bytes, &length))) return false;

    out.emit({0x49, 0xbb});  // mov r11, imm64
    out.number(target);
    out.copy({bytes, length});
    return true;
}

// Writes code to `out` that has the same effect as the instruction. On failure it writes nothing.
bool move(const Instruction& instruction, bool r11_is_free, Assembler& out) {
    if (!instruction.is_movable()) return false;

    if (const std::optional<Address> target = instruction.branch_target()) {
        if (instruction.is_call()) {
            out.call(*target);
        } else if (instruction.is_jump()) {
            out.jump(*target);
        } else {
            out.jump_if(instruction.decoded.opcode & 0x0fU, *target);
        }
    } else if (const std::optional<Address> data = instruction.data_target()) {
        const std::optional<std::int32_t> operand = out.displacement(*data, instruction.length());
        if (!operand) return r11_is_free && move_through_r11(instruction, *data, out);
        const std::size_t position = instruction.decoded.raw.disp.offset;
        out.copy(instruction.bytes.first(position));
        out.number(*operand);
        out.copy(instruction.bytes.subspan(position + sizeof *operand));
    } else {
        out.copy(instruction.bytes);
    }
    return true;
}

[[gnu::noinline]] bool write_landing(const Function& function, const Site& site, Address hook,
                                     Jump jump, Assembler& out) {
    PrologueState prologue;
    for (std::size_t offset = 0; offset < site.offset;) {
        const std::optional<Instruction> instruction = Instruction::at(function, offset);
        if (!instruction || !prologue.follow(*instruction)) return false;
        offset += instruction->length();
    }
    prologue.undo(out);
    if (jump == Jump::kFar) {
        out.far_jump(hook);
    } else {
        out.jump(hook);
    }
    return true;
}

[[gnu::noinline]] bool write_original(const Function& function, const Site& site, Assembler& out) {
    const std::size_t needed = site.offset + site.length;
    bool r11_is_free = true;
    std::size_t offset = 0;
    while (offset < std::max(needed, kMaxForeignPatchBytes)) {
        const std::optional<Instruction> instruction = Instruction::at(function, offset);
        if (!instruction) break;
        // A call is best left where the unwinder has tables for its return address.
        if (offset >= needed && instruction->is_call()) break;
        r11_is_free = r11_is_free && !instruction->mentions(ZYDIS_REGISTER_R11);
        if (!move(*instruction, r11_is_free, out)) break;
        if (!instruction->falls_through()) return true;
        offset += instruction->length();
    }
    out.jump(function.entry + offset);
    return offset >= needed;
}

void write_branch_target(Assembler& out) { out.emit({0xf3, 0x0f, 0x1e, 0xfa}); }  // endbr64

}  // namespace

std::optional<Stub> build_stub(const Function& function, const Site& site, Address address,
                               Address hook, Jump jump) {
    Stub stub;
    stub.code.fill(kBreakpoint);
    Assembler out(stub.code, address);
    Assembler at_site(stub.jump, function.entry + site.offset);

    if (site.length == kLowJump) {
        at_site.emit({0xff, 0x24, 0x25});  // jmp [address32]
        at_site.number(static_cast<std::uint32_t>(address));
        out.number(address + sizeof address);
        write_branch_target(out);
    } else {
        at_site.jump(address);
    }
    if (!write_landing(function, site, hook, jump, out)) return std::nullopt;

    stub.original_offset = out.size();
    write_branch_target(out);
    if (!write_original(function, site, out) || out.overflowed()) return std::nullopt;
    return stub;
}

}  // namespace mlc::hook::arch
