// This process's end of the channel: its listener, its board, and its links to other processes.
//
// An importer connects to an exporter, which answers with its board. Only the thread in
// service.cpp reads from a link, and only it closes one. Any thread may send, under the lock.
#pragma once

#include "share/board.hpp"
#include "share/error.hpp"
#include "share/lock.hpp"
#include "share/socket.hpp"

namespace mlc::share {

using LinkId = std::uint64_t;  // never zero, and never reused

// ---- Starting. None of this needs the thread, and all of it fails in the child of a fork.

// Listens under a random name. A second call changes nothing.
Error listen() MLC_EXCLUDES(lock);
Stamp own_name() MLC_REQUIRES(lock);  // zero before that

// Before the thread starts.
Error open_poller() MLC_REQUIRES(lock);

// True in the child of a process that had a listener or a link. It has neither, and may not start.
bool is_forked_child();

// ---- As an exporter.

[[nodiscard]] bool post(Stamp stamp) MLC_REQUIRES(lock);
// Importers can see the end at once, and are woken to act on it.
void withdraw(Stamp stamp) MLC_REQUIRES(lock);

// ---- As an importer. These need the thread.

// Finds or makes the link, and waits for the exporter's board.
Error link_to(Stamp exporter, LinkId& link) MLC_EXCLUDES(lock);

struct Answer {
    Message message;
    Descriptor descriptor;
};
Error ask(LinkId link, Message request, Answer& answer) MLC_EXCLUDES(lock);

// Fails if the exporter has freed the piece, or has gone.
Error check_live(LinkId link, Stamp piece) MLC_REQUIRES(lock);

// ---- For the thread.

struct Request {
    LinkId link;
    Message message;  // kFetch or kChanged; the end of a link counts as kChanged
};

// Deals with the channel's own business until a request comes.
Request next_request() MLC_EXCLUDES(lock);
void answer(const Request& request, Message message, int descriptor = -1) MLC_REQUIRES(lock);

}  // namespace mlc::share
