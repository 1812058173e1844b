// Every option. A new one is a row here and a field in Options; docs/configuration.md must follow.
#pragma once

#include <cstdint>
#include <type_traits>

#include "config/options.hpp"
#include "config/value_types.hpp"

namespace mlc::config {

struct Option {
    const char* name;
    const Type& type;
    const char* default_value;
    const char* safe_value;  // replaces a bad value: it may cost time, never a wrong answer
    void (*store)(Options& options, std::uint64_t number);
    const char* help;
};

template <auto kField>
void store_in(Options& options, std::uint64_t number) {
    options.*kField = static_cast<std::remove_reference_t<decltype(options.*kField)>>(number);
}

// For an option that is read by its text: with setting_text, or through the API.
inline void as_text(Options& /*options*/, std::uint64_t /*number*/) {}

inline constexpr Option kOptions[] = {
    {"UCX_MEM_EVENTS", kBoolean, "yes", "no", store_in<&Options::events>,
     "With no, nothing is hooked, subscriptions are refused, and every lookup asks the driver."},
    {"UCX_MEM_CUDA_HOOK_MODE", kHookModes, "bistro", "none", store_in<&Options::hooks>,
     "How CUDA calls are seen: bistro patches the driver's entries, reloc redirects import slots."},
    {"UCX_MEMTYPE_CACHE", kTernary, "try", "no", store_in<&Options::cache>,
     "With no, every lookup asks the driver."},
    {"UCX_MEM_LOG_LEVEL", kLogLevel, "warn", "warn", store_in<&Options::log_level>,
     "The least severe messages that are logged."},
    {"UCX_MEM_BISTRO_FORCE_FAR_JUMP", kBoolean, "no", "no", store_in<&Options::far_jump>,
     "Patch entries with a far jump even where a near one would reach."},
    {"MEMLOCUS_UCX", kBoolean, "yes", "yes", store_in<&Options::ucx_adapter>,
     "Feed UCX's memory events and answer its lookups. With no, UCX is left to its own hooks."},
    {"MEMLOCUS_OMPI", kBoolean, "yes", "yes", store_in<&Options::ompi_adapter>,
     "Answer Open MPI's pointer checks. With no, Open MPI asks the driver itself."},
    {"MEMLOCUS_OMPI4", kBoolean, "yes", "yes", store_in<&Options::ompi4_adapter>,
     "Answer Open MPI 4.1's pointer checks. With no, it is left as it is."},
    {"MEMLOCUS_MPICH", kBoolean, "yes", "yes", store_in<&Options::mpich_adapter>,
     "Answer the MPICH family's pointer checks, and keep its IPC safe. With no, it is left as it "
     "is."},
    {"MEMLOCUS_CONTEXT_EVENTS", kBoolean, "yes", "no", store_in<&Options::context_events>,
     "With no, cuCtxRecordEvent is never called, and context markers use cuCtxSynchronize."},
    {"MEMLOCUS_ZERO_COPY", kBoolean, "yes", "no", store_in<&Options::zero_copy>,
     "Give each GPU buffer of an MPI call its best way. With no, every call is left as it is."},
    {"MEMLOCUS_STAGING_LIMIT", kSize, "1073741824", "1073741824", store_in<&Options::staging_limit>,
     "The most memory that messages hop through on each GPU, and the most pinned memory for each."},
    {"MEMLOCUS_REPORT", kReport, "no", "no", store_in<&Options::report>,
     "Write a report when the process exits."},
    {"MEMLOCUS_TIMELINE", kBoolean, "no", "no", store_in<&Options::timeline>,
     "Write a timeline of calls and allocations that Perfetto opens."},
    {"MEMLOCUS_CHECK_SYNC", kBoolean, "no", "no", store_in<&Options::check_sync>,
     "Wait for the GPU before each MPI call on its memory, and report a buffer that changes."},
    {"MEMLOCUS_REPORT_DIR", kPath, "", "", as_text,
     "Where reports and timelines go. If empty, reports go to standard error, and timelines to "
     "the current directory."},
    {"MEMLOCUS_LOG_DIR", kPath, "", "", as_text,
     "Where each rank's log goes, as a file of its own. If empty, to standard error."},

    // Only UCX acts on these. `memlocus info` reads them, since one bad value makes UCX drop the
    // settings after it, some of those above among them.
    {"UCX_TLS", kText, "", "", as_text,
     "UCX's transports. A report reads them to say why a message was staged."},
    {"UCX_MEM_BISTRO_GRACE_DURATION", kDuration, "50ms", "50ms", as_text,
     "memlocus patches without a wait. If this is set, UCX keeps its own wait at start-up."},
    {"UCX_MEM_MODULE_UNLOAD_PREVENT_MODE", kUnloadMode, "lazy", "lazy", as_text,
     "For UCX's own library; memlocus is never unloaded."},
    {"UCX_MEM_MMAP_HOOK_MODE", kHookMode, "bistro", "bistro", as_text, "For UCX's host hooks."},
    {"UCX_MEM_MALLOC_HOOKS", kBoolean, "yes", "yes", as_text, "For UCX's host hooks."},
    {"UCX_MEM_MALLOC_RELOC", kBoolean, "yes", "yes", as_text, "For UCX's host hooks."},
    {"UCX_MEM_ALLOC_ALIGN", kSize, "16", "16", as_text, "For UCX's host hooks."},
    {"UCX_MEM_DYNAMIC_MMAP_THRESH", kBoolean, "yes", "yes", as_text, "For UCX's host hooks."},
    {"UCX_MEM_DLOPEN_PROCESS_RPATH", kBoolean, "yes", "yes", as_text, "For UCX's host hooks."},
};

}  // namespace mlc::config
