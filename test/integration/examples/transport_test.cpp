// Sends every kind of memory through the example transport, and holds its path to the route.
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <random>

#include "tools/check/way.hpp"
#include "transport/receiver.hpp"
#include "transport/sender.hpp"

namespace transport {
namespace {

using namespace mlc::tools;
using Bytes = std::vector<unsigned char>;

constexpr std::size_t kCapacity = 4 << 20;
constexpr std::size_t kMessage = 100'003;

// The second process: it receives into GPU memory, and writes back what arrived there.
[[noreturn]] void echo(Channel requests, const Channel& echoes) {
    try {
        use_device(0);
        CUdeviceptr buffer = 0;
        CHECK_CUDA(cuMemAlloc, &buffer, kCapacity);
        for (const Receiver receiver(std::move(requests));;) {
            Bytes bytes(receiver.receive(as_pointer(buffer), kCapacity));
            CHECK_CUDA(cuMemcpy, address_of(bytes.data()), buffer, bytes.size());
            echoes.write(bytes.data(), bytes.size());
        }
    } catch (const Closed&) {
    } catch (const std::exception& error) {
        std::fprintf(stderr, "# the receiver failed: %s\n", error.what());
    }
    _exit(0);
}

// All the tests share one receiver, since starting CUDA is slow.
class Transport : public testing::Test {
  protected:
    static void SetUpTestSuite() {
        gpu.emplace(open_driver());
        auto [requests, far_requests] = Channel::pair();
        auto [near_echoes, far_echoes] = Channel::pair();
        receiver = fork();
        ASSERT_GE(receiver, 0);
        if (receiver == 0) {
            requests.close();
            near_echoes.close();
            echo(std::move(far_requests), far_echoes);
        }
        echoes.emplace(std::move(near_echoes));
        sender.emplace(std::move(requests));
        gpu->enter();
    }

    static void TearDownTestSuite() {
        sender.reset();
        waitpid(receiver, nullptr, 0);
        gpu.reset();
    }

    // Sends bytes that were never sent before, and checks that they arrive.
    static Path deliver(void* data, std::size_t length) {
        static std::minstd_rand random;
        Bytes payload(length);
        std::generate(payload.begin(), payload.end(), [] { return random() >> 8; });
        CHECK_CUDA(cuMemcpy, address_of(data), address_of(payload.data()), length);

        const Path path = sender->send(data, length);
        Bytes arrived(length);
        echoes->read(arrived.data(), length);
        EXPECT_TRUE(arrived == payload) << "wrong data";
        return path;
    }

    // CUDA's pools have a route by handle, but no token.
    static void expect_delivery(void* data, std::size_t length, mlc_path_t best) {
        const mlc_route_t route = memlocus::route(data, length, MLC_PEER_THIS_NODE);
        EXPECT_STREQ(mlc_path_string(route.paths[0]), mlc_path_string(best));
        const mlc_info_t info = memlocus::query(data, length);
        const bool has_token = best != MLC_PATH_STAGED && info.origin != MLC_ORIGIN_POOL &&
                               (info.capabilities & MLC_CAP_CACHEABLE) != 0;
        EXPECT_EQ(deliver(data, length), has_token ? Path::kShared : Path::kStaged);
    }

