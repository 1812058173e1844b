#include "tools/mps/gpus.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "stack/mps.hpp"
#include "tools/check/driver.hpp"

namespace mlc::tools::mps {
namespace {

// Without the persistence daemon, the driver may take seconds for each GPU.
constexpr std::chrono::seconds kDriverPatience{60};

std::string name_of(const Uuid& uuid) {
    std::string name = "GPU";
    int index = 0;
    for (const std::byte byte : std::as_bytes(std::span(&uuid, 1))) {
        if (index == 0 || (index >= 4 && index <= 10 && index % 2 == 0)) name += '-';
        std::array<char, 3> digits{};
        std::snprintf(digits.data(), digits.size(), "%02x", static_cast<unsigned>(byte));
        name += digits.data();
        index++;
    }
    return name;
}

std::string list_uuids(Driver driver) {
    // Only the second version tells the MIG instances of a card apart.
    if (void* newer = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuDeviceGetUuid_v2")) {
        driver.cuDeviceGetUuid.function = reinterpret_cast<Result (*)(Uuid*, Device)>(newer);
    }
    driver.cuInit(0);
    int count = 0;
    driver.cuDeviceGetCount(&count);
    std::string uuids;
    for (Device device = 0; device < count; device++) {
        Uuid uuid{};
        driver.cuDeviceGetUuid(&uuid, device);
        uuids += (device == 0 ? "" : ",") + name_of(uuid);
    }
    return uuids;
}

Gpus ask_for_gpus(bool with_hidden) {
    const auto list = [&] {
        if (with_hidden) unsetenv(kVisibleDevices);
        try {
            return list_uuids(open_driver());
        } catch (const Failure&) {
            return std::string();
        }
    };
    return {ask(Clock::now() + kDriverPatience, list).value_or("")};
}

}  // namespace

Gpus visible_gpus() { return ask_for_gpus(false); }
Gpus all_gpus() { return ask_for_gpus(true); }

void become_client(const std::string& directory, const Gpus& gpus) {
    setenv(stack::kMpsDirectoryVariable, directory.c_str(), 1);

    // A client's ordinals count the daemon's GPUs, not the node's. A UUID means the same to both.
    const char* const visible = std::getenv(kVisibleDevices);
    std::string unmoved = "0";
    for (long next = 1; next < gpus.count(); next++) unmoved += "," + std::to_string(next);
    if (visible != nullptr && visible != unmoved && !std::string_view(visible).starts_with("MIG")) {
        setenv(kVisibleDevices, gpus.uuids.c_str(), 1);
    }
}

std::string try_client(const std::string& directory, const Gpus& gpus, Clock::time_point deadline) {
    const auto client = [&]() -> std::string {
        become_client(directory, gpus);
        try {
            const Driver driver = open_driver();
            if (list_uuids(driver) != gpus.uuids) return "its clients would get other GPUs";
            int is_client = 1;  // an old driver cannot tell
            driver.cuDeviceGetAttribute.attempt(&is_client, DeviceAttribute::kMpsEnabled, 0);
            if (is_client == 0) return "the driver does not use its daemon";
            Context context{};
            driver.cuDevicePrimaryCtxRetain(&context, 0);
            driver.cuDevicePrimaryCtxRelease_v2.attempt(0);
            return "";
        } catch (const Failure& failure) {
            return std::string("its first client failed: ") + failure.what();
        }
    };
    return ask(deadline, client).value_or("its first client crashed or hung");
}

}  // namespace mlc::tools::mps
