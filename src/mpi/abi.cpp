#include "mpi/abi.hpp"

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "base/range.hpp"
#include "stack/software.hpp"

namespace mlc::mpi {
namespace {

using enum Combiner;

// Open MPI counts these from 0, and MPICH from 1.
constexpr std::array kUsualCombiners{
    kNamed,     kDup,       kContiguous,   kVector,  kHvector,       kHvector,   kIndexed,
    kHindexed,  kHindexed,  kIndexedBlock, kStruct,  kStruct,        kSubarray,  kDarray,
    kFortran90, kFortran90, kFortran90,    kResized, kHindexedBlock, kValueIndex};

// From 101.
constexpr std::array kStandardCombiners{
    kNamed,     kDup,          kContiguous,    kVector,  kHvector,   kIndexed,
    kHindexed,  kIndexedBlock, kHindexedBlock, kStruct,  kSubarray,  kDarray,
    kFortran90, kFortran90,    kFortran90,     kResized, kValueIndex};

Combiner combiner_at(std::span<const Combiner> combiners, std::size_t index) {
    return index < combiners.size() ? combiners[index] : kUnknown;
}

constexpr int kUndefined = -32766;

constexpr Abi kMpichAbi{
    .family = Abi::Family::kMpich,
    .handle_size = 4,
    .status_size = 20,
    .error_index = 4,
    .byte = 0x4c00010d,
    .null_type = 0x0c000000,
    .null_request = 0x2c000000,
    .null_communicator = 0x04000000,
    .null_window = 0x20000000,
    .null_file = 0,  // unlike its other handles, a file is a pointer
    .self = 0x44000001,
    .world = 0x44000000,
    .no_op = 0x5800000e,
    .operators = {0x58000003, 0x58000004, 0x58000002, 0x58000001, 0x58000005, 0x58000007,
                  0x58000009, 0x58000006, 0x58000008, 0x5800000a},
    .in_place = ~Word{0},
    .ignored_status = 1,
    .no_process = -1,
    .any_source = -2,
    .any_tag = -1,
    .root = -3,
    .undefined = kUndefined,
    .topology = {.cartesian = 2, .graph = 1, .distributed_graph = 3},
    .error_class =
        {.buffer = 1, .truncate = 14, .in_status = 17, .pending = 18, .no_memory = 34, .other = 15},
    .arrays = {.c_order = 56, .not_distributed = 123, .cyclic = 122, .default_argument = -49767},
};

constexpr Abi kStandardAbi{
    .family = Abi::Family::kStandard,
    .handle_size = 8,
    .status_size = 32,
    .error_index = 2,
    .byte = 0x247,
    .null_type = 0x200,
    .null_request = 0x180,
    .null_communicator = 0x100,
    .null_window = 0x110,
    .null_file = 0x118,
    .self = 0x102,
    .world = 0x101,
    .no_op = 0x3d,
    .operators = {0x21, 0x24, 0x22, 0x23, 0x30, 0x31, 0x32, 0x28, 0x29, 0x2a},
    .in_place = 1,
    .ignored_status = 0,
    .no_process = -3,
    .any_source = -1,
    .any_tag = -2,
    .root = -4,
    .undefined = kUndefined,
    .topology = {.cartesian = 211, .graph = 212, .distributed_graph = 213},
    .error_class =
        {.buffer = 1, .truncate = 15, .in_status = 19, .pending = 18, .no_memory = 39, .other = 16},
    .arrays = {.c_order = 12, .not_distributed = 16, .cyclic = 18, .default_argument = 19},
};

// Its handles are the addresses of variables.
std::optional<Abi> open_mpi_abi(FindSymbol find) {
    bool complete = true;
    const auto handle = [&](const char* name) {
        const Handle found = address_of(find(name));
        complete = complete && found != 0;
        return found;
    };
    const Abi found{
        .family = Abi::Family::kOpenMpi,
        .handle_size = 8,
        .status_size = 24,
        .error_index = 2,
        .byte = handle("ompi_mpi_byte"),
        .null_type = handle("ompi_mpi_datatype_null"),
        .null_request = handle("ompi_request_null"),
        .null_communicator = handle("ompi_mpi_comm_null"),
        .null_window = handle("ompi_mpi_win_null"),
        .null_file = address_of(find("ompi_mpi_file_null")),
        .self = handle("ompi_mpi_comm_self"),
        .world = handle("ompi_mpi_comm_world"),
        .no_op = handle("ompi_mpi_op_no_op"),
        .operators = {handle("ompi_mpi_op_sum"), handle("ompi_mpi_op_prod"),
                      handle("ompi_mpi_op_min"), handle("ompi_mpi_op_max"),
                      handle("ompi_mpi_op_land"), handle("ompi_mpi_op_lor"),
                      handle("ompi_mpi_op_lxor"), handle("ompi_mpi_op_band"),
                      handle("ompi_mpi_op_bor"), handle("ompi_mpi_op_bxor")},
        .in_place = 1,
        .ignored_status = 0,
        .no_process = -2,
        .any_source = -1,
        .any_tag = -1,
        .root = -4,
        .undefined = kUndefined,
        .topology = {.cartesian = 1, .graph = 2, .distributed_graph = 3},
        .error_class = {.buffer = 1,
                        .truncate = 15,
                        .in_status = 18,
                        .pending = 19,
                        .no_memory = 39,
                        .other = 16},
        .arrays = {.c_order = 0, .not_distributed = 2, .cyclic = 1, .default_argument = -1},
    };
    return complete ? std::optional(found) : std::nullopt;
}

std::optional<Abi> abi_of(const char* soname, FindSymbol find) {
    const auto defines = [find](const char* name) { return find(name) != nullptr; };
    if (!defines("PMPI_Init")) return std::nullopt;
    if (soname != nullptr && std::string_view(soname).starts_with("libmpi_abi.")) {
        // The drafts of the standard, which had other constants, lack this function.
        if (!defines("PMPI_Abi_get_fortran_booleans")) return std::nullopt;
        return kStandardAbi;
    }
    if (stack::holds(stack::Software::kMpich, defines)) return kMpichAbi;
    return open_mpi_abi(find);
}

}  // namespace

constinit Abi abi{};

Combiner Abi::combiner(int value) const {
    switch (family) {
        case Family::kOpenMpi: return combiner_at(kUsualCombiners, value);
        case Family::kMpich: return combiner_at(kUsualCombiners, value - 1);
        case Family::kStandard: return combiner_at(kStandardCombiners, value - 101);
    }
    return kUnknown;
}

bool Abi::may_be_type(Handle type) const {
    switch (family) {
        case Family::kOpenMpi: return type != 0 && type != null_type;
        // Two bits say where the object is kept, or 0 for nowhere; the next four, what it is.
        case Family::kMpich: return type >> 30 != 0 && (type & 0x3c000000) == null_type;
        // The first page holds the predefined handles, and the types among them follow their null.
        case Family::kStandard: return type >= 0x1000 || (type > null_type && type < 0x300);
    }
    return false;
}

bool recognise_abi(const char* soname, FindSymbol find) {
    const std::optional<Abi> found = abi_of(soname, find);
    if (found) abi = *found;
    return found.has_value();
}

}  // namespace mlc::mpi
