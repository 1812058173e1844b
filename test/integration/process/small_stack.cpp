// Uses memlocus on threads that have the smallest stack that the system allows. An overflow ends
// the process with SIGSEGV.
//
//   small_stack functions         every public function
//   small_stack hooks             every way to get memory, through the driver and the runtime
//   small_stack adapter LIBRARY   loads libmemlocus-mpi beside UCX, and makes it attach
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string_view>

#include "adapter/ucx/abi.hpp"
#include "cuda/ways/imported_driver.hpp"
#include "cuda/ways/runtime_ways.hpp"
#include "memlocus.hpp"

namespace mlc::test {
namespace {

using memlocus::sized;

void require(bool holds, const char* condition) {
    if (holds) return;
    // Not fprintf, which takes 8 KiB of stack for an unbuffered stream.
    std::printf("failed: %s\n", condition);
    std::fflush(stdout);
    _exit(1);
}
#define REQUIRE(condition) require(condition, #condition)

void on_small_stack(std::function<void()> work) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    const auto run = [](void* erased) -> void* {
        (*static_cast<std::function<void()>*>(erased))();
        return nullptr;
    };
    pthread_t thread{};
    REQUIRE(pthread_create(&thread, &attributes, run, &work) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
}

void initialise() {
    REQUIRE(mlc_init() == MLC_OK);
    auto state = sized<mlc_state_t>();
    REQUIRE(mlc_state_get(&state) == MLC_OK);
    std::printf("mode %s\n", state.mode);
}

// With a subscriber, the hooks do all the work that they can.
void subscribe(mlc_subscription_t& subscription) {
    auto attr = sized<mlc_subscription_attr_t>();
    attr.handler = [](const mlc_event_t* event, void*) {
        mlc_log(MLC_LOG_DEBUG, "event at %p", event->base);
    };
    attr.events = MLC_EVENT_ALLOC | MLC_EVENT_FREE | MLC_EVENT_REGION_BEGIN | MLC_EVENT_REGION_END;
    attr.flags = MLC_SUBSCRIBE_REPLAY;
    const mlc_status_t status = mlc_subscribe(&attr, &subscription);
    REQUIRE(status == MLC_OK || status == MLC_ERR_UNSUPPORTED);  // under UCX_MEM_EVENTS=no
}

void use_introspection() {
    auto setting = sized<mlc_setting_t>();
    auto hook = sized<mlc_hook_t>();
    REQUIRE(mlc_setting_get(0, &setting) == MLC_OK);
    REQUIRE(mlc_hook_get(0, &hook) == MLC_OK);
    for (const char* text :
         {mlc_version(), mlc_status_string(MLC_OK), mlc_kind_string(MLC_KIND_HOST),
          mlc_origin_string(MLC_ORIGIN_POOL), mlc_path_string(MLC_PATH_STAGED),
          mlc_refusal_reason(MLC_REFUSAL_POOL_MEMORY), mlc_refusal_cure(MLC_REFUSAL_POOL_MEMORY)}) {
        REQUIRE(*text != '\0');
    }
    mlc_log(MLC_LOG_ERROR, "%2000s", "is cut off");
}

void use_lookups(void* block, std::size_t length) {
    auto info = sized<mlc_info_t>();
    auto peer = sized<mlc_peer_t>();
    auto route = sized<mlc_route_t>();
    REQUIRE(mlc_kind(block) == MLC_KIND_DEVICE);
    REQUIRE(!mlc_is_host(block, length));
    REQUIRE(mlc_query(block, length, &info) == MLC_OK);
    peer.locality = MLC_PEER_REMOTE;
    REQUIRE(mlc_route_get(block, length, &peer, &route) == MLC_OK);
    mlc_report_transfer(block, length, 1U << MLC_PATH_LEGACY_IPC);
}

void use_region(void* base, std::size_t length, std::uint32_t flags) {
    auto attr = sized<mlc_region_attr_t>();
    auto info = sized<mlc_region_info_t>();
    attr.name = "small";
    attr.flags = flags;
    mlc_region_t region{};
    REQUIRE(mlc_register(base, length, &attr, &region) == MLC_OK);
    REQUIRE(mlc_region_get(region, &info) == MLC_OK);
    REQUIRE(mlc_deregister(region) == MLC_OK);
}

void use_pool(mlc_backing_t backing) {
    constexpr std::size_t kLength = 4096;
    auto attr = sized<mlc_pool_attr_t>();
    auto info = sized<mlc_pool_info_t>();
    attr.backing = backing;
    mlc_pool_t pool{};
    void* block = nullptr;
    REQUIRE(mlc_pool_create(&attr, &pool) == MLC_OK);
    REQUIRE(mlc_pool_alloc(pool, kLength, nullptr, &block) == MLC_OK);
    use_lookups(block, kLength);
    use_region(block, kLength, 0);
    REQUIRE(mlc_pool_get(pool, &info) == MLC_OK);
    REQUIRE(mlc_pool_free(block, nullptr) == MLC_OK);
    REQUIRE(mlc_pool_trim(pool, 0) == MLC_OK);
    REQUIRE(mlc_pool_destroy(pool) == MLC_OK);

    REQUIRE(mlc_pool_default(MLC_KIND_DEVICE, 0, &pool) == MLC_OK);
    block = mlc_torch_alloc(kLength, 0, nullptr);
    REQUIRE(block != nullptr);
    mlc_torch_free(block, kLength, 0, nullptr);
}

void use_markers() {
    for (const auto record : {mlc_marker_record_stream, mlc_marker_record_context}) {
        mlc_marker_t marker{};
        int reached = 0;
        REQUIRE(record(nullptr, &marker) == MLC_OK);
        REQUIRE(mlc_marker_wait_stream(marker, nullptr) == MLC_OK);
        REQUIRE(mlc_marker_wait(marker) == MLC_OK);
        REQUIRE(mlc_marker_poll(marker, &reached) == MLC_OK && reached == 1);
        REQUIRE(mlc_marker_destroy(marker) == MLC_OK);
    }
}

void use_sharing() {
    void* block = mlc_torch_alloc(4096, 0, nullptr);
    void* opened = nullptr;
    mlc_token_t token{};
    REQUIRE(mlc_share_open(&token, &opened) == MLC_ERR_INVALID_ARGUMENT);
    const mlc_status_t status = mlc_share_export(block, 4096, &token);
    REQUIRE(status == MLC_OK || status == MLC_ERR_UNSUPPORTED);  // in a mode that misses frees
    if (status == MLC_OK) {
        REQUIRE(mlc_share_open(&token, &opened) == MLC_OK && opened == block);
        REQUIRE(mlc_share_close(opened) == MLC_OK);
    }
    mlc_torch_free(block, 4096, 0, nullptr);
}

void call_every_function() {
    on_small_stack(initialise);
    tools::Gpu gpu(tools::open_driver());
    on_small_stack([&] {
        static char host_memory[8192];
        gpu.enter();
        use_introspection();
        REQUIRE(mlc_report_start() == MLC_OK);
        use_pool(MLC_BACKING_SLAB);
        mlc_subscription_t subscription{};
        subscribe(subscription);
        use_pool(MLC_BACKING_DRIVER);
        use_region(host_memory, sizeof host_memory, MLC_REGION_PIN);
        use_markers();
        use_sharing();
        mlc_report_adapter("small", 1, "on a small stack");
        REQUIRE(mlc_report_write(MLC_REPORT_TEXT, STDERR_FILENO) == MLC_OK);
        REQUIRE(mlc_report_write(MLC_REPORT_JSON, STDERR_FILENO) == MLC_OK);
        if (subscription.value != 0) REQUIRE(mlc_unsubscribe(subscription) == MLC_OK);
        mlc_finalize();
    });
}

void call_every_hook() {
    tools::Gpu gpu(imported_driver());
    mlc_subscription_t subscription{};
    on_small_stack(initialise);
    on_small_stack([&] { subscribe(subscription); });
    for (const tools::Way& way : choose_ways("", /*at_once=*/false)) {
        on_small_stack([&] {
            tools::Lease lease(gpu, way);
            for (const tools::Buffer& buffer : lease.buffers()) {
                REQUIRE(mlc_kind(tools::as_pointer(buffer.base)) != MLC_KIND_UNKNOWN);
            }
            lease.release();
        });
    }
}

void attach_adapter(const char* path) {
    namespace ucx = adapter::ucx;
    REQUIRE(dlopen("libucp.so.0", RTLD_NOW) != nullptr);
    on_small_stack([&] {
        void* const library = dlopen(path, RTLD_NOW);  // its constructor calls mlc_init
        REQUIRE(library != nullptr);
        const auto look_up =
            reinterpret_cast<ucx::Status (*)(const void*, std::size_t, ucx::MemoryInfo*)>(
                dlsym(library, "ucs_memtype_cache_lookup"));
        ucx::MemoryInfo info{};
        REQUIRE(look_up(&info, 1, &info) == ucx::kNotFound);
        initialise();
    });
}

}  // namespace
}  // namespace mlc::test

int main(int argc, char** argv) {
    using namespace mlc::test;
    const std::string_view scenario = argc > 1 ? argv[1] : "";
    if (scenario == "functions") {
        call_every_function();
    } else if (scenario == "hooks") {
        call_every_hook();
    } else {
        REQUIRE(scenario == "adapter" && argc == 3);
        attach_adapter(argv[2]);
    }
    on_small_stack([] { std::exit(0); });  // writes the report that the settings ask for
}
