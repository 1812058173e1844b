#include <thread>

#include "mpi/pmpi.hpp"
#include "mpi_types/library.hpp"

namespace mlc::mpi {
namespace {

using Lifetime = InWorld;

// It holds `count` bytes, with gaps.
Handle sparse(int count) { return make("vector", count, 1, 2, abi.byte); }

TEST_F(Lifetime, WhatTheMpiWouldRefuseIsUnknown) {
    const Handle uncommitted = sparse(2);
    for (const Handle type : {uncommitted, abi.null_type, Handle{0}}) {
        EXPECT_FALSE(datatype_of(type));
        EXPECT_EQ(dense_twin_of(type), abi.null_type);
    }
    EXPECT_EQ(flattened(commit(uncommitted)).layout.size(), 2U);
    free_type(uncommitted);
}

TEST_F(Lifetime, AHandleThatIsUsedAgainMeansTheNewType) {
    for (int count = 2; count < 200; ++count) {
        const Handle type = sparse(count);
        EXPECT_FALSE(datatype_of(type));
        const Datatype datatype = flattened(commit(type));
        free_type(type);
        EXPECT_EQ(datatype.layout.size(), static_cast<std::uint64_t>(count));
    }
}

TEST_F(Lifetime, ASecondCommitChangesNothing) {
    const Handle type = commit(sparse(3));
    const Handle twin = dense_twin_of(type);
    EXPECT_NE(twin, type);
    EXPECT_EQ(dense_twin_of(commit(type)), twin);
    EXPECT_EQ(dense_twin_of(commit(abi.byte)), abi.byte);
    free_type(type);
}

TEST_F(Lifetime, ADuplicateIsCommittedIfItsOriginalWas) {
    const auto duplicate = [](Handle type) {
        const Handle copy = make("dup", type);
        note_duplicate(type, copy);
        return copy;
    };
    const Handle type = sparse(5);
    const Handle early = duplicate(type);
    const Handle late = duplicate(commit(type));
    const Handle of_predefined = duplicate(constant("INT"));
    free_type(type);
    EXPECT_FALSE(datatype_of(early));
    EXPECT_EQ(flattened(late).layout.size(), 5U);
    EXPECT_EQ(dense_twin_of(of_predefined), of_predefined);
    for (const Handle copy : {early, late, of_predefined}) free_type(copy);
}

TEST_F(Lifetime, FlatteningLeavesAPartCommittedAndHoldsNothing) {
    const Handle part = commit(make("indexed", 2, std::array{1, 2}, std::array{0, 2}, abi.byte));
    const Handle whole = commit(make("contiguous", 2, part));
    EXPECT_EQ(flattened(whole).layout.size(), 6U);
    bool has_ended = false;
    {
        const Datatype datatype = flattened(part);
        datatype.layout.list()->release_copy = [](void* flag) { *static_cast<bool*>(flag) = true; };
        datatype.layout.list()->copy = &has_ended;
    }
    free_type(whole);
    EXPECT_FALSE(has_ended);
    free_type(part);
    EXPECT_TRUE(has_ended);
}

TEST_F(Lifetime, AReceiveOutlastsItsTypeAndTheTwin) {
    const Handle type = commit(sparse(4));
    std::array<char, 5> received{};
    Handle request = 0;
    call("Irecv", received, 1, dense_twin_of(type), 0, 0, abi.self, &request);
    free_type(type);
    call("Send", std::string("abcd"), 4, abi.byte, 0, 0, abi.self);
    call("Wait", &request, abi.ignored_status);
    EXPECT_STREQ(received.data(), "abcd");
}

TEST_F(Lifetime, ATypeIsDisplacedFromItsCommitToItsEnd) {
    const Handle plain = commit(sparse(2));
    EXPECT_FALSE(may_be_displaced(plain));
    const Handle displaced =
        commit(make("create_hindexed_block", 1, 1, std::array{Count{64}}, plain));
    EXPECT_TRUE(may_be_displaced(displaced));
    free_type(displaced);
    EXPECT_FALSE(may_be_displaced(displaced));
    free_type(plain);
}

TEST_F(Lifetime, AKnownTypeNeedsNoCallOfTheMpi) {
    const Handle type = commit(sparse(2));
    const Handle twin = dense_twin_of(type);
    flattened(abi.byte);
    bind_functions([](const char*) { return nullptr; });
    EXPECT_TRUE(flattened(abi.byte).is_dense());
    EXPECT_FALSE(flattened(type).is_dense());
    EXPECT_EQ(dense_twin_of(type), twin);
    bind_functions([](const char* name) { return find_in_mpi(name); });
    free_type(type);
}

TEST_F(Lifetime, TenThousandTypesAreKeptApart) {
    std::vector<Handle> types(10'000);
    for (std::size_t size = 0; size < types.size(); ++size) {
        types[size] = commit(make("contiguous", size, abi.byte));
    }
    for (std::size_t size = 0; size < types.size(); ++size) {
        EXPECT_EQ(flattened(types[size]).layout.size(), size);
        free_type(types[size]);
    }
}

TEST_F(Lifetime, ThreadsShareTypesWhileOthersComeAndGo) {
    constexpr int kTypes = 300;
    std::vector<Handle> shared(kTypes);
    for (int index = 0; index < kTypes; ++index) shared[index] = commit(sparse(index + 2));
    std::array<std::vector<Handle>, 4> twins;
    std::vector<std::thread> threads;
    threads.reserve(twins.size());
    for (std::vector<Handle>& seen : twins) {
        threads.emplace_back([&shared, &seen] {
            for (int index = 0; index < kTypes; ++index) {
                const Handle own = commit(sparse(index + 3));
                seen.push_back(dense_twin_of(shared[index]));
                EXPECT_EQ(flattened(shared[index]).layout.size(), index + 2U);
                EXPECT_EQ(flattened(own).layout.size(), index + 3U);
                EXPECT_NE(dense_twin_of(own), abi.null_type);
                free_type(own);
            }
        });
    }
    for (std::thread& thread : threads) thread.join();
    for (const std::vector<Handle>& seen : twins) EXPECT_EQ(seen, twins[0]);
    for (const Handle type : shared) free_type(type);
}

Handle start_session() {
    Handle session = 0;
    call("Session_init", constant("INFO_NULL"), constant("ERRORS_ARE_FATAL"), &session);
    return session;
}

void end_session(Handle session) {
    note_finalize();
    call("Session_finalize", &session);
    note_finalize();
}

TEST(Sessions, TypesOutlastOtherSessionsAndTheMpiMayStartAgain) {
    ASSERT_NE(find_in_mpi("MPI_Session_init"), nullptr);
    const int starts = abi.family == Abi::Family::kMpich ? 1 : 2;  // MVAPICH cannot start again
    for (int start = 0; start < starts; ++start) {
        const Handle first = start_session();
        const Handle second = start_session();
        const Handle type = commit(sparse(2 + start));
        EXPECT_NE(dense_twin_of(constant("DOUBLE_INT")), abi.null_type);
        end_session(first);
        EXPECT_EQ(flattened(type).layout.size(), 2U + start);
        EXPECT_EQ(flattened(commit(type)).layout.size(), 2U + start);
        Count size = 0;
        call("Type_size_x", dense_twin_of(constant("DOUBLE_INT")), &size);
        EXPECT_EQ(size, 12);
        free_type(type);
        end_session(second);
    }
}

}  // namespace
}  // namespace mlc::mpi
