#include "base/assert.hpp"

#include <cstdlib>

#include "base/log.hpp"

namespace mlc {

void assertion_failed(const char* condition, const char* file, int line) {
    log(MLC_LOG_FATAL, "%s:%d: assertion failed: %s", file, line, condition);
    std::abort();
}

}  // namespace mlc
