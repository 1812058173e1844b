// What this layer needs to know about the processor. Each architecture defines these functions in
// its own directory; they depend only on their arguments. That directory also has a CodeWriter,
// which changes live code.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "base/function_ref.hpp"
#include "base/range.hpp"
#include "hook/entry_patch.hpp"

namespace mlc::hook::arch {

// kVariantCallingConvention marks, in st_other, a function that must preserve more registers than a
// hook does. kCallThunk is position-independent code for `thunk(a, b, function) { return
// function(a, b); }`.
#ifdef __x86_64__
constexpr unsigned kAddressBits = 47;
constexpr unsigned kVariantCallingConvention = 0;
constexpr unsigned kJumpSlot = R_X86_64_JUMP_SLOT;
constexpr unsigned kGlobalData = R_X86_64_GLOB_DAT;
constexpr unsigned kAbsolute = R_X86_64_64;
constexpr std::uint8_t kCallThunk[] = {
    0xf3, 0x0f, 0x1e, 0xfa,  // endbr64
    0x55, 0x48, 0x89, 0xe5,  // push rbp; mov rbp, rsp
    0xff, 0xd2, 0x5d, 0xc3,  // call rdx; pop rbp; ret
};
#else
constexpr unsigned kAddressBits = 48;
constexpr unsigned kVariantCallingConvention = 0x80;  // STO_AARCH64_VARIANT_PCS
constexpr unsigned kJumpSlot = R_AARCH64_JUMP_SLOT;
constexpr unsigned kGlobalData = R_AARCH64_GLOB_DAT;
constexpr unsigned kAbsolute = R_AARCH64_ABS64;
constexpr std::uint32_t kCallThunk[] = {
    0xd503233f,  // paciasp
    0xa9bf7bfd,  // stp x29, x30, [sp, #-16]!
    0xd63f0040,  // blr x2
    0xa8c17bfd,  // ldp x29, x30, [sp], #16
    0xd50323bf,  // autiasp
    0xd65f03c0,  // ret
};
#endif

using Bytes = std::span<const std::uint8_t>;

struct Function {
    Address entry = 0;
    Bytes code;            // from the entry on; it may run past the function's end
    std::size_t size = 0;  // 0 if no symbol gives it
};

// A place for the jump that leaves the function.
struct Site {
    std::size_t offset = 0;  // from the entry
    std::size_t length = 0;  // of the jump
    std::size_t stored = 0;  // its first bytes, which are written; the others are there already
    Range reach;             // where the stub may begin
};

constexpr std::size_t kStubSize = 256;

using JumpBytes = std::array<std::uint8_t, 16>;

struct Stub {
    std::array<std::uint8_t, kStubSize> code{};  // the jump to the hook, then the original
    std::size_t original_offset = 0;
    JumpBytes jump{};  // for the site
};

// Offers the function's sites, best first, until one is taken, and says whether one was. With
// `only_thread` they include those that another thread could be stopped inside.
bool offer_sites(const Function& function, bool only_thread, FunctionRef<bool(const Site&)> take);

// The stub for an offered site, to run at `address`, which is within the site's reach. Nothing if
// the prologue cannot be made to run there.
std::optional<Stub> build_stub(const Function& function, const Site& site, Address address,
                               Address hook, Jump jump);

struct Edit {
    Range range;
    JumpBytes bytes;  // only the first range.length() are written
};

}  // namespace mlc::hook::arch
