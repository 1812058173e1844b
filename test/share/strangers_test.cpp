// Tokens and messages that no well-behaved process makes, and peers that must not be served.
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <atomic>
#include <cinttypes>
#include <fstream>

#include "share/board.hpp"
#include "share/fixture.hpp"
#include "share/socket.hpp"
#include "share/token.hpp"

namespace {
constinit std::atomic<bool> peers_seem_foreign{false};
}

// Lets a test that is not root see a peer of another user.
extern "C" [[gnu::visibility("default")]] int getsockopt(int socket, int level, int name,
                                                         void* value, socklen_t* size) noexcept {
    const long result = syscall(SYS_getsockopt, socket, level, name, value, size);
    if (result == 0 && level == SOL_SOCKET && name == SO_PEERCRED && peers_seem_foreign) {
        ++static_cast<ucred*>(value)->uid;
    }
    return static_cast<int>(result);
}

namespace mlc::test {
namespace {

using Strangers = Share;
using share::Message, share::Role, share::Token, share::Type;
using Received = share::socket::Received;

// Alters a token, and seals it again.
mlc_token_t forge(const mlc_token_t& real, void (*alter)(Token&)) {
    Token token = share::decode(real).value_or(Token{});
    alter(token);
    return share::encode(token);
}

share::ExportedMemory memory_of(const mlc_token_t& token) {
    return share::decode(token).value_or(Token{}).memory;
}

void await(const Descriptor& socket) {
    pollfd readable{socket.get(), POLLIN, 0};
    poll(&readable, 1, 60'000);
}

Received next_from(const Descriptor& socket, Role sender) {
    await(socket);
    return share::socket::receive(socket.get(), sender);
}

// Any number of a message's bytes, with any number of copies of a descriptor.
void send_raw(const Descriptor& socket, const Message& message, std::size_t size,
              std::size_t copies, int descriptor = STDERR_FILENO) {
    std::vector<char> bytes(std::max(size, sizeof message));
    std::memcpy(bytes.data(), &message, sizeof message);
    const std::vector<int> descriptors(copies, descriptor);
    std::vector<char> control(copies == 0 ? 0 : CMSG_SPACE(copies * sizeof(int)));
    iovec body{bytes.data(), size};
    const msghdr header{nullptr, 0, &body, 1, control.data(), control.size(), 0};
    if (cmsghdr* const rights = CMSG_FIRSTHDR(&header)) {
        *rights = {CMSG_LEN(copies * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        std::memcpy(CMSG_DATA(rights), descriptors.data(), copies * sizeof(int));
    }
    EXPECT_EQ(sendmsg(socket.get(), &header, MSG_NOSIGNAL), static_cast<ssize_t>(size));
}

int count_descriptors() {
    int count = 0;
    for (int number = 0; number < 1024; ++number) count += fcntl(number, F_GETFD) >= 0 ? 1 : 0;
    return count;
}

TEST_F(Strangers, ATokenWithAnyBitFlippedIsRefused) {
    const mlc_token_t real = make(Memory::kPlain, 1).token;
    const std::size_t refused = importer([=] {
        std::size_t count = 0;
        for (std::size_t bit = 0; bit < 8 * sizeof real; ++bit) {
            mlc_token_t token = real;
            token.bytes[bit / 8] ^= 1U << bit % 8;
            count += there::try_open(token) == kNoToken ? 1 : 0;
        }
        return count;
    });
    EXPECT_EQ(refused, 8 * sizeof real);
    EXPECT_EQ(try_open({}), kNoToken);
    EXPECT_EQ(try_open(real), kOpens);
}

TEST_F(Strangers, AWellSealedForgeryIsRefusedWhetherOrNotItsMemoryIsMapped) {
    const mlc_token_t plain = make(Memory::kPlain, 1).token, chunk = make(Memory::kVmm, 1).token;
    const mlc_token_t longer =
        forge(plain, [](Token& token) { token.length = token.memory.size *= 2; });
    for (int round = 0; round < 2; ++round) {
        for (const mlc_token_t& real : {plain, chunk}) {
            EXPECT_EQ(try_open(forge(real, [](Token& token) { token.memory.first_piece += 2; })),
                      kRevoked);
            EXPECT_EQ(try_open(forge(real, [](Token& token) { token.memory.exporter += 2; })),
                      kUnreachable);
            EXPECT_EQ(try_open(forge(real, [](Token& token) { ++token.length; })), kNoToken);
        }
        EXPECT_EQ(try_open(forge(chunk, [](Token& token) { token.memory.all_pieces += 2; })),
                  kRevoked);
        EXPECT_EQ(try_open(longer), kNoToken);
        EXPECT_EQ(read(plain) + read(chunk), 2U);
    }
    EXPECT_EQ(exporter([=] { return there::try_open(longer); }), kRevoked);
}

// Where namespaces are forbidden, a name that nobody has is as unreachable.
TEST_F(Strangers, AnExporterInAnotherNetworkNamespaceIsUnreachable) {
    mlc_token_t token = make(Memory::kPlain, 1).token;
    Peer contained;
    const bool is_contained = contained([user = geteuid()] {
        if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
        std::ofstream("/proc/self/uid_map")
            << std::to_string(user) + " " + std::to_string(user) + " 1";
        return true;
    });
    if (!is_contained) token = forge(token, [](Token& real) { real.memory.exporter += 2; });
    EXPECT_EQ(contained([=] { return there::try_open(token); }), kUnreachable);
}

TEST_F(Strangers, AnImporterRefusesAnExporterOfAnotherUser) {
    const mlc_token_t token = make(Memory::kPlain, 1).token;
    importer([] { peers_seem_foreign = true; });
    EXPECT_EQ(try_open(token), (Outcome{MLC_ERR_IO, EACCES}));
}

TEST_F(Strangers, AnExporterTellsAnotherUserNothing) {
    sockaddr_un address{AF_UNIX, {}};
    const socklen_t size = offsetof(sockaddr_un, sun_path) + 1 +
                           std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1,
                                         "memlocus-2.%u.%016" PRIx64, geteuid(),
                                         memory_of(make(Memory::kPlain, 1).token).exporter);
    const auto greeting = [=] {
        const Descriptor link(socket(AF_UNIX, SOCK_SEQPACKET, 0));
        if (connect(link.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0)
            return Received::Outcome::kNothingYet;
        return next_from(link, Role::kExporter).outcome;
    };
    Peer stranger;
    EXPECT_EQ(stranger(greeting), Received::Outcome::kMessage);
    if (!stranger([] { return geteuid() == 0 && setuid(65534) == 0; })) {
        exporter([] { peers_seem_foreign = true; });
    }
    EXPECT_EQ(stranger(greeting), Received::Outcome::kClosed);
}

TEST_F(Strangers, AMalformedMessageEndsOnlyItsOwnLinkAndLeaksNothing) {
    const mlc_token_t token = make(Memory::kPlain, 1).token;
    const share::ExportedMemory memory = memory_of(token);
    const Message fetch{.type = Type::kFetch,
                        .stamp = memory.first_piece,
                        .base = memory.base,
                        .address = memory.base};
    const auto answer_to = [&](const Message& message, std::size_t size, std::size_t descriptors) {
        const Descriptor link = share::socket::connect(memory.exporter);
        EXPECT_EQ(next_from(link, Role::kExporter).message.type, Type::kHello);
        send_raw(link, message, size, descriptors);
        return next_from(link, Role::kExporter).outcome;
    };
    const auto descriptors = [&] { return exporter([] { return count_descriptors(); }); };
    const int before = descriptors();
    using enum Received::Outcome;
    EXPECT_EQ(answer_to(fetch, sizeof fetch, 0), kMessage);
    for (const std::size_t size : {std::size_t{1}, sizeof fetch - 1, sizeof fetch + 1, kPage}) {
        EXPECT_EQ(answer_to(fetch, size, 0), kClosed) << size << " bytes";
    }
    for (const std::size_t count : {1, 2, 9}) {
        EXPECT_EQ(answer_to(fetch, sizeof fetch, count), kClosed) << count << " descriptors";
    }
    EXPECT_EQ(answer_to({.type = Type::kChanged}, sizeof fetch, 0), kClosed);
    EXPECT_EQ(answer_to({.magic = 1, .type = Type::kSeen}, sizeof fetch, 0), kClosed);
    EXPECT_TRUE(eventually([&] { return descriptors() == before; }));
    EXPECT_EQ(read(token), 1U);
}

// The test itself is the exporter, of one allocation.
class MockExporter : public testing::Test {
  protected:
    MockExporter() {
        EXPECT_TRUE(board.post(memory.first_piece));
        importer([] { there::use_device(); });
    }
    ~MockExporter() override { board.unmap(); }

    Outcome open_from(const std::function<void(const Descriptor&)>& behave) {
        memory.exporter = share::random_stamp();
        const Descriptor listener = share::socket::listen(memory.exporter);
        Descriptor link;  // outlasts the open, which must not fail merely because it ends
        const std::jthread mock([&] {
            await(listener);
            link = share::socket::accept(listener.get());
            behave(link);
        });
        return importer(
            [token = share::encode({memory, 0, kPage})] { return there::try_open(token); });
    }

    Outcome open_answered_by(Message answer, std::size_t size = sizeof(Message)) {
        return open_from([&](const Descriptor& link) {
            send_raw(link, hello, sizeof hello, 1, board_file.get());
            answer.serial = next_from(link, Role::kImporter).message.serial;
            send_raw(link, answer, size, 0);
        });
    }

    Peer importer;
    share::ExportedMemory memory{0, share::Backing::kAllocation, 4, 0, kChunk, kChunk};
    const Message hello{.type = Type::kHello};
    Descriptor board_file;
    share::Board board = share::Board::create(board_file);
};

TEST_F(MockExporter, ABadGreetingEndsTheLink) {
    const auto greet = [&](std::size_t copies, const Descriptor& file) {
        return open_from([&](const Descriptor& link) {
            send_raw(link, hello, sizeof hello, copies, file.get());
        });
    };
    struct stat status {};
    const Descriptor can_shrink(memfd_create("board", MFD_CLOEXEC));
    ASSERT_EQ(fstat(board_file.get(), &status), 0);
    ASSERT_EQ(ftruncate(can_shrink.get(), status.st_size), 0);
    EXPECT_EQ(greet(1, can_shrink), kUnreachable);
    EXPECT_EQ(greet(0, board_file), kUnreachable);
    EXPECT_EQ(greet(2, board_file), kUnreachable);
}

TEST_F(MockExporter, AnAnswerThatDoesNotFitTheTokenMapsNothing) {
    Message piece{
        .type = Type::kPiece, .stamp = memory.first_piece, .address = kChunk, .length = kChunk};
    EXPECT_EQ(open_answered_by({.type = Type::kRefused}), kRevoked);
    EXPECT_EQ(open_answered_by(piece, sizeof piece - 1), kUnreachable);
    EXPECT_NE(open_answered_by(piece), kOpens) << "its handle is none of the driver's";
    piece.length = kPage;
    EXPECT_EQ(open_answered_by(piece), kNoToken);
}

}  // namespace
}  // namespace mlc::test
