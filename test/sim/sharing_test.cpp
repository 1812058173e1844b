// Memory that two processes share. The test's own process never starts CUDA, so that it can fork.

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <thread>

#include "facts.hpp"

namespace mlc::sim {
namespace {

class Peer {
  public:
    explicit Peer(int socket) : socket_(socket) {}

    void give(Address address) const {
        IpcHandle handle{};
        EXPECT_CALL_OK("cuIpcGetMemHandle", &handle, address);
        EXPECT_EQ(write(socket_, &handle, sizeof handle), ssize_t{sizeof handle});
    }

    IpcHandle take() const {
        IpcHandle handle{};
        EXPECT_EQ(read(socket_, &handle, sizeof handle), ssize_t{sizeof handle});
        return handle;
    }

    void give_chunk(Handle chunk) const {
        int fd = -1;
        EXPECT_CALL_OK("cuMemExportToShareableHandle", &fd, chunk, kHandleTypeFd, uint64_t{0});
        Message message;
        *CMSG_FIRSTHDR(&message.header) = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
        std::memcpy(message.control + CMSG_LEN(0), &fd, sizeof fd);
        EXPECT_EQ(sendmsg(socket_, &message.header, 0), 1);
        close(fd);
    }

    Address map_given_chunk(size_t size = kChunk) const {
        Message message;
        int fd = -1;
        EXPECT_EQ(recvmsg(socket_, &message.header, 0), 1);
        std::memcpy(&fd, message.control + CMSG_LEN(0), sizeof fd);
        Handle chunk = nullptr;
        EXPECT_CALL_OK("cuMemImportFromShareableHandle", &chunk, std::intptr_t{fd}, kHandleTypeFd);
        close(fd);
        return map_chunk(chunk, reserve(size), size);
    }

    // Returns once both processes have called it.
    void meet() const {
        char byte = 0;
        EXPECT_EQ(write(socket_, &byte, 1), 1);
        EXPECT_EQ(read(socket_, &byte, 1), 1);
    }

    void wait_for_exit() const {
        char byte = 0;
        EXPECT_EQ(read(socket_, &byte, 1), 0);
    }

  private:
    struct Message {
        alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
        char byte = 0;
        iovec data{&byte, 1};
        msghdr header{nullptr, 0, &data, 1, control, sizeof control, 0};
    };

    int socket_;
};

class Sharing : public testing::Test {
  protected:
    using Role = std::function<void(Peer)>;

    static void run(const Role& exporter, const Role& importer) {
        std::string job = "job-XXXXXX";
        ASSERT_NE(mkdtemp(job.data()), nullptr);
        setenv("MLC_SIM_JOB", job.c_str(), 1);
        int ends[2];
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        const pid_t children[] = {start(exporter, ends[0], ends[1]),
                                  start(importer, ends[1], ends[0])};
        for (const int end : ends) close(end);
        for (const pid_t child : children) {
            int status = -1;
            waitpid(child, &status, 0);
            EXPECT_EQ(status, 0);
        }
        EXPECT_EQ(rmdir(job.c_str()), 0) << "the job left something behind";
    }

