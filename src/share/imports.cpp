#include "share/imports.hpp"

#include <array>

#include "base/sorted_table.hpp"
#include "stream/context_wait.hpp"

namespace mlc::share {
namespace {

// Of all the closed mappings that are kept.
constexpr std::size_t kMostKeptBytes = std::size_t{256} << 20;

// The successor of a smaller allocation may have the same handle bytes. The driver counts opens by
// those, so a mapping that we kept would be in the way of the process's own IPC, or a transport's.
constexpr std::size_t kSmallestKeptAllocation = std::size_t{2} << 20;

struct Import {
    Stamp key;  // all_pieces
    Mapping mapping;
    unsigned opens = 1;
    bool is_kept = false;         // while it is closed
    bool was_waited_for = false;  // in vain; its context's work may be waiting for the program
};

constinit SortedTable<Import> open_imports MLC_GUARDED_BY(lock);
constinit SortedTable<Import> closed_imports MLC_GUARDED_BY(lock);

// The keys of recent closes. A newer one may displace an older, which costs only time.
constinit std::array<Stamp, 1024> recently_closed MLC_GUARDED_BY(lock) = {};

bool is_worth_keeping(const Import& import) MLC_REQUIRES(lock) {
    const ExportedMemory& memory = import.mapping.memory;
    if (memory.backing == Backing::kAllocation && memory.size < kSmallestKeptAllocation) {
        return false;
    }
    Stamp& last = recently_closed[import.key / 2 % recently_closed.size()];
    if (std::exchange(last, import.key) != import.key) return false;
    std::size_t bytes = memory.size;
    for (const Import& other : closed_imports) {
        if (other.is_kept) bytes += other.mapping.memory.size;
    }
    return bytes <= kMostKeptBytes;
}

// A null context stands for chunks.
bool is_unwanted(const Import& closed, cuda::Context context) MLC_REQUIRES(lock) {
    return closed.mapping.accessor.context == context &&
           (!closed.is_kept || closed.mapping.check_live());
}

void unmap_closed(FunctionRef<bool(const Import&)> goes) MLC_EXCLUDES(lock) {
    for (;;) {
        Mapping mapping;
        {
            const Lock held(lock);
            Import* const row = std::find_if(closed_imports.begin(), closed_imports.end(), goes);
            if (row == closed_imports.end()) return;
            mapping = row->mapping;
            closed_imports.erase(row);
        }
        mapping.unmap();
    }
}

// Nothing if no mapping of the context is unwanted. Waits in vain must stay few beside a kernel
// that never ends, so the next comes only when twice as many mappings are unwanted as at the last.
std::optional<stream::Patience> patience_for(cuda::Context context) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    std::size_t unwanted = 0;
    std::size_t waited_for = 0;
    for (const Import& row : closed_imports) {
        if (!is_unwanted(row, context)) continue;
        ++unwanted;
        waited_for += row.was_waited_for ? 1 : 0;
    }
    if (unwanted == 0) return std::nullopt;
    if (unwanted < 2 * waited_for) return stream::Patience::kNone;
    for (Import& row : closed_imports) row.was_waited_for |= is_unwanted(row, context);
    return stream::Patience::kBrief;
}

// The driver's close would wait for ever beside a kernel that waits for this thread. So where the
// context's work can be watched and does not finish, the mappings stay until a later close.
void unmap_unwanted_allocations(cuda::Context context) MLC_EXCLUDES(lock) {
    const std::optional<stream::Patience> patience = patience_for(context);
    if (!patience) return;
    const stream::ScopedContext scope(context);
    if (stream::has_context_events() && !stream::context_work_finishes(*patience)) return;
    unmap_closed([&](const Import& row) MLC_REQUIRES(lock) { return is_unwanted(row, context); });
}

// A context that has ended makes no more closes, and its handle may be a new context's.
void forget_lost_mappings() MLC_EXCLUDES(lock) {
    for (std::size_t index = 0;; ++index) {
        Mapping mapping;
        {
            const Lock held(lock);
            if (index >= std::size_t(closed_imports.end() - closed_imports.begin())) return;
            mapping = closed_imports.begin()[index].mapping;
        }
        if (!mapping.is_lost()) continue;
        unmap_closed([&](const Import& row) { return row.mapping.serial == mapping.serial; });
        --index;
    }
}

Import* find_open(const Mapping& mapping) MLC_REQUIRES(lock) {
    return open_imports.find(mapping.memory.all_pieces, [&](const Import& row) {
        return row.mapping.serial == mapping.serial;
    });
}

// Opens a mapping of the same memory for the same accessor, if there is one.
bool reopen(Mapping& mapping) MLC_EXCLUDES(lock) {
    const auto is_same = [&](const Import& row) {
        return row.mapping.memory == mapping.memory && row.mapping.link == mapping.link &&
               row.mapping.accessor == mapping.accessor;
    };
    {
        const Lock held(lock);
        Import* row = open_imports.find(mapping.memory.all_pieces, is_same);
        if (row == nullptr) {
            Import* const closed = closed_imports.find(mapping.memory.all_pieces, is_same);
            row = closed != nullptr ? open_imports.insert(*closed) : nullptr;
            if (row == nullptr) return false;
            closed_imports.erase(closed);
        }
        ++row->opens;
        mapping = row->mapping;
    }
    if (!mapping.is_lost()) return true;
    mapping.unmap();
    const Lock held(lock);
    if (Import* const row = find_open(mapping)) open_imports.erase(row);
    return false;
}

// Threads that race here each make a mapping, and each mapping is one of the driver's opens.
Error open_anew(Mapping& mapping) MLC_EXCLUDES(lock) {
    forget_lost_mappings();
    Error error = mapping.map();
    if (error.driver_error == cuda::kAlreadyMapped) {  // a predecessor's mapping is in the way
        unmap_unwanted_allocations(mapping.accessor.context);
        error = mapping.map();
    }
    if (error) return error;
    {
        const Lock held(lock);
        if (open_imports.insert({mapping.memory.all_pieces, mapping}) != nullptr) return {};
    }
    mapping.unmap();
    return kOutOfMemory;
}

}  // namespace

