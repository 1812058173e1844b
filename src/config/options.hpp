// The settings, read once from ucx.conf files and the environment.
#pragma once

#include <cstddef>
#include <optional>

#include "base/private.hpp"
#include "memlocus.h"

namespace mlc {

struct Options {
    bool events = true;                        // UCX_MEM_EVENTS
    unsigned hooks = MLC_HOOKS_BISTRO;         // UCX_MEM_CUDA_HOOK_MODE, as mlc_hooks_t bits
    bool cache = true;                         // UCX_MEMTYPE_CACHE
    bool far_jump = false;                     // UCX_MEM_BISTRO_FORCE_FAR_JUMP
    mlc_log_level_t log_level = MLC_LOG_WARN;  // UCX_MEM_LOG_LEVEL
    bool ucx_adapter = true;                   // MEMLOCUS_UCX
    bool ompi_adapter = true;                  // MEMLOCUS_OMPI
    bool ompi4_adapter = true;                 // MEMLOCUS_OMPI4
    bool mpich_adapter = true;                 // MEMLOCUS_MPICH
    bool context_events = true;                // MEMLOCUS_CONTEXT_EVENTS
    bool zero_copy = true;                     // MEMLOCUS_ZERO_COPY
    std::size_t staging_limit = 1 << 30;       // MEMLOCUS_STAGING_LIMIT
    enum class Report { kNo, kText, kJson };
    Report report = Report::kNo;  // MEMLOCUS_REPORT
    bool timeline = false;        // MEMLOCUS_TIMELINE
    bool check_sync = false;      // MEMLOCUS_CHECK_SYNC

    bool wants_report() const { return report != Report::kNo || check_sync; }

    friend bool operator==(const Options&, const Options&) = default;
};

// The first call reads the settings, sets the log level and warns of bad values.
MLC_PRIVATE const Options& options();

// Row `index` of the option table, with the value in force; nothing past the last row.
std::optional<mlc_setting_t> setting(std::size_t index);

// The value in force of an option that is text.
const char* setting_text(const char* name);

}  // namespace mlc
