// Copies and fills. Addresses are resolved when the work is submitted, since an allocation may be
// freed before it runs; under capture they are resolved at each launch, since it may not exist yet.

#include <cstring>
#include <optional>

#include "allocation.hpp"
#include "api.hpp"
#include "stream.hpp"

namespace mlc::sim {
namespace {

constexpr size_t kBounceSize = kMiB;

// Bytes at consecutive addresses, which may cross from one mapping into the next.
class Buffer {
  public:
    static std::optional<Buffer> find(Address address, size_t size, Side side) {
        Buffer buffer;
        buffer.base_ = address;
        const Allocation* allocation = allocation_around(address);
        if (!address ||
            (allocation ? side == Side::kHost && !on_host(*allocation) : side == Side::kDevice)) {
            return std::nullopt;
        }
        for (; allocation; allocation = allocation_at(allocation->range().end, Origin::kMapped)) {
            if (allocation->physical && !is_accessible(allocation->access)) break;
            buffer.pieces_.push_back(allocation->piece);
            if (size <= allocation->range().end - address) return buffer;
            if (allocation->origin == Origin::kRegistered) return buffer;
            if (!allocation->physical) break;
        }
        return allocation_around(address) ? std::nullopt : std::optional(buffer);
    }

    bool pageable() const { return pieces_.empty(); }
    bool in_host_memory() const {
        return pageable() || pieces_[0]->block->memory == Memory::kPinned;
    }
    bool managed() const { return !pageable() && pieces_[0]->block->memory == Memory::kManaged; }
    bool imported() const { return !pageable() && pieces_[0]->block->imported; }

    // Null unless the CPU can reach the bytes.
    char* direct() const {
        return pageable() || !pieces_[0]->block->file ? static_cast<char*>(pointer_to(base_))
                                                      : nullptr;
    }

    void read(size_t offset, char* bytes, size_t size) const {
        if (direct()) return void(std::memmove(bytes, direct() + offset, size));
        for_each_part(offset, size, [&](Block& block, Range part, size_t done) {
            return block.file->read(block.offset_of(part.begin), bytes + done, part.length());
        });
    }

    void write(size_t offset, const char* bytes, size_t size) const {
        if (direct()) return void(std::memmove(direct() + offset, bytes, size));
        for_each_part(offset, size, [&](Block& block, Range part, size_t done) {
            block.written = true;
            return block.file->write(block.offset_of(part.begin), bytes + done, part.length());
        });
    }

  private:
    static bool on_host(const Allocation& allocation) {
        return allocation.block().memory != Memory::kDevice;
    }

    static bool is_accessible(const Access& access) {
        return access.host || std::ranges::any_of(access.device, std::identity());
    }

    template <class Move>
    void for_each_part(size_t offset, size_t size, Move move) const {
        const Range wanted = Range::at(base_ + offset, size);
        for (const auto& piece : pieces_) {
            const Range part = wanted.clipped_to(piece->range);
            if (!part.empty() && !move(*piece->block, part, part.begin - wanted.begin)) {
                die("a copy ran into memory that the host cannot reach");
            }
        }
    }

