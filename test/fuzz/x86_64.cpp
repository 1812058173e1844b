// Follows each patch of an x86-64 prologue from the entry to the hook on a model of the processor,
// and compares its original with the function.
#include <cstring>
#include <map>

#include "fuzz/prologue.hpp"
#include "hook/x86_64/instruction.hpp"

namespace mlc::fuzz {
namespace {

using hook::arch::enclosing;
using hook::arch::Function;
using hook::arch::Instruction;

Instruction decode(const Function& function, std::size_t offset) {
    const std::optional<Instruction> instruction = Instruction::at(function, offset);
    require(instruction.has_value(), "all that runs is an instruction");
    return *instruction;
}

// Exact for pushes, whole moves and sums. Whatever else is written gets a value never seen before.
class Processor {
  public:
    Processor() { registers_[ZYDIS_REGISTER_RSP] = kStack; }

    void run(const Instruction& instruction) {
        const ZydisDecodedOperand* const operands = instruction.operands;
        const ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
        if (mnemonic == ZYDIS_MNEMONIC_NOP) return;
        if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
            const std::uint64_t value = read(operands[0]);
            store(registers_[ZYDIS_REGISTER_RSP] -= instruction.decoded.operand_width / 8, 8,
                  value);
        } else if (mnemonic == ZYDIS_MNEMONIC_MOV && operands[0].size == 64) {
            write(operands[0], read(operands[1]));
        } else if (mnemonic == ZYDIS_MNEMONIC_ADD && operands[0].size == 64) {
            write(operands[0], read(operands[0]) + read(operands[1]));
        } else if (mnemonic == ZYDIS_MNEMONIC_SUB && operands[0].size == 64) {
            write(operands[0], read(operands[0]) - read(operands[1]));
        } else {
            for (const auto& operand : std::span(operands, instruction.decoded.operand_count)) {
                if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) write(operand, ++unknown_);
            }
        }
    }

    bool is_as_at_entry() const {
        return std::ranges::all_of(registers_, [](const auto& pair) {
            const auto [name, value] = pair;
            return name == ZYDIS_REGISTER_RAX || name == ZYDIS_REGISTER_R10 ||
                   name == ZYDIS_REGISTER_R11 || name == ZYDIS_REGISTER_RFLAGS ||
                   value == at_entry(name);
        });
    }

  private:
    static constexpr Address kStack = 0x7ffe00000000;

    static std::uint64_t at_entry(ZydisRegister name) {
        return name == ZYDIS_REGISTER_RSP ? kStack : name * 0x9e3779b97f4a7c15;
    }
    std::uint64_t& cell(ZydisRegister part) {
        const ZydisRegister name = enclosing(part) != ZYDIS_REGISTER_NONE ? enclosing(part) : part;
        return registers_.try_emplace(name, at_entry(name)).first->second;
    }
    Address address_in(const ZydisDecodedOperand& operand) {
        require(
            operand.mem.segment != ZYDIS_REGISTER_FS && operand.mem.segment != ZYDIS_REGISTER_GS,
            "only the stack is touched");
        return cell(operand.mem.base) + cell(operand.mem.index) * operand.mem.scale +
               operand.mem.disp.value;
    }
    std::uint64_t read(const ZydisDecodedOperand& operand) {
        if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return operand.imm.value.u;
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return cell(operand.reg.value);
        std::uint64_t value = 0;
        for (int byte = 7; byte >= 0; --byte)
            value = value << 8 | stack_[address_in(operand) + byte];
        return value;
    }
    void write(const ZydisDecodedOperand& operand, std::uint64_t value) {
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            cell(operand.reg.value) = value;
        } else {
            store(address_in(operand), operand.size / 8, value);
        }
    }
    void store(Address address, std::size_t length, std::uint64_t value) {
        require(address + length <= kStack && kStack - address < Address{1} << 32,
                "nothing but the new frame is written");
        for (; length > 0; --length, value >>= 8) stack_[address++] = value;
    }

    std::map<ZydisRegister, std::uint64_t> registers_;
    std::map<Address, std::uint8_t> stack_;
    std::uint64_t unknown_ = 0xa5a5a5a5a5a5a5a5;
};

