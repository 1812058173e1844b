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

std::atomic<bool>& flag_of(const Envelope& envelope) {
    return unfollowed_flag(envelope.communicator, envelope.peer, envelope.tag);
}

std::uint64_t key_of(const Envelope& envelope) { return &flag_of(envelope) - unfollowed.data(); }

Unmatched* oldest(const Envelope& envelope) MLC_REQUIRES(lock) {
    return unmatched.find(key_of(envelope),
                          [&](const Unmatched& row) { return row.envelope == envelope; });
}

bool add(const Envelope& envelope, Operation* receive) MLC_REQUIRES(lock) {
    if (unmatched.end() - unmatched.begin() < kMostUnmatched &&
        unmatched.insert({key_of(envelope), envelope, receive}) != nullptr) {
        return true;
    }
    flag_of(envelope) = true;
    return false;
}

bool is_known(const Envelope& envelope) MLC_REQUIRES(lock) {
    for (const int peer : {envelope.peer, abi.any_source}) {
        for (const int tag : {envelope.tag, abi.any_tag}) {
            Envelope wider = envelope;
            wider.peer = peer;
            wider.tag = tag;
            if (flag_of(wider)) return false;
        }
    }
    return true;
}

// What a message's call sends, and what it receives. If it does only one, the two are the same.
std::array<Envelope, 2> envelopes_of(const Call& call) {
    const Signature& signature = call.signature();
    const auto envelope = [&](bool is_sent) {
        return Envelope{call.handle(signature.communicator),
                        call.integer(is_sent ? signature.destination : signature.source),
                        call.integer(is_sent ? signature.send_tag : signature.receive_tag)};
    };
    return {envelope(static_cast<bool>(signature.send_tag)), envelope(!signature.receive_tag)};
}

bool has_envelope(const Call& call) {
    return call.signature().send_tag || call.signature().receive_tag;
}

// The order of two threads' calls is not known.
bool is_followed_thread() {
    static constinit std::atomic<pthread_t> followed{};
    pthread_t known{};
    return followed.compare_exchange_strong(known, pthread_self()) || known == pthread_self();
}

Call emptied(Call call) {
    for (const BufferSlots& slots : call.signature().used_buffers()) {
        call[slots.address] = 0;
        call[slots.count] = 0;
        call[slots.type] = abi.byte;
    }
    return call;
}

}  // namespace

void note_unfollowed(const Envelope& envelope) {
    if (flag_of(envelope).load(std::memory_order_acquire)) return;
    const Lock held(lock);
    flag_of(envelope) = true;
}

void note_unfollowed(const Call& call) {
    if (!has_envelope(call)) return;
    for (const Envelope& envelope : envelopes_of(call)) note_unfollowed(envelope);
}

bool is_to_self(const Call& call) {
    if (!has_envelope(call)) return false;
    const auto [sent, received] = envelopes_of(call);
    int rank = abi.no_process;
    pmpi.Comm_rank(sent.communicator, &rank);
    if (sent.peer != rank || received.peer != rank) return false;
    int is_inter = 0;
    pmpi.Comm_test_inter(sent.communicator, &is_inter);
    return is_inter == 0;
}

void stop_following_unmatched() {
    const Lock held(lock);
    for (const Unmatched& row : unmatched) flag_of(row.envelope) = true;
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
    if (!has_envelope(call)) return;
    const auto [sent, received] = envelopes_of(call);
    envelope_ = sent;
    is_so_ = is_to_self(call);

    const Signature& signature = call.signature();
    const bool is_exchange = signature.send_tag && signature.receive_tag;
    const bool has_plain_form = is_exchange
                                    ? call.entry.form == kBlocking && signature.buffer_count == 2
                                    : call.entry.form != kPersistent;
    is_followed_ =
        is_so_ && sent == received && sent.tag >= 0 && has_plain_form && is_followed_thread();
    if (!is_followed_) note_unfollowed(call);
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
        flag_of(envelope_) = true;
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
        flag_of(envelope_) = true;  // it waits for another thread
    } else {
        operation_.from_self.is_expected_ = add(envelope_, &operation_);
    }
}

int SelfMessage::note(int result) const {
    if (is_followed_ && result != kSuccess) note_unfollowed(envelope_);
    return result;
}

}  // namespace mlc::mpi
