#include "share/openings.hpp"

#include "base/sorted_table.hpp"
#include "share/exports.hpp"
#include "share/imports.hpp"
#include "share/service.hpp"

namespace mlc::share {
namespace {

// One for each open that has not been closed.
struct Opening {
    Address key;
    std::optional<Mapping> mapping;  // none for this process's own memory
};

constinit SortedTable<Opening> openings MLC_GUARDED_BY(lock);

bool is_own(const ExportedMemory& memory) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    return memory.exporter == own_name();
}

Error map(const Token& token, Opening& opening) {
    if (is_own(token.memory)) {
        opening.key = token.memory.base + token.offset;
        return check_own_export(token.memory);
    }
    LinkId link = 0;
    if (const Error error = start_service()) return error;
    if (const Error error = link_to(token.memory.exporter, link)) return error;
    Mapping& mapping = opening.mapping.emplace();
    const Error error = open_import(link, token.memory, mapping);
    opening.key = mapping.base + token.offset;
    return error;
}

}  // namespace

Error open(const Token& token, Address& address) {
    if (is_forked_child()) return kForked;
    Opening opening{};
    if (const Error error = map(token, opening)) return error;
    address = opening.key;
    {
        const Lock held(lock);
        if (openings.insert(opening) != nullptr) return {};
    }
    if (opening.mapping) close_import(*opening.mapping);
    return kOutOfMemory;
}

// The caller cannot say which of the opens at one address it means. The oldest goes first: if they
// are of different memory, that one's has gone, and the others are still needed.
Error close(Address address) {
    if (is_forked_child()) return kForked;
    Opening opening{};
    {
        const Lock held(lock);
        Opening* const oldest = openings.find(address);
        if (oldest == nullptr) return {MLC_ERR_FOREIGN_POINTER, "it is not open"};
        opening = *oldest;
        openings.erase(oldest);
    }
    if (opening.mapping) close_import(*opening.mapping);
    return {};
}

}  // namespace mlc::share
