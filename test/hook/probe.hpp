// Hand-assembled functions, and the means to watch them.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

#include "base/os.hpp"

namespace mlc::hook {

// The argument and callee-saved registers, rsp, xmm0, 64 bytes of arguments on the stack, and the
// return address.
using Registers = std::array<std::uint64_t, 23>;
using Code = std::vector<std::uint8_t>;

extern "C" {
// Calls `entry` on a stack of its own, with `flags` set, until it returns or reaches probe_body.
int probe_call(void* entry, std::uint64_t flags = 0);
void probe_body();  // fills in probe_at_body
void probe_hook();  // fills in probe_at_hook, and goes on to probe_original
extern Registers probe_at_body;
extern Registers probe_at_hook;
extern std::atomic<void*> probe_original;
}

inline Code operator+(Code code, const Code& more) {
    for (const std::uint8_t byte : more) code.push_back(byte);
    return code;
}

inline Code hex(const std::string& text) {
    Code code;
    std::istringstream digits(text);
    for (unsigned byte = 0; digits >> std::hex >> byte;) code.push_back(byte);
    return code;
}

template <class Number>
Code bytes_of(Number number) {
    Code code(sizeof number);
    std::memcpy(code.data(), &number, sizeof number);
    return code;
}

// Changes code as a debugger or another tool would.
inline void overwrite(void* address, const Code& code) {
    const Range range = Range::at(address_of(address), code.size());
    if (!os::protect(range, PROT_READ | PROT_WRITE | PROT_EXEC)) std::abort();
    std::memcpy(address, code.data(), code.size());
    if (!os::protect(range, PROT_READ | PROT_EXEC)) std::abort();
}

// Two pages of code, with `margin` bytes reserved on either side and, past that, free address
// space.
inline std::uint8_t* load(const Code& code, std::size_t offset = 0, std::size_t margin = 0) {
    // Clear of the other mappings, in a part that the sanitizers leave to the program.
    constexpr Address kStride = Address{16} << 30;
    static Address next = align_down(address_of(reinterpret_cast<void*>(&getpid)), kStride);
    next -= margin != 0 ? kStride : 2 * os::page_size();
    const std::size_t length = 2 * os::page_size();
    auto* const pages = static_cast<std::uint8_t*>(
        os::map(next - kStride, length + 2 * margin, PROT_NONE, MAP_NORESERVE));
    overwrite(pages + margin, Code(length, 0xcc));
    overwrite(pages + margin + offset, code);
    return pages + margin + offset;
}

}  // namespace mlc::hook
