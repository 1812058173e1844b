#include "charge.hpp"

#include <unistd.h>

#include <cstdlib>

#include "space.hpp"

namespace mlc::sim {
namespace {

// A number is a device, a process id and a count, in that order.
constexpr int kCountBits = 36;
constexpr int kDeviceShift = 60;
constexpr Address kCountMask = (Address{1} << kCountBits) - 1;

struct Accounts {
    size_t capacity[kDeviceCount] = {};
    size_t held[kDeviceCount] = {};  // by this process
    Address count = 0;
    std::map<Address, std::weak_ptr<Charge>> charges;

    // The job's directory, opened twice, since a descriptor does not see its own locks.
    std::shared_ptr<File> holder, observer;

    Accounts() { std::ranges::fill(capacity, 80 * kGiB); }
};
Accounts& accounts() { return immortal<Accounts>(); }

Range numbers_on(Device device) {
    return Range::at(static_cast<Address>(device) << kDeviceShift, Address{1} << kDeviceShift);
}

size_t& held_beside(Range numbers) { return accounts().held[numbers.begin >> kDeviceShift]; }

size_t used_on(Device device) {
    if (!accounts().observer) return accounts().held[device];
    size_t count = 0;
    for (std::vector unseen{numbers_on(device)}; !unseen.empty();) {
        const Range range = unseen.back();
        unseen.pop_back();
        const Range held = accounts().observer->held_by_another(range);
        if (held.empty()) continue;
        count += held.length();
        unseen.push_back({range.begin, held.begin});
        unseen.push_back({held.end, range.end});
    }
    return count * kBlockSize;
}

}  // namespace

void set_up_accounting() {
    if (const char* text = std::getenv("MLC_SIM_CAPACITY_MIB"); text && *text) {
        char* end = nullptr;
        const size_t mebibytes = std::strtoul(text, &end, 10);
        if (*end || mebibytes > kLargestRequest / kMiB) die("bad MLC_SIM_CAPACITY_MIB: ", text);
        std::ranges::fill(accounts().capacity, mebibytes * kMiB);
    }
    if (const char* path = std::getenv("MLC_SIM_JOB"); path && *path) {
        accounts().holder = File::directory(path);
        if (accounts().holder) accounts().observer = accounts().holder->directory_again();
        if (!accounts().observer) die("MLC_SIM_JOB names no directory that can be read: ", path);
    }
}

size_t& capacity_of(Device device) { return accounts().capacity[device]; }

size_t available_on(Device device) {
    return capacity_of(device) - std::min(used_on(device), capacity_of(device));
}

std::shared_ptr<Charge> Charge::make(Device device, size_t size) {
    if (size > available_on(device)) return nullptr;
    const Address process = static_cast<Address>(getpid()) << kCountBits;
    const Address first = numbers_on(device).begin + process + accounts().count;
    accounts().count += size / kBlockSize;
    if (accounts().count > kCountMask) die("this process has allocated more than can be counted");
    // Another process may have taken the same room meanwhile.
    const auto charge = join(Range::at(first, size / kBlockSize));
    return used_on(device) <= capacity_of(device) ? charge : nullptr;
}

std::shared_ptr<Charge> Charge::join(Range numbers) {
    std::weak_ptr<Charge>& known = accounts().charges[numbers.begin];
    auto charge = known.lock();
    if (!charge) known = charge = std::make_shared<Charge>(numbers);
    return charge;
}

Charge::Charge(Range numbers) : numbers_(numbers) {
    held_beside(numbers) += numbers.length() * kBlockSize;
    if (accounts().holder) accounts().holder->hold(numbers);
}

Charge::~Charge() {
    held_beside(numbers_) -= numbers_.length() * kBlockSize;
    if (accounts().holder) accounts().holder->let_go(numbers_);
    accounts().charges.erase(numbers_.begin);
}

Result Charge::share(const File& bytes, int& fd) const {
    if (!accounts().holder) return bytes.share(fd);
    const auto holder = accounts().holder->directory_again();
    if (!holder) return kOperatingSystem;
    holder->hold(numbers_);
    return bytes.share_with(*holder, fd);
}

bool is_charge(Range numbers) {
    return !numbers.empty() && numbers.end <= numbers_on(kDeviceCount - 1).end &&
           numbers.length() <= kLargestRequest / kBlockSize;
}

Range bytes_of(Range numbers) {
    return Range::at((numbers.begin & kCountMask) * kBlockSize, numbers.length() * kBlockSize);
}

}  // namespace mlc::sim
