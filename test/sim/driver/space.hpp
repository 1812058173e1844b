// Address space, reserved through the driver's own imports of mmap, mmap64 and munmap.
#pragma once

#include <map>
#include <set>

#include "core.hpp"

namespace mlc::sim {

constexpr size_t kBlockSize = 2 * kMiB;
constexpr size_t kArenaSize = 32 * kMiB;
#ifdef __aarch64__
constexpr size_t kPoolArenaSize = 512 * kMiB;  // an emulator keeps a record of every reserved page
#else
constexpr size_t kPoolArenaSize = 0x27'9800'0000;  // 158 GiB
#endif
constexpr size_t kLargestRequest = size_t{1} << 46;

// Free ranges, handed out by best fit.
class Extents {
  public:
    Address take(size_t size);  // 0 if none fits
    void give(Range range, Range merge_within = {0, ~Address{0}});
    void remove(Range range);  // the free ranges that start in it

  private:
    using Position = std::map<Address, size_t>::iterator;

    void insert(Position next, Range range);
    Position erase(Position position);

    std::map<Address, size_t> by_address_;
    std::set<std::pair<size_t, Address>> by_size_;
};

// Inaccessible addresses, carved from arenas that last as long as the space does. A request that is
// too large for an arena gets a mapping of its own, which ends when it is given back.
class Space {
  public:
    explicit Space(size_t arena_size = kArenaSize) : arena_size_(arena_size) {}
    ~Space();
    Space(const Space&) = delete;
    Space& operator=(const Space&) = delete;

    bool prime();                                              // reserves one more arena
    Address take(size_t size, size_t alignment = kBlockSize);  // 0 if there is no room
    void give(Range range);

  private:
    size_t arena_size_;
    std::vector<Range> arenas_;
    std::map<Address, Range> dedicated_;
    Extents free_;
};

// For what belongs to no context.
const std::shared_ptr<Space>& shared_space();

// Makes reserved addresses accessible to the CPU: shared zero pages, or the start of the file `fd`.
bool open_to_cpu(Range range, int fd = -1);
void close_to_cpu(Range range);

void hide_reservations(unsigned count);

}  // namespace mlc::sim
