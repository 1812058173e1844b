// The soak's rare operations: calls that end a module, a pool or a context, and frees that fail.
#include "track/worker.hpp"

namespace mlc::soak {
namespace {

using tools::as_pointer;

constexpr std::size_t kLength = 4096;
constexpr char kProgram[] = R"(.version 6.3
.target sm_50
.address_size 64
.visible .global .align 8 .b8 on_device[100008];
)";

}  // namespace

// A pool reserves addresses, and the arena keeps tables for each 4 GiB that was ever used. That
// must not pass for growth when, late in a run, more threads than before have a pool at the same
// moment.
void Worker::warm_up() const { cycle_pools(world_.slots.size() / kSlotsPerWorker); }

// A real driver takes long over these, so they get no more than a twentieth of a thread's time.
void Worker::do_something_rare() {
    constexpr int kShareOfTime = 20;
    const auto start = std::chrono::steady_clock::now();
    if (start < next_rare_operation_) return;
    const auto choice = below(16);
    if (choice < 1) {
        cycle_context();
    } else if (choice < 4) {
        cycle_module();
    } else if (choice < 7) {
        cycle_pools(1);
    } else if (choice < 11) {
        tools::Context context = nullptr;
        world_.cuda.cuDevicePrimaryCtxRetain(&context, 0);
        world_.cuda.cuDevicePrimaryCtxRelease_v2(0);
    } else {
        fail_to_free(own_slot());
    }
    next_rare_operation_ = start + (std::chrono::steady_clock::now() - start) * kShareOfTime;
}

void Worker::expect_to_end(DevicePointer base, FunctionRef<void()> end) const {
    const std::uint64_t id = supplier_.id_by_driver(base);
    expect(id != 0 && id_at_stale(base) == id, "the id of a buffer before its teardown", base);
    end();
    if (!world_.sees_every_call) return;  // see look_up_racing
    expect(id_at_stale(base) != id, "no trace of a buffer after its teardown", base);
}

void Worker::cycle_module() const {
    const tools::Driver& cuda = world_.cuda;
    tools::Handle module = nullptr;
    // Loading fails where the driver's PTX compiler is not installed.
    if (cuda.cuModuleLoadData.attempt(&module, kProgram) != tools::kSuccess) return;
    DevicePointer base = 0;
    cuda.cuModuleGetGlobal_v2(&base, nullptr, module, "on_device");
    expect_to_end(base, [&] { cuda.cuModuleUnload(module); });
}

// The block goes first: the other order corrupts the heap of driver 580.
void Worker::cycle_pools(std::size_t count) const {
    const tools::Driver& cuda = world_.cuda;
    const tools::PoolProperties properties;
    struct Pool {
        tools::Handle handle;
        DevicePointer block;
    };
    std::vector<Pool> pools(count);
    for (Pool& pool : pools) {
        cuda.cuMemPoolCreate(&pool.handle, &properties);
        cuda.cuMemAllocFromPoolAsync(&pool.block, kLength, pool.handle, nullptr);
    }
    for (const Pool& pool : pools) {
        expect_to_end(pool.block, [&] {
            cuda.cuMemFreeAsync(pool.block, nullptr);
            cuda.cuStreamSynchronize(nullptr);
            cuda.cuMemPoolDestroy(pool.handle);
        });
    }
}

void Worker::cycle_context() const {
    const tools::Driver& cuda = world_.cuda;
    tools::Context usual = nullptr;
    tools::Context context = nullptr;
    cuda.cuCtxGetCurrent(&usual);
    // A GPU in exclusive mode allows only one.
    if (cuda.cuCtxCreate_v2.attempt(&context, 0, 0) != tools::kSuccess) return;
    DevicePointer base = 0;
    cuda.cuMemAlloc_v2(&base, kLength);
    expect_to_end(base, [&] { cuda.cuCtxDestroy_v2(context); });
    cuda.cuCtxSetCurrent(usual);
}

// Other threads go on looking the buffer up meanwhile, and its region must not expire.
void Worker::fail_to_free(Slot& slot) {
    const Buffer& buffer = slot.buffer;
    if (buffer.base == 0 || buffer.kind != MLC_KIND_DEVICE) return;
    expect(world_.cuda.cuMemFreeHost.attempt(as_pointer(buffer.base)) != tools::kSuccess,
           "a refusal to free device memory as host memory", buffer.base);
    look_up_live(slot);
}

}  // namespace mlc::soak
