/* What a test can ask of the simulated driver and cannot ask of a real one.
 *
 * Reach these through MLC_SIM_FIND, which gives NULL on a real driver. They are not driver calls:
 * none is counted, and none can be hooked. An `entry` is an exported name ("cuMemAlloc_v2"), or
 * NULL for any. An unknown name aborts, so that a misspelt test cannot pass.
 *
 * The environment:
 *   MLC_SIM_VERSION         the driver's version, from 10020 on; 13000 if unset. It lacks the
 *                           entries and attributes of later versions. Set it before loading
 *   MLC_SIM_CAPACITY_MIB    the size of each device's memory; 80 GiB if unset. Memory that is
 *                           never written costs nothing
 *   MLC_SIM_JOB             a directory, which stays empty. Processes that name the same one share
 *                           the devices' memory: it is in use while any of them has it allocated or
 *                           mapped, or has a descriptor of it. If unset, a process counts only that
 *                           which it has allocated or mapped itself
 *   MLC_SIM_MPS             if 1, the devices say that MPS is on
 *   MLC_SIM_NO_PEER_ACCESS  if set, cuDeviceCanAccessPeer says no, and another device's IPC handle
 *                           does not open
 *   CUDA_INJECTION64_PATH   a library that cuInit opens
 *   CUDA_VISIBLE_DEVICES    empty or -1: cuInit finds no device. 0 or 1: that card is the only
 *                           device, and the other's IPC handles do not open, as if a cgroup hid it
 *
 * A long kernel needs no control, here or on a GPU: cuStreamWaitValue32 on a word of pinned memory
 * keeps a stream busy until the test writes the word. Where a real driver may crash, this one
 * always aborts: in cuCtxSynchronize or cuCtxRecordEvent, if another thread is capturing in that
 * context. */
#ifndef MLC_SIM_CONTROL_H
#define MLC_SIM_CONTROL_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `library` is what dlopen gave for libcuda.so.1, or RTLD_DEFAULT in a program linked with it. */
#define MLC_SIM_FIND(library, control) ((__typeof__(&(control)))dlsym((library), #control))

/* How many calls the entry has had, and how many of them returned an error. */
uint64_t mlc_sim_calls(const char* entry);
uint64_t mlc_sim_errors(const char* entry);

/* How many calls have waited for all the work of a context, even if there was none:
 * cuCtxSynchronize, cuCtxRecordEvent, frees of a context's memory, loads of a module or library,
 * and the last cuIpcCloseMemHandle of a mapping. */
uint64_t mlc_sim_context_waits(void);

/* The bytes that this process has copied to or from imported memory (legacy IPC, chunks or pools);
 * and those that it has staged: copied between a device and the host, or within its own device
 * memory. A message went straight across if neither of its processes staged it. Imported bytes
 * alone do not show that, since UCX imports its peer's bounce buffers. */
uint64_t mlc_sim_imported_bytes(void);
uint64_t mlc_sim_staged_bytes(void);

/* What copies have moved between host memory and a GPU. Kernels do not count. */
uint64_t mlc_sim_bus_bytes(void);

/* The nth call from now (1 is the next) returns `error` and has no effect. 0 disarms. */
void mlc_sim_fail(const char* entry, unsigned nth, int error);

/* Each runs its callback once, on the thread that next calls the entry: before the call takes
 * effect, while it holds the driver's lock, or after it has taken effect. Calling the driver with
 * its lock held aborts, where a real one would hang. A null callback disarms. */
typedef void (*mlc_sim_callback_t)(void* argument);
void mlc_sim_before(const char* entry, mlc_sim_callback_t callback, void* argument);
void mlc_sim_while_locked(const char* entry, mlc_sim_callback_t callback, void* argument);
void mlc_sim_after(const char* entry, mlc_sim_callback_t callback, void* argument);

/* The next `count` reservations are made by raw system call, unseen by the driver's imports. A new
 * context makes one, as do a new pool and an allocation of more than 32 MiB. */
void mlc_sim_hide_reservations(unsigned count);

/* Sets the size of a device's memory, as this process sees it. Call it after cuInit. */
void mlc_sim_set_capacity(int device, size_t bytes);

/* Launches a kernel that fills the GPU until the word, in any host memory, is not 0. Meanwhile the
 * context's other kernels wait, on every stream. So do its copies from device to device, and
 * those of managed memory. */
void mlc_sim_fill_gpu(void* stream, const uint32_t* word);

/* The address that a kernel in the current context would see for a variable of a loaded module or
 * library, or NULL. */
void* mlc_sim_variable_address(const char* name);

/* A CUgraphicsResource of the current context, as if a graphics buffer had been registered. */
void* mlc_sim_graphics_resource(size_t size);

#ifdef __cplusplus
}
#endif

#endif
