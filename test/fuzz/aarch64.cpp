// Runs each aarch64 function and its original on a model of the processor, which shares no decoding
// with the patcher, and compares what they do.
#include <cstring>
#include <utility>
#include <vector>

#include "fuzz/prologue.hpp"

namespace mlc::fuzz {
namespace {

using hook::arch::Function;

constexpr std::uint32_t kPaciasp = 0xd503233f;
constexpr std::uint32_t kPacibsp = 0xd503237f;

// It keeps constants in registers and follows branches. All else is only written down.
struct Trace {
    std::array<std::uint64_t, 32> registers{};
    std::vector<std::uint64_t> events;
    Address next = 0;
    bool ended = false;

    void run(const Function& code, bool take_branches) {
        while (!ended && next - code.entry < code.code.size()) {
            std::uint32_t word = 0;
            std::memcpy(&word, &code.code[next - code.entry], sizeof word);
            next += sizeof word;
            step(word, next - sizeof word, take_branches);
        }
    }

    // The loads and returns that a stub makes through x17 count as what they stand for.
    void step(std::uint32_t word, Address here, bool take_branches) {
        const auto bits = [&](int low, int count) {
            return Address{word} >> low & ~(~0UL << count);
        };
        const auto offset = [&](int low, int count) {
            return 4 * (bits(low, count) - (bits(low + count - 1, 1) << count));
        };
        std::uint64_t& destination = registers[bits(0, 5)];
        const bool by_address = bits(5, 5) == 17 && registers[17] >> 32 != 0;

        if (bits(24, 5) == 0x10) {
            const Address distance = offset(5, 19) + bits(29, 2);
            destination = bits(31, 1) ? (here >> 12 << 12) + (distance << 12) : here + distance;
        } else if (bits(23, 9) == 0x1a5 || bits(23, 9) == 0x1e5) {  // movz, movk
            const Address shift = 16 * bits(21, 2);
            destination = bits(29, 1) * (destination & ~(0xffffUL << shift)) | bits(5, 16) << shift;
        } else if (bits(26, 5) == 5) {
            if (bits(31, 1)) registers[30] = next;
            next = here + offset(0, 26);
        } else if (bits(24, 8) == 0x54 || bits(26, 5) == 0x0d) {
            const int count = bits(25, 6) == 0x1b ? 14 : 19;
            events.push_back(word ^ bits(5, count) << 5);
            if (take_branches) next = here + offset(5, count);
        } else if (bits(27, 3) == 3 && bits(24, 2) == 0) {
            constexpr std::uint32_t kLoads[] = {0xb94, 0xf94, 0xb98, 0xf98, 0xbd4, 0xfd4, 0x3dc, 0};
            events.push_back(kLoads[4 * bits(26, 1) + bits(30, 2)] << 20 | 17 << 5 | bits(0, 5));
            events.push_back(here + offset(5, 19));
        } else if (by_address && word == 0xd65f0220) {
            next = std::exchange(registers[17], 0);
        } else if (by_address && bits(27, 3) == 7 && bits(10, 12) == 0) {
            events.insert(events.end(), {word, std::exchange(registers[17], 0)});
        } else if (word != 0xd503245f) {  // bti c
            events.push_back(word);
            ended = bits(25, 7) == 0x6b;
        }
    }
};

// Where `b`, or `ldr x16, 8; br x16`, leads.
Address destination(const std::uint8_t* bytes, Address here) {
    std::uint64_t words[2] = {};
    std::memcpy(words, bytes, sizeof words);
    if (words[0] == 0xd61f020058000050) return words[1];
    Trace trace;
    trace.step(static_cast<std::uint32_t>(words[0]), here, false);
    return trace.next;
}

void check_way_to_hook(const Patch& patch) {
    require(patch.only_thread || patch.site.stored == 4, "no thread can stand within the jump");
    require(destination(patch.stub.jump.data(), patch.function.entry + patch.site.offset) ==
                patch.address,
            "the site leads to the stub");

    std::uint32_t first = 0;
    std::uint32_t undoing = 0;
    std::memcpy(&first, patch.function.code.data(), sizeof first);
    std::memcpy(&undoing, &patch.stub.code[4], sizeof undoing);
    const bool signs = first == kPaciasp || first == kPacibsp;
    const bool is_pad = signs || (first & ~0x80U) == 0xd503245f;
    require(patch.site.offset == (is_pad ? 4 : 0), "a landing pad stays, and nothing else has run");
    require(!signs || undoing == (first == kPaciasp ? 0xd50323bf : 0xd50323ff),
            "a signature is taken off with its own key");
    const std::size_t offset = signs ? 8 : 4;
    require(destination(&patch.stub.code[offset], patch.address + offset) == patch.hook,
            "the stub leads to the hook");
}

void check_original(const Patch& patch, bool take_branches) {
    const Function& function = patch.function;
    const std::size_t end = patch.site.offset + patch.site.length;
    Trace unpatched{.next = function.entry};
    for (Address here = function.entry; unpatched.next == here && here < function.entry + end;
         here += 4) {
        unpatched.run({here, function.code.subspan(here - function.entry, 4)}, take_branches);
    }
    // Nothing leads to where the stub is, since that was free.
    if (unpatched.next - patch.address < patch.stub.code.size()) return;

    Trace original{.next = patch.address + patch.stub.original_offset};
    original.run({patch.address, patch.stub.code}, take_branches);
    original.registers[17] = unpatched.registers[17] = 0;
    require(original.events == unpatched.events && original.registers == unpatched.registers,
            "the original does as the function does");
    require(unpatched.ended || original.next == unpatched.next,
            "the original goes where the function does");
}

}  // namespace
}  // namespace mlc::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    mlc::fuzz::for_each_patch({data, size}, 4, [](const mlc::fuzz::Patch& patch) {
        mlc::fuzz::check_way_to_hook(patch);
        for (const bool take_branches : {false, true})
            mlc::fuzz::check_original(patch, take_branches);
    });
    return 0;
}
