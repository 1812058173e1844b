#include "heap.hpp"

namespace mlc::sim {

Block::~Block() {
    if (cpu_mapped) close_to_cpu(range);
    if (!space) return;
    if (shared) file->let_go(file_range());
    if (shared ? file->held_by_another(file_range()).empty() : owns_bytes && written) {
        file->discard(file_offset, range.length());
    }
    space->give(range);
}

void Block::share() {
    if (!std::exchange(shared, true)) file->hold(file_range());
}

std::shared_ptr<Block> mirror(const std::shared_ptr<Space>& space, Device device,
                              std::shared_ptr<File> file, Range part) {
    const size_t size = align_up(part.length(), kBlockSize);
    const Address address = file && size ? space->take(size) : 0;
    if (!address) return nullptr;
    auto block = std::make_shared<Block>(Range::at(address, size), Memory::kDevice, device, space);
    block->file = std::move(file);
    block->file_offset = part.begin;
    return block;
}

Piece::~Piece() {
    if (heap) heap->take_back(*this);
}

std::shared_ptr<Piece> Heap::cut(size_t size, const Pieces& freed) {
    if (size > kLargestRequest) return nullptr;
    const size_t padded = align_up(size, shape_.spacing);
    Address address = free_.take(padded);
    if (!address) {
        if (shape_.keeps_empty_blocks) gather_spare(padded, freed);
        address = grow(padded);
    }
    if (!address) return nullptr;
    const auto& block = std::prev(blocks_.upper_bound(address))->second;
    ++block->pieces;
    used_ += size;
    return std::make_shared<Piece>(Range::at(address, size), block, shared_from_this());
}

// Adds a block, whose first `size` bytes are the caller's.
Address Heap::grow(size_t size) {
    const size_t length = align_up(size, shape_.block_size);
    const size_t from_spare = std::min(length, spare_bytes_);
    if (memory_ == Memory::kDevice && length - from_spare > available_on(device_)) return 0;
    set_spare(spare_bytes_ - from_spare);
    auto charge = memory_ == Memory::kDevice ? Charge::make(device_, length) : nullptr;
    if (memory_ == Memory::kDevice && !charge) return 0;
    const Address address = space_->take(length);
    if (!address) return 0;

    auto block = std::make_shared<Block>(Range::at(address, length), memory_, device_, space_);
    if (memory_ == Memory::kDevice) {
        block->file = device_file();
        block->file_offset = bytes_of(charge->numbers()).begin;
        block->charge = std::move(charge);
        block->owns_bytes = true;
    } else {
        block->cpu_mapped = true;
        if (!open_to_cpu(block->range)) return 0;
    }
    if (is_divided(*block)) free_.give({address + size, block->range.end}, block->range);
    reserved_ += length;
    blocks_.emplace(address, std::move(block));
    return address;
}

// A large allocation has its block to itself, so that no small one keeps that memory.
bool Heap::is_divided(const Block& block) const {
    return block.range.length() <= shape_.block_size * (shape_.keeps_empty_blocks ? 2 : 1);
}

void Heap::set_spare(size_t bytes) {
    if (bytes == spare_bytes_) return;
    spare_charge_ = nullptr;
    if (memory_ == Memory::kDevice && bytes) spare_charge_ = Charge::make(device_, bytes);
    spare_bytes_ = bytes;
}

// Queued work keeps the block's bytes, but they no longer count.
void Heap::make_spare(Block& block) {
    const Range range = block.range;
    if (!block.shared) block.charge = nullptr;
    drop(range);
    set_spare(spare_bytes_ + range.length());
}

void Heap::gather_spare(size_t bytes, const Pieces& freed) {
    std::map<const Block*, size_t> freed_in;
    for (const auto& piece : freed) ++freed_in[piece->block.get()];
    for (auto next = blocks_.begin(); next != blocks_.end() && spare_bytes_ < bytes;) {
        Block& block = *(next++)->second;
        if (block.pieces == freed_in[&block]) make_spare(block);
    }
}

void Heap::take_back(const Piece& piece) {
    Block& block = *piece.block;
    used_ -= piece.range.length();
    --block.pieces;
    if (!holds(block)) return;
    if (is_divided(block)) {
        free_.give({piece.range.begin, align_up(piece.range.end, shape_.spacing)}, block.range);
    }
    if (block.pieces != 0) return;
    if (!shape_.keeps_empty_blocks) {
        drop(block.range);
    } else if (!is_divided(block)) {
        make_spare(block);
    }
}

void Heap::trim_to(size_t bytes) {
    set_spare(
        std::min(spare_bytes_, align_down(bytes - std::min(bytes, reserved_), shape_.block_size)));
    for (auto next = blocks_.begin(); next != blocks_.end() && reserved_ > bytes;) {
        const Block& block = *(next++)->second;
        if (block.pieces == 0) drop(block.range);
    }
}

void Heap::drop(Range block) {
    free_.remove(block);
    reserved_ -= block.length();
    blocks_.erase(block.begin);
}

}  // namespace mlc::sim
