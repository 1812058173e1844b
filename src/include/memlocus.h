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
#define MLC_VERSION_MINOR 3

/* ---- Status ---------------------------------------------------------------------------------- */

typedef enum mlc_status {
    MLC_OK = 0,
    MLC_ERR_INVALID_ARGUMENT = 1, /* a null output, a short struct_size, an unknown flag */
    MLC_ERR_NOT_INITIALIZED = 2,  /* the call needs mlc_init */
    MLC_ERR_NO_MEMORY = 3,
    MLC_ERR_UNSUPPORTED = 4,  /* switched off by a setting, or the running driver lacks it */
    MLC_ERR_STALE_HANDLE = 5, /* released already, or never issued */
    MLC_ERR_LIMIT = 6,        /* past a limit that this header states */
    MLC_ERR_DRIVER = 7,       /* the CUDA driver failed, or cannot answer any more */
    MLC_ERR_NO_MORE = 8,      /* an index past the last item */
    MLC_ERR_RANGE_WRAPS = 9,  /* the range runs past the end of the address space */
    MLC_ERR_RANGE_SPANS = 10, /* the range is of one kind, but not of one allocation */
    MLC_ERR_RANGE_MIXED = 11, /* the range holds memory of more than one kind */
    MLC_ERR_RANGE_NULL = 12,
    MLC_ERR_RANGE_EMPTY = 13,
    MLC_ERR_RANGE_OVERLAPS = 14, /* the range lies partly inside a region, and partly outside */
    MLC_ERR_WRONG_KIND = 15,     /* the driver says that the memory is of another kind */
    MLC_ERR_NO_CONTEXT = 16,     /* the call needs a current CUDA context, or a device */
    MLC_ERR_CONTEXT_GONE = 17,   /* destroyed or reset; or the driver has shut down */
    MLC_ERR_DOUBLE_FREE = 18,
    MLC_ERR_FOREIGN_POINTER = 19, /* not the start of any pool's block */
    MLC_ERR_CAPTURING = 20,       /* not possible while a graph is being captured */
    MLC_ERR_IO = 21               /* errno says more */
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

/* The running library's version, such as "0.3.0". */
MLC_API const char* mlc_version(void);

/* ---- Lookups --------------------------------------------------------------------------------- */

typedef enum mlc_kind {
    MLC_KIND_UNKNOWN = 0, /* may be CUDA memory, but the driver cannot answer */
    MLC_KIND_HOST = 1,    /* not CUDA's: ordinary memory, or nothing at all */
    MLC_KIND_PINNED = 2,  /* host memory that CUDA allocated or registered */
    MLC_KIND_DEVICE = 3,
    MLC_KIND_MANAGED = 4
} mlc_kind_t;

/* How the memory was allocated. */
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
    /* Its free will raise MLC_EVENT_FREE, so you may cache what you derive from it until then. */
    MLC_CAP_CACHEABLE = 1 << 0,
    MLC_CAP_LEGACY_IPC = 1 << 1,    /* cuIpcGetMemHandle accepts it */
    MLC_CAP_RDMA = 1 << 2,          /* usable for GPUDirect RDMA */
    MLC_CAP_HANDLE_FD = 1 << 3,     /* can be exported as a file descriptor */
    MLC_CAP_HANDLE_FABRIC = 1 << 4, /* can be exported as a fabric handle */
    MLC_CAP_DECOMPRESS = 1 << 5     /* marked for hardware decompression, even with no engine */
} mlc_capability_t;

typedef struct mlc_region {
    uint64_t value;
} mlc_region_t;

/*
 * The fields up to offset describe the driver's allocation. MLC_KIND_HOST has no allocation: device
 * is then -1, and the other fields are zero.
 */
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
    size_t offset;         /* of the queried address from base, as the peer of an IPC needs it */

    /* The innermost registered region that holds the whole range; all zero if there is none. */
    mlc_region_t region;
    void* region_base;
    size_t region_length;
} mlc_info_t;

/*
 * The kind of the byte at ptr. An answer from the cache takes no lock and is safe in a signal
 * handler; other answers, and all before mlc_init, come from the driver. No lookup initialises
 * CUDA, creates a context or changes the current one.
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

/*
 * 1 if mlc_query would return MLC_OK with MLC_KIND_HOST for this range, else 0. With GCC and Clang
 * it is also a macro that answers for most host memory without a call, unless MLC_NO_INLINE is
 * defined.
 */
MLC_API int mlc_is_host(const void* ptr, size_t length);

