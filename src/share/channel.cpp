#include "share/channel.hpp"

#include <pthread.h>
#include <sys/epoll.h>

#include <cinttypes>

#include "base/log.hpp"
#include "base/shared.hpp"
#include "base/sorted_table.hpp"

namespace mlc::share {
namespace {

constexpr LinkId kListener = ~LinkId{0};  // what the poller reports for it

constexpr Milliseconds kPatience{5000};
constexpr int kMostAccepts = 256;  // at a time, since the lock is held
constexpr Milliseconds kAcceptRetry{50};

struct Link {
    LinkId key;
    int socket;
    Role peer;

    // To an exporter. The board comes with its hello.
    Stamp exporter = 0;
    Board board{};

    // To an importer. It has at most one kChanged to read, so its socket never fills.
    std::uint64_t withdrawals_told = 0;
    bool awaits_seen = false;
};

// A request that waits for its answer.
struct Question {
    std::uint64_t key;  // the serial
    LinkId link;
    Answer* answer;
    bool answered = false;
    bool descriptor_was_lost = false;
};

struct Channel {
    Stamp name = 0;
    int listener = -1;
    bool must_accept_again = false;  // the poller will not report the connections that are left
    int board_file = -1;
    Board board;
    std::uint64_t withdrawals = 0;

