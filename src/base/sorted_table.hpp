#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>

#include "base/os.hpp"

namespace mlc {

// Rows in the order of their member `key`, which need not be unique. The memory comes straight from
// the kernel, so the table may grow under a lock. It is never destroyed. A change moves rows, so no
// pointer to one outlives it.
template <class Row>
class SortedTable {
    static_assert(std::is_trivially_copyable_v<Row>);

  public:
    bool empty() const { return size_ == 0; }
    Row* begin() const { return rows_; }
    Row* end() const { return rows_ + size_; }

    // The rows whose keys are `key` or more.
    std::span<Row> from(std::uint64_t key) const {
        return {std::ranges::lower_bound(*this, key, {}, &Row::key), end()};
    }

    // The first row with this key that `accepts`; or null.
    template <class Predicate>
    Row* find(std::uint64_t key, const Predicate& accepts) const {
        for (Row& row : from(key)) {
            if (row.key != key) break;
            if (accepts(row)) return &row;
        }
        return nullptr;
    }
    Row* find(std::uint64_t key) const {
        return find(key, [](const Row& /*row*/) { return true; });
    }

    // For rows that are disjoint ranges, from `key` and of `length` bytes.
    std::span<Row> overlapping(Range range) const {
        Row* const first = std::ranges::partition_point(
            *this, [&](const Row& row) { return row.key + row.length <= range.begin; });
        return {first, std::max(first, from(range.end).data())};
    }
    Row* containing(Address address) const {
        const std::span<Row> found = overlapping(Range::at(address, 1));
        return found.empty() ? nullptr : found.data();
    }

    // Null when memory runs out.
    Row* insert(const Row& row) {
        if (size_ == capacity_ && !grow()) return nullptr;
        Row* const place = std::ranges::upper_bound(*this, row.key, {}, &Row::key);
        std::memmove(place + 1, place, (end() - place) * sizeof(Row));
        ++size_;
        return new (place) Row(row);
    }

    void erase(std::span<Row> rows) {
        if (rows.empty()) return;
        Row* const rest = rows.data() + rows.size();
        std::memmove(rows.data(), rest, (end() - rest) * sizeof(Row));
        size_ -= rows.size();
    }
    void erase(Row* row) { erase({row, 1}); }

    template <class Predicate>
    void erase_if(const Predicate& goes) {
        size_ = std::remove_if(begin(), end(), goes) - begin();
    }

  private:
    bool grow() {
        const std::size_t capacity = std::max(os::page_size() / sizeof(Row), 2 * capacity_);
        void* const rows = os::map(0, capacity * sizeof(Row), PROT_READ | PROT_WRITE);
        if (rows == nullptr) return false;
        if (rows_ != nullptr) {
            std::memcpy(rows, rows_, size_ * sizeof(Row));
            os::unmap(Range::at(address_of(rows_), capacity_ * sizeof(Row)));
        }
        rows_ = static_cast<Row*>(rows);
        capacity_ = capacity;
        return true;
    }

    Row* rows_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
};

}  // namespace mlc
