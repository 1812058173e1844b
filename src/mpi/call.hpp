// One call that the program has made, with arguments that the front may replace.
#pragma once

#include <tuple>

#include "base/range.hpp"
#include "mpi/abi.hpp"
#include "mpi/calls.hpp"
#include "report/calls.hpp"

namespace mlc::mpi {

struct Call {
    using Arguments = std::array<Word, Signature::kMostArguments>;

    Word& operator[](Slot slot) { return arguments[slot.index]; }
    Word operator[](Slot slot) const { return arguments[slot.index]; }

    int integer(Slot slot) const { return static_cast<int>((*this)[slot]); }
    Handle handle(Slot slot) const { return abi.handle((*this)[slot]); }
    void* pointer(Slot slot) const { return pointer_to((*this)[slot]); }
    Count count(Slot slot) const {
        return entry.is_large ? static_cast<Count>((*this)[slot]) : integer(slot);
    }

    // In an array of MPI_Count or MPI_Aint, or else of int.
    Count item(Slot slot, std::size_t index, bool is_wide) const {
        return is_wide ? static_cast<const Count*>(pointer(slot))[index]
                       : static_cast<const int*>(pointer(slot))[index];
    }
    bool has_wide_displacements(const BufferSlots& buffer) const {
        return entry.is_large || (buffer.types && entry.pattern == Pattern::kNeighborAlltoall);
    }
    bool has_wide_position() const { return entry.is_large || signature().representation; }

    const Signature& signature() const { return entry.signature; }

    // A function ignores the arguments beyond its own.
    int forward() const {
        return std::apply(
            [&](auto... words) {
                return reinterpret_cast<int (*)(decltype(words)...)>(original)(words...);
            },
            arguments);
    }

    // Tells the watcher, if there is one, of a GPU buffer's way.
    void note(std::size_t buffer, Address address, route::Choice choice) const {
        if (notes == nullptr) return;
        notes[buffer].choice = choice;
        notes[buffer].address = address;
    }

    const Entry& entry;
    void* original;
    Arguments arguments;
    bool overlaps = false;      // see route::Message
    bool is_held_back = false;  // a receive that may not reach its buffer before it is completed
    report::Passed* notes = nullptr;
};

}  // namespace mlc::mpi
