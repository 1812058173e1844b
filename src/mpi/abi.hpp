// The three binary interfaces of MPI: Open MPI's, MPICH's and the standard's. The front is compiled
// once, and reads their differences from here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/function_ref.hpp"

namespace mlc::mpi {

// Any argument of a call: each takes one register, or one word of the stack. The upper half of an
// int is undefined.
using Word = std::uintptr_t;

using Handle = std::uintptr_t;  // a pointer, or an int that has been zero-extended
using Count = std::int64_t;     // MPI_Count, MPI_Aint and MPI_Offset

constexpr int kSuccess = 0;

// Room for any MPI_Status.
struct alignas(8) Status {
    std::byte bytes[32];
};

// How a datatype was made. The _INTEGER forms count as the plain ones.
enum class Combiner : std::uint8_t {
    kUnknown,
    kNamed,
    kFortran90,
    kValueIndex,
    kDup,
    kResized,
    kContiguous,
    kVector,
    kHvector,
    kIndexed,
    kHindexed,
    kIndexedBlock,
    kHindexedBlock,
    kStruct,
    kSubarray,
    kDarray,
};

struct Abi {
    enum class Family : std::uint8_t { kOpenMpi, kMpich, kStandard };

    Handle handle(Word word) const {
        return handle_size == 4 ? static_cast<std::uint32_t>(word) : word;
    }

    // In an array of handles.
    Handle handle_at(const void* array, std::size_t index) const {
        return handle_size == 4 ? static_cast<const std::uint32_t*>(array)[index]
                                : static_cast<const Handle*>(array)[index];
    }
    void set_handle_at(void* array, std::size_t index, Handle value) const {
        if (handle_size == 4) {
            static_cast<std::uint32_t*>(array)[index] = static_cast<std::uint32_t>(value);
        } else {
            static_cast<Handle*>(array)[index] = value;
        }
    }

    // In an array of statuses.
    void* status_at(void* array, std::size_t index) const {
        return static_cast<char*>(array) + index * status_size;
    }
    int& error_in(void* status) const { return static_cast<int*>(status)[error_index]; }

    // For one of the MPI_COMBINER_* values.
    Combiner combiner(int value) const;

    // False for what cannot be a datatype, such as the null handle.
    bool may_be_type(Handle type) const;

    Family family;
    std::size_t handle_size;
    std::size_t status_size;
    std::size_t error_index;  // of MPI_ERROR, among a status's ints

    Handle byte;
    Handle null_type;
    Handle null_request;
    Handle null_communicator;
    Handle null_window;
    Handle null_file;
    Handle self;  // MPI_COMM_SELF
    Handle world;
    Handle no_op;

    // MPI_SUM, _PROD, _MIN, _MAX, _LAND, _LOR, _LXOR, _BAND, _BOR and _BXOR.
    std::array<Handle, 10> operators;

    // MPI_BOTTOM is null in all three.
    Word in_place;
    Word ignored_status;  // and MPI_STATUSES_IGNORE

    int no_process;  // MPI_PROC_NULL
    int any_source;
    int any_tag;
    int root;  // MPI_ROOT
    int undefined;

    struct {
        int cartesian, graph, distributed_graph;
    } topology;

    struct {
        int buffer, truncate, in_status, pending, no_memory, other;
    } error_class;

    struct {
        int c_order, not_distributed, cyclic, default_argument;
    } arrays;  // for subarrays and distributed arrays
};

// Set once, before any hook can run.
extern constinit Abi abi;

// Gives the address of one of the MPI's functions or variables as its users see it, or null.
using FindSymbol = FunctionRef<const void*(const char* name)>;

// Sets `abi`, without calling the MPI or the loader. False for any other MPI. `soname` may be null.
[[nodiscard]] bool recognise_abi(const char* soname, FindSymbol find);

}  // namespace mlc::mpi