/*
 * For that macro only. It points to 64-bit words. Word 8192 is the address below which they may be
 * believed; a library that keeps no such map leaves it zero. From word 8200, each 4 GiB has the
 * distance to an array, in which a zero byte stands for 64 KiB of host memory.
 */
MLC_API extern const void* const mlc_host_map_v1;

#if defined(__GNUC__) && defined(__ATOMIC_ACQUIRE) && defined(__LP64__) && !defined(MLC_NO_INLINE)
#ifdef __cplusplus
#define MLC_CAST_(type, value) reinterpret_cast<type>(value)
#else
#define MLC_CAST_(type, value) ((type)(value))
#endif
/* Never compiled on its own, so a program that does not call it needs neither symbol. */
/* NOLINTBEGIN(performance-no-int-to-ptr) */
extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) int mlc_is_host_inline_(
    const void* ptr, size_t length) {
    const uintptr_t address = MLC_CAST_(uintptr_t, ptr);
    const uintptr_t map = MLC_CAST_(uintptr_t, mlc_host_map_v1);
    const uint64_t* const words = MLC_CAST_(const uint64_t*, map);
    const uint64_t* const cells = words + 8200;
    if (__builtin_expect(address < __atomic_load_n(words + 8192, __ATOMIC_ACQUIRE), 1) &&
        __builtin_expect(length <= 65536 && address % 65536 <= 65536 - length, 1)) {
        const unsigned char* const blocks = MLC_CAST_(
            const unsigned char*, map + __atomic_load_n(cells + (address >> 32), __ATOMIC_ACQUIRE));
        const uint32_t low = address & 0xffffffffU;
        const unsigned char used = __atomic_load_n(blocks + (low >> 16), __ATOMIC_ACQUIRE);
        if (__builtin_expect(used == 0, 1)) return 1;
    }
    return mlc_is_host(ptr, length);
}
/* NOLINTEND(performance-no-int-to-ptr) */
#undef MLC_CAST_
#define mlc_is_host(ptr, length) mlc_is_host_inline_(ptr, length)
#endif

/* Lower-case names: "device", "pool-import". */
MLC_API const char* mlc_kind_string(mlc_kind_t kind);
MLC_API const char* mlc_origin_string(mlc_origin_t origin);

/* ---- Events ---------------------------------------------------------------------------------- */

typedef enum mlc_event_type {
    /*
     * Raised on the allocating thread after the driver gave the memory, and on the freeing thread
     * before it takes it back. If the free then fails, MLC_EVENT_ALLOC is raised again. Memory
     * older than the hooks raises only its MLC_EVENT_FREE. So does graph memory, unless a graph
     * frees it. These handlers may call CUDA and memlocus.
     */
    MLC_EVENT_ALLOC = 1 << 0,
    MLC_EVENT_FREE = 1 << 1,
    /*
     * The driver has taken, or is about to give up, address space. No GPU memory lies outside this
     * territory. Ranges may repeat and overlap. The driver holds its locks meanwhile, so these
     * handlers must call neither CUDA nor memlocus.
     */
    MLC_EVENT_TERRITORY_GAIN = 1 << 2,
    MLC_EVENT_TERRITORY_LOSS = 1 << 3,
    /*
     * A region has been registered; or it has been deregistered or has expired, whichever came
     * first. Raised in every mode, with info as for a query of the region's first byte. These
     * handlers may call CUDA and memlocus.
     */
    MLC_EVENT_REGION_BEGIN = 1 << 4,
    MLC_EVENT_REGION_END = 1 << 5
} mlc_event_type_t;

typedef enum mlc_event_flag {
    MLC_EVENT_FLAG_REPLAYED = 1 << 0, /* part of MLC_SUBSCRIBE_REPLAY */
    MLC_EVENT_FLAG_LATE = 1 << 1      /* a free that could be confirmed only afterwards */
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
    mlc_subscription_t subscription; /* the one whose handler is being called */
} mlc_event_t;

/*
 * The event is valid during the call only. Several threads may be in a handler at once. A handler
 * must return: an exception that leaves it ends the process.
 */
typedef void (*mlc_handler_t)(const mlc_event_t* event, void* arg);

