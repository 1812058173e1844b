// Device 0 and its primary context, in which the ways work unless they say otherwise.
#pragma once

#include "tools/check/driver.hpp"
#include "tools/check/exporter.hpp"

namespace mlc::tools {

class Gpu {
  public:
    // Does not initialise CUDA, and must come before anything else does: see Exporter.
    explicit Gpu(const Driver& table) : driver(table), exporter(driver) {}

    // Makes the primary context current, creating it again if a way ended it. Keeps one reference.
    void enter() {
        Context primary = nullptr;
        driver.cuInit(0);
        driver.cuDevicePrimaryCtxRetain(&primary, 0);
        leave();
        retained_ = true;
        driver.cuCtxSetCurrent(primary);
    }

    // Gives that reference up.
    void leave() {
        if (retained_) driver.cuDevicePrimaryCtxRelease_v2(0);
        retained_ = false;
    }

    const Driver driver;
    const Exporter exporter;

  private:
    bool retained_ = false;
};

}  // namespace mlc::tools
