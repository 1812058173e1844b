// Calls the functions that the manuals of 0.1 and 0.2 show, and defines those that they leave to
// the reader. They are in the directories beside this file.
#include <cstring>
#include <memlocus.hpp>
#include <vector>

#include "report/driver.h"

using PinnedVector = std::vector<float, memlocus::Allocator<float>>;

extern "C" {
int is_host_readable(const void* data, size_t length);
int send_message(const void* data, size_t length);
mlc_status_t watch_frees(mlc_subscription_t* subscription);
mlc_status_t announce(void* block, size_t length, mlc_region_t* region);
mlc_path_t best_path(const void* buffer, size_t length);
void send_results(size_t size, void* stream);
mlc_status_t offer(const void* buffer, size_t length);
mlc_status_t take(const mlc_token_t* token, size_t length);
}
void produce(void* stream);
PinnedVector make_samples();
extern PinnedVector samples;

#define EXPECT(condition) check_result((condition) ? 0 : 1, #condition)

namespace {

constexpr size_t kLength = 4096;

uint64_t dropped;
mlc_token_t token;
const void* copied;
const void* produced;
bool transmitted;
mlc_kind_t launched_on;

// 0.1's vector is a global, whose constructor needs a context.
[[gnu::constructor(102)]] void start_cuda() { enter_context(); }

uint64_t id_of(const void* buffer) {
    mlc_info_t info{};
    info.struct_size = sizeof info;
    EXPECT(mlc_query(buffer, 1, &info) == MLC_OK);
    return info.id;
}

}  // namespace

extern "C" {
int send_from_host(const void* /*data*/, size_t /*length*/) { return 'h'; }
int send_any(const void* /*data*/, size_t /*length*/) { return 'a'; }
void drop_registration(uint64_t id) { dropped = id; }
void produce(void* buffer, void* /*stream*/) { produced = buffer; }
void transmit(const void* buffer, size_t /*size*/) {
    transmitted = buffer == produced && mlc_kind(buffer) == MLC_KIND_DEVICE;
}
void send_bytes(const void* bytes, size_t size) { std::memcpy(&token, bytes, size); }
void copy_and_wait(const void* from, size_t /*length*/) { copied = from; }
}
void launch_kernels(void* data, size_t /*size*/, void* /*stream*/) { launched_on = mlc_kind(data); }

int main() {  // NOLINT(bugprone-exception-escape): that fails the test
    EXPECT(mlc_init() == MLC_OK);
    const char host[8] = "";
    void* const device = allocate(kLength);
    EXPECT(is_host_readable(host, sizeof host) == 1 && is_host_readable(device, kLength) == 0);
    EXPECT(send_message(host, sizeof host) == 'h' && send_message(device, kLength) == 'a');
    EXPECT(best_path(device, kLength) == MLC_PATH_LEGACY_IPC);
    EXPECT(best_path(host, sizeof host) == MLC_PATH_STAGED);

    mlc_region_t region{};
    EXPECT(announce(device, kLength, &region) == MLC_OK && mlc_deregister(region) == MLC_OK);
    EXPECT(offer(device, kLength) == MLC_OK && take(&token, kLength) == MLC_OK && copied == device);

    mlc_subscription_t subscription{};
    const uint64_t id = id_of(device);
    EXPECT(watch_frees(&subscription) == MLC_OK);
    release(device);
    EXPECT(dropped == id);

    send_results(kLength, nullptr);
    EXPECT(transmitted);
    produce(nullptr);
    EXPECT(launched_on == MLC_KIND_DEVICE);
    EXPECT(samples.size() == 1000 && mlc_kind(samples.data()) == MLC_KIND_PINNED);
    EXPECT(mlc_kind(make_samples().data()) == MLC_KIND_PINNED);
}
