// Memory from another process: legacy IPC and pool imports. The importer opens the exporter's
// device memory through /proc, so both really see the same bytes.

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "api.hpp"
#include "pool.hpp"
#include "stream.hpp"

namespace mlc::sim {
namespace {

uint64_t pid_namespace() {
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

struct Exporter {
    static constexpr uint64_t kMagic = 0x73696d2d69706321;

    uint64_t magic = kMagic;
    int pid = getpid();
    int fd = device_file()->fd();
};

// What an IPC handle, or a pool pointer's export data, holds. It names a place in a block, and no
// allocation. So a small buffer that takes the place of a freed one has the same bytes.
struct Ticket {
    Exporter exporter;
    Range charge;  // of the block
    Range part;    // of the block, counted from its start
    uint64_t card = 0;
    uint64_t container = pid_namespace();  // in another, the pid would be a stranger's
};
static_assert(sizeof(Ticket) == sizeof(IpcHandle));

constexpr char kEventTicket[] = "simulated event";

// What a pool's file descriptor holds.
struct PoolTicket {
    Exporter exporter;
    PoolProperties properties;
};

// Neighbours in the exporter are neighbours here too, since they share the imported block.
struct ImportedBlock {
    std::weak_ptr<Block> block;
    const void* importer;
};

IpcHandle ticket_for(const Allocation& allocation) {
    Block& block = allocation.block();
    block.share();
    const Range range = allocation.range();
    const Range part = Range::at(range.begin - block.range.begin, range.length());
    const Ticket ticket{
        {}, block.charge->numbers(), part, static_cast<uint64_t>(card_of(block.device))};
    IpcHandle handle;
    std::memcpy(handle.bytes, &ticket, sizeof ticket);
    return handle;
}

Result read_ticket(const IpcHandle& handle, Ticket& ticket) {
    std::memcpy(static_cast<void*>(&ticket), handle.bytes, sizeof ticket);
    const bool sound = ticket.container == pid_namespace() &&
                       ticket.exporter.magic == Exporter::kMagic && is_charge(ticket.charge) &&
                       !ticket.part.empty() && ticket.part.end <= bytes_of(ticket.charge).length();
    return sound ? kSuccess : kInvalidValue;
}

// The piece that a ticket names, or null. Without a `file`, the exporter's is opened.
std::shared_ptr<Piece> import_piece(const Ticket& ticket, const std::shared_ptr<Space>& space,
                                    Device device, std::shared_ptr<File> file) {
    auto& known = immortal<std::vector<ImportedBlock>>();
    std::erase_if(known, [](const ImportedBlock& entry) { return entry.block.expired(); });
    const auto found = std::ranges::find_if(known, [&](const ImportedBlock& entry) {
        return entry.importer == space.get() &&
               entry.block.lock()->charge->numbers() == ticket.charge;
    });
    std::shared_ptr<Block> block = found == known.end() ? nullptr : found->block.lock();
    if (!block) {
        if (!file) file = File::of_process(ticket.exporter.pid, ticket.exporter.fd);
        block = mirror(space, device, std::move(file), bytes_of(ticket.charge));
        if (!block) return nullptr;
        block->share();
        if (block->file->held_by_another(block->file_range()).empty()) return nullptr;  // freed
        block->charge = Charge::join(ticket.charge);
        block->imported = true;
        known.push_back({block, space.get()});
    }
    const Address base = block->range.begin + ticket.part.begin;
    return std::make_shared<Piece>(Range::at(base, ticket.part.length()), block);
}

}  // namespace

Result ipc_get_handle(IpcHandle& handle, Address address) {
    const Allocation* allocation = allocation_around(address);
    if (!allocation || allocation->origin != Origin::kPlain) return kInvalidValue;
    handle = ticket_for(*allocation);
    return kSuccess;
}

Result ipc_open(Address& address, IpcHandle handle, unsigned) {
    Ticket ticket{};
    SIM_TRY(read_ticket(handle, ticket));
    if (ticket.exporter.pid == getpid()) return kInvalidContext;
    const Context& context = current().owner();
    const bool is_far = ticket.card != static_cast<uint64_t>(card_of(context.device));
    if (is_far && only_card()) return kInvalidValue;
    if (is_far && std::getenv("MLC_SIM_NO_PEER_ACCESS") != nullptr)
        return cuda::kPeerAccessUnsupported;
    const auto piece = import_piece(ticket, context.space, context.device, nullptr);
    if (!piece) return kInvalidHandle;
    if (Allocation* open = first_allocation_in(piece->range)) {
        if (open->range() != piece->range) return kAlreadyMapped;
        ++open->opens;
    } else {
        publish(piece, Origin::kIpcImport, &context);
    }
    address = piece->range.begin;
    return kSuccess;
}

Result ipc_close(Address base) {
    Allocation* allocation = allocation_at(base, Origin::kIpcImport);
    if (!allocation) return kInvalidValue;
    if (allocation->opens == 1) {
        SIM_TRY(check_no_strict_capture());
        const auto context = table<Context>().find(allocation->context->handle);
        ++context->closes;
        wait_for_context(*context);
        --context->closes;
        allocation = allocation_at(base, Origin::kIpcImport);
        if (!allocation) return kInvalidValue;
    }
    if (--allocation->opens == 0) retract(base);
    return kSuccess;
}

Result ipc_get_event_handle(IpcHandle& handle, Event& event) {
    if (!event.interprocess) return kInvalidHandle;
    handle = {};
    std::memcpy(handle.bytes, kEventTicket, sizeof kEventTicket);
    return kSuccess;
}

// The new event does not follow the exporter's work. No stack that runs here relies on that.
Result ipc_open_event(Handle& event, IpcHandle handle) {
    if (std::memcmp(handle.bytes, kEventTicket, sizeof kEventTicket) != 0) return kInvalidValue;
    return event_create(event, 0);
}

Result pool_export(int& fd, Pool& pool, unsigned type, uint64_t) {
    if (!pool.heap || type != kHandleTypeFd || !(pool.properties.handle_types & type)) {
        return kInvalidValue;
    }
    if (pool.properties.location.type != Location::kDevice) return kNotSupported;
    const PoolTicket ticket{{}, pool.properties};
    const auto file = File::create("simulated pool", 0);
    return file && file->write(0, &ticket, sizeof ticket) ? file->share(fd) : kOperatingSystem;
}

Result pool_import(Handle& handle, std::intptr_t fd, unsigned type, uint64_t) {
    if (type != kHandleTypeFd) return kNotSupported;
    PoolTicket ticket{};
    const auto file = File::duplicate(static_cast<int>(fd));
    if (!file || !file->read(0, &ticket, sizeof ticket) ||
        ticket.exporter.magic != Exporter::kMagic) {
        return kInvalidValue;
    }
    auto pool = make_pool(ticket.properties);
    if (!pool) return kOutOfMemory;
    pool->foreign = File::of_process(ticket.exporter.pid, ticket.exporter.fd);
    if (!pool->foreign) return kOperatingSystem;
    handle = table<Pool>().add(std::move(pool));
    return kSuccess;
}

Result pool_export_pointer(IpcHandle& data, Address base) {
    const Allocation* allocation = allocation_at(base, Origin::kPool);
    if (!allocation || !allocation->pool->properties.handle_types) return kInvalidValue;
    if (!allocation->block().charge) return kNotSupported;
    data = ticket_for(*allocation);
    return kSuccess;
}

Result pool_import_pointer(Address& address, Pool& pool, const IpcHandle& data) {
    Ticket ticket{};
    SIM_TRY(read_ticket(data, ticket));
    if (!pool.foreign) return kInvalidValue;
    const auto piece = import_piece(ticket, pool.space, pool.properties.location.id, pool.foreign);
    if (!piece) return kOutOfMemory;
    if (const Allocation* open = first_allocation_in(piece->range)) {
        if (open->range() != piece->range) return kAlreadyMapped;
    } else {
        publish(piece, Origin::kPoolImport).pool = table<Pool>().find(pool.handle);
    }
    address = piece->range.begin;
    return kSuccess;
}

}  // namespace mlc::sim
