#pragma once

#include "memlocus.h"

namespace mlc::route {

struct Explanation {
    const char* reason;
    const char* cure = "";
};

Explanation explain(mlc_refusal_t refusal);

}  // namespace mlc::route
