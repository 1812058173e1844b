// Every struct_size up to each struct's own.
#include <cstring>
#include <set>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

using StructSizes = Api;
using Sizes = std::set<std::size_t>;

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

template <class Struct, class Call>
void expect_no_write_past_the_size(const Call& call) {
    constexpr char kUnwritten = 0x5a;
    for (std::size_t size = 0; size <= sizeof(Struct); ++size) {
        Struct output;
        std::memset(&output, kUnwritten, sizeof output);
        output.struct_size = size;
        const bool has_a_field = size >= sizeof size + sizeof(int);
        EXPECT_EQ(call(&output), has_a_field ? MLC_OK : MLC_ERR_INVALID_ARGUMENT) << size;
        const std::string_view bytes(reinterpret_cast<const char*>(&output), sizeof output);
        EXPECT_EQ(bytes.find_first_not_of(kUnwritten, has_a_field ? size : sizeof size),
                  std::string_view::npos)
            << size;
        EXPECT_EQ(output.struct_size, size);
    }
}

TEST_F(StructSizes, AnInputThatEndsInsideAFieldIsRefused) {
    const mlc_subscription_attr_t subscription{
        0, [](const mlc_event_t*, void*) {}, nullptr, MLC_EVENT_FREE, 0, 0};
    const auto subscribe = [](const mlc_subscription_attr_t* attr) {
        mlc_subscription_t handle{};
        const mlc_status_t status = mlc_subscribe(attr, &handle);
        return status == MLC_OK ? mlc_unsubscribe(handle) : status;
    };
    EXPECT_EQ(accepted_as_input(subscription, subscribe), (Sizes{28, 32, 36, 40}));

    const auto get_route = [](const mlc_peer_t* peer) {
        auto route = sized<mlc_route_t>();
        return mlc_route_get(peer, 1, peer, &route);
    };
    EXPECT_EQ(accepted_as_input(mlc_peer_t{}, get_route), (Sizes{12, 16, 20, 24}));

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

TEST_F(StructSizes, NoOutputIsWrittenPastItsSize) {
    char host[64] = {};
    void* const device = as_pointer(allocate(64));
    for (const void* address : {static_cast<void*>(host), device}) {
        expect_no_write_past_the_size<mlc_info_t>(
            [&](auto* out) { return mlc_query(address, 1, out); });
    }
    const auto peer = sized<mlc_peer_t>();
    expect_no_write_past_the_size<mlc_route_t>(
        [&](auto* out) { return mlc_route_get(device, 1, &peer, out); });
    cuda.cuMemFree_v2(tools::as_address(device));

    mlc_region_t region{};
    ASSERT_EQ(mlc_register(host, sizeof host, nullptr, &region), MLC_OK);
    expect_no_write_past_the_size<mlc_region_info_t>(
        [&](auto* out) { return mlc_region_get(region, out); });
    mlc_deregister(region);

    mlc_pool_t pool{};
    ASSERT_EQ(mlc_pool_create(nullptr, &pool), MLC_OK);
    expect_no_write_past_the_size<mlc_pool_info_t>(
        [&](auto* out) { return mlc_pool_get(pool, out); });
    mlc_pool_destroy(pool);

    expect_no_write_past_the_size<mlc_state_t>(mlc_state_get);
    expect_no_write_past_the_size<mlc_hook_t>([](auto* out) { return mlc_hook_get(0, out); });
    expect_no_write_past_the_size<mlc_setting_t>([](auto* out) { return mlc_setting_get(0, out); });
}

}  // namespace
}  // namespace mlc::test
