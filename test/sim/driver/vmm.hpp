#pragma once

#include "allocation.hpp"

namespace mlc::sim {

// What cuMemCreate makes. Its file holds the bytes and then the properties, for an importer.
struct Physical : Object {
    Physical() = default;
    ~Physical();
    Physical(const Physical&) = delete;
    Physical& operator=(const Physical&) = delete;

    bool on_device() const { return properties.location.type == Location::kDevice; }

    PhysicalProperties properties{};
    size_t size = 0;
    std::shared_ptr<File> file;
    uint64_t id = next_id();
    unsigned references = 1;  // by handle; mappings keep it alive as well
    bool charged = false;     // to its device's capacity
};

Range reservation_around(Address address);  // empty if there is none

// Whether it is in one reservation, and all mapped to physical memory with the same properties.
bool is_mapped_uniformly(Range range);

}  // namespace mlc::sim
