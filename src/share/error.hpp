#pragma once

#include <cerrno>
#include <cstring>

#include "base/text.hpp"
#include "memlocus.h"
#include "stream/driver_calls.hpp"

namespace mlc::share {

// Why something could not be shared. It converts to true if there is an error.
struct [[nodiscard]] Error {
    mlc_status_t status = MLC_OK;
    const char* cause = "";
    int system_error = 0;  // an errno, with MLC_ERR_IO
    cuda::Result driver_error = cuda::kSuccess;

    explicit operator bool() const { return status != MLC_OK; }

    Text to_text() const {
        if (system_error != 0) return Text::format("%s (%s)", cause, std::strerror(system_error));
        if (driver_error != 0) return Text::format("%s (CUDA error %d)", cause, driver_error);
        return Text::format("%s", cause);
    }
};

inline Error system_failure(const char* cause, int number = errno) {
    return {MLC_ERR_IO, cause, number};
}

inline Error driver_failure(const char* cause, cuda::Result result) {
    return {stream::status_of(result), cause, 0, result};
}

inline constexpr Error kOutOfMemory{MLC_ERR_NO_MEMORY, "the host has run out of memory"};
inline constexpr Error kExporterGone{MLC_ERR_IO, "its exporter has gone", ECONNREFUSED};
inline constexpr Error kForked{MLC_ERR_UNSUPPORTED, "a forked child may not use CUDA"};
inline constexpr Error kRevoked{MLC_ERR_STALE_HANDLE, "its exporter has freed it, or never had it"};

}  // namespace mlc::share
