// This process's end of the channel: its listener, its board, and its links to other processes.
//
// An importer connects to an exporter, which answers with its board. Only the thread in
// service.cpp reads from a link, and only it closes one. Any thread may send, under the lock.
#pragma once

#include "share/board.hpp"
#include "share/error.hpp"
#include "share/lock.hpp"
#include "share/ranks.hpp"
#include "share/socket.hpp"
#include "share/token.hpp"

namespace mlc::share {

using LinkId = std::uint64_t;  // never zero, and never reused

// ---- Starting. None of this needs the thread, and all of it fails in the child of a fork.

// Listens under the first name that is free among this rank's, or under a random one without
// `ranks`. A second call changes nothing.
Error listen(const Ranks* ranks = nullptr) MLC_EXCLUDES(lock);
Identity own_identity() MLC_REQUIRES(lock);

// True in the child of a process that had a listener or a link. It has neither, and may not start.
bool is_forked_child();

// ---- As an exporter.

[[nodiscard]] bool post(Stamp stamp) MLC_REQUIRES(lock);
// Importers can see the end at once, and are woken to act on it.
void withdraw(Stamp stamp) MLC_REQUIRES(lock);

// Takes the connections that are waiting. Returns whether there is any importer now.
bool accept_importers() MLC_REQUIRES(lock);

// Asks every importer to drop what has ended, and waits for that. With kIfIdle, it asks only if
// something has been withdrawn since the last time.
void ask_importers_to_release(Urgency urgency, Milliseconds limit) MLC_EXCLUDES(lock);

// ---- As an importer. These need the thread.

// Finds or makes the link, and waits for the exporter's board.
Error link_to(const Identity& exporter, Milliseconds limit, LinkId& link) MLC_EXCLUDES(lock);

// Connects to each other rank that listens, and waits for nothing. Returns one that does not.
std::optional<unsigned> link_to_ranks(const Ranks& ranks) MLC_EXCLUDES(lock);

struct Answer {
    Message message;
    Descriptor descriptor;
};
Error ask(LinkId link, Message request, Milliseconds limit, Answer& answer) MLC_EXCLUDES(lock);

enum class Standing {
    kLive,
    kEnded,
    kOrphaned,  // its exporter left without freeing; its memory lasts while it is mapped
};
Standing standing_of(LinkId link, Stamp stamp) MLC_REQUIRES(lock);

// The link whose board lists the stamp, or 0.
LinkId link_listing(Stamp stamp) MLC_REQUIRES(lock);

// ---- For the thread.

struct Request {
    LinkId link;
    Message message;  // kFetch, kRelease or kChanged; a link's start and end count as kChanged
};

// Deals with the channel's own business until a request comes, or the limit has passed, if there is
// one.
std::optional<Request> next_request(std::optional<Milliseconds> limit) MLC_EXCLUDES(lock);
void answer(const Request& request, Message message, int descriptor = -1) MLC_REQUIRES(lock);

// Makes next_request return.
void wake_thread() MLC_EXCLUDES(lock);

// Before the thread starts.
Error open_poller() MLC_REQUIRES(lock);

}  // namespace mlc::share
