#include "tools/check/exporter.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

namespace mlc::tools {
namespace {

constexpr std::size_t kExportLength = std::size_t{2} << 20;

// One datagram: an Export, and room for its descriptor.
class Datagram {
  public:
    explicit Datagram(Export& content) : content_(content), data_{&content, sizeof content} {
        header_.msg_iov = &data_;
        header_.msg_iovlen = 1;
        header_.msg_control = control_;
        header_.msg_controllen = sizeof control_;
    }

    bool send(int socket) {
        cmsghdr* rights = CMSG_FIRSTHDR(&header_);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(sizeof(int));
        std::memcpy(CMSG_DATA(rights), &content_.fd, sizeof(int));
        if (content_.fd < 0) header_.msg_controllen = 0;
        return TEMP_FAILURE_RETRY(sendmsg(socket, &header_, MSG_NOSIGNAL)) == sizeof content_;
    }

    bool receive(int socket) {
        if (TEMP_FAILURE_RETRY(recvmsg(socket, &header_, 0)) != sizeof content_) return false;
        content_.fd = -1;
        if (cmsghdr* rights = CMSG_FIRSTHDR(&header_)) {
            std::memcpy(&content_.fd, CMSG_DATA(rights), sizeof(int));
        }
        return true;
    }

  private:
    Export& content_;
    iovec data_;
    alignas(cmsghdr) char control_[CMSG_SPACE(sizeof(int))]{};
    msghdr header_{};
};

void allocate(const Driver& cuda, Sharing sharing, Export& out) {
    Context context = nullptr;
    cuda.cuInit(0);
    cuda.cuDevicePrimaryCtxRetain(&context, 0);
    cuda.cuCtxSetCurrent(context);

    DevicePointer base = 0;
    switch (sharing) {
        case Sharing::kLegacyIpc:
            cuda.cuMemAlloc_v2(&base, out.length);
            cuda.cuIpcGetMemHandle(&out.handle, base);
            break;
        case Sharing::kPool: {
            const PoolProperties properties{.handle_types = cuda::kHandleTypeFd};
            Handle pool = nullptr;
            cuda.cuMemPoolCreate(&pool, &properties);
            cuda.cuMemPoolExportToShareableHandle(&out.fd, pool, cuda::kHandleTypeFd, 0);
            cuda.cuMemAllocFromPoolAsync(&base, out.length, pool, nullptr);
            cuda.cuCtxSynchronize();
            cuda.cuMemPoolExportPointer(&out.token, base);
            break;
        }
        case Sharing::kChunk: {
            const ChunkProperties properties{.handle_types = cuda::kHandleTypeFd};
            AllocationHandle chunk = 0;
            cuda.cuMemGetAllocationGranularity(&out.length, &properties, kGranularityMinimum);
            cuda.cuMemCreate(&chunk, out.length, &properties, 0);
            cuda.cuMemExportToShareableHandle(&out.fd, chunk, cuda::kHandleTypeFd, 0);
            break;
        }
    }
}

[[noreturn]] void serve(const Driver& cuda, int socket) {
    Sharing sharing{};
    while (TEMP_FAILURE_RETRY(read(socket, &sharing, sizeof sharing)) == sizeof sharing) {
        Export out{};
        out.length = kExportLength;
        out.fd = -1;
        try {
            allocate(cuda, sharing, out);
        } catch (const Failure& failure) {
            std::strncpy(out.refusal, failure.what(), sizeof out.refusal - 1);
        }
        if (!Datagram(out).send(socket)) break;
        if (out.fd >= 0) close(out.fd);
    }
    _exit(0);  // the exit handlers and the buffered output are the parent's
}

[[noreturn]] void fail(const char* call) {
    throw Failure(std::string(call) + ": " + std::strerror(errno));
}

}  // namespace

Exporter::Exporter(const Driver& driver) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) fail("socketpair");
    socket_ = ends[0];
    child_ = fork();
    if (child_ == 0) {
        close(socket_);
        serve(driver, ends[1]);
    }
    close(ends[1]);
    if (child_ < 0) {
        close(socket_);
        fail("fork");
    }
}

Exporter::~Exporter() {
    shutdown(socket_, SHUT_RDWR);  // close is not enough if another child inherited the socket
    close(socket_);
    TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
}

Export Exporter::request(Sharing sharing) const {
    Export reply{};
    if (send(socket_, &sharing, sizeof sharing, MSG_NOSIGNAL) < 0 ||
        !Datagram(reply).receive(socket_)) {
        throw Failure("the exporting process died");
    }
    if (reply.refusal[0] == '\0') return reply;
    if (reply.fd >= 0) close(reply.fd);
    throw Unsupported(std::string("in a second process, ") + reply.refusal);
}

}  // namespace mlc::tools