    int poller = -1;
    SortedTable<Link> links;
    LinkId lacked_descriptor = 0;  // the last link whose board this process had no room for
    SortedTable<Question> questions;
    std::uint64_t last_serial = 0;  // of links and of requests
};

constinit Channel channel MLC_GUARDED_BY(lock);
constinit Shared<bool> forked;

constexpr Error kNoAnswer{MLC_ERR_IO, "its exporter does not answer, and may be stopped",
                          ETIMEDOUT};
constexpr Error kNoDescriptor{MLC_ERR_IO, "cannot receive a descriptor", EMFILE};

// A child that kept the sockets would make its parent seem alive.
void close_all_in_child() MLC_UNANALYSED {
    if (channel.listener >= 0 || channel.poller >= 0) forked.store(true);
    for (Link& link : channel.links) Descriptor::close(link.socket);
    for (int* own : {&channel.listener, &channel.board_file, &channel.poller}) {
        Descriptor::close(*own);
    }
    channel.board.unmap();
    channel.links = {};
    lock.unlock();
}

[[gnu::constructor(101)]] void guard_against_fork() {
    pthread_atfork([]() MLC_UNANALYSED { lock.lock(); }, []() MLC_UNANALYSED { lock.unlock(); },
                   close_all_in_child);
}

bool watch(int descriptor, LinkId id, std::uint32_t events = EPOLLIN) MLC_REQUIRES(lock) {
    epoll_event event{.events = events, .data = {.u64 = id}};
    return epoll_ctl(channel.poller, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

// By edge, or a connection that cannot be taken for want of a descriptor would wake us for ever.
bool watch_listener(int listener) MLC_REQUIRES(lock) {
    return listener < 0 || channel.poller < 0 || watch(listener, kListener, EPOLLIN | EPOLLET);
}

Link* add_link(Descriptor socket, Role peer) MLC_REQUIRES(lock) {
    const LinkId id = ++channel.last_serial;
    if (!socket || !watch(socket.get(), id)) return nullptr;
    Link* const link = channel.links.insert({id, socket.get(), peer});
    if (link != nullptr) socket.release();
    return link;
}

void drop_link(LinkId id, const char* why) MLC_REQUIRES(lock) {
    MLC_DEBUG_LOG("share: link %" PRIu64 " ends: %s", id, why);
    Link* const link = channel.links.find(id);
    // A child that is about to exec may hold a copy, so closing alone would not stop the events.
    epoll_ctl(channel.poller, EPOLL_CTL_DEL, link->socket, nullptr);
    Descriptor::close(link->socket);
    link->board.unmap();
    channel.links.erase(link);
    wake_waiters();
}

Link* find_or_connect(Stamp name) MLC_REQUIRES(lock) {
    for (Link& link : channel.links) {
        if (link.exporter == name) return &link;
    }
    Link* const link = add_link(socket::connect(name), Role::kExporter);
    if (link != nullptr) link->exporter = name;
    return link;
}

void tell_of_withdrawals(Link& link) MLC_REQUIRES(lock) {
    if (link.peer != Role::kImporter || link.awaits_seen ||
        link.withdrawals_told == channel.withdrawals) {
        return;
    }
    link.awaits_seen = socket::send(link.socket, {.type = Type::kChanged});
    link.withdrawals_told = channel.withdrawals;
}

bool take_hello(Link& link, const socket::Received& received) {
    if (link.board) return false;
    link.board = Board::map(received.descriptor.get());
    return static_cast<bool>(link.board);
}

// One that comes too late is dropped, with its descriptor.
void take_answer(const Link& link, socket::Received& received) MLC_REQUIRES(lock) {
    Question* const question = channel.questions.find(received.message.serial);
    if (question == nullptr || question->link != link.key || question->answered) return;
    *question->answer = {received.message, std::move(received.descriptor)};
    question->answered = true;
    question->descriptor_was_lost = received.descriptor_was_lost;
}

std::optional<Request> read_link(LinkId id) MLC_REQUIRES(lock) {
    const Request changed{id, {.type = Type::kChanged}};
    Link* const link = channel.links.find(id);
    if (link == nullptr) return std::nullopt;
    socket::Received received = socket::receive(link->socket, link->peer);
    using enum socket::Received::Outcome;
    if (received.outcome == kNothingYet) return std::nullopt;
    if (received.outcome != kMessage) {
        drop_link(id, received.outcome == kClosed ? "the peer has gone" : "a malformed message");
        return changed;
    }

    wake_waiters();
    switch (received.message.type) {
        case Type::kHello:
            if (received.descriptor_was_lost) channel.lacked_descriptor = id;
            if (!take_hello(*link, received)) drop_link(id, "its board cannot be mapped");
            return changed;
        case Type::kChanged:
            (void)socket::send(link->socket, {.type = Type::kSeen});
            return changed;
        case Type::kFetch: return Request{id, received.message};
        case Type::kPiece:
        case Type::kRefused: take_answer(*link, received); break;
        case Type::kSeen:
            link->awaits_seen = false;
            tell_of_withdrawals(*link);
            break;
    }
    return std::nullopt;
}

void accept_importers() MLC_REQUIRES(lock) {
    for (int count = 0; count < kMostAccepts; ++count) {
        Descriptor socket = socket::accept(channel.listener);
        channel.must_accept_again = socket || errno != EAGAIN;
        if (!socket && errno != EACCES && errno != ECONNABORTED) break;
        const Message hello{.type = Type::kHello};
        if (!socket || !socket::send(socket.get(), hello, channel.board_file)) continue;
        if (Link* const link = add_link(std::move(socket), Role::kImporter)) {
            link->withdrawals_told = channel.withdrawals;
        }
    }
}

}  // namespace

Error listen() {
    const Lock held(lock);
    if (forked.load()) return kForked;
    if (channel.listener >= 0) return {};

    Descriptor board_file;
    Board board = Board::create(board_file);
    if (!board) return system_failure("cannot make a table in shared memory");
    const Stamp name = random_stamp();
    Descriptor listener = socket::listen(name);
    if (!listener || !watch_listener(listener.get())) {
        const Error error = system_failure("cannot listen on a Unix socket");
        board.unmap();
        return error;
    }
    channel.name = name;
    channel.listener = listener.release();
    channel.board = board;
    channel.board_file = board_file.release();
    MLC_DEBUG_LOG("share: listening as %016" PRIx64, name);
    return {};
}

Stamp own_name() { return channel.name; }

Error open_poller() {
    if (forked.load()) return kForked;
    if (channel.poller >= 0) return {};
    channel.poller = epoll_create1(EPOLL_CLOEXEC);
    if (channel.poller >= 0 && watch_listener(channel.listener)) return {};
    Descriptor::close(channel.poller);
    return system_failure("cannot watch the sockets");
}

bool is_forked_child() { return forked.load(); }

bool post(Stamp stamp) { return channel.board.post(stamp); }

void withdraw(Stamp stamp) {
    const os::KeepErrno keep_errno;
    MLC_TRACE_LOG("share: %016" PRIx64 " has ended", stamp);
    channel.board.withdraw(stamp);
    ++channel.withdrawals;
    for (Link& link : channel.links) tell_of_withdrawals(link);
}

Error link_to(Stamp exporter, LinkId& link) {
    {
        const Lock held(lock);
        const Link* const found = find_or_connect(exporter);
        if (found == nullptr) return system_failure("cannot connect to its exporter");
        link = found->key;
    }
    Error error;
    const auto is_settled = [&]() MLC_REQUIRES(lock) {
        if (const Link* const found = channel.links.find(link)) return bool(found->board);
        error = channel.lacked_descriptor == link ? kNoDescriptor : kExporterGone;
        return true;
    };
    return wait_until(is_settled, kPatience) ? error : kNoAnswer;
}

Error ask(LinkId link, Message request, Answer& answer) {
    {
        const Lock held(lock);
        const Link* const found = channel.links.find(link);
        if (found == nullptr) return kExporterGone;
        request.serial = ++channel.last_serial;
        if (!socket::send(found->socket, request)) {
            return errno == EAGAIN ? kNoAnswer : kExporterGone;
        }
        if (channel.questions.insert({request.serial, link, &answer}) == nullptr) {
            return kOutOfMemory;
        }
    }
    const bool settled = wait_until(
        [&]() MLC_REQUIRES(lock) {
            return channel.questions.find(request.serial)->answered ||
                   channel.links.find(link) == nullptr;
        },
        kPatience);

    const Lock held(lock);
    Question* const row = channel.questions.find(request.serial);
    const Question question = *row;
    channel.questions.erase(row);
    if (!question.answered) return settled ? kExporterGone : kNoAnswer;
    return question.descriptor_was_lost ? kNoDescriptor : Error{};
}

Error check_live(LinkId link, Stamp piece) {
    const Link* const found = channel.links.find(link);
    if (found == nullptr) return kExporterGone;
    return found->board.lists(piece) ? Error{} : kRevoked;
}

Request next_request() {
    for (;;) {
        int poller = -1;
        int limit = -1;
        {
            const Lock held(lock);
            poller = channel.poller;
            if (channel.must_accept_again) accept_importers();
            if (channel.must_accept_again) limit = kAcceptRetry.count();
        }
        epoll_event event{};
        const int count = epoll_wait(poller, &event, 1, limit);
        if (count < 0 && errno != EINTR) ::pause();  // the program has closed our descriptor
        if (count <= 0) continue;
        const Lock held(lock);
        if (event.data.u64 == kListener) {
            accept_importers();
        } else if (const std::optional<Request> request = read_link(event.data.u64)) {
            return *request;
        }
    }
}

void answer(const Request& request, Message message, int descriptor) {
    message.serial = request.message.serial;
    const Link* const link = channel.links.find(request.link);
    if (link != nullptr) (void)socket::send(link->socket, message, descriptor);
}

}  // namespace mlc::share
