// Kernels. The only ones that run here are memlocus's own, compiled for the CPU from their source.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <string_view>

#include "allocation.hpp"
#include "api.hpp"
#include "module.hpp"
#include "stream.hpp"
#include "transfer/kernels/move.hpp"
#include "transfer/kernels/reduce.hpp"

namespace mlc::sim {
namespace {

namespace kernel = transfer::kernel;

// Runs a thread block's threads one after another. Where a GPU would fault, it aborts.
class Machine {
  public:
    explicit Machine(const Context& context) : context_(context) {}
    ~Machine() {
        for (const auto& [base, window] : windows_) {
            if (window.mapped) syscall(SYS_munmap, window.mapped, window.mapped_length);
        }
        counters.imported_bytes += imported_bytes_;
        counters.staged_bytes += staged_bytes_;
    }
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;

    static unsigned first_thread() { return 0; }
    static unsigned end_thread() { return kernel::kThreads; }
    static bool leads() { return true; }
    static void meet() {}
    static bool any(bool vote) { return vote; }
    static void fence(bool) {}

    template <class T>
    T load(Address address) {
        return *at<T>(address, source_);
    }
    template <class T>
    T look_up(Address address) {
        return *at<T>(address, table_);
    }
    template <class T>
    void store(Address address, T value) {
        *at<T>(address, target_) = value;
        const bool imported = source_->imported || target_->imported;
        if (imported) imported_bytes_ += sizeof value;
        if (!imported || !source_->mapped || !target_->mapped) staged_bytes_ += sizeof value;
    }
    template <class T>
    T add(Address address, T value) {
        return __atomic_fetch_add(at<T>(address, table_), value, __ATOMIC_SEQ_CST);
    }
    void signal(Address address, uint64_t value) {
        __atomic_store_n(at<uint64_t>(address, table_), value, __ATOMIC_RELEASE);
    }
    uint64_t watch(Address address) {
        return __atomic_load_n(at<uint64_t>(address, table_), __ATOMIC_ACQUIRE);
    }

  private:
    // An allocation, where the CPU can reach it.
    struct Window {
        Range range;
        Address bytes = 0;
        Address mapped = 0;
        size_t mapped_length = 0;
        bool imported = false;
    };

    template <class T>
    T* at(Address address, const Window*& recent) {
        if (!recent->range.contains(address)) recent = &window_around(address);
        if (address % sizeof(T) != 0) die("a kernel's access is misaligned");
        if (address + sizeof(T) > recent->range.end) die("a kernel ran off an allocation's end");
        return static_cast<T*>(pointer_to(recent->bytes + (address - recent->range.begin)));
    }

    bool can_reach(const Allocation& allocation) const {
        if (allocation.physical) return allocation.access.device[context_.device] != 0;
        if (allocation.block().memory != Memory::kDevice) return true;
        if (!allocation.context) return allocation.block().device == context_.device;
        return allocation.context == &context_ || context_.peers.contains(allocation.context->id);
    }

    // The system calls are raw, so that no hook takes the mapping for the driver's.
    [[gnu::noinline]] const Window& window_around(Address address) {
        const Allocation* allocation = allocation_around(address);
        if (!allocation || !can_reach(*allocation)) die("a kernel touched memory out of its reach");
        const Range range = allocation->range();
        Block& block = allocation->block();
        const auto [place, is_new] = windows_.emplace(range.begin, Window{range, range.begin});
        Window& window = place->second;
        if (!is_new || !block.file) return window;
        const size_t offset = block.offset_of(range.begin);
        const size_t start = align_down(offset, getpagesize());
        window.mapped_length = offset - start + range.length();
        const long mapped = syscall(SYS_mmap, nullptr, window.mapped_length, PROT_READ | PROT_WRITE,
                                    MAP_SHARED, block.file->fd(), start);
        if (mapped == -1) die("cannot map device memory for a kernel");
        window.mapped = mapped;
        window.bytes = window.mapped + (offset - start);
        window.imported = block.imported;
        block.written = true;
        return window;
    }

    const Context& context_;
    std::map<Address, Window> windows_;
    const Window none_;
    const Window* source_ = &none_;
    const Window* target_ = &none_;
    const Window* table_ = &none_;
    uint64_t imported_bytes_ = 0;
    uint64_t staged_bytes_ = 0;
};

template <class Parameters>
Result launch(Stream& stream, unsigned groups, const void* argument) {
    const auto parameters = std::make_shared<Parameters>();
    std::memcpy(parameters.get(), argument, sizeof(Parameters));
    return submit(stream, [parameters, groups, context = &stream.context->owner()] {
        if (context->is_full()) return false;
        Machine machine(*context);
        for (unsigned group = 0; group < groups; ++group) kernel::run(machine, *parameters, group);
        return true;
    });
}

}  // namespace

Result module_get_function(Handle& handle, Module& module, const char& name) {
    Function function{{}, module.context->id};
#define SIM_FIND(function_name, Type) \
    if (std::string_view(&name) == #function_name) function.launch = launch<kernel::Type>;
    MLC_KERNELS(SIM_FIND)
#undef SIM_FIND
    if (!function.launch) return kNotFound;
    handle = add(function);
    return kSuccess;
}

Result launch_kernel(Function& function, unsigned groups, unsigned groups_y, unsigned groups_z,
                     unsigned threads, unsigned threads_y, unsigned threads_z, unsigned,
                     Stream& stream, void*& argument) {
    if (function.context_id != stream.context->owner().id) return kInvalidHandle;
    if (groups == 0 || threads != kernel::kThreads ||
        groups_y * groups_z * threads_y * threads_z != 1) {
        return kInvalidValue;
    }
    return function.launch(stream, groups, argument);
}

Result fill_gpu(Stream& stream, const std::uint32_t* word) {
    return submit(stream, [word, context = &stream.context->owner()] {
        const bool is_over = __atomic_load_n(word, __ATOMIC_ACQUIRE) != 0;
        if (is_over) {
            context->fillers.erase(word);
        } else {
            context->fillers.insert(word);
        }
        return is_over;
    });
}

}  // namespace mlc::sim
