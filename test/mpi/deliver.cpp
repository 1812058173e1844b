// An ordinary two-rank MPI program, which knows nothing of memlocus. For each way it sends the end
// of every buffer in both directions and checks what arrives; then the same from host memory mapped
// where the buffer was. Rank 0 prints "delivered WAY" or "unsupported WAY: WHY" for each.
//
// Usage: deliver before|after [WAY]      whether the buffers are made before or after MPI_Init
#include "mpi/deliver.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "routes/host_in_place.hpp"
#include "routes/runtime_ways.hpp"

namespace {

using namespace mlc::tools;
using Bytes = std::vector<unsigned char>;

// One goes inline, the other by rendezvous.
constexpr std::size_t kMessageLengths[] = {8, std::size_t{1} << 20};

class Courier {
  public:
    Courier(const Messenger& mpi, Gpu& gpu) : mpi_(mpi), gpu_(gpu), rank_(mpi.start()) {}

    void say(const std::string& line) const {
        if (rank_ == 0) std::puts(line.c_str());
        std::fflush(stdout);
    }

    // Returns how many of the buffers could be replaced by host memory.
    int deliver(std::unique_ptr<Lease> lease) {
        const std::vector<Buffer> buffers(lease->buffers().begin(), lease->buffers().end());
        for (const Buffer& buffer : buffers) exchange(buffer);
        mpi_.on_both_ranks(true);  // the peer may still be reading
        lease->release();
        lease.reset();

        int replaced = 0;
        for (Buffer buffer : buffers) {
            const mlc::test::HostInPlace& host = successors_.emplace_back(buffer);
            buffer.kind = MLC_KIND_HOST;
            if (!mpi_.on_both_ranks(static_cast<bool>(host))) continue;
            exchange(buffer);
            ++replaced;
        }
        return replaced;
    }

  private:
    void exchange(const Buffer& buffer) {
        for (std::size_t length : kMessageLengths) {
            length = std::min(length, buffer.length);
            const DevicePointer tail = buffer.last() + 1 - length;
            const bool on_gpu = buffer.kind == MLC_KIND_DEVICE || buffer.kind == MLC_KIND_MANAGED;
            for (const int sender : {0, 1}) pass(sender, tail, length, on_gpu);
        }
    }

    void pass(int sender, DevicePointer address, std::size_t length, bool on_gpu) {
        const Bytes payload = next_payload(length);
        const int count = static_cast<int>(length);
        if (rank_ == sender) {
            write(address, payload, on_gpu);
            mpi_.send(as_pointer(address), count, 1 - sender);
            return;
        }
        mpi_.receive(as_pointer(address), count, sender);
        if (read(address, length, on_gpu) != payload) {
            throw Failure("a message of " + std::to_string(length) + " bytes arrived damaged");
        }
    }

    // The same on both ranks, and unlike the one before at every byte.
    Bytes next_payload(std::size_t length) {
        Bytes payload(length);
        ++messages_;
        for (std::size_t i = 0; i < length; ++i) payload[i] = (i + messages_) % 251;
        return payload;
    }

    void write(DevicePointer address, const Bytes& bytes, bool on_gpu) const {
        if (!on_gpu) {
            std::memcpy(as_pointer(address), bytes.data(), bytes.size());
            return;
        }
        gpu_.driver.cuMemcpyHtoD_v2(address, bytes.data(), bytes.size());
        gpu_.driver.cuCtxSynchronize();
    }

    Bytes read(DevicePointer address, std::size_t length, bool on_gpu) const {
        Bytes bytes(length);
        if (on_gpu) {
            gpu_.driver.cuMemcpyDtoH_v2(bytes.data(), address, length);
        } else {
            std::memcpy(bytes.data(), as_pointer(address), length);
        }
        return bytes;
    }

    const Messenger& mpi_;
    Gpu& gpu_;
    int rank_;
    std::size_t messages_ = 0;
    // Kept, since UCX pins what it sends and unpins it only some time after the munmap.
    std::list<mlc::test::HostInPlace> successors_;
};

// UCX skips in silence a module that cannot load, and every buffer would then be host memory.
bool ucx_has_cuda() { return dlopen("libuct_cuda.so.0", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

struct Attempt {
    std::unique_ptr<Lease> lease;
    std::string refusal;
};

Attempt attempt(Gpu& gpu, const Way& way) {
    try {
        return {std::make_unique<Lease>(gpu, way), ""};
    } catch (const Unsupported& reason) {
        return {nullptr, reason.what()};
    }
}

void run(const Messenger& mpi, bool before, std::string_view only) {
    const std::vector<Way> ways = mlc::test::choose_ways(only, before);
    Gpu gpu(open_driver());
    std::map<std::string_view, Attempt> older;
    if (before) {
        for (const Way& way : ways) older[way.name] = attempt(gpu, way);
    }

    Courier courier(mpi, gpu);
    // UCX builds its cache at the first message, from whatever is mapped by then. That would hide
    // what it misses afterwards.
    mpi.on_both_ranks(true);
    courier.say(ucx_has_cuda() ? "UCX has its CUDA module" : "UCX lacks its CUDA module");
    for (const Way& way : ways) {
        const std::string name(way.name);
        courier.say("trying " + name);
        Attempt taken = before ? std::move(older[way.name]) : attempt(gpu, way);
        if (mpi.on_both_ranks(taken.lease != nullptr)) {
            const int replaced = courier.deliver(std::move(taken.lease));
            mpi.on_both_ranks(true);
            courier.say("delivered " + name + (replaced ? ", and host memory in its place" : ""));
        } else {
            courier.say("unsupported " + name + ": " + taken.refusal);
        }
    }
    mpi.stop();
}

}  // namespace

int deliver(const Messenger* mpi, int argc, char** argv) {
    const std::string_view when = argc > 1 ? argv[1] : "";
    try {
        if (when != "before" && when != "after") throw Failure("usage: before|after [WAY]");
        run(*mpi, when == "before", argc > 2 ? argv[2] : "");
    } catch (const Failure& failure) {
        std::fprintf(stderr, "deliver: %s\n", failure.what());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
