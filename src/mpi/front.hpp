// The front stands before the calls of the process's MPI, and gives each GPU buffer its best way.
#pragma once

#include <atomic>
#include <optional>

#include "base/shared.hpp"
#include "base/text.hpp"
#include "hook/elf_object.hpp"
#include "memlocus.h"
#include "mpi/abi.hpp"
#include "stack/abilities.hpp"

namespace mlc::mpi {

struct Library {
    const hook::Object& object;
    FindSymbol find_symbol;                // as its users see it
    bool is_running;                       // another thread may be in it
    stack::Abilities (*find_abilities)();  // of an MPI that has started
};

// Patches the entries of the MPI's functions, or changes nothing and says why. It opens no object.
// Call it once.
[[nodiscard]] std::optional<Text> stand_before(const Library& library);

// What that MPI does by itself.
const stack::Abilities& abilities();

// Whether several threads have passed GPU buffers. It counts the caller as one.
bool is_among_threads();

// CUDA has started by now, so the first of these sets up what needs the driver.
void note_gpu_buffer(const mlc_info_t& allocation);

// Otherwise the front only watches the calls. It is set before any hook can run.
MLC_HIDDEN inline constinit bool is_routing = false;

// The program may still make calls then, from a callback of MPI_COMM_SELF.
inline constinit std::atomic<bool> is_finalizing{false};

}  // namespace mlc::mpi
