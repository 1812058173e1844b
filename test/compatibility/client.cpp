// A program as it would be written for release 0.1's memlocus.hpp. It uses every class there.
// Do not adapt it to later changes: if it fails, so do users' programs.
#include <cstdio>
#include <cstdlib>
#include <memlocus.hpp>
#include <string>
#include <vector>

#include "report/driver.h"

#define EXPECT(condition) expect(condition, #condition, __LINE__)

namespace {

void expect(bool holds, const char* condition, int line) {
    if (holds) return;
    std::fprintf(stderr, "line %d: not true: %s\n", line, condition);
    std::exit(1);
}

void lookups_events_and_regions() {
    std::vector<mlc_event_type_t> heard;
    const memlocus::Subscription subscription(
        MLC_EVENT_ALLOC | MLC_EVENT_FREE,
        [&](const mlc_event_t& event) { heard.push_back(event.type); });
    void* buffer = allocate(4096);
    const memlocus::Region region(buffer, 1024, "halo");
    EXPECT(memlocus::query(buffer).region.value == region.handle().value);
    EXPECT(region.info().name == std::string("halo"));
    EXPECT(memlocus::route(buffer, 1, MLC_PEER_THIS_NODE).paths[0] == MLC_PATH_LEGACY_IPC);
    release(buffer);
    EXPECT(heard == std::vector({MLC_EVENT_ALLOC, MLC_EVENT_FREE}));
    EXPECT(region.info().expired != 0);
}

void blocks_and_markers() {
    const memlocus::Pool pool;
    {
        const memlocus::Block block(pool, 4096);
        EXPECT(memlocus::query(block.data(), block.size()).kind == MLC_KIND_DEVICE);
        EXPECT(pool.info().blocks == 1);
    }
    const auto marker = memlocus::Marker::of_stream();
    marker.hold_back(nullptr);
    memlocus::Marker::of_context().wait();
    EXPECT(marker.reached());
    pool.trim();
    EXPECT(pool.info().reserved == 0);
    EXPECT(memlocus::Pool::shared() == memlocus::Pool::shared());
}

void allocators_and_resources() {
    const memlocus::Allocator<int> allocator{memlocus::Pool(MLC_KIND_PINNED)};
    const std::vector<int, memlocus::Allocator<int>> numbers(100, 7, allocator);
    EXPECT(mlc_kind(numbers.data()) == MLC_KIND_PINNED && numbers.back() == 7);

    memlocus::Resource<> resource{memlocus::Pool()};
    void* block = resource.allocate_sync(4096);
    EXPECT(resource.pool().info().used == 4096);
    resource.deallocate_sync(block, 4096);
    EXPECT(resource.pool().info().used == 0);
}

template <class Exception, class Call>
mlc_status_t status_thrown_by(Call call) {
    try {
        call();
    } catch (const Exception& exception) {
        return exception.status();
    }
    return MLC_OK;
}

void errors() {
    EXPECT(status_thrown_by<memlocus::Error>([] { memlocus::Region(nullptr, 1); }) ==
           MLC_ERR_RANGE_NULL);

    auto attr = memlocus::sized<mlc_pool_attr_t>();
    attr.limit = 4 << 20;
    memlocus::Resource<> limited{memlocus::Pool(attr)};
    EXPECT(status_thrown_by<memlocus::OutOfMemory>(
               [&] { return limited.allocate_sync(2 * attr.limit); }) == MLC_ERR_NO_MEMORY);
}

}  // namespace

int main() try {
    const memlocus::Library library;
    enter_context();
    lookups_events_and_regions();
    blocks_and_markers();
    allocators_and_resources();
    errors();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
