#include <pthread.h>

#include <algorithm>
#include <random>

#include "mpi/pmpi.hpp"
#include "mpi/type_contents.hpp"
#include "mpi_types/library.hpp"
#include "support/effort.hpp"

namespace mlc::mpi {
namespace {

using Flatten = InWorld;
using Counts = std::vector<Count>;
using Ints = std::vector<int>;
using Bytes = std::vector<std::uint8_t>;

// No complex type: Open MPI 5 packs the wrong bytes at a stride that is no multiple of its size.
constexpr std::array kNamedTypes{"BYTE",       "SHORT",          "INT",       "DOUBLE",
                                 "2INT",       "SHORT_INT",      "FLOAT_INT", "LONG_INT",
                                 "DOUBLE_INT", "LONG_DOUBLE_INT"};

Measures measures(Handle type) { return measures_of(type).value_or(Measures{}); }

// The types that it makes last as long as it does.
class RandomTypes {
  public:
    RandomTypes(int seed, int depth) : random_(seed), depth_(depth) {}
    RandomTypes(const RandomTypes&) = delete;
    RandomTypes& operator=(const RandomTypes&) = delete;
    ~RandomTypes() {
        for (Handle type : made_) pmpi.Type_free(&type);
    }

    Handle make_type() { return nested(depth_); }

    std::string recipe;

  private:
    Handle nested(int depth) {
        if (depth == 0) {
            const char* const name = kNamedTypes[pick(0, kNamedTypes.size() - 1)];
            recipe += std::string(" ") + name;
            return constant(name);
        }
        const Handle inner = nested(depth - 1);
        const bool large = pmpi.Type_get_contents_c && pick(0, 2) == 0;
        return made_.emplace_back(large ? around<Count>(inner, depth) : around<int>(inner, depth));
    }

