// Chooses where the jump goes: on the first instruction, or the second if the first is the landing
// pad that indirect calls need.
#include <algorithm>

#include "hook/aarch64/instruction.hpp"

namespace mlc::hook::arch {
namespace {

using Kind = Instruction::Kind;

// Whether the function itself branches to below `end`: a loop must not run the hook again, and
// nothing may land inside the jump. The scan goes on while some branch leads further; after a jump
// through a table, that is to the function's end.
bool branches_below(const Function& function, std::size_t end) {
    const std::size_t size = function.size != 0 ? function.size : function.code.size();
    std::size_t furthest = 0;
    for (std::size_t offset = 0; offset < size; offset += kWidth) {
        const std::optional<Instruction> instruction = Instruction::at(function, offset);
        if (!instruction) break;
        const std::size_t target = instruction->target - function.entry;
        if (instruction->kind == Kind::kJump || instruction->kind == Kind::kConditional) {
            if (target < end) return true;
            if (target < size) furthest = std::max(furthest, target);
        } else if (instruction->is_indirect_jump() && furthest != 0) {
            furthest = std::max(furthest, function.size);
        }
        if (!instruction->falls_through() && offset >= furthest) break;
    }
    return false;
}

// Whether the site's instructions can be moved to the stub and overwritten.
bool can_cover(const Function& function, const Site& site) {
    const std::size_t end = site.offset + site.length;
    if (function.size != 0 && end > function.size) return false;
    for (std::size_t offset = site.offset; offset < end; offset += kWidth) {
        const std::optional<Instruction> instruction = Instruction::at(function, offset);
        if (!instruction || instruction->kind == Kind::kUnmovable) return false;
        const bool uses_target =
            instruction->kind == Kind::kLiteral || instruction->kind == Kind::kCall;
        if (uses_target && instruction->target - function.entry < end) return false;
        // A call that is under way would return into the jump.
        const bool is_last = offset + kWidth == end;
        if (!is_last && (!instruction->falls_through() || instruction->is_call())) return false;
        // A distant stub needs the scratch register to jump back.
        if (site.length == kAbsoluteJump && instruction->may_write_scratch()) return false;
    }
    return !branches_below(function, end);
}

}  // namespace

bool offer_sites(const Function& function, bool only_thread, FunctionRef<bool(const Site&)> take) {
    const std::optional<Instruction> first = Instruction::at(function, 0);
    if (!first || function.entry % kWidth != 0) return false;
    const std::size_t offset = first->is_landing_pad() ? kWidth : 0;

    // All of the stub must be able to branch back.
    constexpr std::size_t kRadius = kBranchReach - 2 * kStubSize;
    const Address here = function.entry + offset;
    const Site near{offset, kWidth, kWidth, {here - std::min(here, kRadius), here + kRadius}};
    if (can_cover(function, near) && take(near)) return true;

    // For when no memory is free near the function. A thread could be stopped inside this site.
    const Site far{offset, kAbsoluteJump, kAbsoluteJump, {0, Address{1} << kAddressBits}};
    return only_thread && can_cover(function, far) && take(far);
}

}  // namespace mlc::hook::arch