  private:
    static pid_t start(const Role& role, int own_end, int other_end) {
        std::fflush(nullptr);
        if (const pid_t child = fork()) return child;
        close(other_end);
        enter_context();
        role(Peer(own_end));
        std::fflush(nullptr);
        _exit(HasFailure());
    }
};
FIXTURE_NEEDS(Sharing, .own_process = true);
using SharingSim = Sharing;
FIXTURE_NEEDS(SharingSim, .own_process = true);

Address open_handle(IpcHandle handle) {
    Address address = 0;
    EXPECT_CALL_OK("cuIpcOpenMemHandle_v2", &address, handle, 1U);
    return address;
}

size_t used_memory() {
    size_t available = 0, total = 0;
    EXPECT_CALL_OK("cuMemGetInfo_v2", &available, &total);
    return total - available;
}

// Gives plain memory that starts with 1, and a chunk that starts with 2, until the peer has ended.
void lend_both(Peer peer) {
    const Address plain = allocate();
    write_word(plain, 1);
    peer.give(plain);
    Handle chunk = nullptr;
    const Address mapped = map_chunk(create_chunk(), reserve());
    write_word(mapped, 2);
    EXPECT_CALL_OK("cuMemRetainAllocationHandle", &chunk, mapped);
    peer.give_chunk(chunk);
    peer.wait_for_exit();
}

TEST_F(Sharing, OpeningTwiceTakesClosingTwice) {
    run(lend_both, [](Peer peer) {
        const IpcHandle handle = peer.take();
        EXPECT_EQ(read_word(peer.map_given_chunk()), 2U);
        const Address address = open_handle(handle);
        EXPECT_EQ(open_handle(handle), address);
        EXPECT_CALL_OK("cuIpcCloseMemHandle", address);
        EXPECT_EQ(read_word(address), 1U);
        EXPECT_CALL_OK("cuIpcCloseMemHandle", address);
        EXPECT_NE(call("cuIpcCloseMemHandle", address), kSuccess);
    });
}

TEST_F(Sharing, AHandleOfAnInnerAddressOpensTheBase) {
    const auto exporter = [](Peer peer) {
        const Address address = allocate();
        write_word(address, 1);
        write_word(address + kMiB, 2);
        peer.give(address + kMiB);
        peer.wait_for_exit();
    };
    run(exporter, [](Peer peer) { EXPECT_EQ(read_word(open_handle(peer.take())), 1U); });
}

// Gives a buffer that starts with 1. Once the peer has it, frees it, and gives one with 2.
void lend_one_after_another(Peer peer, size_t size) {
    allocate(size);  // keeps the block that small buffers share
    for (const unsigned word : {1U, 2U}) {
        const Address address = allocate(size);
        write_word(address, word);
        peer.give(address);
        peer.meet();
        EXPECT_CALL_OK("cuMemFree_v2", address);
    }
}

bool are_same(const IpcHandle& one, const IpcHandle& other) {
    return std::memcmp(&one, &other, sizeof one) == 0;
}

TEST_F(Sharing, ASmallBuffersSuccessorHasItsHandleAndItsMapping) {
    const auto exporter = [](Peer peer) { lend_one_after_another(peer, kMiB / 4); };
    run(exporter, [](Peer peer) {
        const IpcHandle first = peer.take();
        const Address address = open_handle(first);
        EXPECT_EQ(read_word(address), 1U);
        peer.meet();
        const IpcHandle second = peer.take();
        EXPECT_TRUE(are_same(first, second));
        EXPECT_EQ(read_word(address), 2U);
        EXPECT_EQ(open_handle(second), address);
        EXPECT_CALL_OK("cuIpcCloseMemHandle", address);
        EXPECT_EQ(read_word(address), 2U);
        peer.meet();
    });
}

TEST_F(Sharing, ALargeBuffersSuccessorHasAnotherHandle) {
    const auto exporter = [](Peer peer) { lend_one_after_another(peer, kLarge); };
    run(exporter, [](Peer peer) {
        const IpcHandle first = peer.take();
        open_handle(first);
        peer.meet();
        EXPECT_FALSE(are_same(first, peer.take()));
        peer.meet();
    });
}

TEST_F(Sharing, AMappingKeepsTheOldDataAfterAFreeAndAnExit) {
    const auto exporter = [](Peer peer) {
        const Address address = allocate();
        write_word(address, 1);
        peer.give(address);
        peer.meet();
        EXPECT_CALL_OK("cuMemFree_v2", address);
        write_word(allocate(), 2);
        peer.meet();
        peer.meet();
    };
    run(exporter, [](Peer peer) {
        const Address address = open_handle(peer.take());
        peer.meet();
        peer.meet();
        EXPECT_EQ(read_word(address), 1U);
        peer.meet();
        peer.wait_for_exit();
        EXPECT_EQ(read_word(address), 1U);
    });
}

TEST_F(Sharing, OnlyClosingALegacyMappingWaitsForTheContext) {
    run(lend_both, [](Peer peer) {
        const IpcHandle handle = peer.take();
        LongKernel kernel;
        const Address address = open_handle(handle);
        EXPECT_CALL_OK("cuMemUnmap", peer.map_given_chunk(), kChunk);
        EXPECT_TRUE(kernel.running());

        kernel.expect_to_hold_up([&] {
            enter_context();
            EXPECT_CALL_OK("cuIpcCloseMemHandle", address);
        });
    });
}

TEST_F(Sharing, AThreadInRelaxedModeLetsGoWithoutSpoilingACapture) {
    run(lend_both, [](Peer peer) {
        const Address address = open_handle(peer.take()), mapped = peer.map_given_chunk();
        Handle stream = new_stream(), graph = nullptr;
        EXPECT_CALL_OK("cuStreamBeginCapture_v2", stream, kGlobalCapture);
        std::thread([&] {
            int mode = kRelaxedCapture;
            EXPECT_CALL_OK("cuThreadExchangeStreamCaptureMode", &mode);
            enter_context();
            EXPECT_CALL_OK("cuIpcCloseMemHandle", address);
            EXPECT_CALL_OK("cuMemUnmap", mapped, kChunk);
        }).join();
        EXPECT_CALL_OK("cuStreamEndCapture", stream, &graph);
    });
}

TEST_F(SharingSim, ACloseHoldsUpOtherThreadsLaunches) {
    run(lend_both, [](Peer peer) {
        const Address address = open_handle(peer.take()), mapped = peer.map_given_chunk();
        LongKernel kernel;
        const uint64_t waits = SIM_COUNT(mlc_sim_context_waits);
        const std::jthread closer([&] { EXPECT_CALL_OK("cuIpcCloseMemHandle", address); });
        while (SIM_COUNT(mlc_sim_context_waits) == waits) std::this_thread::yield();

        kernel.expect_to_hold_up([&, stream = new_stream()] {
            EXPECT_CALL_OK("cuMemsetD8Async", mapped, 0, kChunk, stream);
        });
    });
}

TEST_F(SharingSim, CopiesAreCountedByTheirPath) {
    run(lend_both, [](Peer peer) {
        const Address imports[] = {open_handle(peer.take()), peer.map_given_chunk()};
        const Address own = allocate();
        for (const Address import : imports) {
            EXPECT_CALL_OK("cuMemcpyDtoD_v2", own, import, size_t{100});
            EXPECT_CALL_OK("cuMemcpyAsync", import, own, size_t{1000}, new_stream());
        }
        EXPECT_EQ(SIM_COUNT(mlc_sim_imported_bytes), 2200U);
        EXPECT_EQ(SIM_COUNT(mlc_sim_staged_bytes), 0U);
        read_word(own);
        EXPECT_CALL_OK("cuMemcpyDtoD_v2", own + kMiB, own, size_t{10});
        EXPECT_EQ(SIM_COUNT(mlc_sim_imported_bytes), 2200U);
        EXPECT_EQ(SIM_COUNT(mlc_sim_staged_bytes), 14U);
    });
}

// On a GPU, other programs would change these figures.
TEST_F(SharingSim, MemoryIsInUseUntilItsLastMappingIsClosed) {
    static constexpr size_t kMost = 600 * kMiB;
    const auto exporter = [](Peer peer) {
        Address address = allocate(kMost);
        peer.give(address);
        peer.meet();
        EXPECT_EQ(used_memory(), kMost);
        EXPECT_CALL_OK("cuMemFree_v2", address);
        EXPECT_EQ(call("cuMemAlloc_v2", &address, kMost), kOutOfMemory);
        peer.meet();
        peer.meet();
        EXPECT_EQ(used_memory(), 0U);
        allocate(kMost);
    };
    setenv("MLC_SIM_CAPACITY_MIB", "1000", 1);
    run(exporter, [](Peer peer) {
        const IpcHandle handle = peer.take();
        EXPECT_EQ(used_memory(), kMost);
        Address address = open_handle(handle);
        peer.meet();
        peer.meet();
        EXPECT_CALL_OK("cuIpcCloseMemHandle", address);
        EXPECT_NE(call("cuIpcOpenMemHandle_v2", &address, handle, 1U), kSuccess);
        peer.meet();
    });
}

TEST_F(SharingSim, AChunkIsInUseWhileADescriptorOrAMappingOfItLasts) {
    const auto exporter = [](Peer peer) {
        Handle chunk = create_chunk(kHandleTypeFd, kLarge);
        int fd = -1;
        EXPECT_CALL_OK("cuMemExportToShareableHandle", &fd, chunk, kHandleTypeFd, uint64_t{0});
        EXPECT_CALL_OK("cuMemRelease", chunk);
        EXPECT_EQ(used_memory(), kLarge);
        close(fd);
        EXPECT_EQ(used_memory(), 0U);

        chunk = create_chunk(kHandleTypeFd, kLarge);
        peer.give_chunk(chunk);
        EXPECT_CALL_OK("cuMemRelease", chunk);
        peer.meet();
    };
    run(exporter, [](Peer peer) {
        const Address mapped = peer.map_given_chunk(kLarge);
        peer.meet();
        EXPECT_EQ(used_memory(), kLarge);
        EXPECT_CALL_OK("cuMemUnmap", mapped, kLarge);
        EXPECT_EQ(used_memory(), 0U);
    });
}

TEST_F(SharingSim, AProcessThatEndsLeavesNothingInUse) {
    const auto ending = [](Peer peer) {
        allocate();
        peer.meet();
        peer.meet();
    };
    run(ending, [](Peer peer) {
        peer.meet();
        EXPECT_EQ(used_memory(), kLarge);
        peer.meet();
        alarm(30);  // fails the test if the memory never comes back
        while (used_memory() != 0) std::this_thread::yield();
    });
}

}  // namespace
}  // namespace mlc::sim
