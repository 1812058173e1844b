// Finds things in Open MPI's component architecture. `opal` is its library libopen-pal.
#pragma once

#include "adapter/ompi/abi.hpp"

namespace mlc::adapter::ompi {

// Where Open MPI keeps a setting, or null.
void* storage_of(void* opal, const char* setting);

// Its version, for messages.
const char* version_of(void* opal);

// The transport `name` if it has started successfully, or null.
Transport* started_transport(void* opal, const char* name);

}  // namespace mlc::adapter::ompi
