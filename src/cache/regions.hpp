// Registered regions. They nest, and the map leads from an address to the innermost.
#pragma once

#include <array>
#include <string_view>

#include "cache/address_map.hpp"
#include "memlocus.h"

namespace mlc::cache {

// It begins with as many Shared bytes as a Record: a stale entry may pass one off as the other.
class alignas(arena::kAlignment) Region : public Extent {
    Shared<std::uint64_t> handle_;
    Shared<arena::Offset> parent_;
    Shared<std::uint8_t> kind_;
    Shared<bool> vouches_;
    [[maybe_unused]] std::array<Shared<std::uint64_t>, 3> padding_;

  public:
    // For readers, within a Reading, and for the holder of the lock.
    mlc_region_t handle() const { return {handle_.load()}; }
    mlc_kind_t kind() const { return static_cast<mlc_kind_t>(kind_.load()); }
    // Whether lookups inside it may take its word for the kind.
    bool vouches() const { return vouches_.load(); }
    Region* parent() const {
        const arena::Offset offset = parent_.load();
        return offset != 0 ? arena::at<Region>(offset) : nullptr;
    }

    void describe_in(mlc_info_t& info) const {
        const Range where = range();
        info.region = handle();
        info.region_base = pointer_to(where.begin);
        info.region_length = where.length();
    }

    // The rest is for the layer above.
    void vouch() MLC_REQUIRES(state_lock) { vouches_.store(true); }
    Shared<std::uint64_t> newest_subscription;  // when it ended
    bool expired MLC_GUARDED_BY(state_lock);
    bool deregistered MLC_GUARDED_BY(state_lock);  // its owner has let go of the handle
    bool ending MLC_GUARDED_BY(state_lock);        // its end is yet to be announced in full
    bool wants_pin MLC_GUARDED_BY(state_lock);     // it has MLC_REGION_PIN
    Region* next_expired MLC_GUARDED_BY(state_lock);
    // The subscriptions that have been told of it; once it has ended, those that are to be.
    std::uint64_t told MLC_GUARDED_BY(state_lock);
    std::array<char, MLC_MAX_REGION_NAME + 1> name MLC_GUARDED_BY(state_lock);

  private:
    friend class Regions;

    void set_parent(const Region* parent) {
        parent_.store(parent != nullptr ? arena::offset_of(parent) : 0);
    }

    bool destroyed_ MLC_GUARDED_BY(state_lock);  // readers may still be looking at the handle
};

class Regions {
  public:
    // For readers, within a Reading, and for the holder of the lock.
    const AddressMap& map() const { return map_; }
    // False only if no region holds the address. Needs no Reading.
    bool may_be_near(Address address) const { return !map_.is_empty_around(address); }
    // The innermost one that holds all of a range, which is not empty.
    Region* around(Range range) const;

    // Whether a region could go there: not across the end of another, and not too deep.
    mlc_status_t check_fit(Range range) const MLC_REQUIRES(state_lock);

    // The range is mappable. Changes nothing on failure.
    mlc_status_t insert(Range range, mlc_kind_t kind, std::string_view name, Region*& made)
        MLC_REQUIRES(state_lock);

    // Takes it out of the map; those inside it pass to its parent. Its handle stays good.
    void unlink(Region& region) MLC_REQUIRES(state_lock);
    // Ends the handle of an unlinked region.
    static void destroy(Region& region) MLC_REQUIRES(state_lock);
    static Region* find(mlc_region_t handle) MLC_REQUIRES(state_lock);

    // The innermost region of the first stretch in `rest` that has one; `rest` moves past that
    // stretch. A region comes up once for each gap between its children, and otherwise as a parent.
    Region* next_innermost(Range& rest) const MLC_REQUIRES(state_lock);

  private:
    template <class Visitor>
    void for_each_child(const Region* parent, Range range, const Visitor& visit) const
        MLC_REQUIRES(state_lock);
    unsigned height_within(const Region* parent, Range range) const MLC_REQUIRES(state_lock);

    AddressMap map_;
};

MLC_HIDDEN extern constinit Regions regions;

}  // namespace mlc::cache
