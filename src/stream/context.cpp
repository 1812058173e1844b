#include "stream/context.hpp"

#include "base/malloc_ptr.hpp"

namespace mlc::stream {
namespace {

constinit std::atomic<Owner*> newest{nullptr};

template <class Select>
Owner* find_owner(Owner* first, Select select) {
    for (Owner* owner = first; owner != nullptr; owner = owner->older) {
        if (!owner->gone.load() && select(*owner)) return owner;
    }
    return nullptr;
}

// An address with nothing at it has the id zero.
Result buffer_id(DevicePointer address, UniqueId& id) {
    auto attribute = cuda::PointerAttribute::kBufferId;
    void* place = &id;
    id = 0;
    return cuda::driver()->pointer_attributes(1, &attribute, &place, address);
}

mlc_status_t adopt(Context context, UniqueId id, Owner*& owner) {
    Owned<Owner> fresh(make<Owner>());
    if (!fresh) return MLC_ERR_NO_MEMORY;
    const Visit visit(context);
    if (!visit) return MLC_ERR_CONTEXT_GONE;
    fresh->context = context;
    fresh->id = id;
    Result result = cuda::driver()->current_device(&fresh->device);
    if (result == kSuccess) result = calls().allocate_device(&fresh->witness, 1);
    if (result != kSuccess) return status_of(result);

    result = buffer_id(fresh->witness, fresh->witness_id);
    fresh->older = newest.load();
    while (result == kSuccess) {
        owner = find_owner(fresh->older, [&](const Owner& rival) { return rival.id == id; });
        if (owner != nullptr) break;
        if (newest.compare_exchange_weak(fresh->older, fresh.get())) {
            owner = fresh.release();
            return MLC_OK;
        }
    }
    calls().free_device(fresh->witness);
    return status_of(result);
}

}  // namespace

bool Owner::lives() {
    if (gone.load()) return false;
    UniqueId found = 0;
    const Result result = calls_forsworn() ? cuda::kDeinitialized : buffer_id(witness, found);
    if (result == kSuccess && found == witness_id) return true;
    // Any other failure may pass.
    if (result == kSuccess || result == cuda::kDeinitialized) gone.store(true);
    return false;
}

mlc_status_t owner_of_context(Context context, Owner*& owner) {
    if (!bind_calls()) return MLC_ERR_DRIVER;
    UniqueId id = 0;
    if (const Result result = calls().context_id(context, &id)) {
        // Drivers differ in how they refuse to name a context that is not there.
        const bool none = context == nullptr && result == cuda::kInvalidValue;
        return none ? MLC_ERR_NO_CONTEXT : status_of(result);
    }
    owner = find_owner(newest.load(), [&](const Owner& known) { return known.id == id; });
    if (owner != nullptr) return MLC_OK;
    if (context == nullptr) cuda::driver()->current_context(&context);
    return context != nullptr ? adopt(context, id, owner) : MLC_ERR_NO_CONTEXT;
}

mlc_status_t owner_of_device(Device device, Owner*& owner) {
    if (!bind_calls()) return MLC_ERR_DRIVER;
    const cuda::Driver& driver = *cuda::driver();
    Device current = 0;
    if (driver.current_device(&current) == kSuccess && current == device &&
        owner_of_context(nullptr, owner) == MLC_OK) {
        return MLC_OK;
    }
    owner = find_owner(newest.load(), [&](Owner& known) {
        return known.device == device && known.retained.load() && known.lives();
    });
    if (owner != nullptr) return MLC_OK;

    Context primary = nullptr;
    Result result = calls().init(0);
    if (result == kSuccess) result = driver.retain_primary(&primary, device);
    if (result != kSuccess) return status_of(result);
    const mlc_status_t status = owner_of_context(primary, owner);
    if (status == MLC_OK) {
        owner->retained.store(true);
    } else {
        driver.release_primary(device);
    }
    return status;
}

void Visit::enter(Context context) {
    entered_ = calls().push_context(context) == kSuccess;
    int mode = cuda::kCaptureRelaxed;
    if (entered_ && calls().exchange_capture_mode(&mode) == kSuccess) capture_mode_ = mode;
}

Visit::~Visit() {
    if (capture_mode_) calls().exchange_capture_mode(&*capture_mode_);
    Context left = nullptr;
    if (entered_) calls().pop_context(&left);
}

}  // namespace mlc::stream
