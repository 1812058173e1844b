// An ordinary two-rank MPI program, which knows nothing of memlocus. For each way it sends the end
// of every buffer in both directions and checks what arrives; then the same from host memory mapped
// where the buffer was. Rank 0 prints "delivered WAY" or "unsupported WAY: WHY" for each.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "adapter/mpi/jobs.hpp"
#include "cuda/ways/host_in_place.hpp"
#include "cuda/ways/runtime_ways.hpp"

namespace mlc::test {
namespace {

using namespace tools;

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
        mpi_.on_all_ranks(true);  // the peer may still be reading
        lease->release();
        lease.reset();

        int replaced = 0;
        for (Buffer buffer : buffers) {
            const HostInPlace& host = successors_.emplace_back(buffer);
            buffer.kind = MLC_KIND_HOST;
            if (!mpi_.on_all_ranks(static_cast<bool>(host))) continue;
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
        const Bytes payload = make_payload(length, ++messages_);
        const int count = static_cast<int>(length);
        if (rank_ == sender) {
            write(gpu_.driver, address, payload, on_gpu);
            mpi_.send(as_pointer(address), count, 1 - sender);
            return;
        }
        mpi_.receive(as_pointer(address), count, sender);
        if (read(gpu_.driver, address, length, on_gpu) != payload) {
            throw Failure("a message of " + std::to_string(length) + " bytes arrived damaged");
        }
    }

    const Messenger& mpi_;
    Gpu& gpu_;
    int rank_;
    std::size_t messages_ = 0;
    // Kept, since UCX pins what it sends and unpins it only some time after the munmap.
    std::list<HostInPlace> successors_;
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

// UCX and Open MPI keep handles in the contexts that they have sent from, so a job can end only one
// context, at its end. Unless ways are named, that is the runtime's reset, or with "lasting" none.
std::vector<Way> ways_of_job(std::string_view only, bool before) {
    if (!only.empty() && only != "lasting") return choose_ways(only, before);
    std::vector<Way> ways = choose_ways("", before);
    std::erase_if(ways, [](const Way& way) { return way.reach != Reach::kBuffers; });
    if (only.empty()) ways.push_back(runtime_ways().back());
    return ways;
}

}  // namespace

void deliver(const Messenger& mpi, bool before, std::string_view only) {
    const std::vector<Way> ways = ways_of_job(only, before);
    Gpu gpu(open_driver());
    std::map<std::string_view, Attempt> older;
    if (before) {
        for (const Way& way : ways) older[way.name] = attempt(gpu, way);
    }

    Courier courier(mpi, gpu);
    // UCX builds its cache at the first message, from whatever is mapped by then. That would hide
    // what it misses afterwards.
    mpi.on_all_ranks(true);
    courier.say(ucx_has_cuda() ? "UCX has its CUDA module" : "UCX lacks its CUDA module");
    for (const Way& way : ways) {
        const std::string name(way.name);
        courier.say("trying " + name);
        Attempt taken = before ? std::move(older[way.name]) : attempt(gpu, way);
        if (mpi.on_all_ranks(taken.lease != nullptr)) {
            const int replaced = courier.deliver(std::move(taken.lease));
            mpi.on_all_ranks(true);
            courier.say("delivered " + name + (replaced ? ", and host memory in its place" : ""));
        } else {
            courier.say("unsupported " + name + ": " + taken.refusal);
        }
    }
    mpi.stop();
}

}  // namespace mlc::test
