// Each committed or predefined type has a record in a table that is read without a lock. An
// attribute of the type ends the record, before the MPI can use the handle again. No lock of ours
// is held during a call of the MPI, which may hold its own while it deletes an attribute.
#include "mpi/datatype.hpp"

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <new>
#include <utility>

#include "base/malloc_ptr.hpp"
#include "base/mutex.hpp"
#include "mpi/flatten.hpp"
#include "mpi/pmpi.hpp"
#include "mpi/type_contents.hpp"

namespace mlc::mpi {

constinit std::array<std::atomic<unsigned>, 1U << kTypeBucketBits> displaced_types{};

namespace {

using Flattened = std::optional<Datatype>;

// A record never leaves its bucket, and is never freed: the bucket's next type takes it over.
struct Record {
    enum class State : std::uint8_t {
        kFree,
        kNamed,
        kUnnamed,  // predefined, but made when it is asked for
        kCommitted,
        kCommittedEarlier,  // before a finalization, which may have ended the type without a word
    };

    std::atomic<Handle> type{};  // or 0, where no lookup may find it
    std::atomic<Flattened*> flattened{};
    Record* next = nullptr;
    std::atomic<Handle> dense_twin{};
    std::atomic<Handle> rebased_twin{};  // keeps the type alive, so it must go first
    std::atomic<State> state{};
    std::atomic<unsigned>* displaced = nullptr;  // the count that it is in
};

constinit std::array<std::atomic<Record*>, 1U << kTypeBucketBits> buckets{};
constinit Mutex adding;

constexpr int kNoKey = INT_MIN;
constinit std::atomic<int> attribute_key{kNoKey};

Record* find(Handle type) {
    if (type == 0) return nullptr;
    Record* record = buckets[bucket_of_type(type)].load(std::memory_order_acquire);
    while (record != nullptr && record->type.load(std::memory_order_acquire) != type) {
        record = record->next;
    }
    return record;
}

// Null if the type has a record that still holds, or memory runs out.
Record* add(Handle type, Record::State state, bool is_displaced) {
    const std::size_t bucket = bucket_of_type(type);
    const Lock lock(adding);
    Record* const earlier = find(type);
    if (earlier != nullptr && earlier->state != Record::State::kCommittedEarlier) return nullptr;

    Record* record = buckets[bucket].load();
    while (record != nullptr && record->state != Record::State::kFree) record = record->next;
    if (record == nullptr) {
        record = malloc_object<Record>();
        if (record == nullptr) return nullptr;
        record->next = buckets[bucket].load();
        buckets[bucket].store(record, std::memory_order_release);
    }
    record->state.store(state, std::memory_order_relaxed);
    record->displaced = is_displaced ? &displaced_types[bucket] : nullptr;
    if (is_displaced) ++*record->displaced;
    record->type.store(type, std::memory_order_release);
    if (earlier != nullptr) earlier->type = 0;
    return record;
}

void free_twin(std::atomic<Handle>& kept) {
    if (kept.load(std::memory_order_relaxed) == 0) return;
    Handle twin = kept.exchange(0);
    int finalized = 0;
    if (twin != 0 && pmpi.Finalized(&finalized) == kSuccess && finalized == 0)
        pmpi.Type_free(&twin);
}

void discard(Flattened* flattened) {
    if (flattened != nullptr) flattened->~Flattened();
    std::free(flattened);
}

void end(Record& record) {
    record.type.store(0, std::memory_order_release);
    free_twin(record.dense_twin);
    discard(record.flattened.exchange(nullptr));
    if (record.displaced != nullptr) --*record.displaced;
    record.state.store(Record::State::kFree, std::memory_order_release);
}

int delete_attribute(Word /*type*/, int /*key*/, void* record, void* /*state*/) {
    end(*static_cast<Record*>(record));
    return kSuccess;
}

// Threads that race here may each make a key, and all of those work.
bool attach(Record& record, Handle type) {
    int key = attribute_key.load(std::memory_order_acquire);
    if (key == kNoKey) {
        if (pmpi.Type_create_keyval(never_copy, delete_attribute, &key, nullptr) != kSuccess) {
            return false;
        }
        attribute_key = key;
    }
    return pmpi.Type_set_attr(type, key, &record) == kSuccess;
}

[[gnu::noinline]] Record* add_if_predefined(Handle type) {
    if (!abi.may_be_type(type)) return nullptr;
    const TypeEnvelope envelope = envelope_of(type);
    if (!envelope.is_predefined()) return nullptr;
    const bool is_named = envelope.combiner == Combiner::kNamed;
    add(type, is_named ? Record::State::kNamed : Record::State::kUnnamed, false);
    return find(type);
}

Record* record_of(Handle type) {
    Record* const record = find(type);
    return record != nullptr ? record : add_if_predefined(type);
}

// A failure is remembered too, unless it was for want of memory.
[[gnu::noinline]] const Flattened* flatten_into(Record& record, Handle type) {
    void* const room = std::malloc(sizeof(Flattened));
    if (room == nullptr) return nullptr;
    const int callers_errno = std::exchange(errno, 0);
    auto* const made = new (room) Flattened(flatten(type));
    const bool may_succeed_later = std::exchange(errno, callers_errno) == ENOMEM && !*made;

    Flattened* other = nullptr;
    if (!may_succeed_later && record.flattened.compare_exchange_strong(other, made)) return made;
    discard(made);
    return other;
}

// Null without a record, and for a type that cannot be flattened.
const Datatype* datatype_in(Record* record, Handle type) {
    if (record == nullptr) return nullptr;
    const Flattened* flattened = record->flattened.load(std::memory_order_acquire);
    if (flattened == nullptr) flattened = flatten_into(*record, type);
    return flattened != nullptr && *flattened ? &**flattened : nullptr;
}

// A new type, or 0.
Handle make_bytes(Count size) {
    Handle bytes = 0;
    if (size <= INT_MAX) {
        if (pmpi.Type_contiguous(static_cast<int>(size), abi.byte, &bytes) != kSuccess) return 0;
    } else {
        constexpr int kChunk = 1 << 30;
        Handle chunk = 0;
        if (size / kChunk > INT_MAX || pmpi.Type_contiguous(kChunk, abi.byte, &chunk) != kSuccess) {
            return 0;
        }
        const std::array lengths{static_cast<int>(size / kChunk), static_cast<int>(size % kChunk)};
        const std::array<Count, 2> offsets{0, size - lengths[1]};
        std::array<Handle, 2> types{};
        abi.set_handle_at(types.data(), 0, chunk);
        abi.set_handle_at(types.data(), 1, abi.byte);
        const int result =
            pmpi.Type_create_struct(2, lengths.data(), offsets.data(), types.data(), &bytes);
        pmpi.Type_free(&chunk);
        if (result != kSuccess) return 0;
    }
    return bytes;
}

// Commits and keeps what `make` returns, the first time.
Handle twin_in(std::atomic<Handle>& kept, FunctionRef<Handle()> make) {
    Handle twin = kept.load(std::memory_order_acquire);
    if (twin != 0) return twin;
    Handle made = make();
    if (made == 0) return abi.null_type;
    if (pmpi.Type_commit(&made) == kSuccess && kept.compare_exchange_strong(twin, made))
        return made;
    pmpi.Type_free(&made);
    return twin != 0 ? twin : abi.null_type;
}

}  // namespace

void note_commit(Handle type) {
    if (!abi.may_be_type(type)) return;
    const TypeEnvelope envelope = envelope_of(type);
    const std::optional<Measures> measures =
        envelope.is_predefined() ? std::nullopt : measures_of(type);
    if (!measures) return;
    constexpr Count kWideGaps = 4096;
    const bool is_in_one_array = measures->true_extent - measures->size < kWideGaps ||
                                 envelope.combiner == Combiner::kVector ||
                                 envelope.combiner == Combiner::kSubarray;
    Record* const record =
        add(type, Record::State::kCommitted, measures->true_low != 0 || !is_in_one_array);
    if (record != nullptr && !attach(*record, type)) end(*record);
}

void note_duplicate(Handle old_type, Handle new_type) {
    if (record_of(old_type) != nullptr) note_commit(new_type);
}

void note_free(Handle type) {
    if (Record* const record = find(type)) free_twin(record->rebased_twin);
}

void note_finalize() {
    attribute_key = kNoKey;
    for (const std::atomic<Record*>& bucket : buckets) {
        for (Record* record = bucket.load(); record != nullptr; record = record->next) {
            free_twin(record->rebased_twin);
            Record::State state = Record::State::kCommitted;
            record->state.compare_exchange_strong(state, Record::State::kCommittedEarlier);
            // Its handle may come to mean another type. Another session may be reading the record.
            if (state == Record::State::kUnnamed) record->type = 0;
            if (state == Record::State::kUnnamed || state == Record::State::kNamed) {
                free_twin(record->dense_twin);
            }
        }
    }
}

std::optional<Datatype> datatype_of(Handle type) {
    const Datatype* const datatype = datatype_in(record_of(type), type);
    return datatype != nullptr ? std::optional(*datatype) : std::nullopt;
}

std::uint64_t plain_size_of(Handle type) {
    Record* const record = record_of(type);
    const bool is_predefined = record != nullptr && (record->state == Record::State::kNamed ||
                                                     record->state == Record::State::kUnnamed);
    const Datatype* const datatype = is_predefined ? datatype_in(record, type) : nullptr;
    return datatype != nullptr && datatype->is_dense() ? datatype->layout.size() : 0;
}

Handle dense_twin_of(Handle type) {
    Record* const record = record_of(type);
    const Datatype* const datatype = datatype_in(record, type);
    if (datatype == nullptr) return abi.null_type;
    if (datatype->is_dense()) return type;
    return twin_in(record->dense_twin,
                   [&] { return make_bytes(static_cast<Count>(datatype->layout.size())); });
}

std::optional<Rebased> rebased_twin_of(Handle type) {
    Record* const record = find(type);
    const std::optional<Measures> measures = record != nullptr ? measures_of(type) : std::nullopt;
    if (!measures || measures->true_low == 0) return std::nullopt;
    const Handle twin = twin_in(record->rebased_twin, [&] {
        const int one = 1;
        const Count back = -measures->true_low;
        Handle made = 0;
        return pmpi.Type_create_hindexed(1, &one, &back, type, &made) == kSuccess ? made : 0;
    });
    if (twin == abi.null_type) return std::nullopt;
    return Rebased{twin, measures->true_low};
}

}  // namespace mlc::mpi
