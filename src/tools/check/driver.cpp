#include "tools/check/driver.hpp"

#include <dlfcn.h>

namespace mlc::tools {

void require(const char* call, Result result) {
    if (result == cuda::kSuccess) return;
    if (result == kNotSupported) throw Unsupported(std::string(call) + " is not offered");
    throw Failure(std::string(call) + " returned " + std::to_string(result));
}

Driver open_driver() {
    void* library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library) throw Unsupported(dlerror());

    Driver driver;
#define MLC_LOOK_UP(name, member, ...) \
    driver.name.function = reinterpret_cast<Result (*)(__VA_ARGS__)>(dlsym(library, #name));
    MLC_DRIVER_FUNCTIONS(MLC_LOOK_UP)
#undef MLC_LOOK_UP
    return driver;
}

}  // namespace mlc::tools