// Where a jump or call in the stub leads, directly or through an address that the stub holds.
Address destination(const Function& stub, const Instruction& branch) {
    if (const std::optional<Address> target = branch.branch_target()) return *target;
    const std::size_t offset = branch.data_target().value_or(0) - stub.entry;
    require(offset <= stub.code.size() - sizeof(Address), "a far branch holds its address");
    Address target = 0;
    std::memcpy(&target, &stub.code[offset], sizeof target);
    return target;
}

void check_way_to_hook(const Patch& patch, const Function& stub) {
    const auto& site = patch.site;
    Processor processor;
    std::size_t offset = 0;
    for (; offset < site.offset; offset += decode(patch.function, offset).length()) {
        processor.run(decode(patch.function, offset));
    }
    require(offset == site.offset, "a site begins an instruction");
    const Instruction replaced = decode(patch.function, offset);
    require(patch.only_thread || site.stored <= replaced.length() || !replaced.falls_through(),
            "no thread can stand within the bytes that change");

    std::uint8_t bytes[8] = {};
    std::memcpy(bytes, &patch.function.code[offset], site.length);
    std::memcpy(bytes, patch.stub.jump.data(), site.stored);
    const Instruction jump = decode({replaced.address, bytes}, 0);
    const auto low = static_cast<Address>(jump.operands[0].mem.disp.value);
    require(jump.is_jump() && jump.branch_target().value_or(low) == stub.entry,
            "the site leads to the stub");

    offset = jump.branch_target() ? 0 : sizeof(Address);
    for (; !decode(stub, offset).is_jump(); offset += decode(stub, offset).length()) {
        processor.run(decode(stub, offset));
    }
    require(destination(stub, decode(stub, offset)) == patch.hook, "the stub leads to the hook");
    require(processor.is_as_at_entry(), "the hook sees an ordinary call");
}

// The length of what stands at `offset` in the stub for `in_function`; 0 if it is something else.
std::size_t length_of_equivalent(const Function& stub, std::size_t offset,
                                 const Instruction& in_function) {
    const Instruction moved = decode(stub, offset);
    const bool same_kind = moved.decoded.mnemonic == in_function.decoded.mnemonic;
    if (const std::optional<Address> target = in_function.branch_target()) {
        if (same_kind && destination(stub, moved) == target) {
            return moved.branch_target() ? moved.length() : moved.is_call() ? 16 : 14;
        }
        const bool opposite = moved.decoded.meta.category == ZYDIS_CATEGORY_COND_BR &&
                              ((moved.decoded.opcode ^ in_function.decoded.opcode) & 0xf) == 1;
        return opposite && destination(stub, decode(stub, offset + 2)) == target ? 16 : 0;
    }
    const std::optional<Address> data = in_function.data_target();
    if (!data) return std::ranges::equal(moved.bytes, in_function.bytes) ? moved.length() : 0;
    if (same_kind && moved.data_target() == data) return moved.length();

    if (!moved.mentions(ZYDIS_REGISTER_R11) || moved.operands[1].imm.value.u != data) return 0;
    const Instruction use = decode(stub, offset + moved.length());
    require(
        use.decoded.mnemonic == in_function.decoded.mnemonic && use.mentions(ZYDIS_REGISTER_R11),
        "a far operand goes through r11");
    return moved.length() + use.length();
}

void check_original(const Patch& patch, const Function& stub) {
    std::size_t in_stub =
        patch.stub.original_offset + decode(stub, patch.stub.original_offset).length();
    std::size_t offset = 0;
    while (const std::optional<Instruction> in_function = Instruction::at(patch.function, offset)) {
        const std::size_t length = length_of_equivalent(stub, in_stub, *in_function);
        if (length == 0) break;
        if (!in_function->falls_through()) return;
        in_stub += length;
        offset += in_function->length();
    }
    const Instruction back = decode(stub, in_stub);
    require(back.is_jump() && destination(stub, back) == patch.function.entry + offset,
            "the original does as the function does, and returns to what it has not done");
    require(offset >= patch.site.offset + patch.site.stored, "the original returns past the site");
}

}  // namespace
}  // namespace mlc::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    mlc::fuzz::for_each_patch({data, size}, 1, [](const mlc::fuzz::Patch& patch) {
        const mlc::fuzz::Function stub{patch.address, patch.stub.code};
        mlc::fuzz::check_way_to_hook(patch, stub);
        mlc::fuzz::check_original(patch, stub);
    });
    return 0;
}
