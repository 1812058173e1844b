/*
 * memlocus: what a pointer is, what can be done with it, and when it goes away.
 *
 * Conventions
 *   - Every function may be called from any thread.
 *   - Outputs come last, and are written only on success unless the function says otherwise.
 *   - Every struct starts with struct_size, which the caller sets to sizeof the struct, and grows
 *     only at its end. In a struct that you fill in, zero is each field's default.
 *   - Enumerations and flag sets may gain values; tolerate ones that you do not know.
 *   - A handle that has been released is refused with MLC_ERR_STALE_HANDLE. Zero is never a handle.
 *   - Strings that the library returns stay valid until the process ends.
 *
 * SPDX-License-Identifier: BSD-3-Clause
 */
#ifndef MEMLOCUS_H
#define MEMLOCUS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MLC_API __attribute__((visibility("default")))

#define MLC_VERSION_MAJOR 0
#define MLC_VERSION_MINOR 1

/* ---- Status ---------------------------------------------------------------------------------- */

typedef enum mlc_status {
    MLC_OK = 0,
    MLC_ERR_INVALID_ARGUMENT = 1, /* a null output, a short struct_size, an unknown flag */
    MLC_ERR_NOT_INITIALIZED = 2,  /* the call needs mlc_init */
    MLC_ERR_NO_MEMORY = 3,
    MLC_ERR_UNSUPPORTED = 4,  /* switched off by a setting, or beyond the running driver */
    MLC_ERR_STALE_HANDLE = 5, /* released already, or never issued */
    MLC_ERR_LIMIT = 6,        /* past a limit that this header states */
    MLC_ERR_DRIVER = 7,       /* the CUDA driver failed, or cannot answer any more */
    MLC_ERR_NO_MORE = 8,      /* an index past the last item */
    MLC_ERR_RANGE_WRAPS = 9,  /* the range runs past the end of the address space */
    MLC_ERR_RANGE_SPANS = 10, /* the range is of one kind, but not of one allocation */
    MLC_ERR_RANGE_MIXED = 11  /* the range holds memory of more than one kind */
} mlc_status_t;

MLC_API const char* mlc_status_string(mlc_status_t status);

/* ---- Lifetime -------------------------------------------------------------------------------- */

/*
 * Reads the settings, finds the CUDA driver and installs the hooks. It never initialises CUDA, and
 * succeeds where there is no driver. It may come before or after CUDA's first use. Calls are
 * counted.
 */
MLC_API mlc_status_t mlc_init(void);

/*
 * Undoes one mlc_init. The last one ends every subscription. The hooks stay, and lookups keep
 * working.
 */
MLC_API void mlc_finalize(void);

/* The running library's version, such as "0.1.0". */
MLC_API const char* mlc_version(void);

/* ---- Lookups --------------------------------------------------------------------------------- */

typedef enum mlc_kind {
    MLC_KIND_UNKNOWN = 0, /* may be the driver's, and the driver cannot answer */
    MLC_KIND_HOST = 1,    /* not CUDA's: ordinary memory, or nothing at all */
    MLC_KIND_PINNED = 2,  /* host memory that CUDA allocated or registered */
    MLC_KIND_DEVICE = 3,
    MLC_KIND_MANAGED = 4
} mlc_kind_t;

/* How an allocation came to be. */
typedef enum mlc_origin {
    MLC_ORIGIN_UNKNOWN = 0,     /* host memory; or unseen by a hook, and the driver does not say */
    MLC_ORIGIN_PLAIN = 1,       /* cudaMalloc, cudaMallocPitch, cudaMallocManaged, cudaMallocHost */
    MLC_ORIGIN_REGISTERED = 2,  /* cudaHostRegister */
    MLC_ORIGIN_POOL = 3,        /* cudaMallocAsync, cudaMallocFromPoolAsync */
    MLC_ORIGIN_VMM = 4,         /* one cuMemMap */
    MLC_ORIGIN_GRAPH = 5,       /* a graph's allocation node */
    MLC_ORIGIN_VARIABLE = 6,    /* a __device__, __constant__ or __managed__ variable */
    MLC_ORIGIN_IPC_IMPORT = 7,  /* cudaIpcOpenMemHandle */
    MLC_ORIGIN_POOL_IMPORT = 8, /* cudaMemPoolImportPointer */
    MLC_ORIGIN_EXTERNAL = 9     /* external memory, or a mapped graphics resource */
} mlc_origin_t;

