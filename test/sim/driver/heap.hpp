// Blocks of memory and the pieces cut from them. A piece keeps its block alive and a block its
// space, so work that is still queued can use memory that has been freed since.
#pragma once

#include "charge.hpp"
#include "space.hpp"

namespace mlc::sim {

enum class Memory : unsigned char { kDevice, kPinned, kManaged };

// What the MAPPING attributes describe.
struct Block {
    Block(Range addresses, Memory kind, Device owner, std::shared_ptr<Space> source = nullptr)
        : range(addresses), memory(kind), device(owner), space(std::move(source)) {}
    ~Block();
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;

    size_t offset_of(Address address) const { return file_offset + (address - range.begin); }
    Range file_range() const { return Range::at(file_offset, range.length()); }

    // Keeps the bytes until the last process that has done this ends its block.
    void share();

    Range range;
    Memory memory;
    Device device;
    std::shared_ptr<Space> space;  // takes the addresses back; null if they are only borrowed
    uint64_t id = next_id();
    std::shared_ptr<File> file;  // null where the bytes lie at their addresses
    size_t file_offset = 0;
    std::shared_ptr<Charge> charge;  // where the file is a process's device_file
    bool owns_bytes = false;         // in a device_file, even once it has lost its charge
    bool shared = false;
    bool imported = false;
    bool cpu_mapped = false;  // by the driver
    bool written = false;     // by anyone, possibly
    size_t pieces = 0;
};

// A block for part of somebody else's file, or null.
std::shared_ptr<Block> mirror(const std::shared_ptr<Space>& space, Device device,
                              std::shared_ptr<File> file, Range part);

class Heap;

struct Piece {
    Piece(Range addresses, std::shared_ptr<Block> parent, std::shared_ptr<Heap> source = nullptr)
        : range(addresses), block(std::move(parent)), heap(std::move(source)) {}
    ~Piece();
    Piece(const Piece&) = delete;
    Piece& operator=(const Piece&) = delete;

    Range range;
    std::shared_ptr<Block> block;
    std::shared_ptr<Heap> heap;
};

using Pieces = std::vector<std::shared_ptr<Piece>>;

// A real pool maps its unused memory anew where it needs it. So a heap that keeps empty blocks ends
// them to make a block of another length, and keeps what is left over as spare memory.
class Heap : public std::enable_shared_from_this<Heap> {
  public:
    struct Shape {
        size_t spacing;
        size_t block_size;
        bool keeps_empty_blocks;
    };
    static constexpr Shape kPlain{512, kBlockSize, false};
    static constexpr Shape kVariables{256, kBlockSize, false};
    static constexpr Shape kPooled{512, 32 * kMiB, true};

    Heap(std::shared_ptr<Space> space, Memory memory, Device device, Shape shape = kPlain)
        : space_(std::move(space)), memory_(memory), device_(device), shape_(shape) {}

    // Null when out of memory. A block that has only `freed` pieces counts as empty.
    std::shared_ptr<Piece> cut(size_t size, const Pieces& freed = {});
    bool holds(const Block& block) const { return blocks_.contains(block.range.begin); }
    void trim_to(size_t bytes);

    size_t reserved() const { return reserved_ + spare_bytes_; }
    size_t used() const { return used_; }

  private:
    friend Piece;

    Address grow(size_t size);
    bool is_divided(const Block& block) const;
    void make_spare(Block& block);
    void gather_spare(size_t bytes, const Pieces& freed);
    void set_spare(size_t bytes);
    void take_back(const Piece& piece);
    void drop(Range block);

    std::shared_ptr<Space> space_;
    Memory memory_;
    Device device_;
    Shape shape_;
    std::map<Address, std::shared_ptr<Block>> blocks_;
    Extents free_;
    size_t reserved_ = 0;  // in blocks
    size_t spare_bytes_ = 0;
    std::shared_ptr<Charge> spare_charge_;
    size_t used_ = 0;
};

}  // namespace mlc::sim
