#include "space.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace mlc::sim {
namespace {

constexpr int kReserveFlags = MAP_PRIVATE | MAP_ANONYMOUS;

constinit unsigned reservations_to_hide = 0;

void unmap(Range range) {
    if (!range.empty()) munmap(pointer_to(range.begin), range.length());
}

Address map_inaccessible(size_t size) {
    if (reservations_to_hide == 0) {
        return address_of(mmap64(nullptr, size, PROT_NONE, kReserveFlags, -1, 0));
    }
    --reservations_to_hide;
    return syscall(SYS_mmap, nullptr, size, PROT_NONE, kReserveFlags, -1, 0L);
}

// Takes too much and trims both ends, as the real driver does.
Range reserve(size_t size, size_t alignment) {
    const size_t padded = size + alignment - getpagesize();
    const Address start = map_inaccessible(padded);
    if (start == address_of(MAP_FAILED)) return {};
    const Range kept = Range::at(align_up(start, alignment), size);
    unmap({start, kept.begin});
    unmap({kept.end, start + padded});
    return kept;
}

}  // namespace

Address Extents::take(size_t size) {
    const auto fit = by_size_.lower_bound({size, 0});
    if (fit == by_size_.end()) return 0;
    const auto [length, address] = *fit;
    by_size_.erase(fit);
    const auto next = by_address_.erase(by_address_.find(address));
    insert(next, {address + size, address + length});
    return address;
}

void Extents::give(Range range, Range merge_within) {
    auto next = by_address_.lower_bound(range.begin);
    if (next != by_address_.end() && next->first == range.end && range.end < merge_within.end) {
        range.end += next->second;
        next = erase(next);
    }
    if (next != by_address_.begin() && range.begin > merge_within.begin) {
        const auto before = std::prev(next);
        if (before->first + before->second == range.begin) {
            range.begin = before->first;
            erase(before);
        }
    }
    insert(next, range);
}

void Extents::remove(Range range) {
    auto next = by_address_.lower_bound(range.begin);
    while (next != by_address_.end() && next->first < range.end) next = erase(next);
}

void Extents::insert(Position next, Range range) {
    if (range.empty()) return;
    by_address_.emplace_hint(next, range.begin, range.length());
    by_size_.emplace(range.length(), range.begin);
}

Extents::Position Extents::erase(Position position) {
    by_size_.erase(by_size_.find({position->second, position->first}));
    return by_address_.erase(position);
}

Space::~Space() {
    for (const Range arena : arenas_) unmap(arena);
}

bool Space::prime() {
    // Valgrind, emulators and ThreadSanitizer have too little address space for full-sized pools.
    for (size_t size = arena_size_; size >= kArenaSize; size = align_down(size / 8, kArenaSize)) {
        const Range arena = reserve(size, kArenaSize);
        if (arena.empty()) continue;
        arenas_.push_back(arena);
        free_.give(arena);
        return true;
    }
    return false;
}

Address Space::take(size_t size, size_t alignment) {
    if (size > kLargestRequest) return 0;
    if (size > arena_size_ || alignment > kBlockSize) {
        const Range own = reserve(align_up(size, kArenaSize), std::max(alignment, kArenaSize));
        if (!own.empty()) dedicated_.emplace(own.begin, own);
        return own.begin;
    }
    if (const Address address = free_.take(size)) return address;
    return prime() ? free_.take(size) : 0;
}

void Space::give(Range range) {
    if (const auto own = dedicated_.extract(range.begin)) {
        unmap(own.mapped());
    } else {
        free_.give(range);
    }
}

const std::shared_ptr<Space>& shared_space() {
    struct Shared {
        std::shared_ptr<Space> space = std::make_shared<Space>();
    };
    return immortal<Shared>().space;
}

bool open_to_cpu(Range range, int fd) {
    const int flags = MAP_SHARED | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0);
    return mmap(pointer_to(range.begin), range.length(), PROT_READ | PROT_WRITE, flags, fd, 0) !=
           MAP_FAILED;
}

void close_to_cpu(Range range) {
    void* const start = pointer_to(range.begin);
    if (mmap(start, range.length(), PROT_NONE, kReserveFlags | MAP_FIXED, -1, 0) == MAP_FAILED) {
        die("cannot take back a mapping");
    }
}

void hide_reservations(unsigned count) { reservations_to_hide = count; }

}  // namespace mlc::sim
