#include "share/channel.hpp"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cinttypes>

#include "base/log.hpp"
#include "base/shared.hpp"
#include "base/sorted_table.hpp"

namespace mlc::share {
namespace {

// What the poller reports for the two descriptors that are not links.
constexpr LinkId kListener = ~LinkId{0};
constexpr LinkId kWakeUp = kListener - 1;

constexpr int kMostAccepts = 256;  // at a time, since the lock is held
constexpr Milliseconds kAcceptRetry{50};

struct Link {
    LinkId key;
    int socket;
    Role peer;

    // To an exporter. The instance and the board come with its hello.
    Identity exporter{};
    Board board{};

    // To an importer. It has at most one kChanged to read, so its socket never fills.
    std::uint64_t withdrawals_told = 0;
    bool awaits_seen = false;
    std::uint64_t release_asked = 0;
    std::uint64_t release_done = 0;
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
    Identity identity;
    int listener = -1;
    bool must_accept_again = false;  // the poller will not report the connections that are left
    int board_file = -1;
    Board board;
    std::uint64_t withdrawals = 0;
    std::uint64_t withdrawals_released = 0;

    int poller = -1;
    int wake_up = -1;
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

// A child that kept the sockets would make its parent seem alive, and keep its name taken.
void close_all_in_child() MLC_UNANALYSED {
    if (channel.listener >= 0 || channel.poller >= 0) forked.store(true);
    for (Link& link : channel.links) Descriptor::close(link.socket);
    for (int* own : {&channel.listener, &channel.board_file, &channel.poller, &channel.wake_up}) {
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
        if (link.peer == Role::kExporter && link.exporter.name == name) return &link;
    }
    Link* const link = add_link(socket::connect(name), Role::kExporter);
    if (link != nullptr) link->exporter.name = name;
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
    link.exporter.instance = received.message.stamp;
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
        case Type::kFetch:
        case Type::kRelease: return Request{id, received.message};
        case Type::kPiece:
        case Type::kRefused: take_answer(*link, received); break;
        case Type::kReleased: link->release_done = received.message.serial; break;
        case Type::kSeen:
            link->awaits_seen = false;
            tell_of_withdrawals(*link);
            break;
    }
    return std::nullopt;
}

Descriptor bind_first_free(const Ranks* ranks, Stamp& name) {
    if (ranks != nullptr) {
        const unsigned first = ranks->own.value_or(0);
        for (unsigned rank = first; rank < (ranks->own ? first + 1 : ranks->count); ++rank) {
            name = ranks->name_of(rank);
            if (Descriptor listener = socket::listen(name)) return listener;
        }
    }
    name = random_stamp();
    return socket::listen(name);
}

}  // namespace

Error listen(const Ranks* ranks) {
    const Lock held(lock);
    if (forked.load()) return kForked;
    if (channel.listener >= 0) return {};

    Descriptor board_file;
    Board board = Board::create(board_file);
    if (!board) return system_failure("cannot make a table in shared memory");
    Identity identity{.instance = random_stamp()};
    Descriptor listener = bind_first_free(ranks, identity.name);
    if (!listener || !watch_listener(listener.get())) {
        const Error error = system_failure("cannot listen on a Unix socket");
        board.unmap();
        return error;
    }
    channel.identity = identity;
    channel.listener = listener.release();
    channel.board = board;
    channel.board_file = board_file.release();
    MLC_DEBUG_LOG("share: listening as %016" PRIx64, identity.name);
    return {};
}

Identity own_identity() { return channel.identity; }

bool is_forked_child() { return forked.load(); }

bool post(Stamp stamp) { return channel.board && channel.board.post(stamp); }

void withdraw(Stamp stamp) {
    const os::KeepErrno keep_errno;
    MLC_TRACE_LOG("share: %016" PRIx64 " has ended", stamp);
    channel.board.withdraw(stamp);
    ++channel.withdrawals;
    for (Link& link : channel.links) tell_of_withdrawals(link);
}

bool accept_importers() {
    for (int count = 0; count < kMostAccepts && channel.listener >= 0 && !open_poller(); ++count) {
        Descriptor socket = socket::accept(channel.listener);
        channel.must_accept_again = socket || errno != EAGAIN;
        if (!socket && errno != EACCES && errno != ECONNABORTED) break;
        const Message hello{.type = Type::kHello, .stamp = channel.identity.instance};
        if (!socket || !socket::send(socket.get(), hello, channel.board_file)) continue;
        if (Link* const link = add_link(std::move(socket), Role::kImporter)) {
            link->withdrawals_told = channel.withdrawals;
        }
    }
    return std::ranges::find(channel.links, Role::kImporter, &Link::peer) != channel.links.end();
}

// An importer that has yet to answer the last request is stopped or stuck, and is not asked again.
void ask_importers_to_release(Urgency urgency, Milliseconds limit) {
    Message request{.type = Type::kRelease, .detail = static_cast<std::uint32_t>(urgency)};
    {
        const Lock held(lock);
        const auto released = std::exchange(channel.withdrawals_released, channel.withdrawals);
        if (urgency == Urgency::kIfIdle && released == channel.withdrawals) return;
        request.serial = ++channel.last_serial;
        for (Link& link : channel.links) {
            if (link.peer == Role::kImporter && link.release_asked == link.release_done &&
                socket::send(link.socket, request)) {
                link.release_asked = request.serial;
            }
        }
    }
    const auto is_awaited = [&](const Link& link) {
        return link.release_asked == request.serial && link.release_done != request.serial;
    };
    (void)wait_until(
        [&]() MLC_REQUIRES(lock) { return std::ranges::none_of(channel.links, is_awaited); },
        limit);
}

Error link_to(const Identity& exporter, Milliseconds limit, LinkId& link) {
    {
        const Lock held(lock);
        const Link* const found = find_or_connect(exporter.name);
        if (found == nullptr) return system_failure("cannot connect to its exporter");
        link = found->key;
        if (found->exporter == exporter) return {};
    }
    Error error;
    const auto is_settled = [&]() MLC_REQUIRES(lock) {
        const Link* const found = channel.links.find(link);
        error = channel.lacked_descriptor == link ? kNoDescriptor : kExporterGone;
        if (found != nullptr && found->exporter == exporter) error = {};
        return found == nullptr || found->board;
    };
    return wait_until(is_settled, limit) ? error : kNoAnswer;
}

std::optional<unsigned> link_to_ranks(const Ranks& ranks) {
    const Lock held(lock);
    std::optional<unsigned> missing;
    for (unsigned rank = 0; rank < ranks.count; ++rank) {
        const Stamp name = ranks.name_of(rank);
        if (rank == ranks.own || name == channel.identity.name) continue;
        if (find_or_connect(name) == nullptr && !missing) missing = rank;
    }
    return missing;
}

Error ask(LinkId link, Message request, Milliseconds limit, Answer& answer) {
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
        limit);

