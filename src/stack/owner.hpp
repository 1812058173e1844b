// Whose code a library or an address is.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/private.hpp"
#include "base/range.hpp"
#include "base/strings.hpp"

namespace mlc::stack {

// It fits in three bits.
enum class Owner : std::uint8_t { kProgram, kMemlocus, kDriver, kRuntime, kUcx, kMpi, kSystem };

constexpr bool is_transport(Owner owner) { return owner == Owner::kUcx || owner == Owner::kMpi; }

// By the start of its name, up to a '.', a '_' or a '-': a Python wheel adds a hash to each.
constexpr Owner owner_of_library(std::string_view path) {
    using enum Owner;
    // libucm only passes on the calls that it hooks, whoever makes them.
    constexpr std::pair<std::string_view, Owner> kLibraries[] = {
        {"libmemlocus", kMemlocus}, {"libcuda", kDriver},
        {"libcudart", kRuntime},    {"libucp", kUcx},
        {"libuct", kUcx},           {"libucs", kUcx},
        {"libmpi", kMpi},           {"libmpich", kMpi},
        {"libmpifort", kMpi},       {"libmpicxx", kMpi},
        {"libmpichfort", kMpi},     {"libmpichcxx", kMpi},
        {"libopen-pal", kMpi},      {"libopen-rte", kMpi},
        {"libmca", kMpi},           {"mca", kMpi},
        {"libpmix", kMpi},          {"libucc", kMpi},
        {"libfabric", kMpi},        {"libyaksa", kMpi},
        {"libucm", kSystem},        {"libc", kSystem},
        {"libstdc++", kSystem},     {"libpthread", kSystem},
        {"ld-linux", kSystem},
    };
    const std::string_view name = file_name(path);
    if (name.find(".so") == name.npos) return kProgram;
    for (const auto& [stem, owner] : kLibraries) {
        if (has_prefix(name, stem) && name.find_first_of("._-", stem.size()) == stem.size()) {
            return owner;
        }
    }
    return kProgram;
}

// Takes the loader's list lock, unless it has seen the address before.
MLC_PRIVATE Owner owner_of(Address code);

}  // namespace mlc::stack
