// A stretch of a thread's time, for the timeline and for a profiler.
#pragma once

#include <cstdint>

#include "base/private.hpp"
#include "base/shared.hpp"

namespace mlc::report {

// Whether a report, a timeline or a profiler wants to hear of MPI calls.
MLC_PRIVATE extern constinit Shared<bool> is_watching;

// One step of routing's, such as packing.
class Span {
  public:
    explicit Span(const char* name) : name_(is_watching.load() ? name : nullptr) {
        if (name_ != nullptr) [[unlikely]]
            begin();
    }
    ~Span() {
        if (name_ != nullptr) [[unlikely]]
            end();
    }
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;

  private:
    MLC_PRIVATE void begin();
    MLC_PRIVATE void end() const;

    const char* name_;
    std::int64_t start_ = 0;
};

}  // namespace mlc::report