typedef enum mlc_subscribe_flag {
    /*
     * Before mlc_subscribe returns, announce the territory, and every allocation and region that
     * memlocus knows to be live. Each of those is still announced once, and before its end.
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

/* ---- Regions --------------------------------------------------------------------------------- */

typedef enum mlc_region_flag {
    /* Pin host memory, in the current context, for as long as it is registered. */
    MLC_REGION_PIN = 1 << 0
} mlc_region_flag_t;

#define MLC_MAX_REGION_NAME 63
#define MLC_MAX_REGION_DEPTH 16

typedef struct mlc_region_attr {
    size_t struct_size;
    const char* name; /* copied; for reports */
    mlc_kind_t kind;  /* checked with the driver; MLC_KIND_UNKNOWN accepts any kind */
    uint32_t flags;   /* mlc_region_flag_t bits */
} mlc_region_attr_t;

/*
 * Registers a pool, or a block in one. Lookups inside it then name the region, and never ask the
 * driver, in any mode. It must be of one kind, and may lie within or around other regions but not
 * across their ends. A null attr means defaults. Registering does not make memory usable by IPC.
 *
 * A region expires when a hook sees its CUDA memory being freed. If no hook may see that (the
 * backing lacks MLC_CAP_CACHEABLE, or is host memory), deregister before you free.
 */
MLC_API mlc_status_t mlc_register(void* base, size_t length, const mlc_region_attr_t* attr,
                                  mlc_region_t* region);

/* Needed for an expired region too. Regions inside it stay. Works after mlc_finalize. */
MLC_API mlc_status_t mlc_deregister(mlc_region_t region);

typedef struct mlc_region_info {
    size_t struct_size;
    void* base;
    size_t length;
    mlc_region_t parent; /* the region around it, or zero */
    mlc_kind_t kind;
    int expired;
    char name[MLC_MAX_REGION_NAME + 1];
} mlc_region_info_t;

/* Also works in a handler of the region's MLC_EVENT_REGION_END. */
MLC_API mlc_status_t mlc_region_get(mlc_region_t region, mlc_region_info_t* info);

/* ---- Routes ---------------------------------------------------------------------------------- */

/* The ways for a buffer to reach a peer, best first. Moving the data is the transport's job. */
typedef enum mlc_path {
    MLC_PATH_DIRECT = 0,     /* the peer uses the address as it is */
    MLC_PATH_LEGACY_IPC = 1, /* cuIpcGetMemHandle of base; the peer adds offset */
    MLC_PATH_HANDLE = 2,     /* the shareable handle of its pool or VMM allocation */
    MLC_PATH_RDMA = 3,       /* registered with a network card by its address */
    MLC_PATH_DMABUF = 4,     /* registered with a network card as a dma-buf */
    MLC_PATH_STAGED = 5      /* copied through host memory; never refused */
} mlc_path_t;

#define MLC_MAX_PATHS 16

typedef enum mlc_refusal {
    MLC_REFUSAL_NONE = 0,
    /* The path does not lead to this peer. */
    MLC_REFUSAL_OTHER_PROCESS = 1,
    MLC_REFUSAL_SAME_PROCESS = 2,
    MLC_REFUSAL_OTHER_NODE = 3,
    MLC_REFUSAL_SAME_NODE = 4,
    MLC_REFUSAL_NO_PEER_ACCESS = 5,
    /* The buffer cannot take the path. */
    MLC_REFUSAL_HOST_MEMORY = 6,
    MLC_REFUSAL_MANAGED_MEMORY = 7,
    MLC_REFUSAL_POOL_MEMORY = 8,
    MLC_REFUSAL_VMM_MEMORY = 9,
    MLC_REFUSAL_GRAPH_MEMORY = 10,
    MLC_REFUSAL_VARIABLE = 11,
    MLC_REFUSAL_IMPORTED = 12,
    MLC_REFUSAL_PLAIN_MEMORY = 13,
    MLC_REFUSAL_NO_HANDLE_TYPE = 14,
    MLC_REFUSAL_NO_RDMA_FLAG = 15,
    MLC_REFUSAL_SEVERAL_ALLOCATIONS = 16,
    /* The device or its driver does not support the path. */
    MLC_REFUSAL_DEVICE = 17
} mlc_refusal_t;

typedef enum mlc_locality {
    MLC_PEER_THIS_PROCESS = 0,
    MLC_PEER_THIS_NODE = 1,
    MLC_PEER_REMOTE = 2
} mlc_locality_t;

typedef enum mlc_peer_flag {
    MLC_PEER_HAS_DEVICE = 1 << 0, /* device is set; otherwise the peer can reach the buffer's GPU */
    MLC_PEER_SAME_FABRIC = 1 << 1 /* remote, but in this node's NVLink domain */
} mlc_peer_flag_t;

typedef struct mlc_peer {
    size_t struct_size;
    mlc_locality_t locality;
    uint32_t flags; /* mlc_peer_flag_t bits */
    int device;     /* the GPU that the peer works on, by its ordinal in this process */
} mlc_peer_t;

typedef struct mlc_route {
    size_t struct_size;
    size_t count;                          /* of usable paths; at least 1 */
    mlc_path_t paths[MLC_MAX_PATHS];       /* the usable ones, best first */
    mlc_refusal_t refusals[MLC_MAX_PATHS]; /* indexed by mlc_path_t */
} mlc_route_t;

/*
 * How [ptr, ptr + length) can travel to peer. It judges the memory and the GPU; whether a network
 * card can do its part is for the transport to find out. Fails as mlc_query does, except that a
 * range over several allocations of one kind has a route.
 */
MLC_API mlc_status_t mlc_route_get(const void* ptr, size_t length, const mlc_peer_t* peer,
                                   mlc_route_t* route);

/* "legacy-ipc". */
MLC_API const char* mlc_path_string(mlc_path_t path);

/* Why, in a sentence; and what to change, or "" where nothing would help. */
MLC_API const char* mlc_refusal_reason(mlc_refusal_t refusal);
MLC_API const char* mlc_refusal_cure(mlc_refusal_t refusal);

/* ---- Pools ----------------------------------------------------------------------------------- */

/*
 * A pool hands out blocks of one kind from one CUDA context, whichever is current at the time.
 * Pools and markers need no mlc_init, and leave the current context as they found it.
 *
 * A stream is a CUstream or cudaStream_t. Null is the legacy default stream. Here it and the
 * per-thread default stream are those of the pool's context.
 */
typedef struct mlc_pool {
    uint64_t value;
} mlc_pool_t;

typedef enum mlc_backing {
    MLC_BACKING_SLAB = 0,  /* cut from plain allocations, so legacy IPC accepts device blocks */
    MLC_BACKING_DRIVER = 1 /* a CUmemoryPool of its own; for device memory only */
} mlc_backing_t;

typedef enum mlc_pool_flag {
    /*
     * device is set. The pool belongs to the current context if that is on the device, and else to
     * the device's primary context, which is then retained permanently.
     */
    MLC_POOL_HAS_DEVICE = 1 << 0,
    /*
     * A slab pool then never makes a stream wait for another's free, and an allocation never frees
     * a slab. The pool grows instead, or fails.
     */
    MLC_POOL_NO_CONTEXT_WAIT = 1 << 1,
    /* Each block begins a slab of its own, so its legacy IPC handle opens at its first byte. */
    MLC_POOL_ONE_BLOCK_PER_SLAB = 1 << 2
} mlc_pool_flag_t;

#define MLC_POOL_ALIGNMENT 256 /* of every block, at least */

typedef struct mlc_pool_attr {
    size_t struct_size;
    mlc_kind_t kind; /* device, managed or pinned; MLC_KIND_UNKNOWN means device */
    mlc_backing_t backing;
    uint32_t flags; /* mlc_pool_flag_t bits */
    int device;
    size_t limit; /* on the bytes reserved (slab) or used (driver); 0 is none */

    /* For MLC_BACKING_DRIVER only. */
    size_t release_threshold; /* the bytes that it keeps at a synchronisation; 0 keeps all */
    uint64_t handle_types;    /* MLC_CAP_HANDLE_FD, MLC_CAP_HANDLE_FABRIC */
} mlc_pool_attr_t;

/* A null attr means a slab pool of device memory in the current context. */
MLC_API mlc_status_t mlc_pool_create(const mlc_pool_attr_t* attr, mlc_pool_t* pool);

#define MLC_CURRENT_DEVICE (-1)

/*
 * The slab pool of that kind which all users of a context share. The context is the current one, or
 * is chosen by device as for MLC_POOL_HAS_DEVICE. The pool cannot be destroyed. After a reset, ask
 * again.
 */
MLC_API mlc_status_t mlc_pool_default(mlc_kind_t kind, int device, mlc_pool_t* pool);

/* Releases the handle. Its blocks stay valid, and their memory goes back as they are freed. */
MLC_API mlc_status_t mlc_pool_destroy(mlc_pool_t pool);

/*
 * In place of a stream. mlc_pool_alloc then gives a block that the CPU and every stream may use at
 * once, and mlc_pool_free comes after the work that is queued in the whole context.
 */
#define MLC_ANY_STREAM ((void*)-1) /* NOLINT(performance-no-int-to-ptr) */

/*
 * A block for work that is queued on stream from now on. A size of 0 gives null. When memory or the
 * limit runs out, the pool is trimmed and tried again before MLC_ERR_NO_MEMORY.
 *
 * A slab block that is allocated or freed on a capturing stream is not reused until it has been
 * freed and that graph and its executables are gone. A driver pool adds CUDA's own graph nodes.
 */
MLC_API mlc_status_t mlc_pool_alloc(mlc_pool_t pool, size_t size, void* stream, void** ptr);

/*
 * Frees a block after the work that is queued on stream so far; order any other use before that.
 * Null is ignored. It succeeds, without using stream, after the context or the driver has ended.
 * A second free is MLC_ERR_DOUBLE_FREE while the pool can still detect it.
 */
MLC_API mlc_status_t mlc_pool_free(void* ptr, void* stream);

/*
 * Gives unused memory back until at most keep bytes are reserved. It waits up to a second for the
 * work that is in the way; after that, the memory stays.
 */
MLC_API mlc_status_t mlc_pool_trim(mlc_pool_t pool, size_t keep);

typedef struct mlc_pool_info {
    size_t struct_size;
    mlc_kind_t kind;
    mlc_backing_t backing;
    int device;
    uint32_t flags; /* mlc_pool_flag_t bits */
    void* context;  /* the CUcontext */
    size_t limit;

    void* driver_pool;     /* the CUmemoryPool, to export or to grant access; null for slabs */
    int decompress_flag;   /* its memory is marked for hardware decompression */
    int decompress_engine; /* the device can decompress */

    size_t used; /* bytes in blocks, as rounded up; those that a graph keeps included */
    size_t used_peak;
    size_t reserved; /* bytes taken from the driver */
    size_t reserved_peak;
    size_t blocks;
    uint64_t allocations; /* so far */

    /* For MLC_BACKING_SLAB only. */
    size_t slabs;
    size_t free_ranges; /* as many as slabs, when all is free and coalesced */
    uint64_t waits;     /* how often it has made a stream wait for another's free */
} mlc_pool_info_t;

MLC_API mlc_status_t mlc_pool_get(mlc_pool_t pool, mlc_pool_info_t* info);

/*
 * The device's default pool, in the form that torch.cuda.memory.CUDAPluggableAllocator loads. Each
 * block has a slab to itself. A failure is logged, and gives null.
 */
MLC_API void* mlc_torch_alloc(size_t size, int device, void* stream);
MLC_API void mlc_torch_free(void* ptr, size_t size, int device, void* stream);

/* ---- Sharing --------------------------------------------------------------------------------- */

/*
 * Device memory between processes of one user on one node. The first call starts one thread and a
 * Unix socket; mlc_init is not needed. UCX_MEM_LOG_LEVEL=diag logs the cause of each failure.
 */

/* Plain bytes, to be sent in any way. Whoever has them can read and write the memory. */
typedef struct mlc_token {
    unsigned char bytes[128];
} mlc_token_t;

/* How many allocations and VMM chunks one process can have exported at a time, at least. */
#define MLC_MAX_EXPORTS 65536

/*
 * Makes a token for [ptr, ptr + length), which lies in one allocation that legacy IPC accepts, such
 * as a slab pool's block, or in VMM chunks of one reservation that have MLC_CAP_HANDLE_FD. A token
 * holds no resource. It is revoked when any of that memory goes back to the driver.
 *   MLC_ERR_WRONG_KIND   it is not device memory
 *   MLC_ERR_UNSUPPORTED  it is other device memory, or lacks MLC_CAP_CACHEABLE
 *   MLC_ERR_RANGE_*      it is empty, or runs out of its allocation or reservation
 */
MLC_API mlc_status_t mlc_share_export(const void* ptr, size_t length, mlc_token_t* token);

/*
 * Maps the token's range for the current context, and gives the address of its first byte. That
 * stays valid until mlc_share_close, even if the exporter frees the memory or exits. In the
 * exporter itself it is the exported address.
 *   MLC_ERR_INVALID_ARGUMENT  the bytes are not a token
 *   MLC_ERR_STALE_HANDLE      it has been revoked
 *   MLC_ERR_IO                errno is ECONNREFUSED if the exporter has gone or cannot be reached,
 *                             ETIMEDOUT if it did not answer in five seconds, EMFILE...
 */
MLC_API mlc_status_t mlc_share_open(const mlc_token_t* token, void** ptr);

/*
 * Undoes one mlc_share_open; finish the work on the memory first. The last close may unmap it, and
 * then waits for the context's work. MLC_ERR_FOREIGN_POINTER if ptr is not open.
 */
MLC_API mlc_status_t mlc_share_close(void* ptr);

/* ---- Markers --------------------------------------------------------------------------------- */

/* A point in the GPU's work. It is reached when all that was queued before it has finished. */
typedef struct mlc_marker {
    uint64_t value;
} mlc_marker_t;

/* Marks one stream's work. Default streams are those of the current context. */
MLC_API mlc_status_t mlc_marker_record_stream(void* stream, mlc_marker_t* marker);

/*
 * Marks the work on every stream of a live CUcontext, such as mlc_info_t's; null is the current
 * one. Without entry hooks, before CUDA 12.5, and under MEMLOCUS_CONTEXT_EVENTS=no, this waits for
 * the work instead. During a graph capture that memlocus sees on its device: MLC_ERR_CAPTURING.
 */
MLC_API mlc_status_t mlc_marker_record_context(void* context, mlc_marker_t* marker);

/* Sets reached to 1 or 0. A marker whose context has gone counts as reached, here and below. */
MLC_API mlc_status_t mlc_marker_poll(mlc_marker_t marker, int* reached);

/* Blocks the calling thread until it is reached. */
MLC_API mlc_status_t mlc_marker_wait(mlc_marker_t marker);

/* Makes later work on stream wait for it; the caller does not wait. Any context's stream works. */
MLC_API mlc_status_t mlc_marker_wait_stream(mlc_marker_t marker, void* stream);

/* Allowed before it is reached. Streams that wait for it continue to wait. */
MLC_API mlc_status_t mlc_marker_destroy(mlc_marker_t marker);

/* ---- What is in effect, and why -------------------------------------------------------------- */

typedef enum mlc_hooks {
    MLC_HOOKS_BISTRO = 1 << 0, /* the driver's entries are patched: free events are complete */
    MLC_HOOKS_RELOC = 1 << 1   /* import slots are redirected: some calls are seen */
} mlc_hooks_t;

typedef struct mlc_state {
    size_t struct_size;
    const char* mode;        /* "bistro", "reloc", "bistro,reloc" or "none" */
    const char* reason;      /* why the mode is weaker than the default, or "" */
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

/* Call with index 0, 1, ... until MLC_ERR_NO_MORE. */
MLC_API mlc_status_t mlc_hook_get(size_t index, mlc_hook_t* hook);

typedef struct mlc_setting {
    size_t struct_size;
    const char* name;          /* "UCX_MEM_EVENTS" */
    const char* value;         /* in effect, in canonical lower case */
    const char* source;        /* "default", "environment", or a file as "PATH:LINE" */
    const char* default_value; /* canonical too */
    const char* allowed;       /* "yes, no" */
    const char* help;
} mlc_setting_t;

/* Call with index 0, 1, ... until MLC_ERR_NO_MORE. Works before mlc_init. */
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

/* Writes one line to memlocus's log, if UCX_MEM_LOG_LEVEL allows that level. For adapters. */
MLC_API void mlc_log(mlc_log_level_t level, const char* format, ...)
    __attribute__((format(printf, 2, 3)));

/* ---- Reports --------------------------------------------------------------------------------- */

typedef enum mlc_report_format { MLC_REPORT_TEXT = 0, MLC_REPORT_JSON = 1 } mlc_report_format_t;

/*
 * Starts to collect what a report says, as MEMLOCUS_REPORT does. It takes one subscription, and
 * counts as an mlc_init that is never undone.
 */
MLC_API mlc_status_t mlc_report_start(void);

/* Writes the current report to a file descriptor. Returns MLC_ERR_NOT_INITIALIZED if no report is
 * being collected. */
MLC_API mlc_status_t mlc_report_write(mlc_report_format_t format, int fd);

/* For adapters: whether one took effect, and why. A later call with the same name replaces it. */
MLC_API void mlc_report_adapter(const char* name, int in_effect, const char* detail);

/*
 * For transports: a message uses this buffer, and paths (bits of 1 << mlc_path_t) are those that
 * the transport can take within a node. Returns at once unless a report is being collected.
 */
MLC_API void mlc_report_transfer(const void* ptr, size_t length, uint32_t paths);

#ifdef __cplusplus
}
#endif

#endif /* MEMLOCUS_H */
