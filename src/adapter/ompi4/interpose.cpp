// Where Open MPI 4.1 reaches the adapter.
//
// Its CUDA support is a library, libmca_common_cuda. Once that has found the it hands
// libopen-pal a function that fills the table through which every buffer is classified. An Open MPI
// without CUDA never does, and so is left as it is.
#include <atomic>
#include <string_view>

#include "adapter/ompi/mca.hpp"
#include "adapter/ompi4/gpu_buffers.hpp"
#include "adapter/ompi4/ipc.hpp"
#include "adapter/ompi4/vader.hpp"
#include "adapter/outcome.hpp"
#include "adapter/presence.hpp"
#include "cuda/driver.hpp"
#include "hook/interpose/symbols.hpp"
#include "stack/transports.hpp"

namespace mlc::adapter::ompi4 {

// The start of opal_common_cuda_function_table_t.
struct Table {
    IsGpuBuffer* is_gpu_buffer;
};
using FillTable = int(Table*);

namespace {

constexpr int kSuccess = 0;
constexpr int kError = -1;
constexpr char kCommonCuda[] = "libmca_common_cuda.so.40";

constinit FillTable* fill_original_table = nullptr;
constinit bool has_found_driver = false;
constinit std::atomic<bool> attached{false};

int fill_table(Table* table) {
    const int status = fill_original_table(table);
    if (status == kSuccess) wrap(table->is_gpu_buffer);
    return status;
}

Decision decision_about(void* opal) { return {Software::kOpenMpi4, ompi::version_of(opal)}; }

// Why the adapter cannot attach, or null.
const char* obstacle(void* opal, FillTable* fill) {
    if (!std::string_view(ompi::version_of(opal)).starts_with("4.1."))
        return "the adapter knows 4.1";
    if (cuda::notice_driver() == nullptr) return "it is not using CUDA";
    // Holding the library also keeps it loaded, so the table is safe to leave as it is at the end.
    void* common_cuda = hook::library_at(reinterpret_cast<void*>(fill));
    if (!prepare_answers(common_cuda) || !prepare_ipc(opal)) {
        return "its CUDA support is not stock";
    }
    return nullptr;
}

// Returns the function to hand over in place of `fill`.
FillTable* attach(void* opal, FillTable* fill) {
    if (fill == fill_original_table) return fill_table;  // each transport may start CUDA support
    has_found_driver = true;
    const Decision decision = decision_about(opal);
    if (decision.is_switched_off()) return fill;
    if (const char* why = obstacle(opal, fill)) {
        decision.leave_alone(why);
        return fill;
    }
    fill_original_table = fill;
    attached = true;
    decision.take_effect(Text::format("answering Open MPI %s's pointer checks", decision.version));
    return fill_table;
}

// Whatever starts CUDA support has done so by now.
void after_transports_start(void* opal) {
    if (!has_found_driver) return decision_about(opal).leave_alone("it is not using CUDA");
    if (!attached) return;
    if (const char* why = send_short_messages_by_vader(opal)) {
        log(MLC_LOG_INFO, "Open MPI's transports are left alone: %s", why);
    } else {
        log(MLC_LOG_INFO, "ob1's short host messages go by vader");
    }
}

}  // namespace

extern "C" MLC_API void opal_cuda_add_initialization_function(FillTable* fill) {
    static constinit hook::Original original{"opal_cuda_add_initialization_function",
                                             "libopen-pal.so.40"};
    auto* add =
        original.get<decltype(opal_cuda_add_initialization_function)>(__builtin_return_address(0));
    if (add == nullptr) return;
    start();
    add(attach(hook::library_at(reinterpret_cast<void*>(add)), fill));
}

// Open MPI 5 has this too.
extern "C" MLC_API int mca_btl_base_select(bool progress_threads, bool mpi_threads) {
    auto* select = reinterpret_cast<decltype(&mca_btl_base_select)>(
        hook::original_for("mca_btl_base_select", __builtin_return_address(0)));
    if (select == nullptr) return kError;
    start();
    const int status = select(progress_threads, mpi_threads);
    void* opal = hook::library_at(reinterpret_cast<void*>(select));
    auto* const* btl = static_cast<char**>(ompi::storage_of(opal, "btl"));
    stack::note_open_mpi_btl(btl != nullptr ? *btl : nullptr);
    if (status == kSuccess && holds(Software::kOpenMpi4, opal)) after_transports_start(opal);
    return status;
}

// On a failure the message is staged, but the original first tells the user that the job will
// abort.
extern "C" MLC_API int cuda_getmemhandle(void* address, std::size_t size, void* registration,
                                         void* peers) {
    static constinit hook::Original original{"cuda_getmemhandle", kCommonCuda};
    auto* get = original.get<decltype(cuda_getmemhandle)>(__builtin_return_address(0));
    if (get == nullptr || (attached && ipc_refuses(address))) return kError;
    return get(address, size, registration, peers);
}

// MPI_Finalize calls this and the next before it looks whether the device has been reset.
extern "C" MLC_API int cuda_closememhandle(void* data, void* registration) {
    static constinit hook::Original original{"cuda_closememhandle", kCommonCuda};
    auto* close = original.get<decltype(cuda_closememhandle)>(__builtin_return_address(0));
    if (close == nullptr) return kError;
    return attached && has_ended(registration) ? kSuccess : close(data, registration);
}

// Only MPI_Finalize destroys these events. The driver may crash on one whose context has ended, and
// cannot be asked whether it has, so they are left to end with it.
extern "C" MLC_API void mca_common_cuda_destruct_event(void* event) {
    static constinit hook::Original original{"mca_common_cuda_destruct_event", kCommonCuda};
    auto* destroy =
        original.get<decltype(mca_common_cuda_destruct_event)>(__builtin_return_address(0));
    if (destroy != nullptr && !attached) destroy(event);
}

}  // namespace mlc::adapter::ompi4
