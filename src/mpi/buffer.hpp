// One buffer of a call: where its bytes lie, and what memory that is.
#pragma once

#include <algorithm>
#include <span>

#include "base/small_vector.hpp"
#include "mpi/ages.hpp"
#include "mpi/datatype.hpp"
#include "mpi/roles.hpp"
#include "route/way.hpp"

namespace mlc::mpi {

// What goes to one peer, or to several whose data lies end to end.
struct Part {
    // One for MPI_PROC_NULL keeps its room among the packed bytes, but may lie anywhere.
    bool is_used() const { return is_read || written != 0; }

    Address base;
    layout::Layout layout;
    std::uint64_t packed;   // the size of the parts before it
    std::uint64_t written;  // how many of its first bytes the call may write
    bool is_read;
    bool is_scattered = false;  // it does not lie in the memory of the buffer's GPU alone
};

class Buffer {
  public:
    Buffer() = default;
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

    // It stays host memory without parts if the call does not use it here, if it has no GPU memory,
    // and if the MPI will refuse its arguments. False if memory ran out.
    [[nodiscard]] bool describe(const Call& call, std::size_t index);

    std::span<Part> parts() const { return {parts_, part_count_}; }

    // It has one, unless it is host memory.
    const Part& first_used() const { return *std::ranges::find_if(parts(), &Part::is_used); }

    // An address of it on a GPU, unless it is host memory.
    Address gpu_address() const {
        return std::max(first_used().layout.span(first_used().base).begin,
                        address_of(allocation.base));
    }

    // Whether it is managed memory whose pages are on the CPU now.
    bool is_on_cpu() const;

    route::Memory memory = route::Memory::kHost;
    mlc_info_t allocation{.struct_size = sizeof(mlc_info_t)};  // its first on a GPU
    Age age = Age::kNew;
    std::uint64_t size = 0;
    std::uint64_t own_size = 0;  // of the parts for a neighbour that is the rank itself
    std::size_t peers = 0;
    bool is_unused = false;     // it is insignificant here, or empty
    bool is_contiguous = true;  // for each peer
    bool is_dense = true;       // see Datatype

  private:
    enum class Found { kParts, kNothing, kNoMemory };

    Found find_parts(const Call& call, const BufferSlots& slots, const Role& role);
    Found find_packed_part(const Call& call, const BufferSlots& slots, const Role& role);
    bool add_part(Address base, const Datatype& type, Count count, bool is_read,
                  Count written_count);
    bool find_first_allocation();
    void classify();

    Part* parts_ = nullptr;
    std::size_t part_count_ = 0;
    bool is_within_ = true;  // its first allocation
};

// Whether a buffer is host memory if its address is. A datatype may lead elsewhere.
template <class Words>
[[gnu::always_inline]] inline bool address_decides(const BufferSlots& slots, const Words& words) {
    return slots.type ? !may_be_displaced(words[slots.type.index])
                      : !slots.types || words[slots.address.index] != 0;
}

// The CPU reads pinned memory as any other.
inline bool is_host_address(Word address) {
    return address == abi.in_place || mlc_is_host(pointer_to(address), 1) != 0 ||
           mlc_kind(pointer_to(address)) == MLC_KIND_PINNED;
}

}  // namespace mlc::mpi
