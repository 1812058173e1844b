// What all kernels share: how a thread block learns whether it may run, and how a launch says that
// it has ended. kernels.cu compiles them for the GPU, and the simulated driver for the CPU. Each
// gives them a `Machine`, which runs threads and reaches memory. They include no C++ header, so
// that clang compiles them without a toolkit.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

#if defined __CUDACC__ || defined __CUDA__
#define MLC_DEVICE __attribute__((device, always_inline))
#define MLC_UNROLL _Pragma("unroll")
#define MLC_KEEP_LOOP _Pragma("unroll 1")
#else
#define MLC_DEVICE
#define MLC_UNROLL
#define MLC_KEEP_LOOP
#endif

// X(name, type of its parameters). A launch takes longer the more parameters it declares.
#define MLC_KERNELS(X)          \
    X(mlc_move_few, Moves<256>) \
    X(mlc_move_some, Moves<1024>) X(mlc_move_many, Moves<4096>) X(mlc_reduce, Reduction)

namespace mlc::transfer::kernel {

constexpr unsigned kThreads = 256;  // in a thread block

struct alignas(16) Widest {
    uint64_t low, high;
};

// In device memory. One atomic addition to the first two fields both announces a thread block and
// tells it whether it may run. So once the host has written another generation, and then read that
// none is running, no launch of the old generation touches a buffer again.
struct alignas(16) Ticket {
    uint32_t generation;
    uint32_t running;
    uint32_t finished;  // all thread blocks so far
};

// The parameters start with this.
struct Header {
    uint64_t ticket;
    uint64_t flag;  // in pinned memory; the last thread block writes `sequence` there
    uint64_t sequence;
    uint32_t generation;
    uint32_t finished;  // the ticket's, after this launch
    uint32_t groups;
    bool writes_beyond_gpu;  // the host or another GPU may read the result
};

constexpr uint64_t kOneRunning = uint64_t{1} << 32;

// The answer takes long to come, so a thread block asks first and uses it late.
template <class Machine>
MLC_DEVICE inline uint64_t announce(Machine& machine, const Header& header) {
    return machine.leads() ? machine.add(header.ticket, kOneRunning) : 0;
}

template <class Machine>
MLC_DEVICE inline bool may_run(Machine& machine, const Header& header, uint64_t answer) {
    return machine.any(machine.leads() && static_cast<uint32_t>(answer) == header.generation);
}

// For the leading thread, once the others have met it.
template <class Machine>
MLC_DEVICE inline void leave(Machine& machine, const Header& header) {
    const bool is_alone = header.groups == 1;
    machine.fence(is_alone && header.writes_beyond_gpu);
    const uint64_t finished = header.ticket + 2 * sizeof(uint32_t);
    if (is_alone) {
        machine.signal(header.flag, header.sequence);
        machine.add(finished, uint32_t{1});
    } else if (machine.add(finished, uint32_t{1}) + 1 == header.finished) {
        machine.fence(header.writes_beyond_gpu);
        machine.signal(header.flag, header.sequence);
    }
    machine.add(header.ticket, -kOneRunning);
}

}  // namespace mlc::transfer::kernel