    const Lock held(lock);
    Question* const row = channel.questions.find(request.serial);
    const Question question = *row;
    channel.questions.erase(row);
    if (!question.answered) return settled ? kExporterGone : kNoAnswer;
    return question.descriptor_was_lost ? kNoDescriptor : Error{};
}

Standing standing_of(LinkId link, Stamp stamp) {
    const Link* const found = channel.links.find(link);
    if (found == nullptr) return Standing::kOrphaned;
    return found->board.state_of(stamp) == Board::State::kLive ? Standing::kLive : Standing::kEnded;
}

LinkId link_listing(Stamp stamp) {
    for (const Link& link : channel.links) {
        if (link.board.state_of(stamp) != Board::State::kAbsent) return link.key;
    }
    return 0;
}

std::optional<Request> next_request(std::optional<Milliseconds> limit) {
    int poller = -1;
    {
        const Lock held(lock);
        poller = channel.poller;
        if (channel.must_accept_again) accept_importers();
        if (channel.must_accept_again) limit = std::min(limit.value_or(kAcceptRetry), kAcceptRetry);
    }
    for (epoll_event event{};;) {
        const int count = epoll_wait(poller, &event, 1, limit ? int(limit->count()) : -1);
        if (count < 0 && errno != EINTR) ::pause();  // the program has closed our descriptor
        if (count <= 0) return std::nullopt;
        const Lock held(lock);
        if (event.data.u64 == kListener) {
            accept_importers();
            if (channel.must_accept_again) return std::nullopt;
        } else if (event.data.u64 == kWakeUp) {
            eventfd_t ignored = 0;
            eventfd_read(channel.wake_up, &ignored);
            return std::nullopt;
        } else if (const std::optional<Request> request = read_link(event.data.u64)) {
            return request;
        }
    }
}

void answer(const Request& request, Message message, int descriptor) {
    message.serial = request.message.serial;
    const Link* const link = channel.links.find(request.link);
    if (link != nullptr) (void)socket::send(link->socket, message, descriptor);
}

void wake_thread() {
    const Lock held(lock);
    const eventfd_t one = 1;
    if (channel.wake_up >= 0) syscall(SYS_write, channel.wake_up, &one, sizeof one);
}

Error open_poller() {
    if (forked.load()) return kForked;
    if (channel.poller >= 0) return {};
    Descriptor wake_up(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (wake_up) channel.poller = epoll_create1(EPOLL_CLOEXEC);
    if (channel.poller < 0 || !watch(wake_up.get(), kWakeUp) || !watch_listener(channel.listener)) {
        Descriptor::close(channel.poller);
        return system_failure("cannot watch the sockets");
    }
    channel.wake_up = wake_up.release();
    return {};
}

}  // namespace mlc::share
