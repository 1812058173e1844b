// The part of the prologue targets that is the same for every architecture. The input is a byte of
// choices and then a function's code.
#pragma once

#include "fuzz/fuzz.hpp"
#include "hook/arch.hpp"

namespace mlc::fuzz {

struct Patch {
    hook::arch::Function function;
    bool only_thread;
    hook::arch::Site site;
    Address address;  // of the stub
    Address hook;
    hook::arch::Stub stub;
};

// Builds a stub at one end of the reach of each site that is offered.
inline void for_each_patch(hook::arch::Bytes input, std::size_t alignment,
                           FunctionRef<void(const Patch&)> check) {
    namespace arch = hook::arch;
    if (input.empty()) return;
    const auto chosen = [&](unsigned bit) { return (input[0] >> bit & 1) != 0; };
    const arch::Bytes code = input.subspan(1);
    const arch::Function function{0x7f0000000ff0 + align_down(input[0] >> 4, alignment), code,
                                  chosen(0) ? code.size() : 0};
    const hook::Jump jump = chosen(3) ? hook::Jump::kFar : hook::Jump::kNearest;
    const Address hook = function.entry + 0x100000;

    arch::offer_sites(function, chosen(1), [&](const arch::Site& site) {
        require(site.offset + site.length <= code.size(), "a site lies within the code");
        require(site.stored != 0 && site.stored <= site.length, "only the jump is stored");
        if (site.reach.empty()) return false;
        const Address address =
            chosen(2) ? site.reach.begin : align_down(site.reach.end - 1, alignment);
        if (const auto stub = arch::build_stub(function, site, address, hook, jump)) {
            check({function, chosen(1), site, address, hook, *stub});
        }
        return false;
    });
}

}  // namespace mlc::fuzz
