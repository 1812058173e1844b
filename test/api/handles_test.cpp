// Through a foreign-function interface a handle is a bare number, easily passed as another type.
#include <array>

#include "api/fixture.hpp"

namespace mlc::test {
namespace {

using Handles = Api;

struct HandleType {
    const char* name;
    std::uint64_t (*create)();
    mlc_status_t (*release)(std::uint64_t);
    void (*expect_uses_refused)(std::uint64_t);
};

constexpr std::array kTypes{
    HandleType{"pool",
               [] {
                   mlc_pool_t pool{};
                   EXPECT_EQ(mlc_pool_create(nullptr, &pool), MLC_OK);
                   // Gives the stream a free block, so that the next allocation may take the fast
                   // path.
                   void* block = nullptr;
                   EXPECT_EQ(mlc_pool_alloc(pool, 1, nullptr, &block), MLC_OK);
                   EXPECT_EQ(mlc_pool_free(block, nullptr), MLC_OK);
                   return pool.value;
               },
               [](std::uint64_t value) { return mlc_pool_destroy({value}); },
               [](std::uint64_t value) {
                   void* block = nullptr;
                   auto info = sized<mlc_pool_info_t>();
                   EXPECT_EQ(mlc_pool_alloc({value}, 1, nullptr, &block), MLC_ERR_STALE_HANDLE);
                   EXPECT_EQ(mlc_pool_trim({value}, 0), MLC_ERR_STALE_HANDLE);
                   EXPECT_EQ(mlc_pool_get({value}, &info), MLC_ERR_STALE_HANDLE);
               }},
    HandleType{"marker",
               [] {
                   mlc_marker_t marker{};
                   EXPECT_EQ(mlc_marker_record_stream(nullptr, &marker), MLC_OK);
                   return marker.value;
               },
               [](std::uint64_t value) { return mlc_marker_destroy({value}); },
               [](std::uint64_t value) {
                   int reached = 0;
                   EXPECT_EQ(mlc_marker_poll({value}, &reached), MLC_ERR_STALE_HANDLE);
                   EXPECT_EQ(mlc_marker_wait({value}), MLC_ERR_STALE_HANDLE);
                   EXPECT_EQ(mlc_marker_wait_stream({value}, nullptr), MLC_ERR_STALE_HANDLE);
               }},
    HandleType{"region",
               [] {
                   static char buffer[64];
                   mlc_region_t region{};
                   EXPECT_EQ(mlc_register(buffer, sizeof buffer, nullptr, &region), MLC_OK);
                   return region.value;
               },
               [](std::uint64_t value) { return mlc_deregister({value}); },
               [](std::uint64_t value) {
                   auto info = sized<mlc_region_info_t>();
                   EXPECT_EQ(mlc_region_get({value}, &info), MLC_ERR_STALE_HANDLE);
               }},
    HandleType{"subscription",
               [] {
                   const mlc_subscription_attr_t attr{sizeof attr, [](const mlc_event_t*, void*) {},
                                                      nullptr,     MLC_EVENT_FREE,
                                                      0,           0};
                   mlc_subscription_t subscription{};
                   EXPECT_EQ(mlc_subscribe(&attr, &subscription), MLC_OK);
                   return subscription.value;
               },
               [](std::uint64_t value) { return mlc_unsubscribe({value}); }, [](std::uint64_t) {}},
};

TEST_F(Handles, OneOfAnotherTypeIsRefusedAndEndsNothing) {
    // Several of each, so that the types' tables have slots of the same index and age.
    std::vector<std::pair<const HandleType*, std::uint64_t>> live;
    for (int round = 0; round < 8; ++round) {
        for (const HandleType& type : kTypes) live.emplace_back(&type, type.create());
    }
    for (const auto& [actual, value] : live) {
        for (const HandleType& wrong : kTypes) {
            if (&wrong == actual) continue;
            SCOPED_TRACE(std::string("a ") + actual->name + " given as a " + wrong.name);
            wrong.expect_uses_refused(value);
            EXPECT_EQ(wrong.release(value), MLC_ERR_STALE_HANDLE);
        }
    }
    for (const auto& [type, value] : live) EXPECT_EQ(type->release(value), MLC_OK) << type->name;
}

}  // namespace
}  // namespace mlc::test