typedef enum mlc_capability {
    /* Its end will raise MLC_EVENT_FREE, so what you derive from it may be kept until then. */
    MLC_CAP_CACHEABLE = 1 << 0,
    MLC_CAP_LEGACY_IPC = 1 << 1,    /* cuIpcGetMemHandle accepts it */
    MLC_CAP_RDMA = 1 << 2,          /* fit for GPUDirect RDMA */
    MLC_CAP_HANDLE_FD = 1 << 3,     /* can be exported as a file descriptor */
    MLC_CAP_HANDLE_FABRIC = 1 << 4, /* can be exported as a fabric handle */
    MLC_CAP_DECOMPRESS = 1 << 5     /* marked for hardware decompression, engine or no engine */
} mlc_capability_t;

/* The driver's allocation. For MLC_KIND_HOST, device is -1 and the other fields are zero. */
typedef struct mlc_info {
    size_t struct_size;
    mlc_kind_t kind;
    int device; /* the driver's ordinal */
    void* base;
    size_t length;
    uint64_t id; /* never reused within the process */
    mlc_origin_t origin;
    uint32_t capabilities; /* mlc_capability_t bits */
    void* context;         /* the CUcontext that owns it; null for pool, VMM and graph memory */
} mlc_info_t;

/*
 * The kind of the byte at ptr. An answer from the cache takes no lock and is safe in a signal
 * handler; any other comes from the driver, as all do before mlc_init. No lookup initialises CUDA,
 * creates a context or changes the current one.
 */
MLC_API mlc_kind_t mlc_kind(const void* ptr);

/*
 * Describes the allocation that holds all of [ptr, ptr + length). A length of 0 counts as 1.
 * Three failures also fill in info, with the allocation of the first byte:
 *   MLC_ERR_RANGE_SPANS  kind holds for the whole range, the other fields do not
 *   MLC_ERR_RANGE_MIXED  kind is MLC_KIND_UNKNOWN
 *   MLC_ERR_DRIVER       kind is MLC_KIND_UNKNOWN
 */
MLC_API mlc_status_t mlc_query(const void* ptr, size_t length, mlc_info_t* info);

/* Lower-case names: "device", "pool-import". */
MLC_API const char* mlc_kind_string(mlc_kind_t kind);
MLC_API const char* mlc_origin_string(mlc_origin_t origin);

/* ---- Events ---------------------------------------------------------------------------------- */

typedef enum mlc_event_type {
    /*
     * Raised on the allocating thread after the driver gave the memory, and on the freeing thread
     * before it takes it back. If the free then fails, MLC_EVENT_ALLOC is raised again. Memory
     * older than the hooks raises only its MLC_EVENT_FREE; graph memory raises neither. These
     * handlers may call CUDA and memlocus.
     */
    MLC_EVENT_ALLOC = 1 << 0,
    MLC_EVENT_FREE = 1 << 1,
    /*
     * The driver has taken, or is about to give up, address space. No GPU memory lies outside this
     * territory. Ranges may repeat and overlap. The driver holds its locks meanwhile, so these
     * handlers must call neither CUDA nor memlocus.
     */
    MLC_EVENT_TERRITORY_GAIN = 1 << 2,
    MLC_EVENT_TERRITORY_LOSS = 1 << 3
} mlc_event_type_t;

typedef enum mlc_event_flag {
    MLC_EVENT_FLAG_REPLAYED = 1 << 0, /* part of MLC_SUBSCRIBE_REPLAY */
    MLC_EVENT_FLAG_LATE = 1 << 1      /* a free that could be confirmed only after the fact */
} mlc_event_flag_t;

typedef struct mlc_subscription {
    uint64_t value;
} mlc_subscription_t;

