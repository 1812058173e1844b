#include "mpi/serve.hpp"

#include "base/log.hpp"
#include "mpi/epochs.hpp"
#include "mpi/errors.hpp"
#include "mpi/front.hpp"
#include "mpi/hooks.hpp"
#include "mpi/local_copies.hpp"
#include "mpi/overlap.hpp"
#include "mpi/own_block.hpp"
#include "mpi/reductions.hpp"
#include "mpi/requests.hpp"
#include "mpi/routine.hpp"
#include "mpi/waits.hpp"
#include "mpi/watch.hpp"
#include "transfer/first_waits.hpp"

namespace mlc::mpi {
namespace {

using route::Reason, route::Way;

int fail(const Call& call, const char* cause) {
    return raise_error(call, abi.error_class.other, cause);
}

// MPICH leaves the status of MPI_Isendrecv empty, and counts what a collective read finds beyond
// the end of the file. A packed buffer may end inside an element, and a buffer that is sent and
// replaced is in the staging anyway.
bool has_unknown_length(const Entry& entry) {
    const Signature& signature = entry.signature;
    const bool sends_and_receives = signature.destination && signature.source;
    return signature.file || signature.position ||
           (sends_and_receives && (entry.form == kImmediate || signature.buffer_count == 1));
}

// For buffers that need no way, but whose address would crash the MPI.
void replace_harmful_address(Call& call, const BufferSlots& slots, const Buffer& buffer) {
    const stack::Transport transport = abilities().transport;
    const bool is_mpich = transport == stack::Transport::kMpich;
    Word& address = call[slots.address];
    if (buffer.is_unused) {
        // MPICH copies a whole reduction into any result buffer that is on a GPU, and aborts if it
        // sends nothing from one. Open MPI's osc ucx reads the origin of MPI_NO_OP.
        const bool is_touched =
            is_mpich || (call.signature().window && transport != stack::Transport::kUnknown);
        if (is_touched && !slots.packed_size && !is_host_address(address))
            address = address_of(&slots);
    } else if (is_mpich && address == 0 && buffer.memory == route::Memory::kHost &&
               slots.is_written && slots.type && call.entry.use <= stack::Use::kCollective) {
        // Version 4.3 cannot receive at MPI_BOTTOM by IPC, which is how a peer's staging sends.
        if (const std::optional<Rebased> rebased = rebased_twin_of(call.handle(slots.type))) {
            address = rebased->shift;
            call[slots.type] = rebased->type;
        }
    }
}

// A host hop carries five bytes in the time that a slow copy within the rank takes for one.
stack::Peers peers_of(const Buffer& result, bool to_self) {
    if (to_self) return stack::Peers::kSelf;
    return 5 * result.own_size > result.size ? stack::Peers::kLargelySelf : stack::Peers::kOthers;
}

// For a watcher.
void note_ways(const Call& call, Operation& operation,
               FunctionRef<route::Choice(const Hop&)> way_of) {
    for (std::size_t index = 0; call.notes != nullptr && index < operation.hops().size(); ++index) {
        const Hop& hop = operation.hops()[index];
        if (hop.buffer.memory != route::Memory::kHost)
            call.note(index, hop.buffer.gpu_address(), way_of(hop));
    }
}

// Returns why a buffer has no way, or null.
const char* redirect(Call& call, Operation& operation, bool to_self) {
    const stack::Peers peers = peers_of(operation.hops().back().buffer, to_self);
    const Call given = call;
    for (std::size_t index = 0; Hop & hop : operation.hops()) {
        const BufferSlots& slots = call.signature().buffers[index++];
        replace_harmful_address(call, slots, hop.buffer);
        if (hop.buffer.memory == route::Memory::kHost) continue;
        hop.is_prefilled = slots.is_written && has_unknown_length(call.entry);
        if (const char* why_not = hop.prepare(given, peers)) return why_not;
        if (const char* why_not = hop.stand_in(call, slots)) return why_not;
    }
    return nullptr;
}

int run_to_end(Call& call, Operation* operation) {
    Status own{};
    void* status = &own;
    if (const Slot slot = call.signature().status) {
        if (call[slot] == abi.ignored_status) call[slot] = address_of(&own);
        status = call.pointer(slot);
    }
    const int result = call.forward();
    if (status != nullptr) operation->note_end(status, result);
    return Operation::write_back({&operation, 1}) ? result : fail(call, kCopyFailed);
}

// Requests that are complete at once may share a handle, and then no completion can tell whose
// write-back is due. A receive always has a handle of its own. So has a read, whose request MPICH 5
// may free too early if it is asked.
bool is_complete_at_once(Operation& operation) {
    if (operation.entry.form != kImmediate || !operation.writes() || operation.needs_status() ||
        operation.entry.signature.file)
        return false;
    int is_complete = 0;
    Status status{};
    pmpi.Request_get_status(operation.request, &is_complete, &status);
    return is_complete != 0;
}

void add_direct_request(Call given, Operation& operation) {
    if (given.entry.form != kPersistent || !given.signature().send_tag ||
        !operation.hops()[0].has_way_round_wait())
        return;
    given[given.signature().request] = address_of(&operation.direct_request);
    if (given.forward() != kSuccess) operation.direct_request = 0;
}

int start(Call& call, const Call& given, Operation::Pointer operation) {
    const Signature& signature = call.signature();
    if (const int result = call.forward(); result != kSuccess) return result;
    add_direct_request(given, *operation);
    if (signature.communicator) operation->communicator = call.handle(signature.communicator);
    if (signature.request) {
        operation->request = abi.handle_at(call.pointer(signature.request), 0);
        if (Operation* const ended = operation.get(); is_complete_at_once(*ended)) {
            return Operation::write_back({&ended, 1}) ? kSuccess : fail(call, kCopyFailed);
        }
        add_request(operation->share());
        if (!signature.window || !operation->writes()) return kSuccess;
    }
    const bool is_kept = signature.window
                             ? add_to_epoch(call.handle(signature.window),
                                            call.integer(signature.destination), *operation)
                             : add_to_epoch(call[signature.file], kAnyTarget, *operation);
    if (is_kept) return kSuccess;
    static_cast<void>(operation.release());  // the MPI is using its staging
    return fail(call, kOutOfMemory);
}

int pass_on(const Call& call) {
    note_unfollowed(call);
    return call.forward();
}

int route_buffers(Call& call, Vote& vote) {
    call.overlaps = Overlap::note_call(call.entry);
    if (!call.is_held_back && is_routine_message(call)) {
        MLC_DEBUG_LOG("mpi: MPI_%s: direct, as usual for its memory", call.entry.name.data());
        const transfer::UnchangedCall unchanged;
        return pass_on(call);
    }
    const Call given = call;
    Operation::Pointer operation = Operation::describe(call);
    if (!operation) return fail(call, kOutOfMemory);
    for (const Hop& hop : operation->hops())
        keep_memory_operations_synchronous(hop.buffer, call.entry.use);

    const auto by_kernel = [&](Reason reason, int result) {
        note_ways(call, *operation, [&](const Hop&) {
            return route::Choice{Way::kKernel, reason};
        });
        return result;
    };
    if (const std::optional<int> result = reduce_on_gpu(call, *operation, vote))
        return by_kernel(Reason::kOnePass, *result);
    vote.end();

    SelfMessage self(call, *operation);
    if (const std::optional<int> result = self.deliver())
        return by_kernel(Reason::kWithinRank, *result);
    if (copy_in_place_of(call, *operation)) return by_kernel(Reason::kWithinRank, kSuccess);

    if (const char* why_not = redirect(call, *operation, self.is_so()))
        return self.note(fail(call, why_not));
    note_ways(call, *operation, [](const Hop& hop) { return hop.choice(); });
    OwnBlock own_block;
    if (!operation->has_hops() && !operation->from_self.is_expected()) {
        own_block.spare_the_mpi(call, *operation);
        return self.note(call.forward());
    }

    Operation* const packed = operation.get();
    if (call.entry.form != kPersistent && !Operation::pack({&packed, 1}))
        return self.note(fail(call, kCopyFailed));
    own_block.spare_the_mpi(call, *operation);
    const bool ends_now = call.entry.form == kBlocking && !call.signature().window;
    return self.note(ends_now ? run_to_end(call, packed)
                              : start(call, given, std::move(operation)));
}

int route_call(Call call) {
    int result = kSuccess;
    Vote vote(call);
    if (is_on_host(call)) {
        vote.end();
        result = pass_on(call);
    } else if (Inside::is_so() || is_void(call)) {
        vote.end();
        return call.forward();
    } else {
        reap_freed_sends();
        const Inside inside;
        result = route_buffers(call, vote);
    }
    if (call.entry.form == kBlocking) reap_freed_receives();
    return result;
}

// A report still wants to know what routing would have done.
int leave_alone(Call call) {
    if (call.notes == nullptr || is_on_host(call) || is_void(call)) return call.forward();
    call.overlaps = Overlap::note_call(call.entry);
    if (const Operation::Pointer operation = Operation::describe(call)) {
        const stack::Peers peers = peers_of(operation->hops().back().buffer, is_to_self(call));
        note_ways(call, *operation, [&](const Hop& hop) { return hop.choose(call, peers); });
    }
    return call.forward();
}

}  // namespace

int serve(const Call& call, const void* caller) {
    if (is_watching()) [[unlikely]]
        return watch(call, caller, is_routing ? route_call : leave_alone);
    return is_routing ? route_call(call) : call.forward();
}

}  // namespace mlc::mpi
