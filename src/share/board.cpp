#include "share/board.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace mlc::share {
namespace {

// A stamp is in one of kProbes slots from its home. With half of the slots live, a post finds all
// of those taken about once in 100,000 times. Only the pages that are written take memory.
constexpr std::size_t kSlots = std::size_t{1} << 18;
constexpr std::size_t kProbes = 64;
constexpr std::size_t kBytes = kSlots * sizeof(std::uint64_t);

// A slot holds zero until its first use, then a stamp, to which this is added when it ends.
constexpr std::uint64_t kEnded = 1;

}  // namespace

Board Board::create(Descriptor& file) {
    file = Descriptor(syscall(SYS_memfd_create, "memlocus-board", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || ftruncate(file.get(), kBytes) != 0 ||
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        return {};
    }
    return map(file.get(), PROT_READ | PROT_WRITE);
}

// Reading past the end of a file that has shrunk would raise SIGBUS.
Board Board::map(int file) {
    struct stat status {};
    const int seals = fcntl(file, F_GET_SEALS);
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file, &status) != 0 ||
        status.st_size != kBytes) {
        errno = EPROTO;
        return {};
    }
    return map(file, PROT_READ);
}

Board Board::map(int file, int protection) {
    Board board;
    board.slots_ = static_cast<Slot*>(os::map_shared(file, kBytes, protection));
    return board;
}

void Board::unmap() {
    if (slots_ != nullptr) os::unmap(Range::at(address_of(slots_), kBytes));
    slots_ = nullptr;
}

Board::Slot& Board::slot(Stamp stamp, std::size_t probe) const {
    return slots_[(stamp / 2 + probe) % kSlots];
}

Board::Slot* Board::find(Stamp stamp) const {
    for (std::size_t probe = 0; slots_ != nullptr && probe < kProbes; ++probe) {
        const std::uint64_t value = slot(stamp, probe).load();
        if (value == 0) break;
        if ((value & ~kEnded) == stamp) return &slot(stamp, probe);
    }
    return nullptr;
}

Board::State Board::state_of(Stamp stamp) const {
    const Slot* const found = find(stamp);
    if (found == nullptr) return State::kAbsent;
    return found->load() == stamp ? State::kLive : State::kEnded;
}

// An unused slot comes before an ended one, so that an importer that is late can still see an end.
bool Board::post(Stamp stamp) {
    Slot* place = find(stamp);
    Slot* ended = nullptr;
    for (std::size_t probe = 0; place == nullptr && probe < kProbes; ++probe) {
        const std::uint64_t value = slot(stamp, probe).load();
        if (value == 0) place = &slot(stamp, probe);
        if (ended == nullptr && (value & kEnded) != 0) ended = &slot(stamp, probe);
    }
    if (place == nullptr) place = ended;
    if (place != nullptr) place->store(stamp);
    return place != nullptr;
}

void Board::withdraw(Stamp stamp) {
    if (Slot* const found = find(stamp)) found->store(stamp | kEnded);
}

}  // namespace mlc::share
