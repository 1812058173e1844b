/* CUDA as the scenarios use it. The program is not linked with the driver, so it runs without. */
#ifndef MLC_TEST_DRIVER_H
#define MLC_TEST_DRIVER_H

#include <cuda.h>
#include <cuda_runtime.h>
#include <stdbool.h>
#include <stdint.h>

#include "../../sim/control.h"

/* A call of the runtime, or of an entry, that must succeed. */
#define CUDA(call) require_success((int)(call), #call)

/* An entry of the driver: ENTRY(cuInit)(0). The second form is for one that sim/cuda.h lacks. */
#define ENTRY(name) ENTRY_NAMED(name)
#define ENTRY_TAKING(name, ...) ((int (*)(__VA_ARGS__))find_entry(#name))
#define ENTRY_NAMED(name) ((__typeof__(&(name)))find_entry(#name))

/* A control of the simulated driver: SIM(calls)("cuInit"). */
#define SIM(control) ENTRY_NAMED(mlc_sim_##control)

bool is_simulated(void);

/* How often the entry has been called; 0 on a real driver. */
uint64_t calls_of(const char* entry);

/* The GPU on which this rank allocates: 0, unless it has chosen another. */
int own_device(void);
void choose_device(int device);

/* Gives this thread the context of that GPU. */
void start_cuda(void);
void reset_device(void);

/* Stands for a kernel that waits for a flag: work on the stream stops there until it is opened. */
typedef struct {
    volatile uint32_t* flag;
} gate_t;
gate_t new_gate(void);
gate_t close_gate(cudaStream_t stream);
void open_gate(gate_t gate);

void open_driver(void);
void* find_entry(const char* name);
void require_success(int result, const char* call);

#endif
