#include <bit>
#include <ctime>
#include <limits>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "base/malloc_ptr.hpp"
#include "report/collector.hpp"
#include "stack/mps.hpp"
#include "stream/context_wait.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/overrides.hpp"
#include "transfer/turns.hpp"

// A fat binary from nvcc, or PTX from clang. It is empty in a build without kernels.
extern "C" const unsigned char mlc_kernel_image[];

namespace mlc::transfer {
namespace {

using cuda::Context, cuda::kSuccess, cuda::PointerAttribute, cuda::UniqueId, stream::calls;

constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

// Where processes take turns, even an idle context needs its turn to pass an event.
constexpr std::int64_t kLeastPatience = 1'000'000;

constinit Mutex creation;
constinit std::atomic<Gpu*> gpus{};

template <class Value>
cuda::Result get_attribute(Address address, PointerAttribute attribute, Value& value) {
    void* place = static_cast<void*>(&value);
    return calls().pointer_attributes(1, &attribute, &place, address);
}

UniqueId id_of(Context context) {
    UniqueId id = 0;
    return calls().context_id(context, &id) == kSuccess ? id : 0;
}

int attribute_of(cuda::Device device, cuda::DeviceAttribute attribute) {
    int value = 0;
    return calls().device_attribute(&value, attribute, device) == kSuccess ? value : 0;
}

// Drivers before CUDA 12.3 do not say.
bool has_mps(cuda::Device device) {
    int value = 0;
    const bool says =
        calls().device_attribute(&value, cuda::DeviceAttribute::kMpsEnabled, device) == kSuccess;
    return says ? value != 0 : stack::has_mps_daemon();
}

Card ask_card(cuda::Device device) {
    cuda::Uuid uuid{};
    std::size_t memory = 0;
    if (calls().instance_uuid(&uuid, device) != kSuccess) calls().device_uuid(&uuid, device);
    calls().device_memory(&memory, device);
    const int multiprocessors = attribute_of(device, cuda::DeviceAttribute::kMultiprocessors);
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(uuid);
    return {halves[0] ^ halves[1], memory, static_cast<unsigned>(std::max(1, multiprocessors))};
}

Gpu* find(Context context, UniqueId id) {
    for (Gpu* gpu = gpus.load(); gpu != nullptr; gpu = gpu->next.load()) {
        if (gpu->key != context || gpu->key_id != id) continue;
        if (id != 0 ? !gpu->gone.load() : gpu->is_alive()) return gpu;
    }
    return nullptr;
}

// It needs no device memory, since a full GPU's messages must go too.
bool set_up(Gpu& gpu) {
    if (calls().push_context(gpu.key) != kSuccess) return false;
    if (calls().current_device(&gpu.device) == kSuccess) {
        const stream::RelaxedCaptureMode relaxed;
        gpu.sentinel = allocate_for_good(Place::kPinned, Gpu::kLanes * sizeof(Lane::Pinned));
        gpu.pinned_words = static_cast<Lane::Pinned*>(pointer_to(gpu.sentinel));
        if (gpu.sentinel == 0) gpu.sentinel = allocate_for_good(Place::kDevice, 1);
    }
    Context left = nullptr;
    calls().pop_context(&left);
    get_attribute(gpu.sentinel, PointerAttribute::kBufferId, gpu.sentinel_id);
    get_attribute(gpu.sentinel, PointerAttribute::kContext, gpu.context);
    if (gpu.context == nullptr) gpu.context = gpu.key;
    gpu.id = id_of(gpu.context);
    gpu.card = ask_card(gpu.device);
    claim_card(gpu.card.name, has_mps(gpu.device));
    gpu.shares_managed_memory =
        attribute_of(gpu.device, cuda::DeviceAttribute::kConcurrentManaged) != 0;
    if (gpu.pinned_words == nullptr || mlc_kernel_image[0] == 0) gpu.next_load = kNever;
    return gpu.sentinel_id != 0;
}

// The context must be alive.
Gpu* gpu_of(Context context) {
    const UniqueId id = id_of(context);
    if (Gpu* known = find(context, id)) return known;
    const Lock lock(creation);
    if (Gpu* known = find(context, id)) return known;
    for (std::atomic<Gpu*>* link = &gpus; Gpu* gpu = link->load();) {
        if (gpu->is_alive() || !gpu->gone.load()) {
            link = &gpu->next;
        } else {
            link->store(gpu->next.load());
        }
    }
    MallocPtr<Gpu> created(malloc_object<Gpu>());
    if (!created) return nullptr;
    created->key = context;
    created->key_id = id;
    if (!set_up(*created)) return nullptr;
    created->next = gpus.load();
    gpus = created.get();
    return created.release();
}

Gpu* current_gpu(std::optional<cuda::Device> wanted) {
    Context context = nullptr;
    cuda::Device device = 0;
    if (calls().current_context(&context) != kSuccess || context == nullptr) return nullptr;
    if (calls().current_device(&device) != kSuccess) return nullptr;
    return device == wanted.value_or(device) ? gpu_of(context) : nullptr;
}

Gpu* primary_gpu(cuda::Device device) {
    unsigned flags = 0;
    int active = 0;
    Context context = nullptr;
    if (calls().primary_state(device, &flags, &active) != kSuccess || active == 0) return nullptr;
    if (calls().retain_primary(&context, device) != kSuccess) return nullptr;
    Gpu* const gpu = gpu_of(context);
    calls().release_primary(device);
    return gpu;
}

cuda::Result load_kernels(Gpu& gpu) {
#define MLC_NAME(name, Parameters) #name,
    constexpr std::array kNames{MLC_KERNELS(MLC_NAME)};
#undef MLC_NAME
    if (gpu.tickets == 0) {
        gpu.tickets = allocate_for_good(Place::kDevice, Gpu::kLanes * Lane::kTicketSpacing);
    }
    if (gpu.tickets == 0) return cuda::kOutOfMemory;
    cuda::Handle module = nullptr;
    cuda::Result result = calls().load_module(&module, mlc_kernel_image);
    for (std::size_t i = 0; i < kNames.size() && result == kSuccess; ++i) {
        result = calls().module_function(&gpu.kernels[i], module, kNames[i]);
    }
    return result;
}

// Loading waits for running kernels, and one of those may be waiting for a message.
void load_if(Gpu& gpu, bool skips_pause, FunctionRef<bool()> is_idle) {
    constexpr std::int64_t kFirstPause = 5'000'000;
    constexpr std::int64_t kLongestPause = 200'000'000;
    std::int64_t next = gpu.next_load.load();
    if (next == kNever || (!skips_pause && nanoseconds_now() < next)) return;
    if (!gpu.next_load.compare_exchange_strong(next, kNever)) return;
    const cuda::Result result = is_idle() ? load_kernels(gpu) : cuda::kNotReady;
    if (result == kSuccess) {
        MLC_DEBUG_LOG("transfer: the kernels are loaded on device %d", gpu.device);
        gpu.is_loaded.store(true);
    } else if (result == cuda::kNotReady || result == cuda::kOutOfMemory) {
        gpu.load_pause = std::clamp(2 * gpu.load_pause, kFirstPause, kLongestPause);
        gpu.next_load = nanoseconds_now() + gpu.load_pause;
    } else {
        log(MLC_LOG_WARN,
            "the driver cannot load memlocus's kernels on device %d (error %d), so messages are "
            "slower: build memlocus with a toolkit that is no newer than the driver, or with clang",
            gpu.device, result);
    }
}

bool becomes_idle(std::int64_t patience = 0) {
    const std::int64_t end = nanoseconds_now() + std::max(patience, kLeastPatience);
    while (!stream::context_work_finishes(stream::Patience::kNone)) {
        if (nanoseconds_now() > end) return false;
    }
    return true;
}

}  // namespace

bool Gpu::is_current() const { return id != 0 && id_of(nullptr) == id && !gone.load(); }

bool Gpu::is_alive() {
    if (gone.load()) return false;
    if (is_current()) return true;
    UniqueId found = 0;
    const cuda::Result result = get_attribute(sentinel, PointerAttribute::kBufferId, found);
    if (result == kSuccess && found == sentinel_id) return true;
    if (result == kSuccess || result == cuda::kDeinitialized) gone.store(true);
    return false;
}

bool Gpu::has_kernels(std::int64_t patience) {
    if (is_loaded.load()) return true;
    if (stream::has_context_events()) {
        load_if(*this, patience > kLeastPatience, [&] { return becomes_idle(patience); });
    } else {
        load_kernels_after_context_waits();
    }
    return is_loaded.load();
}

void Gpu::load_kernels_now() {
    const stream::RelaxedCaptureMode relaxed;
    load_if(*this, true, [] { return true; });
}

Lane& Gpu::lane_of_thread() {
    static constinit std::atomic<unsigned> threads{0};
    static constinit thread_local unsigned number = 0;
    if (number == 0) number = ++threads;
    return lanes[number % kLanes];
}

const Card& card_of(const Gpu& gpu) { return gpu.card; }

bool has_ended(const Gpu& gpu) { return gpu.gone.load(); }

Gpu* first_gpu() { return gpus.load(); }

InContext::InContext(Gpu& gpu) {
    if (!gpu.is_current()) {
        pushed_ = gpu.is_alive() && calls().push_context(gpu.context) == kSuccess;
        if (!pushed_) return;
    }
    relaxed_.emplace();
}

InContext::~InContext() {
    relaxed_.reset();
    Context left = nullptr;
    if (pushed_) calls().pop_context(&left);
}

Address allocate_for_good(Place place, std::size_t size) {
    cuda::DevicePointer device = 0;
    void* host = nullptr;
    const cuda::Result result = place == Place::kDevice
                                    ? calls().allocate_device(&device, size)
                                    : calls().allocate_pinned(&host, size, cuda::kHostPortable);
    if (result != kSuccess) return 0;
    const Address address = place == Place::kDevice ? device : address_of(host);
    report::note_own_memory(address);
    return address;
}

mlc_info_t describe(Address address) {
    mlc_info_t info{.struct_size = sizeof info};
    mlc_query(pointer_to(address), 1, &info);
    return info;
}

Gpu* gpu_for(const mlc_info_t& buffer) {
    if (!stream::bind_calls()) return nullptr;
    if (buffer.context != nullptr) return gpu_of(buffer.context);
    Gpu* const current = current_gpu(buffer.device);
    return current != nullptr ? current : primary_gpu(buffer.device);
}

Gpu* gpu_of_thread() {
    return cuda::driver() != nullptr && stream::bind_calls() ? current_gpu({}) : nullptr;
}

void prepare_current_gpu() {
    Gpu* const gpu = gpu_of_thread();
    if (gpu == nullptr) return;
    const InContext scope(*gpu);
    if (!scope) return;
    load_if(*gpu, true, [&] {
        return stream::has_context_events() ? becomes_idle() : !is_default_stream_busy(*gpu);
    });
}

bool has_kernels(Gpu& gpu) {
    if (gpu.is_loaded.load()) return gpu.is_alive();
    const InContext scope(gpu);
    return scope && gpu.has_kernels();
}

bool expects_room(Gpu& gpu) { return has_kernels(gpu) && gpu.lane_of_thread().expects_room(); }

bool has_default_stream_passed(Gpu& gpu, stream::DefaultStream::Point& point) {
    const InContext scope(gpu);
    return !scope || gpu.default_stream.has_passed(point);
}

bool is_default_stream_busy(Gpu& gpu) {
    stream::DefaultStream::Point now;
    return !has_default_stream_passed(gpu, now);
}

bool is_default_stream_busy() {
    Gpu* const gpu = gpu_of_thread();
    return gpu == nullptr || is_default_stream_busy(*gpu);
}

bool is_seen_idle(Gpu& gpu) {
    const InContext scope(gpu);
    return scope && stream::has_context_events() && becomes_idle();
}

bool set_synchronous_memory_operations(Gpu& gpu, const mlc_info_t& buffer) {
    const InContext scope(gpu);
    const unsigned on = 1;
    return scope && calls().set_pointer_attribute(&on, PointerAttribute::kSyncMemops,
                                                  address_of(buffer.base)) == kSuccess;
}

}  // namespace mlc::transfer
