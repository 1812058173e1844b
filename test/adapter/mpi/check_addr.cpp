// Holds the check_addr in Open MPI's table to the CUDA component's own. Prints "agreed on WAY".
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <future>
#include <string>

#include "adapter/mpi/jobs.hpp"
#include "cuda/ways/runtime_ways.hpp"

namespace mlc::test {
namespace {

using namespace tools;
using CheckAddr = int(const void* address, int* device, std::uint64_t* flags);

// Not graph memory or variables: there the original is at fault.
constexpr std::string_view kWays[] = {"small", "second-device", "managed",   "pinned", "registered",
                                      "async", "pool",          "pool-host", "vmm",    "vmm-host"};

struct Outcome {
    int result = 0;
    int device = 7;
    std::uint64_t flags = 7;
    Context context = nullptr;  // current afterwards

    bool operator==(const Outcome&) const = default;
};

Outcome ask(CheckAddr* check, DevicePointer address) {
    Outcome outcome;
    outcome.result = check(as_pointer(address), &outcome.device, &outcome.flags);
    find_entry<Context*>("cuCtxGetCurrent")(&outcome.context);
    return outcome;
}

Outcome ask_without_context(CheckAddr* check, DevicePointer address) {
    return std::async(std::launch::async, ask, check, address).get();
}

std::string show(const Outcome& outcome) {
    return std::to_string(outcome.result) + ", device " + std::to_string(outcome.device) +
           ", flags " + std::to_string(outcome.flags) + (outcome.context ? ", a context" : "");
}

class Accelerator {
  public:
    Accelerator() {
        auto* table = static_cast<CheckAddr**>(dlsym(RTLD_DEFAULT, "opal_accelerator"));
        constexpr int kMemcpy = 6;  // a slot that is still the component's
        Dl_info file{};
        expect(table && dladdr(reinterpret_cast<void*>(table[kMemcpy]), &file),
               "there is an accelerator");
        void* component = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        auto* stock = static_cast<CheckAddr**>(dlsym(component, "opal_accelerator_cuda_module"));
        stream_ = static_cast<Stream*>(dlsym(component, "opal_accelerator_cuda_memcpy_stream"));
        expect(stock && stream_ && *stock != *table, "the CUDA component is wrapped");
        ours = *table;
        original_ = *stock;
    }

    bool is_initialised() const { return *stream_ != nullptr; }

    void compare(std::string_view name, DevicePointer address) const {
        for (const auto asker : {ask, ask_without_context}) {
            const Outcome actual = asker(ours, address);
            const Outcome expected = asker(original_, address);
            expect(actual == expected,
                   std::string(name) + " gives " + show(expected) + "; not " + show(actual));
        }
        std::printf("agreed on %s\n", std::string(name).c_str());
    }

    CheckAddr* ours;

  private:
    CheckAddr* original_;
    const Stream* stream_;
};

void first_gpu_buffer_finishes_initialising(Gpu& gpu, const Accelerator& accelerator) {
    const Lease lease(gpu, choose_ways("small", false).front());
    expect(!accelerator.is_initialised(), "initialisation is delayed");
    const Outcome first = ask_without_context(accelerator.ours, lease.buffers().front().base);
    expect(first.context != nullptr, "a thread without a context gets one");
    expect(accelerator.is_initialised(), "the first GPU buffer finishes initialisation");
}

}  // namespace

void compare_check_addr(const Messenger& mpi) {
    Gpu gpu(open_driver());
    mpi.start();
    const Accelerator accelerator;
    first_gpu_buffer_finishes_initialising(gpu, accelerator);
    accelerator.compare("null", 0);
    accelerator.compare("host", as_address(&gpu));
    for (const std::string_view name : kWays) {
        try {
            const Lease lease(gpu, choose_ways(name, false).front());
            accelerator.compare(name, lease.buffers().front().last());
        } catch (const Unsupported& reason) {
            std::printf("unsupported %s: %s\n", std::string(name).c_str(), reason.what());
        }
    }
    mpi.stop();
}

}  // namespace mlc::test
