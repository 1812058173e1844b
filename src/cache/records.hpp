// One record per allocation. Records never overlap.
#pragma once

#include <type_traits>

#include "cache/address_map.hpp"
#include "cache/allocation.hpp"

namespace mlc::cache {

// What readers load comes first, as in a Region: a stale entry may pass one off as the other.
class alignas(kCacheLine) Record : public Extent {
    // These pairs are laid out as in mlc_info_t, so that a query copies each as one word.
    struct alignas(8) Place {
        std::uint32_t kind;
        int device;
    };
    struct alignas(8) Traits {
        std::uint32_t origin;
        std::uint32_t capabilities;
    };

    Shared<std::uint64_t> id_;
    Shared<void*> context_;
    Shared<Place> place_;
    Shared<Traits> traits_;
    // Its beginning while it is hidden, so that one test of an address covers both questions.
    Shared<Address> visible_end_;

  public:
    // For readers, within a Reading, and for the holder of the lock.
    std::uint64_t id() const { return id_.load(); }
    mlc_origin_t origin() const { return static_cast<mlc_origin_t>(traits_.load().origin); }
    Allocation allocation() const { return allocation(range()); }
    // For a reader that has loaded the range already.
    Allocation allocation(Range loaded) const {
        const Place place = place_.load();
        const Traits traits = traits_.load();
        return {loaded,
                id(),
                context_.load(),
                static_cast<mlc_kind_t>(place.kind),
                static_cast<mlc_origin_t>(traits.origin),
                place.device,
                traits.capabilities};
    }

    // Whether lookups may answer from it. For readers too, within a Reading.
    bool is_visible() const { return visible_end_.load() != begin(); }
    // Its range if it is visible, and else empty.
    Range visible_range() const { return {begin(), visible_end_.load()}; }

    // Room for the layer above, zeroed by insert. It lies in the record's shadow, so writing it
    // disturbs no reader.
    static constexpr std::size_t kAttachmentBytes = 32;
    template <class T>
    T& attachment() MLC_REQUIRES(state_lock) {
        static_assert(sizeof(T) <= kAttachmentBytes);
        static_assert(alignof(T) <= 8 && std::is_trivially_copyable_v<T>);
        return *reinterpret_cast<T*>(arena::shadow_of(arena::offset_of(this), sizeof *this));
    }
    template <class T>
    const T& attachment() const MLC_REQUIRES(state_lock) {
        return const_cast<Record*>(this)->attachment<T>();
    }

    void set_origin(mlc_origin_t origin) MLC_REQUIRES(state_lock) {
        traits_.store({origin, traits_.load().capabilities});
    }

  private:
    friend class Records;
};
static_assert(sizeof(Record) == kCacheLine && Record::kAttachmentBytes <= sizeof(Record) / 2);

// There is one of these, `records`, because the host map and the kind table mirror it.
class Records {
  public:
    // For readers, within a Reading, and for the holder of the lock.
    const AddressMap& map() const { return map_; }
    Record* at(Address address) const {
        const Entry entry = kMappable.contains(address) ? map_.at(address) : Entry();
        return entry.empty() ? nullptr : &entry.object<Record>();
    }
    // Quicker: a record, which may or may not hold the address; or null, which says
    // nothing. The address is mappable, and the arena is open.
    [[gnu::always_inline]] const Record* near(Address address) const {
        const Entry entry = map_.near(address);
        return entry.label() != 0 ? &entry.object<Record>() : nullptr;
    }
    Record* first_within(Range range) const {
        const auto found = map_.first_value(range);
        return found ? &found->entry.object<Record>() : nullptr;
    }

    // A visible record. The range must be mappable and free of records. Null when memory runs out.
    Record* insert(const Allocation& allocation) MLC_REQUIRES(state_lock);

    // None of these can fail for lack of memory. A hidden record stays in the map, but answers no
    // lookup.
    void hide(Record& record) MLC_REQUIRES(state_lock);
    void show(Record& record) MLC_REQUIRES(state_lock);
    // Takes it out of the map. It is hidden from then on, and stays valid until it is destroyed.
    void unlink(Record& record) MLC_REQUIRES(state_lock);
    static void destroy(Record& record) MLC_REQUIRES(state_lock);

    // Visits the records that overlap `range`, in order. The visitor may unlink the one it is
    // given.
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

MLC_HIDDEN extern constinit Records records;

}  // namespace mlc::cache
