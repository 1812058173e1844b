// The memory through which buffers hop.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/range.hpp"
#include "transfer/arena.hpp"
#include "transfer/gpu.hpp"

namespace mlc::transfer {

enum class Place : std::uint8_t {
    kDevice,    // in a long-lived slab from cuMemAlloc, which any transport can share
    kPinned,    // likewise long-lived
    kPageable,  // committed as it is written
};

// Slabs double up to this size, so the smaller ones never add up to more than one of these.
constexpr std::size_t kFullSlab = 256 << 20;

// One on the GPU is so much longer than its power of two, by which a peer knows its mapping.
constexpr std::size_t kSlabMark = 6 << 20;
constexpr bool has_length_of_slab(std::size_t length) {
    return length > 4 * kSlabMark && length <= kFullSlab + kSlabMark &&
           std::has_single_bit(length - kSlabMark);
}

// Owns a block, aligned to 256 bytes.
class Staging {
  public:
    Staging() = default;

    // Empty past the cap, on a nearly full GPU, or when memory has run out. It never waits for the
    // GPU. Pageable memory needs no `gpu`.
    static Staging take(Gpu* gpu, Place place, std::size_t size);

    Staging(Staging&& other) noexcept;
    Staging& operator=(Staging&& other) noexcept;
    ~Staging();

    explicit operator bool() const { return address_ != 0; }
    Address address() const { return address_; }
    Place place() const { return place_; }

    // The block then lasts as long as its context.
    Address keep() && { return std::exchange(address_, 0); }

    // False once it has gone with its context.
    bool is_alive() const;

  private:
    void give_back();

    Gpu* gpu_ = nullptr;
    Arena::Block* block_ = nullptr;  // null for a mapping of its own
    Address address_ = 0;
    std::size_t size_ = 0;
    Place place_ = Place::kPageable;
};

}  // namespace mlc::transfer
