#pragma once

#include "allocation.hpp"

namespace mlc::sim {

// What cuMemCreate makes. Its file holds the bytes, and then a description for an importer.
struct Physical : Object {
    bool on_device() const { return properties.location.type == Location::kDevice; }

    PhysicalProperties properties{};
    size_t size = 0;
    std::shared_ptr<File> file;
    std::shared_ptr<Charge> charge;  // null on the host
    uint64_t id = next_id();
    unsigned references = 1;  // by handle; mappings keep it alive as well
    bool imported = false;
};

Range reservation_around(Address address);  // empty if there is none

// Whether it is in one reservation, and all mapped to physical memory with the same properties.
bool is_mapped_uniformly(Range range);

}  // namespace mlc::sim
