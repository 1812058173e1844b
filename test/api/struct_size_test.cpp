// Every struct_size up to each struct's own. The valid ones are spelled out: they are ABI.
#include <cstring>
#include <set>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

using StructSizes = Api;
using Sizes = std::set<std::size_t>;

// Adds the ends of an array's elements.
Sizes and_every(std::size_t step, std::size_t first, std::size_t last, Sizes sizes) {
    for (std::size_t size = first; size <= last; size += step) sizes.insert(size);
    return sizes;
}

template <class Struct, class Call>
Sizes accepted_as_input(Struct input, const Call& call) {
    Sizes accepted;
    for (input.struct_size = 0; input.struct_size <= sizeof input; ++input.struct_size) {
        const mlc_status_t status = call(&input);
        if (status == MLC_OK) {
            accepted.insert(input.struct_size);
        } else {
            EXPECT_EQ(status, MLC_ERR_INVALID_ARGUMENT) << "size " << input.struct_size;
        }
    }
    return accepted;
}

// Also checks that nothing is written past the size, and nothing at all on failure.
template <class Struct, class Call>
Sizes accepted_as_output(const Call& call) {
    constexpr char kUnwritten = 0x5a;
    Struct output;
    return accepted_as_input(Struct{}, [&](const Struct* input) {
        const std::size_t size = input->struct_size;
        std::memset(&output, kUnwritten, sizeof output);
        output.struct_size = size;
        const mlc_status_t status = call(&output);
        const std::string_view bytes(reinterpret_cast<const char*>(&output), sizeof output);
        EXPECT_EQ(bytes.find_first_not_of(kUnwritten, status == MLC_OK ? size : sizeof size),
                  std::string_view::npos)
            << "size " << size;
        EXPECT_EQ(output.struct_size, size);
        return status;
    });
}

TEST_F(StructSizes, AnInputThatEndsInsideAFieldIsRefused) {
    const mlc_subscription_attr_t subscription{
        0, [](const mlc_event_t*, void*) {}, nullptr, MLC_EVENT_FREE, 0, 0};
    const auto subscribe = [](const mlc_subscription_attr_t* attr) {
        mlc_subscription_t handle{};
        const mlc_status_t status = mlc_subscribe(attr, &handle);
        return status == MLC_OK ? mlc_unsubscribe(handle) : status;
    };
    EXPECT_EQ(accepted_as_input(subscription, subscribe), (Sizes{28, 32, 36, 37, 38, 39, 40}));

    const auto get_route = [](const mlc_peer_t* peer) {
        auto route = sized<mlc_route_t>();
        return mlc_route_get(peer, 1, peer, &route);
    };
    EXPECT_EQ(accepted_as_input(mlc_peer_t{}, get_route), (Sizes{12, 16, 20, 21, 22, 23, 24}));

    const auto create_pool = [](const mlc_pool_attr_t* attr) {
        mlc_pool_t pool{};
        const mlc_status_t status = mlc_pool_create(attr, &pool);
        return status == MLC_OK ? mlc_pool_destroy(pool) : status;
    };
    EXPECT_EQ(accepted_as_input(mlc_pool_attr_t{}, create_pool),
              (Sizes{12, 16, 20, 24, 32, 40, 48}));
}

TEST_F(StructSizes, HalfOfARegionsNamePointerIsNotFollowed) {
    char buffer[64] = {};
    const auto register_buffer = [&](const mlc_region_attr_t* attr) {
        mlc_region_t region{};
        const mlc_status_t status = mlc_register(buffer, sizeof buffer, attr, &region);
        return status == MLC_OK ? mlc_deregister(region) : status;
    };
    const mlc_region_attr_t attr{0, "halo", MLC_KIND_HOST, 0};
    EXPECT_EQ(accepted_as_input(attr, register_buffer), (Sizes{16, 20, 24}));
}

TEST_F(StructSizes, AnOutputThatEndsInsideAFieldIsRefused) {
    char host[64] = {};
    void* const device = as_pointer(allocate(64));
    for (const void* address : {static_cast<void*>(host), device}) {
        EXPECT_EQ(
            accepted_as_output<mlc_info_t>([&](auto* out) { return mlc_query(address, 1, out); }),
            (Sizes{12, 16, 24, 32, 40, 44, 48, 56, 64, 72, 80, 88}));
    }
    const auto peer = sized<mlc_peer_t>();
    EXPECT_EQ(accepted_as_output<mlc_route_t>(
                  [&](auto* out) { return mlc_route_get(device, 1, &peer, out); }),
              and_every(4, 16, 144, {}));
    cuda.cuMemFree_v2(tools::as_address(device));

    mlc_region_t region{};
    ASSERT_EQ(mlc_register(host, sizeof host, nullptr, &region), MLC_OK);
    EXPECT_EQ(accepted_as_output<mlc_region_info_t>(
                  [&](auto* out) { return mlc_region_get(region, out); }),
              and_every(1, 40, 104, {16, 24, 32, 36}));
    mlc_deregister(region);

    mlc_pool_t pool{};
    ASSERT_EQ(mlc_pool_create(nullptr, &pool), MLC_OK);
    EXPECT_EQ(
        accepted_as_output<mlc_pool_info_t>([&](auto* out) { return mlc_pool_get(pool, out); }),
        (Sizes{12, 16, 20, 24, 32, 40, 48, 52, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128}));
    mlc_pool_destroy(pool);

    EXPECT_EQ(accepted_as_output<mlc_state_t>(mlc_state_get), (Sizes{16, 24, 32, 36, 40}));
    EXPECT_EQ(accepted_as_output<mlc_hook_t>([](auto* out) { return mlc_hook_get(0, out); }),
              (Sizes{16, 24, 32, 36, 37, 38, 39, 40}));
    EXPECT_EQ(accepted_as_output<mlc_setting_t>([](auto* out) { return mlc_setting_get(0, out); }),
              (Sizes{16, 24, 32, 40, 48, 56}));
}

}  // namespace
}  // namespace mlc::test
