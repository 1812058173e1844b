#include "share/board.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

namespace mlc::share {
namespace {

// A stamp is in one of kProbes slots from its home. With half of the slots live, a post finds all
// of those taken about once in 100,000 times. Only the pages that are written take memory.
constexpr std::size_t kProbes = 64;
constexpr std::size_t kFewestBytes = kProbes * sizeof(Stamp);
constexpr std::size_t kMostBytes = (std::size_t{1} << 18) * sizeof(Stamp);

// A slot holds zero until its first use, then a stamp, and this once that has ended.
constexpr std::uint64_t kEnded = 1;

}  // namespace

Board Board::create(Descriptor& file) {
    const std::size_t bytes =
        align_down(std::clamp(os::largest_file(), kFewestBytes, kMostBytes), sizeof(Slot));
    file = Descriptor(os::memory_file("memlocus-board", bytes));
    return file ? map(file.get(), bytes, PROT_READ | PROT_WRITE) : Board{};
}

// Reading past the end of a file that has shrunk would raise SIGBUS.
Board Board::map(int file) {
    struct stat status {};
    const int seals = fcntl(file, F_GET_SEALS);
    const bool is_sealed = seals >= 0 && (seals & F_SEAL_SHRINK) != 0;
    const std::size_t bytes = is_sealed && fstat(file, &status) == 0 ? status.st_size : 0;
    if (bytes < kFewestBytes || bytes > kMostBytes || bytes % sizeof(Slot) != 0) {
        errno = EPROTO;
        return {};
    }
    return map(file, bytes, PROT_READ);
}

Board Board::map(int file, std::size_t bytes, int protection) {
    Board board;
    board.slots_ = static_cast<Slot*>(os::map_shared(file, bytes, protection));
    board.count_ = bytes / sizeof(Slot);
    return board;
}

void Board::unmap() {
    if (slots_ != nullptr) os::unmap(Range::at(address_of(slots_), count_ * sizeof(Slot)));
    slots_ = nullptr;
}

Board::Slot& Board::slot(Stamp stamp, std::size_t probe) const {
    return slots_[(stamp / 2 + probe) % count_];
}

Board::Slot* Board::find(Stamp stamp) const {
    for (std::size_t probe = 0; slots_ != nullptr && probe < kProbes; ++probe) {
        const std::uint64_t value = slot(stamp, probe).load();
        if (value == 0) break;
        if (value == stamp) return &slot(stamp, probe);
    }
    return nullptr;
}

bool Board::post(Stamp stamp) {
    for (std::size_t probe = 0; slots_ != nullptr && probe < kProbes; ++probe) {
        if (is_stamp(slot(stamp, probe).load())) continue;
        slot(stamp, probe).store(stamp);
        return true;
    }
    return false;
}

void Board::withdraw(Stamp stamp) {
    if (Slot* const found = find(stamp)) found->store(kEnded);
}

}  // namespace mlc::share
