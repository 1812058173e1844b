#include "cuda/describe.hpp"

#include <array>

#include "base/os.hpp"
#include "base/shared.hpp"
#include "cuda/driver.hpp"

namespace mlc::cuda {
namespace {

using cache::Allocation;
using enum PointerAttribute;

// The driver writes one, four or eight bytes of each, so they start as zero. Little-endian only.
struct Attributes {
    std::uint64_t type, id, context, managed, device, base, size, host_pointer, legacy_ipc, rdma,
        handle_types, pool, mapping_size, mapping_base, decompress;
};

struct Question {
    PointerAttribute attribute;
    std::uint64_t Attributes::*answer;
};

// In the order in which drivers learned them. One that is too new fails the whole query.
constexpr std::array<Question, 15> kQuestions{{
    {kMemoryType, &Attributes::type},
    {kBufferId, &Attributes::id},
    {kContext, &Attributes::context},
    {kIsManaged, &Attributes::managed},
    {kDeviceOrdinal, &Attributes::device},
    {kRangeStart, &Attributes::base},
    {kRangeSize, &Attributes::size},
    {kHostPointer, &Attributes::host_pointer},
    {kIsLegacyIpcCapable, &Attributes::legacy_ipc},
    {kIsRdmaCapable, &Attributes::rdma},
    {kAllowedHandleTypes, &Attributes::handle_types},
    {kMemoryPool, &Attributes::pool},
    {kMappingSize, &Attributes::mapping_size},
    {kMappingBase, &Attributes::mapping_base},
    {kIsDecompressCapable, &Attributes::decompress},
}};
constexpr unsigned kIdentifyingQuestions = 2;
constexpr unsigned kEssentialQuestions = 9;

constinit Shared<unsigned> questions_understood{kQuestions.size()};
constinit Shared<bool> in_use;
constinit Shared<bool> forsworn;

Result ask(const Driver& cuda, Address address, unsigned count, Attributes& answers) {
    std::array<PointerAttribute, kQuestions.size()> attributes{};
    std::array<void*, kQuestions.size()> places{};
    answers = {};
    for (unsigned i = 0; i < kQuestions.size(); ++i) {
        attributes[i] = kQuestions[i].attribute;
        places[i] = &(answers.*kQuestions[i].answer);
    }
    return cuda.pointer_attributes(count, attributes.data(), places.data(), address);
}

// Drops the newest questions until the driver accepts them. It must refuse twice first: a passing
// failure is not to cost us attributes for ever.
Result ask_all(const Driver& cuda, Address address, Attributes& answers) {
    const unsigned most = questions_understood.load();
    unsigned count = most;
    Result result = ask(cuda, address, count, answers);
    if (result == kInvalidValue) result = ask(cuda, address, count, answers);
    while (result == kInvalidValue && count > kEssentialQuestions) {
        result = ask(cuda, address, --count, answers);
    }
    if (result == kSuccess && count < most) questions_understood.store(count);
    return result;
}

// A host pool that no device may access reports a size but no start. Bisect for where its id ends.
Address find_base(const Driver& cuda, Address address, const Attributes& known) {
    Address low = address - std::min<Address>(address, known.size - 1);
    Address high = address;
    while (low < high) {
        const Address middle = low + (high - low) / 2;
        Attributes there{};
        if (ask(cuda, middle, kIdentifyingQuestions, there) != kSuccess) return 0;
        if (there.id == known.id) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return high;
}

// Neither VMM nor graph memory has a context or a pool. A VMM mapping lies within the range that
// the driver reports, its reservation. Graph memory usually lies within its mapping instead, which
// spares us a call that would fail.
bool is_vmm(const Driver& cuda, Address address, const Attributes& answers) {
    if (answers.mapping_size != 0 &&
        !Range::at(answers.base, answers.size)
             .contains(Range::at(answers.mapping_base, answers.mapping_size))) {
        return false;
    }
    AllocationHandle handle = 0;
    const auto retain = [&] { return cuda.retain_handle(&handle, pointer_to(address)); };
    Result result = retain();
    // A passing failure must not make a mapping as long as its reservation.
    if (result != kSuccess && result != kInvalidValue) result = retain();
    if (result != kSuccess) return false;
    cuda.release_handle(handle);
    return true;
}

mlc_origin_t origin_of(const Driver& cuda, Address address, const Attributes& answers, Hint hint) {
    // A stream that is being captured hands out graph memory in place of pool memory.
    if (hint.origin != MLC_ORIGIN_UNKNOWN && hint.origin != MLC_ORIGIN_POOL) return hint.origin;
    if (answers.pool != 0) return MLC_ORIGIN_POOL;
    if (answers.context != 0) {
        return answers.legacy_ipc != 0 || answers.managed != 0 ? MLC_ORIGIN_PLAIN
                                                               : MLC_ORIGIN_UNKNOWN;
    }
    if (answers.managed != 0) return MLC_ORIGIN_VARIABLE;
    return is_vmm(cuda, address, answers) ? MLC_ORIGIN_VMM : MLC_ORIGIN_GRAPH;
}

mlc_kind_t kind_of(const Attributes& answers) {
    if (answers.managed != 0) return MLC_KIND_MANAGED;
    return answers.type == kMemoryTypeHost ? MLC_KIND_PINNED : MLC_KIND_DEVICE;
}

std::uint32_t capabilities_of(const Attributes& answers) {
    const auto bit_if = [](std::uint64_t set, mlc_capability_t bit) { return set != 0 ? bit : 0; };
    return bit_if(answers.legacy_ipc, MLC_CAP_LEGACY_IPC) | bit_if(answers.rdma, MLC_CAP_RDMA) |
           bit_if(answers.handle_types & kHandleTypeFd, MLC_CAP_HANDLE_FD) |
           bit_if(answers.handle_types & kHandleTypeFabric, MLC_CAP_HANDLE_FABRIC) |
           bit_if(answers.decompress, MLC_CAP_DECOMPRESS);
}

Allocation interpret(const Driver& cuda, Address address, const Attributes& answers, Hint hint) {
    Allocation found{.range = Range::at(answers.base, answers.size),
                     .id = answers.id,
                     .context = pointer_to(answers.context),
                     .kind = kind_of(answers),
                     .origin = origin_of(cuda, address, answers, hint),
                     .device = static_cast<int>(answers.device),
                     .capabilities = capabilities_of(answers)};
    // A graph's free node runs on the device, where no hook sees it.
    bool end_is_seen = found.origin != MLC_ORIGIN_GRAPH;

    if (found.origin == MLC_ORIGIN_VMM) {
        found.range = Range::at(answers.mapping_base, answers.mapping_size);
    } else if (!found.range.contains(address)) {
        const Address base = hint.at_base ? address : find_base(cuda, address, answers);
        found.range = Range::at(base, answers.size);
    }
    if (!found.range.contains(address)) {
        found.range = Range::at(address, 1);  // all that this driver lets us know
        end_is_seen = false;
    }
    // Where registered memory has a second address for the device, it ends under its first.
    if (found.kind == MLC_KIND_PINNED && answers.context != 0 && answers.host_pointer != address) {
        end_is_seen = false;
    }
    if (end_is_seen) found.capabilities |= MLC_CAP_CACHEABLE;
    return found;
}

}  // namespace

Allocation describe(Address address, Hint hint) {
    constexpr Allocation kHost;
    constexpr Allocation kUnknown{.kind = MLC_KIND_UNKNOWN};
    const Driver* cuda = driver();
    if (cuda == nullptr) return kHost;
    if (forsworn.load()) return kUnknown;

    const os::KeepErrno keep_errno;
    Attributes answers{};
    switch (ask_all(*cuda, address, answers)) {
        case kSuccess: break;
        case kNotInitialized:
        case kStubLibrary:
        case kNoDevice: return kHost;
        default: return kUnknown;
    }
    note_driver_in_use();
    return answers.type == 0 ? kHost : interpret(*cuda, address, answers, hint);
}

std::uint64_t id_at(Address address) {
    const Driver* cuda = driver();
    if (cuda == nullptr || forsworn.load()) return 0;
    const os::KeepErrno keep_errno;
    Attributes answers{};
    Result result = ask(*cuda, address, kIdentifyingQuestions, answers);
    // A passing failure must not end a live allocation's record.
    if (result != kSuccess) result = ask(*cuda, address, kIdentifyingQuestions, answers);
    return result == kSuccess && answers.type != 0 ? answers.id : 0;
}

void note_driver_in_use() {
    if (!in_use.load()) in_use.store(true);
    if (forsworn.load()) forsworn.store(false);
}

void forswear_driver_if_used() { forsworn.store(in_use.load()); }

}  // namespace mlc::cuda