    int pick(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
    int length() { return pick(0, 15) == 0 ? 0 : pick(1, 3); }
    Count bytes() { return 2 * pick(-100, 100); }

    // MPICH's MPI_Pack goes astray in a type whose part has a negative extent.
    Count extent(int depth) {
        return depth == depth_ || abi.family == Abi::Family::kOpenMpi ? bytes() : 2 * pick(0, 100);
    }

    template <class Number, class Make>
    static std::vector<Number> several(int count, Make make_one) {
        std::vector<Number> numbers(count + 1);  // never null
        std::ranges::generate(numbers, make_one);
        return numbers;
    }

    // `Number` is Count for the large-count constructors.
    template <class Number, class... Arguments>
    Handle build(const std::string& constructor, const Arguments&... arguments) {
        const std::string name = constructor + (sizeof(Number) == 8 ? "_c" : "");
        recipe += "\n" + name + testing::PrintToString(std::tuple(arguments...));
        return make(name, arguments...);
    }

    template <class Number>
    Handle around(Handle inner, int depth) {
        const int count = length();
        const int block = length();
        const auto lengths = several<Number>(count, [this] { return length(); });
        const auto places = several<Number>(count, [this] { return pick(-6, 6); });
        const auto offsets = several<Count>(count, [this] { return bytes(); });
        // Open MPI refuses a distributed array of empty elements.
        switch (pick(measures(inner).size == 0 ? 1 : 0, 11)) {
            case 0: return distributed_array<Number>(inner);
            case 1: return build<Number>("contiguous", count, inner);
            case 2: return build<Number>("vector", count, block, 2 * places[0], inner);
            case 3: return build<Number>("create_hvector", count, block, offsets[0], inner);
            case 4: return build<Number>("indexed", count, lengths, places, inner);
            case 5: return build<Number>("create_hindexed", count, lengths, offsets, inner);
            case 6: return build<Number>("create_indexed_block", count, block, places, inner);
            case 7: return build<Number>("create_hindexed_block", count, block, offsets, inner);
            case 8: return build<Number>("create_resized", inner, offsets[0], extent(depth));
            case 9: return subarray<Number>(inner);
            case 10: return build<int>("dup", inner);
            default: {
                const auto types = several<Handle>(
                    count, [&] { return pick(0, 1) == 0 ? inner : nested(pick(0, depth - 1)); });
                return build<Number>("create_struct", count, lengths, offsets, handles(types));
            }
        }
    }

    std::intptr_t order() { return constant(pick(0, 1) == 0 ? "ORDER_C" : "ORDER_FORTRAN"); }

    template <class Number>
    Handle subarray(Handle inner) {
        const int dimensions = pick(1, 3);
        std::vector<Number> sizes;
        std::vector<Number> lengths;
        std::vector<Number> starts;
        for (int dimension = 0; dimension < dimensions; ++dimension) {
            lengths.push_back(pick(1, 3));
            starts.push_back(pick(0, 1));
            sizes.push_back(lengths.back() + starts.back() + pick(0, 1));
        }
        return build<Number>("create_subarray", dimensions, sizes, lengths, starts, order(), inner);
    }

    template <class Number>
    Handle distributed_array(Handle inner) {
        constexpr std::array kWays{"DISTRIBUTE_NONE", "DISTRIBUTE_BLOCK", "DISTRIBUTE_CYCLIC"};
        const int dimensions = pick(1, 3);
        std::vector<Number> sizes;
        Ints ways;
        Ints arguments;
        Ints grid;
        int processes = 1;
        for (int dimension = 0; dimension < dimensions; ++dimension) {
            const int way = pick(0, 2);
            const int size = pick(2, 14 / dimensions);
            grid.push_back(way == 0 ? 1 : pick(1, 3));
            const int least = way == 1 ? (size + grid.back() - 1) / grid.back() : 1;
            const bool is_default = way == 0 || pick(0, 2) == 0;
            arguments.push_back(is_default ? abi.arrays.default_argument : least + pick(0, 2));
            ways.push_back(static_cast<int>(constant(kWays[way])));
            sizes.push_back(size);
            processes *= grid.back();
        }
        const int rank = pick(0, processes - 1);
        return build<Number>("create_darray", processes, rank, dimensions, sizes, ways, arguments,
                             grid, order(), inner);
    }

    std::mt19937 random_;
    int depth_;
    std::vector<Handle> made_;
};

Bytes packed_by_mpi(Address base, int count, Handle type, std::size_t size) {
    Bytes packed(size + 1);
    int position = 0;
    if (size != 0) call("Pack", base, count, type, packed, size, &position, abi.self);
    EXPECT_EQ(static_cast<std::size_t>(position), size);
    return packed;
}

void expect_packs_as_mpi(Handle type, int count) {
    const Datatype datatype = flattened(type);
    EXPECT_LT(datatype.layout.levels().size(), layout::Layout::kMostLevels);
    const auto layout = datatype.layout.repeated(count, datatype.extent).value_or(layout::Layout{});
    ASSERT_EQ(static_cast<Count>(layout.size()), count * measures(type).size);
    if (layout.size() == 0) return;
    EXPECT_TRUE(may_be_displaced(type) || measures(type).true_low == 0);

    const Range span = layout.span(0);
    Bytes buffer(span.length());
    std::uint8_t* const bytes = buffer.data();
    for (std::size_t byte = 0; byte < span.length(); ++byte) bytes[byte] = byte % 251;
    const Address base = address_of(bytes) - span.begin;
    Bytes packed(layout.size() + 1);
    layout.pack(base, packed.data(), layout.size());
    EXPECT_EQ(packed, packed_by_mpi(base, count, type, layout.size()));

    Bytes received(packed.size());
    call("Sendrecv", packed, count, dense_twin_of(type), 0, 0, received, layout.size(), abi.byte, 0,
         0, abi.self, abi.ignored_status);
    EXPECT_EQ(received, packed);
}

TEST_F(Flatten, PredefinedTypesPackAsTheMpiDoes) {
    std::vector<Handle> types{make("create_f90_real", 10, 30), make("create_f90_complex", 5, 30),
                              make("create_f90_integer", 4),
                              static_cast<Handle>(constant("C_DOUBLE_COMPLEX"))};
    // MPICH's library for the standard ABI has no Fortran types.
    if (abi.family == Abi::Family::kStandard) std::erase(types, abi.null_type);
    for (const char* const name : kNamedTypes) types.push_back(constant(name));
    for (const Handle type : types) {
        expect_packs_as_mpi(type, 3);
        const Handle vector = commit(make("vector", 3, 2, 4, type));
        expect_packs_as_mpi(vector, 2);
        free_type(vector);
    }
}

TEST_F(Flatten, RandomNestedTypesPackAsTheMpiDoes) {
    for (int seed = 0; seed < test::rounds_for(3000) && !HasFailure(); ++seed) {
        RandomTypes types(seed, 1 + seed % 4);
        const Handle type = types.make_type();
        SCOPED_TRACE("seed " + std::to_string(seed) + types.recipe);
        expect_packs_as_mpi(commit(type), 1 + seed % 3);
    }
}

TEST_F(Flatten, AnIndexedTypeThatIsStridedNeedsNoList) {
    Ints places;
    for (int index = 0; index < 600; ++index) places.push_back(index / 20 * 1000 + index % 20 * 3);
    const Handle type = commit(make("indexed", 600, Ints(600, 2), places, constant("INT")));
    const layout::Layout layout = flattened(type).layout;
    EXPECT_EQ(layout.list(), nullptr);
    EXPECT_EQ(layout.levels().size(), 2U);
    free_type(type);
}

TEST_F(Flatten, ATypeThatIsNamedManyTimesIsFlattenedOnce) {
    const Handle part = make("indexed", 2, Ints{1, 2}, Ints{0, 2}, abi.byte);
    Counts offsets;
    for (int index = 0; index < 100; ++index) offsets.push_back(8 * index);
    const Handle type = commit(
        make("create_struct", 100, Ints(100, 1), offsets, handles(std::vector<Handle>(100, part))));
    static std::vector<Handle> asked;
    static void* const real = pmpi.Type_get_extent_x.address;
    pmpi.Type_get_extent_x.address =
        reinterpret_cast<void*>(+[](Handle of, Count* low, Count* extent) {
            asked.push_back(of);
            return reinterpret_cast<int (*)(Handle, Count*, Count*)>(real)(of, low, extent);
        });
    flattened(type);
    EXPECT_EQ(flattened(type).layout.list()->blocks.size(), 2U);
    pmpi.Type_get_extent_x.address = real;
    EXPECT_EQ(asked.size(), 3U);
    free_type(type);
    free_type(part);
}

TEST_F(Flatten, DeepNestingFitsASmallStack) {
    std::vector<Handle> types{make("vector", 2, 1, 2, abi.byte)};
    for (int depth = 0; depth < 2000; ++depth) {
        types.push_back(make("create_resized", types.back(), 0, 4 + depth));
    }
    commit(types.back());
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::max<std::size_t>(PTHREAD_STACK_MIN, 64 << 10));
    pthread_t thread{};
    const auto flatten = [](void* type) { return datatype_of(address_of(type)) ? type : nullptr; };
    ASSERT_EQ(pthread_create(&thread, &attributes, flatten, pointer_to(types.back())), 0);
    void* result = nullptr;
    pthread_join(thread, &result);
    pthread_attr_destroy(&attributes);
    EXPECT_NE(result, nullptr);
    expect_packs_as_mpi(types.back(), 2);
    std::for_each(types.rbegin(), types.rend(), free_type);
}

TEST_F(Flatten, ATwinMayHoldMoreThan2GiB) {
    const Handle type = commit(make("vector", 3, 250'000'001, 300'000'000, constant("DOUBLE")));
    const Measures twin = measures(dense_twin_of(type));
    EXPECT_EQ(twin.size, 6'000'000'024);
    EXPECT_EQ(twin.extent, twin.size);
    EXPECT_EQ(twin.true_extent, twin.size);
    EXPECT_EQ(twin.true_low, 0);
    free_type(type);
}

}  // namespace
}  // namespace mlc::mpi
