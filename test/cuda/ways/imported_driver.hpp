#pragma once

#include "tools/check/driver.hpp"

namespace mlc::test {

// The driver as a program linked with -lcuda calls it: through import slots.
tools::Driver imported_driver();

}  // namespace mlc::test
