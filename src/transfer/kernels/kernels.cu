// The kernels on a GPU. They use PTX where CUDA's headers have functions, since clang has no
// headers.

#include "transfer/kernels/move.hpp"
#include "transfer/kernels/reduce.hpp"

#if defined __CUDACC_VER_MAJOR__ && __CUDACC_VER_MAJOR__ >= 12 && __CUDA_ARCH__ >= 700
#define MLC_IN_PLACE __grid_constant__
#else
#define MLC_IN_PLACE  // the compiler sees for itself that the parameters are only read
#endif

namespace mlc::transfer::kernel {

struct Thread {
    MLC_DEVICE Thread() {
        asm("mov.u32 %0, %%tid.x;" : "=r"(number));
        asm("mov.u32 %0, %%ctaid.x;" : "=r"(group));
    }

    MLC_DEVICE unsigned first_thread() const { return number; }
    MLC_DEVICE unsigned end_thread() const { return number + 1; }
    MLC_DEVICE bool leads() const { return number == 0; }

    MLC_DEVICE static void meet() { __syncthreads(); }
    MLC_DEVICE static bool any(bool vote) {
#ifdef __NVCC__
        return __syncthreads_or(vote) != 0;
#else
        return __nvvm_bar0_or(vote) != 0;
#endif
    }
    MLC_DEVICE static void fence(bool beyond_gpu) {
        if (beyond_gpu) {
            asm volatile("fence.acq_rel.sys;" ::: "memory");
        } else {
            asm volatile("fence.acq_rel.gpu;" ::: "memory");
        }
    }

    template <class T>
    MLC_DEVICE static T load(uint64_t address) {
        return *reinterpret_cast<const T*>(address);
    }
    template <class T>
    MLC_DEVICE static T look_up(uint64_t address) {
        return load<T>(address);
    }
    template <class T>
    MLC_DEVICE static void store(uint64_t address, T value) {
        *reinterpret_cast<T*>(address) = value;
    }
    MLC_DEVICE static void store(uint64_t address, Widest value) {  // which clang would split
        asm volatile("st.global.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(value.low),
                     "l"(value.high)
                     : "memory");
    }
    MLC_DEVICE static void signal(uint64_t address, uint64_t value) {
        asm volatile("st.volatile.global.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
    }

    MLC_DEVICE static uint64_t watch(uint64_t address) {
        uint64_t value;
        asm volatile("ld.volatile.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
        return value;
    }

    // Each returns the old value.
    MLC_DEVICE static uint64_t add(uint64_t address, uint64_t value) {
        asm volatile("atom.global.add.u64 %0, [%1], %0;" : "+l"(value) : "l"(address) : "memory");
        return value;
    }
    MLC_DEVICE static uint32_t add(uint64_t address, uint32_t value) {
        asm volatile("atom.global.add.u32 %0, [%1], %0;" : "+r"(value) : "l"(address) : "memory");
        return value;
    }

    unsigned number;
    unsigned group;
};

#define MLC_DEFINE(name, Parameters)                                          \
    extern "C" __attribute__((global, launch_bounds(kThreads, 4))) void name( \
        const MLC_IN_PLACE Parameters parameters) {                           \
        Thread thread;                                                        \
        run(thread, parameters, thread.group);                                \
    }
MLC_KERNELS(MLC_DEFINE)

}  // namespace mlc::transfer::kernel
