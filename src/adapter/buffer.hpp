#pragma once

#include <cstddef>

#include "memlocus.h"

namespace mlc::adapter {

// Describes a range, as mlc_query does.
struct Buffer : mlc_info_t {
    Buffer(const void* address, std::size_t size) {  // NOLINT(*-member-init): mlc_query fills it
        struct_size = sizeof(mlc_info_t);
        status = mlc_query(address, size, this);
    }

    // Pinned memory without a context is a VMM mapping or a pool, which the CPU may be unable to
    // read.
    bool is_plain_host() const {
        return status == MLC_OK &&
               (kind == MLC_KIND_HOST || (kind == MLC_KIND_PINNED && context != nullptr));
    }

    // Within a node, UCX and Open MPI export a buffer by legacy IPC, or by a fabric handle.
    void report_transfer(const void* address, std::size_t size) const {
        const bool fabric = (capabilities & MLC_CAP_HANDLE_FABRIC) != 0;
        mlc_report_transfer(address, size,
                            1U << MLC_PATH_LEGACY_IPC | (fabric ? 1U << MLC_PATH_HANDLE : 0));
    }

    mlc_status_t status;
};

}  // namespace mlc::adapter
