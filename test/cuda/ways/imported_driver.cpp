#include "cuda/ways/imported_driver.hpp"

namespace mlc::tools {
#define MLC_DECLARE(name, member, ...) extern "C" Result name(__VA_ARGS__);
MLC_DRIVER_FUNCTIONS(MLC_DECLARE)
#undef MLC_DECLARE
}  // namespace mlc::tools

namespace mlc::test {

// A function's address, once taken, would bypass its slot. So each entry is a call by name, and is
// left out where the running driver could not bind it.
tools::Driver imported_driver() {
    tools::Driver driver = tools::open_driver();
#define MLC_IMPORT(name, member, ...) \
    if (driver.name.function)         \
        driver.name.function = [](auto... arguments) { return tools::name(arguments...); };
    MLC_DRIVER_FUNCTIONS(MLC_IMPORT)
#undef MLC_IMPORT
    return driver;
}

}  // namespace mlc::test
