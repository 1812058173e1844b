#include "zero_copy/importer.hpp"

#include <array>
#include <cstdlib>

#include "base/log.hpp"
#include "base/os.hpp"
#include "cuda/hooks/override.hpp"
#include "share/chunks.hpp"
#include "share/late_closes.hpp"
#include "share/launch_gate.hpp"
#include "share/mirrors.hpp"
#include "share/service.hpp"
#include "zero_copy/transports.hpp"

namespace mlc::zero_copy {
namespace {

using cuda::DevicePointer, cuda::IpcHandle, cuda::kOverride, cuda::Next, cuda::Result, cuda::Stream;
using share::Error;

// A sender that is stopped for longer than this fails the transfer.
constexpr share::Milliseconds kPatience{30'000};

constinit share::Ranks local_ranks;

// Until one of its opens has succeeded, UCX answers a failure by staging. From then on it may
// complete the message with wrong data, as it may after a failed copy. Open MPI falls back.
constinit Shared<bool> ucx_relies_on_ipc;

[[gnu::noinline]] Result fail(const char* action, const Error& error, bool is_fatal) {
    if (!is_fatal) {
        log(MLC_LOG_DIAG, "cannot %s a peer's VMM memory: %s", action, error.to_text().c_str());
        return cuda::kInvalidValue;
    }
    log(MLC_LOG_FATAL,
        "cannot %s a peer's VMM memory: %s. UCX would deliver wrong data, so this process ends. "
        "Without --zero-copy, such memory goes through the host",
        action, error.to_text().c_str());
    std::abort();
}

// Only a process that uses CUDA listens, so a rank's wrapper script does not take its place.
void listen_as_rank() {
    const os::KeepErrno keep_errno;
    if (const Error error = share::listen(&local_ranks)) {
        log(MLC_LOG_DIAG, "other ranks will not find this one: %s", error.to_text().c_str());
    }
}

Result on_init(Next<unsigned> next, unsigned flags) {
    const Result result = next(flags);
    if (result == cuda::kSuccess && !share::is_forked_child()) listen_as_rank();
    return result;
}

Error open_token(const share::Source& source, Address& base) {
    share::LinkId link = 0;
    if (const Error error = share::start_service()) return error;
    if (const Error error = share::link_to(source.exporter, kPatience, link)) return error;
    return share::open_mirror(link, source, kPatience, base);
}

using OpenNext = Next<DevicePointer*, IpcHandle, unsigned>;

// A legacy handle does not say whose it is, so the importer follows the boards of all ranks.
Result open_legacy(OpenNext next, DevicePointer* out, const IpcHandle& handle, unsigned flags) {
    Result result = next(out, handle, flags);
    if (result == cuda::kAlreadyMapped) {  // by a mapping whose close was swallowed
        share::release_ended(share::Moment::kUrgent);
        result = next(out, handle, flags);
    }
    if (result != cuda::kSuccess || share::start_service()) return result;
    share::link_to_ranks(local_ranks);
    share::note_transport_import(share::stamp_of_object(handle), *out);
    return result;
}

Result on_open(OpenNext next, DevicePointer* out, IpcHandle handle, unsigned flags) {
    const Transport transport = transport_at(next.caller());
    const std::optional<share::Source> source = share::decode(handle);
    if (out == nullptr || (!source && transport == Transport::kNone)) {
        return next(out, handle, flags);
    }
    const os::KeepErrno keep_errno;
    const bool is_ucx = transport == Transport::kUcx;
    if (source) {
        Address base = 0;
        // Without peer access, no open of this GPU's memory has succeeded, and UCX asks by GPU.
        if (const Error error = open_token(*source, base)) {
            return fail("open", error,
                        is_ucx && ucx_relies_on_ipc.load() && error.cause != share::kNoAccess);
        }
        *out = base;
    } else if (const Result result = open_legacy(next, out, handle, flags)) {
        return result;
    }
    if (is_ucx) ucx_relies_on_ipc.store(true);
    return cuda::kSuccess;
}

Result on_close(Next<DevicePointer> next, DevicePointer base) {
    if (transport_at(next.caller()) != Transport::kNone) {
        const Lock held(share::lock);
        if (share::swallow_late_close(base) || share::close_mirror(base)) return cuda::kSuccess;
        share::forget_transport_import(base);
    }
    return next(base);
}

[[gnu::noinline]] Result prepare_copy(const void* caller, Address to, Address from,
                                      std::size_t size) {
    const os::KeepErrno keep_errno;
    for (const Address address : {from, to}) {
        if (const Error error = share::update_mirror(Range::at(address, size), kPatience)) {
            return fail("copy", error, transport_at(caller) == Transport::kUcx);
        }
    }
    return cuda::kSuccess;
}

template <class... Rest>
Result on_copy(Next<DevicePointer, DevicePointer, std::size_t, Rest...> next, DevicePointer to,
               DevicePointer from, std::size_t size, Rest... rest) {
    if (share::has_open_mirrors() && size != 0) {
        if (const Result result = prepare_copy(next.caller(), to, from, size)) return result;
    }
    return next(to, from, size, rest...);
}

constexpr std::array kOverrides{
    kOverride<"cuInit", on_init>,
    kOverride<"cuIpcOpenMemHandle", on_open>,
    kOverride<"cuIpcOpenMemHandle_v2", on_open>,
    kOverride<"cuIpcCloseMemHandle", on_close>,
    kOverride<"cuMemcpy", on_copy<>>,
    kOverride<"cuMemcpyAsync", on_copy<Stream>>,
    kOverride<"cuMemcpyDtoD_v2", on_copy<>>,
    kOverride<"cuMemcpyDtoDAsync_v2", on_copy<Stream>>,
};

}  // namespace

std::optional<Text> start_importer(const cuda::Driver& cuda) {
    static constinit bool tried = false;
    static constinit std::optional<Text> refusal;
    if (std::exchange(tried, true)) return refusal;
    local_ranks = share::Ranks::from_launcher();
    refusal = cuda::install_overrides(cuda, kOverrides);
    if (refusal) return refusal;
    share::install_launch_gate(cuda);
    int devices = 0;
    if (cuda.device_count(&devices) == cuda::kSuccess) listen_as_rank();  // cuInit came first
    return std::nullopt;
}

const share::Ranks& ranks() { return local_ranks; }

}  // namespace mlc::zero_copy
