#include "mpi/self_sends.hpp"

#include "base/mutex.hpp"
#include "base/sorted_table.hpp"
#include "mpi/local_copies.hpp"
#include "mpi/operation.hpp"
#include "mpi/pmpi.hpp"

namespace mlc::mpi {

constinit std::array<std::atomic<bool>, 1U << 15> unfollowed{};

namespace {

// A followed call that nothing has matched yet. Those of one envelope are all of one kind, and in
// the order in which the MPI will match them.
struct Unmatched {
    std::uint64_t key;
    Envelope envelope;
    Operation* receive;  // null for a send
};

// Past this, each change of the table would be slow.
constexpr std::ptrdiff_t kMostUnmatched = 1024;

// Held from the choice of a receive until the empty message has been sent, so that no other thread
// can take that receive first. The empty message waits for nothing.
constinit Mutex lock;
constinit SortedTable<Unmatched> unmatched MLC_GUARDED_BY(lock);

std::uint64_t key_of(const Envelope& envelope) {
    return &unfollowed_flag(envelope) - unfollowed.data();
}

Unmatched* oldest(const Envelope& envelope) MLC_REQUIRES(lock) {
    return unmatched.find(key_of(envelope),
                          [&](const Unmatched& row) { return row.envelope == envelope; });
}

bool add(const Envelope& envelope, Operation* receive) MLC_REQUIRES(lock) {
    if (unmatched.end() - unmatched.begin() < kMostUnmatched &&
        unmatched.insert({key_of(envelope), envelope, receive}) != nullptr) {
        return true;
    }
    unfollowed_flag(envelope) = true;
    return false;
}

bool is_known(const Envelope& envelope) MLC_REQUIRES(lock) {
    for (const int peer : {envelope.peer, abi.any_source}) {
        for (const int tag : {envelope.tag, abi.any_tag}) {
            Envelope wider = envelope;
            wider.peer = peer;
            wider.tag = tag;
            if (unfollowed_flag(wider)) return false;
        }
    }
    return true;
}

bool is_own_rank(const Envelope& envelope) {
    int rank = abi.no_process;
    int is_inter = 0;
    pmpi.Comm_rank(envelope.communicator, &rank);
    if (rank == envelope.peer) pmpi.Comm_test_inter(envelope.communicator, &is_inter);
    return rank == envelope.peer && is_inter == 0;
}

// The order of two threads' calls is not known.
bool is_followed_thread() {
    static constinit std::atomic<pthread_t> followed{};
    pthread_t known{};
    return followed.compare_exchange_strong(known, pthread_self()) || known == pthread_self();
}

Call emptied(Call call) {
    for (const BufferSlots& slots : call.signature().buffers) {
        if (!slots.address) break;
        call[slots.address] = 0;
        call[slots.count] = 0;
        call[slots.type] = abi.byte;
    }
    return call;
}

}  // namespace

void add_unfollowed(const Envelope& envelope) {
    const Lock held(lock);
    unfollowed_flag(envelope) = true;
}

void stop_following_unmatched() {
    const Lock held(lock);
    for (const Unmatched& row : unmatched) unfollowed_flag(row.envelope) = true;
    unmatched.erase({unmatched.begin(), unmatched.end()});
}

SelfReceive::~SelfReceive() {
    if (!is_expected_ || delivered_) return;
    const Lock held(lock);
    unmatched.erase_if([&](const Unmatched& row) {
        return row.receive != nullptr && &row.receive->from_self == this;
    });
}

SelfMessage::SelfMessage(const Call& call, Operation& operation)
    : call_(call), operation_(operation) {
    const Signature& signature = call.signature();
    if (!signature.send_tag && !signature.receive_tag) return;
    const auto envelope = [&](Slot peer, Slot tag) {
        return Envelope(call[signature.communicator], call[peer], call[tag]);
    };
    const Envelope sent = signature.send_tag ? envelope(signature.destination, signature.send_tag)
                                             : envelope(signature.source, signature.receive_tag);
    const Envelope received =
        signature.receive_tag ? envelope(signature.source, signature.receive_tag) : sent;
    envelope_ = sent;
    is_so_ = sent.peer == received.peer && is_own_rank(sent);

    const bool is_exchange = signature.send_tag && signature.receive_tag;
    const bool has_plain_form = is_exchange
                                    ? call.entry.form == kBlocking && signature.buffer_count == 2
                                    : call.entry.form != kPersistent;
    is_followed_ =
        is_so_ && sent == received && sent.tag >= 0 && has_plain_form && is_followed_thread();
    if (is_followed_) return;
    note_unfollowed(sent);
    note_unfollowed(received);
}

std::optional<int> SelfMessage::deliver() {
    if (!is_followed_) return std::nullopt;
    const Lock held(lock);
    if (!is_known(envelope_)) return std::nullopt;
    const Signature& signature = call_.signature();
    if (signature.send_tag) return signature.receive_tag ? exchange() : send();
    receive();
    return std::nullopt;
}

std::optional<int> SelfMessage::exchange() MLC_REQUIRES(lock) {
    if (oldest(envelope_) != nullptr) {
        unfollowed_flag(envelope_) = true;
        return std::nullopt;
    }
    const Buffer& sent = operation_.hops()[0].buffer;
    if (!copy_on_gpu(sent, operation_.hops()[1].buffer, call_.entry.use)) return std::nullopt;
    const int result = emptied(call_).forward();
    const Slot status = call_.signature().status;
    if (result == kSuccess && call_[status] != abi.ignored_status) {
        pmpi.Status_set_elements_x(call_.pointer(status), abi.byte, static_cast<Count>(sent.size));
    }
    return result;
}

std::optional<int> SelfMessage::send() MLC_REQUIRES(lock) {
    Unmatched* const match = oldest(envelope_);
    if (match == nullptr || match->receive == nullptr) {
        add(envelope_, nullptr);
        return std::nullopt;
    }
    Operation& receive = *match->receive;
    unmatched.erase(match);
    const Buffer& sent = operation_.hops()[0].buffer;
    if (!copy_on_gpu(sent, receive.hops()[0].buffer, call_.entry.use)) return std::nullopt;
    receive.from_self.delivered_ = sent.size;
    return emptied(call_).forward();
}

void SelfMessage::receive() MLC_REQUIRES(lock) {
    Unmatched* const match = oldest(envelope_);
    if (match != nullptr && match->receive == nullptr) {
        unmatched.erase(match);
    } else if (call_.entry.form == kBlocking) {
        unfollowed_flag(envelope_) = true;  // it waits for another thread
    } else {
        operation_.from_self.is_expected_ = add(envelope_, &operation_);
    }
}

int SelfMessage::note(int result) const {
    if (is_followed_ && result != kSuccess) note_unfollowed(envelope_);
    return result;
}

}  // namespace mlc::mpi
