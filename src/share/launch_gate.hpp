// cuIpcCloseMemHandle waits for all of its context's work, and holds up every launch meanwhile. A
// kernel may be waiting for one of those. So we close only an idle context's imports, and this gate
// keeps a launch from slipping in between that test and the close. The end of a context counts
// as a launch, so that our thread does not use a context that the program is destroying.
#pragma once

#include "cuda/driver.hpp"

namespace mlc::share {

// Acts once.
void install_launch_gate(const cuda::Driver& cuda);

// True if no launch is in progress. While it is true, new ones wait, for two seconds at most.
class NoLaunch {
  public:
    NoLaunch();
    ~NoLaunch();
    NoLaunch(const NoLaunch&) = delete;
    NoLaunch& operator=(const NoLaunch&) = delete;

    explicit operator bool() const { return clear_; }

  private:
    bool clear_;
};

}  // namespace mlc::share