Error open_import(LinkId link, const ExportedMemory& memory, Mapping& mapping) {
    {
        const Lock held(lock);
        if (const Error error = check_live(link, memory.first_piece)) return error;
    }
    mapping = {.memory = memory, .link = link, .accessor = {}};
    if (const Error error = current_accessor(memory.backing, mapping.accessor)) return error;
    if (const Error error = reopen(mapping) ? Error{} : open_anew(mapping)) return error;
    Error error;
    {
        const Lock held(lock);
        error = mapping.check_live();
    }
    if (error) close_import(mapping);
    return error;
}

void close_import(const Mapping& mapping) {
    const bool is_lost = mapping.is_lost();
    bool must_go_now = false;
    {
        const Lock held(lock);
        Import* const row = find_open(mapping);
        if (row == nullptr || --row->opens != 0) return;
        row->is_kept = is_worth_keeping(*row);
        must_go_now = is_lost || closed_imports.insert(*row) == nullptr;
        open_imports.erase(row);
    }
    if (must_go_now) {
        mapping.unmap();
    } else if (mapping.memory.backing == Backing::kChunks) {
        unmap_unwanted_chunks();
    } else {
        unmap_unwanted_allocations(mapping.accessor.context);
    }
}

bool is_imported_chunk(Address address) {
    const auto holds = [address](const Import& row) {
        return row.mapping.memory.backing == Backing::kChunks &&
               Range::at(row.mapping.base, row.mapping.memory.size).contains(address);
    };
    const Lock held(lock);
    return std::ranges::any_of(open_imports, holds) || std::ranges::any_of(closed_imports, holds);
}

void unmap_unwanted_chunks() {
    unmap_closed([](const Import& row) MLC_REQUIRES(lock) { return is_unwanted(row, nullptr); });
}

}  // namespace mlc::share
