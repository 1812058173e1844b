// The MPIs and the UCX that memlocus has adapters for, and how their libraries are recognised.
#pragma once

#include <array>

#include "base/function_ref.hpp"
#include "config/options.hpp"

namespace mlc::stack {

enum class Software { kOpenMpi5, kOpenMpi4, kMpich, kUcx };
constexpr std::array kAllSoftware{Software::kOpenMpi5, Software::kOpenMpi4, Software::kMpich,
                                  Software::kUcx};

struct Traits {
    const char* name;
    const char* adapter;  // as reports call it
    const char* setting;  // switches the adapter off
    bool Options::*is_on;
};

constexpr Traits traits_of(Software software) {
    constexpr std::array<Traits, kAllSoftware.size()> kTraits{{
        {"Open MPI", "ompi", "MEMLOCUS_OMPI", &Options::ompi_adapter},
        {"Open MPI", "ompi4", "MEMLOCUS_OMPI4", &Options::ompi4_adapter},
        {"MPICH", "mpich", "MEMLOCUS_MPICH", &Options::mpich_adapter},
        {"UCX", "ucx", "MEMLOCUS_UCX", &Options::ucx_adapter},
    }};
    return kTraits[static_cast<std::size_t>(software)];
}

// Says whether a library, loaded or on disk, defines a symbol.
using Defines = FunctionRef<bool(const char* symbol)>;

// Open MPI is recognised by libopen-pal, and UCX by libucm. MPICH's library for the standard ABI
// exports nothing of its own except its extensions.
inline bool holds(Software software, Defines defines) {
    switch (software) {
        case Software::kOpenMpi5: return defines("opal_init") && defines("opal_accelerator");
        case Software::kOpenMpi4: return defines("opal_init") && !defines("opal_accelerator");
        case Software::kMpich: return defines("MPIX_Grequest_class_create") && defines("PMPI_Init");
        case Software::kUcx: return defines("ucm_set_event_handler");
    }
    return false;
}

// What has become of an adapter.
enum class Status {
    kAbsent,  // its software is not loaded
    kIdle,    // its software has not started, or has not asked about any memory
    kInEffect,
    kSwitchedOff,
    kLoadedAhead,  // its software came first, and may have run without it
    kUnreached,    // its software's calls do not come to it
    kUnsupported,  // by this version, build or setting of its software, or without a driver
};

// Whether the software runs without an adapter that it might have had.
constexpr bool is_kept_out(Status status) { return status > Status::kInEffect; }

}  // namespace mlc::stack
