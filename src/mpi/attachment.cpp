// The buffer that a program attaches for MPI_Bsend. Every MPI writes to it with the CPU, and the
// program may not look inside, so host memory can take the place of GPU memory.
#include <sys/mman.h>

#include <utility>

#include "base/os.hpp"
#include "mpi/errors.hpp"
#include "mpi/front.hpp"
#include "mpi/hooks.hpp"

namespace mlc::mpi {
namespace {

// A process has one such buffer at a time.
constinit void* attached = nullptr;
constinit Range stand_in;

template <Literal kName, class Size>
int attach(void* buffer, Size size) {
    const auto& forward = original<kName, void*, Size>;
    if (!is_routing || size <= 0 || mlc_kind(buffer) != MLC_KIND_DEVICE ||
        abilities().transport == stack::Transport::kUnknown)
        return forward(buffer, size);

    void* const room = os::map(0, size, PROT_READ | PROT_WRITE, MAP_NORESERVE);
    if (room == nullptr)
        return raise_on_communicator(abi.self, kName.text, abi.error_class.other, kOutOfMemory);
    const Range mapped = Range::at(address_of(room), size);
    const int result = forward(room, size);
    if (result == kSuccess) {
        attached = buffer;
        stand_in = mapped;
    } else {
        os::unmap(mapped);
    }
    return result;
}

template <Literal kName>
int detach(void** buffer, void* size) {
    const int result = original<kName, void**, void*>(buffer, size);
    if (result == kSuccess && !stand_in.empty() && address_of(*buffer) == stand_in.begin) {
        *buffer = attached;
        os::unmap(std::exchange(stand_in, {}));
    }
    return result;
}

}  // namespace

void list_attachment_hooks(const HookList& hooks) {
    hooks.add<"Buffer_attach">(attach<"Buffer_attach", int>);
    hooks.add<"Buffer_attach_c">(attach<"Buffer_attach_c", Count>);
    hooks.add<"Buffer_detach">(detach<"Buffer_detach">);
    hooks.add<"Buffer_detach_c">(detach<"Buffer_detach_c">);
}

}  // namespace mlc::mpi
