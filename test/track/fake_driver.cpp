#include "track/fake_driver.hpp"

#include <utility>

#include "track/territory.hpp"

namespace mlc::track::test {

FakeDriver driver;

void run_once(Action& action) {
    if (const Action taken = std::exchange(action, nullptr)) taken();
}

Allocation FakeDriver::create(const Spec& spec) {
    const std::lock_guard lock(mutex_);
    Address base = spec.base;
    for (unsigned index = 0; base == 0; ++index) {
        if (!allocations_.contains(slot(index))) base = slot(index);
    }
    const bool of_pool = spec.origin == MLC_ORIGIN_POOL || spec.origin == MLC_ORIGIN_POOL_IMPORT;
    const bool of_graph = spec.origin == MLC_ORIGIN_GRAPH;
    const bool has_context = !of_pool && !of_graph && spec.origin != MLC_ORIGIN_VMM;
    return allocations_[base] = {
               .range = Range::at(base, spec.length),
               .id = ++last_id_,
               .context = has_context ? spec.context : nullptr,
               .kind = spec.origin == MLC_ORIGIN_REGISTERED ? MLC_KIND_PINNED : MLC_KIND_DEVICE,
               .origin = spec.origin,
               .device = 0,
               .capabilities = spec.cacheable && !of_graph ? unsigned{MLC_CAP_CACHEABLE} : 0,
               .pool = of_pool ? spec.owner : nullptr};
}

bool FakeDriver::destroy(Address base) {
    const std::lock_guard lock(mutex_);
    return allocations_.erase(base) != 0;
}

void FakeDriver::destroy_context(const void* context) {
    const std::lock_guard lock(mutex_);
    std::erase_if(allocations_, [&](const auto& each) { return each.second.context == context; });
}

void FakeDriver::destroy_and_unmap(Range range) {
    const std::lock_guard lock(mutex_);
    allocations_.erase(allocations_.lower_bound(range.begin), allocations_.lower_bound(range.end));
    remove_territory(range);
    add_territory(range);
}

void FakeDriver::reset() {
    const std::lock_guard lock(mutex_);
    allocations_.clear();
    last_id_ = 0;
    descriptions = id_checks = 0;
    is_failing = false;
    after_describe = after_id_check = nullptr;
}

Allocation FakeDriver::at(Address address) const {
    const std::lock_guard lock(mutex_);
    auto found = allocations_.upper_bound(address);
    if (found == allocations_.begin()) return {};
    return (--found)->second.range.contains(address) ? found->second : Allocation();
}

std::map<Address, Allocation> FakeDriver::all() const {
    const std::lock_guard lock(mutex_);
    return allocations_;
}

}  // namespace mlc::track::test

namespace mlc::track::backend {

using test::driver;
using test::FakeDriver;

bool is_present() { return true; }

cache::Allocation describe(Address address, Hint /*hint*/) {
    ++driver.descriptions;
    if (driver.is_failing) return {.kind = MLC_KIND_UNKNOWN};
    const cache::Allocation found = driver.at(address);
    test::run_once(FakeDriver::after_describe);
    return found;
}

std::uint64_t id_at(Address address) {
    ++driver.id_checks;
    const std::uint64_t id = driver.is_failing ? 0 : driver.at(address).id;
    test::run_once(FakeDriver::after_id_check);
    return id;
}

mlc_status_t pin(Range range) {
    if (driver.at(range.begin).exists()) return MLC_ERR_DRIVER;
    driver.create({.origin = MLC_ORIGIN_REGISTERED, .base = range.begin, .length = range.length()});
    return MLC_OK;
}

bool unpin(Address base) { return driver.destroy(base); }

}  // namespace mlc::track::backend