    static inline std::optional<Gpu> gpu;
    static inline std::optional<Sender> sender;
    static inline std::optional<Channel> echoes;
    static inline pid_t receiver = -1;
};

memlocus::Pool driver_pool(std::uint64_t handle_types) {
    auto attr = memlocus::sized<mlc_pool_attr_t>();
    attr.backing = MLC_BACKING_DRIVER;
    attr.handle_types = handle_types;
    return memlocus::Pool(attr);
}

void exportable_vmm(Lease& lease) {
    const Driver& cuda = lease.cuda;
    const ChunkProperties properties{.handle_types = kHandleTypeFd};
    const Access access;
    std::size_t length = 0;
    AllocationHandle chunk = 0;
    DevicePointer base = 0;
    cuda.cuMemGetAllocationGranularity(&length, &properties, kGranularityMinimum);
    cuda.cuMemCreate(&chunk, length, &properties, 0);
    lease.finally([&cuda, chunk] { cuda.cuMemRelease(chunk); });
    cuda.cuMemAddressReserve(&base, 3 * length, 0, 0, 0);
    lease.finally([&cuda, base, length] { cuda.cuMemAddressFree(base, 3 * length); });

    base += length;
    cuda.cuMemMap(base, length, 0, chunk, 0);
    lease.hold({base, length, MLC_KIND_DEVICE, MLC_ORIGIN_VMM});
    lease.on_release([&cuda, base, length] { cuda.cuMemUnmap(base, length); });
    cuda.cuMemSetAccess(base, length, &access, 1);
}

Way way_named(std::string_view name) {
    if (name == "vmm-exportable") return {name, exportable_vmm};
    const auto found = std::ranges::find(driver_ways(), name, &Way::name);
    if (found == driver_ways().end()) throw std::logic_error("there is no such way");
    return *found;
}

TEST_F(Transport, EveryKindOfMemoryArrivesByTheBestPathThatItHas) {
    const std::pair<const char*, mlc_path_t> cases[] = {
        {"small", MLC_PATH_LEGACY_IPC},
        {"large", MLC_PATH_LEGACY_IPC},
        {"between-neighbours", MLC_PATH_LEGACY_IPC},
        {"pitched", MLC_PATH_LEGACY_IPC},
        {"pool-shareable", MLC_PATH_HANDLE},
        {"vmm-exportable", MLC_PATH_HANDLE},
        {"async", MLC_PATH_STAGED},
        {"pool", MLC_PATH_STAGED},
        {"vmm", MLC_PATH_STAGED},
        {"managed", MLC_PATH_STAGED},
        {"pinned", MLC_PATH_STAGED},
        {"registered", MLC_PATH_STAGED},
        {"graph-node", MLC_PATH_STAGED},
        {"module-variable", MLC_PATH_STAGED},
        {"module-managed-variable", MLC_PATH_STAGED},
        {"ipc-import", MLC_PATH_STAGED},
        {"pool-import", MLC_PATH_STAGED},
    };
    for (const auto& [name, best] : cases) {
        SCOPED_TRACE(name);
        try {
            Lease lease(*gpu, way_named(name));
            for (const Buffer& buffer : lease.buffers()) {
                const std::size_t length = std::min(buffer.length / 2, kMessage);
                expect_delivery(as_pointer(buffer.base), length, best);
                expect_delivery(as_pointer(buffer.base + buffer.length - length), length, best);
            }
            lease.release();
        } catch (const std::exception& error) {
            ADD_FAILURE() << error.what();
        }
    }
}

TEST_F(Transport, BlocksOfOurPoolsTravelAsTheirBackingAllows) {
    const auto try_pool = [](const char* name, const memlocus::Pool& pool, mlc_path_t best) {
        SCOPED_TRACE(name);
        const memlocus::Block blocks[] = {{pool, kMessage}, {pool, kMessage}};
        for (const auto& block : blocks) expect_delivery(block.data(), kMessage, best);
    };
    try_pool("slab", memlocus::Pool(), MLC_PATH_LEGACY_IPC);
    try_pool("driver, shareable", driver_pool(MLC_CAP_HANDLE_FD), MLC_PATH_HANDLE);
    try_pool("pinned", memlocus::Pool(MLC_KIND_PINNED), MLC_PATH_STAGED);
    try_pool("managed", memlocus::Pool(MLC_KIND_MANAGED), MLC_PATH_STAGED);
}

TEST_F(Transport, HostMemoryIsStaged) {
    Bytes bytes(kCapacity);
    EXPECT_EQ(deliver(bytes.data(), bytes.size()), Path::kStaged);
}

// Each round takes a buffer, sends it twice and lets it go.
template <class Take, class Send>
void expect_fresh_data_at_an_old_address(Take take, Send send) {
    std::vector<const void*> addresses;
    for (int round = 0; round < 4; ++round) {
        const auto [owner, data] = take();
        send(data);
        send(data);
        addresses.push_back(data);
    }
    std::ranges::sort(addresses);
    EXPECT_NE(std::ranges::adjacent_find(addresses), addresses.end()) << "no address came back";
}

TEST_F(Transport, NewDataArrivesFromABufferThatTookAFreedOnesAddress) {
    const auto send = [](void* data) { return deliver(data, kSmallLength); };
    for (const char* name : {"small", "large", "vmm-exportable"}) {
        SCOPED_TRACE(name);
        const auto take = [name] {
            auto lease = std::make_unique<Lease>(*gpu, way_named(name));
            void* data = as_pointer(lease->buffers()[0].base);
            return std::pair(std::move(lease), data);
        };
        expect_fresh_data_at_an_old_address(take, send);
    }

    SCOPED_TRACE("a driver pool");
    const memlocus::Pool pool = driver_pool(MLC_CAP_HANDLE_FD);
    const auto take = [&pool] {
        memlocus::Block block(pool, kMessage);
        void* data = block.data();
        return std::pair(std::move(block), data);
    };
    expect_fresh_data_at_an_old_address(take, send);
}

TEST_F(Transport, AMessageThatIsTooLongFailsAndTheNextOneArrives) {
    const memlocus::Block block(memlocus::Pool(), kCapacity + 1);
    deliver(block.data(), kMessage);
    EXPECT_THROW(sender->send(block.data(), block.size()), Error);
    EXPECT_THROW(sender->send(Bytes(block.size()).data(), block.size()), Error);
    deliver(block.data(), kMessage);
}

TEST_F(Transport, ATokenThatCannotBeOpenedIsAnsweredSoThatTheBytesCanFollow) {
    auto [near, far] = Channel::pair();
    const Request unopenable{1, mlc_token_t{}}, staged{1, std::nullopt};
    near.write(&unopenable, sizeof unopenable);
    near.write(&staged, sizeof staged);
    near.write("x", 1);
    char arrived = 0;
    EXPECT_EQ(Receiver(std::move(far)).receive(&arrived, 1), 1U);
    EXPECT_EQ(arrived, 'x');
    std::array<Reply, 2> replies{};
    near.read(replies.data(), sizeof replies);
    EXPECT_EQ(replies, (std::array{Reply::kCannotOpen, Reply::kReceived}));
}

}  // namespace
}  // namespace transport
