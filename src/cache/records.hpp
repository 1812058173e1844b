// One record per allocation. Records never overlap.
#pragma once

#include <type_traits>

#include "cache/address_map.hpp"
#include "cache/allocation.hpp"

namespace mlc::cache {

// What readers load comes first, as in a Region: a stale entry may pass one off as the other.
class alignas(kCacheLine) Record : public Extent {
    struct alignas(8) Traits {
        std::uint8_t kind : 7;
        bool visible : 1;
        std::uint8_t origin;
        std::int16_t device;
        std::uint32_t capabilities;
    };

    Shared<std::uint64_t> id_;
    Shared<void*> context_;
    Shared<Traits> traits_;

  public:
    // For readers, within a Reading, and for the holder of the lock.
    std::uint64_t id() const { return id_.load(); }
    Allocation allocation() const {
        const Traits traits = traits_.load();
        return {range(),
                id(),
                context_.load(),
                static_cast<mlc_kind_t>(traits.kind),
                static_cast<mlc_origin_t>(traits.origin),
                traits.device,
                traits.capabilities};
    }

    // Whether lookups may answer from it. For readers too, within a Reading.
    bool is_visible() const { return traits_.load().visible; }

    // Room for the layer above, zeroed by insert. It lies in the record's shadow, so writing it
    // disturbs no reader.
    static constexpr std::size_t kAttachmentBytes = 32;
    template <class T>
    T& attachment() MLC_REQUIRES(state_lock) {
        static_assert(sizeof(T) <= kAttachmentBytes && alignof(T) <= 8);
        static_assert(std::is_trivially_copyable_v<T>);
        return *reinterpret_cast<T*>(arena::start.load() - arena::offset_of(this) / 2 -
                                     kAttachmentBytes);
    }
    template <class T>
    const T& attachment() const MLC_REQUIRES(state_lock) {
        return const_cast<Record*>(this)->attachment<T>();
    }

    mlc_origin_t origin() const { return static_cast<mlc_origin_t>(traits_.load().origin); }
    void set_origin(mlc_origin_t origin) MLC_REQUIRES(state_lock) {
        Traits traits = traits_.load();
        traits.origin = origin;
        traits_.store(traits);
    }

  private:
    friend class Records;

    void set_visible(bool visible) MLC_REQUIRES(state_lock) {
        Traits traits = traits_.load();
        traits.visible = visible;
        traits_.store(traits);
    }
};
static_assert(sizeof(Record) == kCacheLine);

class Records {
  public:
    // For readers, within a Reading, and for the holder of the lock.
    const AddressMap& map() const { return map_; }
    Record* at(Address address) const {
        const Entry entry = kMappable.contains(address) ? map_.at(address) : Entry();
        return entry.empty() ? nullptr : &entry.object<Record>();
    }
    Record* first_within(Range range) const {
        const auto found = map_.first_value(range);
        return found ? &found->entry.object<Record>() : nullptr;
    }

    // A visible record. The range must be mappable and free of records. Null when memory runs out.
    Record* insert(const Allocation& allocation) MLC_REQUIRES(state_lock);

    // None of these needs memory. A hidden record stays in the map, but answers no lookup.
    void hide(Record& record) MLC_REQUIRES(state_lock);
    void show(Record& record) MLC_REQUIRES(state_lock);
    // Takes it out of the map. It is hidden from then on, and stays valid until it is destroyed.
    void unlink(Record& record) MLC_REQUIRES(state_lock);
    static void destroy(Record& record) MLC_REQUIRES(state_lock);

    // Visits the records that overlap `range`, in order. The visitor may erase the one it is given.
    template <class Visitor>
    void for_each(Range range, const Visitor& visit) MLC_REQUIRES(state_lock) {
        while (Record* record = first_within(range)) {
            range.begin = record->range().end;
            visit(*record);
        }
    }

  private:
    AddressMap map_;
};

extern constinit Records records;

}  // namespace mlc::cache
