// Finds the driver and chooses the mode. It happens once; until it has, the driver is asked.
#pragma once

#include "base/private.hpp"
#include "memlocus.h"

namespace mlc::cuda {

// For mlc_init. Later calls redirect the import slots of objects that have been loaded since.
void attach();

// For a lookup: notices each driver that has been loaded since the last look. If mlc_init found
// none, the hooks go in now. Takes no lock unless something has been loaded.
void attach_if_driver_arrived();

// The driver, the mode and the reason for it.
MLC_PRIVATE mlc_state_t state();

}  // namespace mlc::cuda