    Address base_ = 0;
    std::vector<std::shared_ptr<Piece>> pieces_;
};

void count(const Buffer& to, const Buffer& from, size_t size) {
    if (to.in_host_memory() && from.in_host_memory()) return;
    const bool imported = to.imported() || from.imported();
    if (to.in_host_memory() || from.in_host_memory()) counters.bus_bytes += size;
    if (imported) counters.imported_bytes += size;
    if (!imported || to.in_host_memory() || from.in_host_memory()) counters.staged_bytes += size;
}

void transfer(const Buffer& to, const Buffer& from, size_t size) {
    count(to, from, size);
    if (from.direct()) return to.write(0, from.direct(), size);
    if (to.direct()) return from.read(0, to.direct(), size);
    std::vector<char> bounce(std::min(size, kBounceSize));
    for (size_t done = 0; done < size; done += bounce.size()) {
        const size_t part = std::min(bounce.size(), size - done);
        from.read(done, bounce.data(), part);
        to.write(done, bounce.data(), part);
    }
}

void repeat(const Buffer& to, std::uint32_t pattern, size_t size) {
    const std::vector<std::uint32_t> words(std::min(size, kBounceSize) / sizeof pattern + 1,
                                           pattern);
    for (size_t done = 0; done < size; done += kBounceSize) {
        to.write(done, reinterpret_cast<const char*>(words.data()),
                 std::min(kBounceSize, size - done));
    }
}

template <class Action>
Result run(Stream& stream, Action action) {
    return submit(stream, [action] {
        action();
        return true;
    });
}

template <class Submit>
Result on_default_stream(bool wait, Submit submit_to) {
    std::shared_ptr<Stream> stream;
    SIM_TRY(find_stream(nullptr, stream));
    SIM_TRY(submit_to(*stream));
    if (wait) wait_for(end_of(*stream));
    return kSuccess;
}

bool on_device(Address address) {
    const Allocation* allocation = allocation_around(address);
    return allocation && allocation->block().memory == Memory::kDevice;
}

}  // namespace

Result submit_copy(Address to, Side to_side, Address from, Side from_side, size_t size,
                   Stream& stream) {
    if (size == 0) return kSuccess;
    if (stream.capturing()) {
        return run(stream, [=] {
            const auto target = Buffer::find(to, size, to_side);
            const auto source = Buffer::find(from, size, from_side);
            if (!target || !source) die("a graph copies memory that does not exist");
            transfer(*target, *source, size);
        });
    }
    const auto target = Buffer::find(to, size, to_side);
    const auto source = Buffer::find(from, size, from_side);
    if (!target || !source) return kInvalidValue;

    // The caller may reuse pageable memory as soon as the call returns.
    if (source->pageable() && !target->pageable() && !all_streams_idle()) {
        const std::vector<char> staged(source->direct(), source->direct() + size);
        return run(stream, [=] {
            count(*target, *source, size);
            target->write(0, staged.data(), size);
        });
    }
    const bool needs_room = (!source->in_host_memory() && !target->in_host_memory()) ||
                            source->managed() || target->managed();
    SIM_TRY(submit(stream, [=, context = &stream.context->owner()] {
        if (needs_room && context->is_full()) return false;
        transfer(*target, *source, size);
        return true;
    }));
    if (target->pageable()) wait_for(end_of(stream));
    return kSuccess;
}

// A copy within device memory does not hold up the host.
Result copy_now(Address to, Side to_side, Address from, Side from_side, size_t size) {
    return on_default_stream(!on_device(to) || !on_device(from), [&](Stream& stream) {
        return submit_copy(to, to_side, from, from_side, size, stream);
    });
}

Result copy_peer(Address to, Context&, Address from, Context&, size_t size) {
    return copy<Side::kDevice, Side::kDevice>(to, from, size);
}

Result copy_peer_async(Address to, Context&, Address from, Context&, size_t size, Stream& stream) {
    return copy_async<Side::kDevice, Side::kDevice>(to, from, size, stream);
}

Result copy_2d_async(const Copy2D& shape, Stream& stream) {
    if (shape.width > std::min(shape.from.pitch, shape.to.pitch)) return kInvalidValue;
    for (size_t row = 0; row < shape.height; ++row) {
        const auto start = [&](const Copy2D::Side& side) {
            const Address base =
                side.memory_type == cuda::kMemoryTypeHost ? side.host : side.device;
            return base + (side.y + row) * side.pitch + side.x;
        };
        SIM_TRY(submit_copy(start(shape.to), Side::kAny, start(shape.from), Side::kAny, shape.width,
                            stream));
    }
    return kSuccess;
}

Result copy_2d(const Copy2D& shape) {
    return on_default_stream(true, [&](Stream& stream) { return copy_2d_async(shape, stream); });
}

Result submit_fill(Address to, std::uint32_t pattern, size_t size, Stream& stream) {
    if (size == 0) return kSuccess;
    if (stream.capturing()) {
        return run(stream, [=] {
            const auto target = Buffer::find(to, size, Side::kDevice);
            if (!target) die("a graph fills memory that does not exist");
            repeat(*target, pattern, size);
        });
    }
    const auto target = Buffer::find(to, size, Side::kDevice);
    return target ? run(stream, [=] { repeat(*target, pattern, size); }) : kInvalidValue;
}

Result fill_now(Address to, std::uint32_t pattern, size_t size) {
    return on_default_stream(
        !on_device(to), [&](Stream& stream) { return submit_fill(to, pattern, size, stream); });
}

}  // namespace mlc::sim
