// What the tests of src/transfer share. They run on the simulated driver and on a real one.
#pragma once

#include <cstring>
#include <random>
#include <vector>

#include "layout/sequence.hpp"
#include "stream/fixture.hpp"
#include "transfer/copy.hpp"
#include "transfer/gpu_state.hpp"
#include "transfer/turns.hpp"

namespace mlc::test {

using layout::Layout;
using transfer::Copy, transfer::Direction, transfer::Piece, transfer::Place, transfer::Staging;
using Bytes = std::vector<unsigned char>;

constexpr std::size_t kMiB = std::size_t{1} << 20;

inline Layout strided(std::uint64_t length, std::uint64_t count, std::int64_t stride) {
    return Layout::run(length).repeated(count, stride).value();
}

// Blocks of 1 to `longest` units, in a shuffled order.
inline Layout indexed(std::size_t count, std::size_t unit, std::size_t longest, unsigned seed = 1) {
    std::mt19937 random(seed);
    std::vector<std::pair<std::int64_t, std::size_t>> blocks;
    for (std::size_t at = 0; blocks.size() < count; at += blocks.back().second) {
        at += unit * (1 + random() % 3);
        blocks.emplace_back(at, unit * (1 + random() % longest));
    }
    std::ranges::shuffle(blocks, random);
    layout::Sequence sequence;
    for (const auto& [offset, length] : blocks) sequence.add(Layout::run(length), offset);
    return sequence.finish().value();
}

inline Bytes noise(std::size_t size) {
    static thread_local std::mt19937_64 random;
    Bytes bytes(size + 8);
    for (std::size_t at = 0; at < size; at += 8) {
        const std::uint64_t word = random();
        std::memcpy(&bytes[at], &word, 8);
    }
    bytes.resize(size);
    return bytes;
}

// A new context for each test, so that each has its own staging and kernels.
class Transfers : public Streams {
  protected:
    Transfers() {
        transfer::assume_turns(false);
        cuda.cuCtxCreate_v2(&context, 0, 0);
        side = make_stream();
        gpu = transfer::gpu_for(query(allocate(1)).info);
    }
    ~Transfers() override {
        if (context != nullptr) cuda.cuCtxDestroy_v2(context);
    }

    void load_kernels() const {
        transfer::prepare_current_gpu();
        ASSERT_TRUE(gpu->is_loaded.load());
    }

    // These two find room beside any kernel.
    void put(Address to, const Bytes& bytes) const {
        if (kind(to) == MLC_KIND_MANAGED)
            return void(std::memcpy(pointer_to(to), bytes.data(), bytes.size()));
        drive("cuMemcpyAsync", to, bytes.data(), bytes.size(), side);
        drive("cuStreamSynchronize", side);
    }
    Bytes get(Address from, std::size_t size) const {
        Bytes bytes(size);
        if (kind(from) == MLC_KIND_MANAGED) {
            std::memcpy(bytes.data(), pointer_to(from), size);
            return bytes;
        }
        drive("cuMemcpyAsync", bytes.data(), from, size, side);
        drive("cuStreamSynchronize", side);
        return bytes;
    }

    bool copy(Direction direction, std::span<const Piece> pieces) const {
        return copy_and_wait(*gpu, direction, pieces);
    }

    struct Shape {
        Layout layout;
        Place place = Place::kDevice;
        std::uint64_t cut = 0;  // bytes that are left out at the end
        std::size_t buffer_shift = 0;
        std::size_t packed_shift = 0;
        Address memory = 0;  // for the buffer; from cuMemAlloc if zero
        bool is_scattered = false;
    };

    // Packs and unpacks all in one copy, and holds both sides and their margins to the CPU's
    // result.
    void expect_right(const std::vector<Shape>& shapes) const {
        constexpr std::size_t kMargin = 256;
        struct Sides {
            Address buffer;
            Staging staging;
            Bytes spread, packed;
        };
        std::vector<Sides> all;
        std::vector<Piece> pieces;
        for (const Shape& shape : shapes) {
            const Range span = shape.layout.span(0);
            const std::size_t size = span.length() + 2 * kMargin;
            const std::size_t packed_size = shape.layout.size() + 2 * kMargin;
            const Sides& sides = all.emplace_back(Sides{
                shape.memory != 0 ? shape.memory : allocate(size),
                Staging::take(gpu, shape.place, packed_size), Bytes(size), Bytes(packed_size)});
            ASSERT_TRUE(sides.staging);
            pieces.push_back(
                {sides.buffer + kMargin + shape.buffer_shift - align_down(span.begin, 16),
                 &shape.layout, shape.layout.size() - shape.cut,
                 sides.staging.address() + kMargin + shape.packed_shift, shape.place,
                 shape.is_scattered});
        }
        for (const Direction direction : {Direction::kPack, Direction::kUnpack}) {
            for (Sides& sides : all) {
                put(sides.buffer, sides.spread = noise(sides.spread.size()));
                put(sides.staging.address(), sides.packed = noise(sides.packed.size()));
            }
            ASSERT_TRUE(copy(direction, pieces));
            for (std::size_t i = 0; i < all.size(); ++i) {
                Sides& sides = all[i];
                const Piece& piece = pieces[i];
                const Address base = address_of(sides.spread.data()) + (piece.base - sides.buffer);
                unsigned char* packed = &sides.packed[piece.packed - sides.staging.address()];
                if (direction == Direction::kPack) {
                    piece.layout->pack(base, packed, piece.length);
                } else {
                    piece.layout->unpack(packed, piece.length, base);
                }
                ASSERT_TRUE(get(sides.staging.address(), sides.packed.size()) == sides.packed &&
                            get(sides.buffer, sides.spread.size()) == sides.spread)
                    << (direction == Direction::kPack ? "pack" : "unpack") << " of piece " << i
                    << ", " << piece.length << " bytes, place " << static_cast<int>(piece.place);
            }
        }
    }

    static constexpr Place kPlaces[] = {Place::kDevice, Place::kPinned, Place::kPageable};

    // Each sort of layout, to each place.
    void expect_all_sorts_right() const {
        for (const Place place : kPlaces) {
            for (const Layout& layout : {Layout::run(8), Layout::run(100'001), strided(8, 999, 24),
                                         indexed(50, 4, 1), indexed(50, 8, 9)}) {
                expect_right({{layout, place}});
            }
        }
    }

    Context context = nullptr;
    Stream side = nullptr;
    transfer::Gpu* gpu = nullptr;
};

}  // namespace mlc::test
