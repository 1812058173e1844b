#include "share/openings.hpp"

#include "base/sorted_table.hpp"
#include "share/exports.hpp"
#include "share/mirrors.hpp"
#include "share/service.hpp"
#include "track/lookup.hpp"

namespace mlc::share {
namespace {

constexpr Milliseconds kPatience{5000};

// One for each open that has not been closed.
struct Opening {
    Address key;
    Token token;
    bool is_own;
    std::uint64_t id = 0;  // of the memory; after a reset, its address may be another opening's too
};

constinit SortedTable<Opening> openings MLC_GUARDED_BY(lock);

bool is_own(const Source& source) MLC_EXCLUDES(lock) {
    const Lock held(lock);
    return source.exporter == own_identity();
}

Error map(Opening& opening) {
    const Token& token = opening.token;
    if (opening.is_own) {
        opening.key = token.source.base + token.offset;
        return check_own_token(token);
    }
    LinkId link = 0;
    if (const Error error = start_service()) return error;
    if (const Error error = link_to(token.source.exporter, kPatience, link)) return error;
    if (token.source.shape == Shape::kReservation) {
        const Error error = open_chunks(link, token, kPatience, opening.key);
        if (error) wake_thread();  // to free a mirror that has stayed empty
        return error;
    }
    const Error error = open_allocation(link, token.source, kPatience, opening.key);
    opening.key += token.offset;
    return error;
}

void unmap(const Opening& opening) {
    const Token& token = opening.token;
    if (opening.is_own) return;
    if (token.source.shape == Shape::kReservation) {
        close_chunks(Range::at(opening.key, token.length));
    } else {
        close_allocation(token.source.stamp, opening.id);
    }
}

}  // namespace

Error open(const Token& token, Address& address) {
    if (is_forked_child()) return kForked;
    Opening opening{0, token, is_own(token.source)};
    if (const Error error = map(opening)) return error;
    address = opening.key;
    opening.id = track::look_up(address).id;
    {
        const Lock held(lock);
        if (openings.insert(opening) != nullptr) return {};
    }
    unmap(opening);
    return kOutOfMemory;
}

// The caller cannot say which of the opens at one address it means. Closing first those whose
// memory has gone, and then the shortest, leaves mapped all that the others can need.
Error close(Address address) {
    if (is_forked_child()) return kForked;
    const std::uint64_t id = track::look_up(address).id;
    const auto need = [id](const Opening& row) { return row.id == id ? row.token.length : 0; };
    Opening opening{};
    {
        const Lock held(lock);
        Opening* least = nullptr;
        for (Opening& row : openings.from(address)) {
            if (row.key != address) break;
            if (least == nullptr || need(row) < need(*least)) least = &row;
        }
        if (least == nullptr) return {MLC_ERR_FOREIGN_POINTER, "it is not open"};
        opening = *least;
        openings.erase(least);
    }
    unmap(opening);
    return {};
}

}  // namespace mlc::share
