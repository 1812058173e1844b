// Chooses where the jump goes.
//
// A thread can only be stopped between two instructions. So a patch is safe if each such place
// still begins a whole instruction afterwards: that is, if it changes the bytes of only one
// instruction.
#include <algorithm>
#include <cstring>

#include "hook/arch.hpp"
#include "hook/x86_64/instruction.hpp"
#include "hook/x86_64/prologue_state.hpp"

namespace mlc::hook::arch {
namespace {

constexpr std::size_t kMaxPrologueBytes = 64;
constexpr std::size_t kFunctionAlignment = 16;
constexpr std::size_t kFetchBlock = 16;
constexpr std::int64_t kTwoGiB = std::int64_t{1} << 31;

// Where the last branch into the prologue could end, judging by bytes alone. Decoding a whole
// function takes a hundred times as long.
std::size_t reach_of_prologue(const Function& function, std::size_t size) {
    constexpr std::size_t kShortBranch = 128;
    std::size_t end = std::min(size, function.code.size());
    for (; end > kMaxPrologueBytes + kShortBranch; --end) {
        std::int32_t distance = 0;
        std::memcpy(&distance, &function.code[end - sizeof distance], sizeof distance);
        if (end + distance < kMaxPrologueBytes) break;
    }
    return end;
}

// The lowest offset in its prologue that the function itself branches to. A site must end before
// it: a loop must not run the hook again, and nothing may land inside the jump. The scan goes on
// while some branch leads further; after a jump through a table, that is to the function's end.
[[gnu::noinline]] std::size_t first_branch_target(const Function& function) {
    const std::size_t size = function.size != 0 ? function.size : function.code.size();
    std::size_t first = SIZE_MAX;
    std::size_t furthest = 0;
    for (std::size_t offset = 0, end = reach_of_prologue(function, size); offset < end;) {
        const std::optional<Instruction> instruction = Instruction::at(function, offset);
        if (!instruction) break;
        offset += instruction->length();

        const std::optional<Address> target = instruction->branch_target();
        if (target && !instruction->is_call() && *target - function.entry < size) {
            first = std::min(first, *target - function.entry);
            furthest = std::max(furthest, *target - function.entry);
        } else if (!target && instruction->is_jump() && furthest != 0) {
            furthest = std::max(furthest, function.size);
        }
        if (!instruction->falls_through() && offset > furthest) break;
    }
    return first;
}

// Whether the bytes from `offset` to `end`, which no instruction falls through to, are only
// alignment padding.
[[gnu::noinline]] bool is_padding(const Function& function, std::size_t offset, std::size_t end) {
    if (function.entry + end > align_up(function.entry + offset, kFunctionAlignment)) return false;
    while (offset < end) {
        const std::optional<Instruction> instruction = Instruction::at(function, offset);
        if (!instruction || !instruction->is_padding()) return false;
        offset += instruction->length();
    }
    return true;
}

// Whether the instructions from `offset` to `end` can be moved to the stub and overwritten.
[[gnu::noinline]] bool can_cover(const Function& function, std::size_t offset, std::size_t end) {
    while (offset < end) {
        const std::optional<Instruction> instruction = Instruction::at(function, offset);
        if (!instruction || !instruction->is_movable()) return false;
        offset += instruction->length();
        if (offset >= end) break;
        if (!instruction->falls_through()) return is_padding(function, offset, end);
        // A call that is under way would return into the jump.
        if (instruction->is_call() || offset == function.size) return false;
    }
    return true;
}

// Where the jump can lead, given the bytes of its operand that are not ours to choose.
Range reach_of(const Function& function, const Site& site) {
    if (site.length == kLowJump) return {0, kTwoGiB - kStubSize};

    std::int64_t lowest = -kTwoGiB;
    if (site.stored < site.length) {
        std::uint8_t operand[4] = {};
        std::memcpy(operand + site.stored - 1, &function.code[site.offset + site.stored],
                    site.length - site.stored);
        std::int32_t fixed = 0;
        std::memcpy(&fixed, operand, sizeof fixed);
        lowest = fixed;
    }
    const auto begin =
        static_cast<std::int64_t>(function.entry + site.offset + site.length) + lowest;
    const std::int64_t end = begin + (std::int64_t{1} << 8 * (site.stored - 1));
    return {static_cast<Address>(std::max(begin, 0L)), static_cast<Address>(std::max(end, 0L))};
}

// One way to patch: the jump, and how much of it is written.
struct Method {
    std::size_t length;
    std::size_t stored;
    bool spans_instructions = false;
};

constexpr Method kMethods[] = {
    {kRelativeJump, kRelativeJump},
    {kRelativeJump, kRelativeJump, true},
    // Instruction punning: the jump replaces a shorter instruction, and the next ones, unchanged,
    // also serve as the high bytes of its operand. That narrows down where the stub can be.
    {kRelativeJump, 4},
    {kRelativeJump, 3},
    {kRelativeJump, 2},
    {kRelativeJump, 1},
    // For when no memory is free near the function.
    {kLowJump, kLowJump},
    {kLowJump, kLowJump, true},
};

bool suits(const Method& method, const Instruction& instruction, bool only_thread) {
    // It must stay, for indirect calls to land on.
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64) return false;
    if (method.spans_instructions) return only_thread;
    // The writer needs the first two bytes to change as one.
    if (method.stored > 1 && (instruction.address + 1) % kFetchBlock == 0) return false;
    // No thread can be in the padding after a return.
    return instruction.length() >= method.stored || !instruction.falls_through();
}

// What offer_sites needs of one instruction. It keeps no Instruction on the stack while a stub is
// built: that is the deepest point of mlc_init.
struct Step {
    std::size_t length;
    bool suits_method;
    bool can_be_undone;
};

[[gnu::noinline]] std::optional<Step> step_at(const Function& function, std::size_t offset,
                                              const Method& method, bool only_thread,
                                              PrologueState& prologue) {
    const std::optional<Instruction> instruction = Instruction::at(function, offset);
    if (!instruction) return std::nullopt;
    return Step{instruction->length(), suits(method, *instruction, only_thread),
                prologue.follow(*instruction)};
}

}  // namespace

bool offer_sites(const Function& function, bool only_thread, FunctionRef<bool(const Site&)> take) {
    const std::size_t limit = std::min(first_branch_target(function), kMaxPrologueBytes);
    for (const Method& method : kMethods) {
        PrologueState prologue;
        for (std::size_t offset = 0; offset + method.stored <= limit;) {
            const std::optional<Step> step =
                step_at(function, offset, method, only_thread, prologue);
            if (!step) break;
            if (step->suits_method && can_cover(function, offset, offset + method.length)) {
                Site site{offset, method.length, method.stored, {}};
                site.reach = reach_of(function, site);
                if (take(site)) return true;
            }
            if (!step->can_be_undone) break;
            offset += step->length;
        }
    }
    return false;
}

}  // namespace mlc::hook::arch
