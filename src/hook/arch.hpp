// All that this layer needs to know of the processor. The functions are defined in a folder for
// each architecture; they are pure functions of the bytes they are given. Each folder also has an
// CodeWriter, which changes live code.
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

// kVariantCallingConvention marks, in st_other, a function whose callers expect more of it than a
// hook gives. kCallThunk is position-independent code for `relay(a, b, function) { return
// function(a, b); }`.
#ifdef __x86_64__
constexpr unsigned kAddressBits = 47;
constexpr unsigned kVariantCallingConvention = 0;
constexpr unsigned kJumpSlot = R_X86_64_JUMP_SLOT;
constexpr unsigned kGlobalData = R_X86_64_GLOB_DAT;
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
    std::array<std::uint8_t, kStubSize> code{};  // the way to the hook, then the original
    std::size_t original_offset = 0;
    JumpBytes jump{};  // for the site
};

// Offers the function's sites, best first, until one is taken, and says whether one was. With
// `only_thread` they include those that another thread could be standing in.
bool offer_sites(const Function& function, bool only_thread, FunctionRef<bool(const Site&)> take);

// The stub for an offered site, to run at `address`, which is within the site's reach. Nothing if
// the prologue cannot be made to run there.
std::optional<Stub> build_stub(const Function& function, const Site& site, Address address,
                               Address hook, Jump jump);

struct Edit {
    Range range;
    JumpBytes bytes;  // the first of them go there
};

}  // namespace mlc::hook::arch