typedef struct mlc_event {
    size_t struct_size;
    mlc_event_type_t type;
    uint32_t flags; /* mlc_event_flag_t bits */
    void* base;
    size_t length;
    const mlc_info_t* info;          /* null for territory events */
    mlc_subscription_t subscription; /* the one being served */
} mlc_event_t;

/* The event is valid during the call only. Several threads may be in a handler at once. */
typedef void (*mlc_handler_t)(const mlc_event_t* event, void* arg);

typedef enum mlc_subscribe_flag {
    /*
     * Before mlc_subscribe returns, announce the territory and every allocation that memlocus
     * knows to be live. Each allocation is still announced once, and before its free.
     */
    MLC_SUBSCRIBE_REPLAY = 1 << 0
} mlc_subscribe_flag_t;

typedef struct mlc_subscription_attr {
    size_t struct_size;
    mlc_handler_t handler;
    void* arg;
    uint32_t events; /* mlc_event_type_t bits */
    uint32_t flags;  /* mlc_subscribe_flag_t bits */
    int priority;    /* lower runs first; equals run in order of subscription */
} mlc_subscription_attr_t;

#define MLC_MAX_SUBSCRIPTIONS 64

/* MLC_ERR_UNSUPPORTED under UCX_MEM_EVENTS=no. */
MLC_API mlc_status_t mlc_subscribe(const mlc_subscription_attr_t* attr,
                                   mlc_subscription_t* subscription);

/*
 * Waits for the handler's calls on other threads; once it returns, the handler is never called
 * again. An allocation handler may end any subscription, its own included.
 */
MLC_API mlc_status_t mlc_unsubscribe(mlc_subscription_t subscription);

/* ---- What is in force, and why --------------------------------------------------------------- */

typedef enum mlc_hooks {
    MLC_HOOKS_BISTRO = 1 << 0, /* the driver's entries are patched: free events are complete */
    MLC_HOOKS_RELOC = 1 << 1   /* import slots are redirected: some calls are seen */
} mlc_hooks_t;

typedef struct mlc_state {
    size_t struct_size;
    const char* mode;        /* "bistro", "reloc", "bistro,reloc" or "none" */
    const char* reason;      /* why that is less than the default, or ""  */
    const char* driver_path; /* null while there is no driver */
    int driver_version;      /* 13000 for CUDA 13.0; 0 if unknown */
    uint32_t hooks;          /* the mode, as mlc_hooks_t bits */
} mlc_state_t;

MLC_API mlc_status_t mlc_state_get(mlc_state_t* state);

typedef struct mlc_hook {
    size_t struct_size;
    const char* name;   /* "cuMemAlloc_v2" */
    const char* table;  /* "territory", "driver" or "runtime" */
    const char* reason; /* why it is not installed, or "" */
    uint32_t installed; /* mlc_hooks_t bits */
} mlc_hook_t;

/* Counts from 0 until MLC_ERR_NO_MORE. */
MLC_API mlc_status_t mlc_hook_get(size_t index, mlc_hook_t* hook);

typedef struct mlc_setting {
    size_t struct_size;
    const char* name;          /* "UCX_MEM_EVENTS" */
    const char* value;         /* in force, in canonical lower case */
    const char* source;        /* "default", "environment", or a file as "PATH:LINE" */
    const char* default_value; /* canonical too */
    const char* allowed;       /* "yes, no" */
    const char* help;
} mlc_setting_t;

/* Counts from 0 until MLC_ERR_NO_MORE. Works before mlc_init. */
MLC_API mlc_status_t mlc_setting_get(size_t index, mlc_setting_t* setting);

typedef enum mlc_log_level {
    MLC_LOG_FATAL = 0,
    MLC_LOG_ERROR = 1,
    MLC_LOG_WARN = 2,
    MLC_LOG_DIAG = 3,
    MLC_LOG_INFO = 4,
    MLC_LOG_DEBUG = 5,
    MLC_LOG_TRACE = 6
} mlc_log_level_t;

/* Writes one line to memlocus's log, if UCX_MEM_LOG_LEVEL lets it through. For adapters. */
MLC_API void mlc_log(mlc_log_level_t level, const char* format, ...)
    __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif

#endif /* MEMLOCUS_H */
