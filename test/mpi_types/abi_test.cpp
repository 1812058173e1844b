#include <set>

#include "mpi_types/library.hpp"

namespace mlc::mpi {
namespace {

TEST(Abi, EveryConstantIsThatOfTheHeader) {
    ASSERT_EQ(constant("SUCCESS"), kSuccess);
    const auto expect = [](const char* name, auto value) {
        EXPECT_EQ(static_cast<std::intptr_t>(value), constant(name)) << name;
    };
    expect("handle size", abi.handle_size);
    expect("status size", abi.status_size);
    EXPECT_LE(abi.status_size, sizeof(Status));
    expect("error index", abi.error_index);
    expect("count size", sizeof(Count));
    expect("address size", sizeof(Count));
    expect("BYTE", abi.byte);
    expect("DATATYPE_NULL", abi.null_type);
    expect("REQUEST_NULL", abi.null_request);
    expect("COMM_NULL", abi.null_communicator);
    expect("WIN_NULL", abi.null_window);
    expect("FILE_NULL", abi.null_file);
    expect("COMM_SELF", abi.self);
    expect("NO_OP", abi.no_op);
    expect("BOTTOM", 0);
    expect("IN_PLACE", abi.in_place);
    expect("STATUS_IGNORE", abi.ignored_status);
    expect("STATUSES_IGNORE", abi.ignored_status);
    expect("PROC_NULL", abi.no_process);
    expect("ANY_SOURCE", abi.any_source);
    expect("ANY_TAG", abi.any_tag);
    expect("ROOT", abi.root);
    expect("UNDEFINED", abi.undefined);
    expect("CART", abi.topology.cartesian);
    expect("GRAPH", abi.topology.graph);
    expect("DIST_GRAPH", abi.topology.distributed_graph);
    expect("ERR_BUFFER", abi.error_class.buffer);
    expect("ERR_TRUNCATE", abi.error_class.truncate);
    expect("ERR_IN_STATUS", abi.error_class.in_status);
    expect("ERR_PENDING", abi.error_class.pending);
    expect("ERR_NO_MEM", abi.error_class.no_memory);
    expect("ERR_OTHER", abi.error_class.other);
    expect("ORDER_C", abi.arrays.c_order);
    expect("DISTRIBUTE_NONE", abi.arrays.not_distributed);
    expect("DISTRIBUTE_CYCLIC", abi.arrays.cyclic);
    expect("DISTRIBUTE_DFLT_DARG", abi.arrays.default_argument);
}

TEST(Abi, EveryCombinerIsThatOfTheHeader) {
    using enum Combiner;
    const auto expect = [](const std::string& name, Combiner combiner) {
        const int value = static_cast<int>(constant(("COMBINER_" + name).c_str()));
        EXPECT_EQ(abi.combiner(value), combiner) << name;
    };
    expect("NAMED", kNamed);
    expect("DUP", kDup);
    expect("CONTIGUOUS", kContiguous);
    expect("VECTOR", kVector);
    expect("HVECTOR", kHvector);
    expect("INDEXED", kIndexed);
    expect("HINDEXED", kHindexed);
    expect("INDEXED_BLOCK", kIndexedBlock);
    expect("HINDEXED_BLOCK", kHindexedBlock);
    expect("STRUCT", kStruct);
    expect("SUBARRAY", kSubarray);
    expect("DARRAY", kDarray);
    expect("F90_REAL", kFortran90);
    expect("F90_COMPLEX", kFortran90);
    expect("F90_INTEGER", kFortran90);
    expect("RESIZED", kResized);
    if (find_constant("COMBINER_VALUE_INDEX")) expect("VALUE_INDEX", kValueIndex);
    if (abi.family == Abi::Family::kMpich) {
        expect("HVECTOR_INTEGER", kHvector);
        expect("HINDEXED_INTEGER", kHindexed);
        expect("STRUCT_INTEGER", kStruct);
    }
    EXPECT_EQ(abi.combiner(-1), kUnknown);
    EXPECT_EQ(abi.combiner(50), kUnknown);
}

TEST(Abi, OtherLibrariesAreNotRecognised) {
    const std::set<std::string> symbols{"PMPI_Init", "ompi_mpi_byte"};
    const auto find = [&](const char* name) { return symbols.contains(name) ? &symbols : nullptr; };
    EXPECT_FALSE(recognise_abi(nullptr, find));
    EXPECT_FALSE(recognise_abi("libmpi.so.40", find));
    EXPECT_FALSE(recognise_abi("libmpi_abi.so.0", find));
}

}  // namespace
}  // namespace mlc::mpi
