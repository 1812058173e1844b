// The CUDA driver, real or simulated, called directly.
#pragma once

#include <cstddef>

#include "library.hpp"

namespace mlc::bench {

using Handle = void*;

// Constructing it makes device 0's primary context current. A call that fails ends the program.
class Driver {
  public:
    // The arguments must have the types of the entry's parameters.
    template <typename... Parameters>
    class Entry {
      public:
        Entry(const Library& library, const char* name)
            : name_(name), function_(library.find<int(Parameters...)>(name)) {}

        void operator()(Parameters... arguments) const {
            require(function_(arguments...) == 0, name_);
        }

      private:
        const char* name_;
        int (*function_)(Parameters...);
    };

    struct PoolProperties {  // CUmemPoolProps, for pinned memory on device 0
        int type = 1, handle_types = 0, location_type = 1, location = 0;
        char rest[72] = {};
    };

    Driver() {
        entry<unsigned>("cuInit")(0);
        retain_primary(&context_, 0);
        enter();
    }

    // Makes the context current on this thread.
    void enter() const { set_current_(context_); }

    template <typename... Parameters>
    Entry<Parameters...> entry(const char* name) const {
        return {library_, name};
    }
    bool has(const char* name) const { return library_.has(name); }

  private:
    Library library_{"libcuda.so.1"};
    Entry<Handle> set_current_{library_, "cuCtxSetCurrent"};
    Handle context_ = nullptr;

  public:
    Entry<Handle*, int> retain_primary{library_, "cuDevicePrimaryCtxRetain"};
    Entry<int> release_primary{library_, "cuDevicePrimaryCtxRelease_v2"};
    Entry<Handle*, unsigned, int> create_context{library_, "cuCtxCreate_v2"};
    Entry<Handle> destroy_context{library_, "cuCtxDestroy_v2"};
    Entry<Handle*, unsigned> create_stream{library_, "cuStreamCreate"};
    Entry<Handle> destroy_stream{library_, "cuStreamDestroy_v2"};
    Entry<Handle*, const void*> load_module{library_, "cuModuleLoadData"};
    Entry<Handle> unload_module{library_, "cuModuleUnload"};
    Entry<Handle*, const PoolProperties*> create_pool{library_, "cuMemPoolCreate"};
    Entry<Handle> destroy_pool{library_, "cuMemPoolDestroy"};
    Entry<void**, std::size_t> allocate{library_, "cuMemAlloc_v2"};
    Entry<void*> free{library_, "cuMemFree_v2"};
    Entry<void**, std::size_t, Handle> allocate_async{library_, "cuMemAllocAsync"};
    Entry<void*, Handle> free_async{library_, "cuMemFreeAsync"};
};

}  // namespace mlc::bench
