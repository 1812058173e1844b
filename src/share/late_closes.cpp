#include "share/late_closes.hpp"

#include "base/sorted_table.hpp"

namespace mlc::share {
namespace {

struct Expected {
    Address key;
    std::uint64_t count;
};

constinit SortedTable<Expected> expected MLC_GUARDED_BY(lock);

}  // namespace

bool expect_late_closes(Address address, unsigned count) {
    if (Expected* const row = expected.find(address)) {
        row->count += count;
        return true;
    }
    return count == 0 || expected.insert({address, count}) != nullptr;
}

bool swallow_late_close(Address address) {
    Expected* const row = expected.find(address);
    if (row == nullptr) return false;
    if (--row->count == 0) expected.erase(row);
    return true;
}

}  // namespace mlc::share
