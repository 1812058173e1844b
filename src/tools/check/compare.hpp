// Compares memlocus's answers with the driver's own.
#pragma once

#include <string>

#include "memlocus.h"
#include "tools/check/way.hpp"

namespace mlc::tools {

struct DriverAnswer {
    mlc_kind_t kind = MLC_KIND_HOST;
    int device = -1;
    unsigned long long buffer_id = 0;  // 0 for host memory
};

DriverAnswer ask_driver(const Driver& cuda, DevicePointer address);

// The only difference from the driver that is allowed.
enum class Tolerance { kNone, kUnseenRegistrationReadsAsHost };

// Each returns the first difference that it finds, in words, or "" if there is none.
std::string compare_byte(const Driver& cuda, DevicePointer address);
std::string compare_live(const Driver& cuda, const Buffer& buffer, Tolerance tolerance);
std::string compare_released(const Driver& cuda, const Buffer& buffer, Tolerance tolerance);

}  // namespace mlc::tools
