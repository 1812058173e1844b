#include "report/span.hpp"

#include "base/clock.hpp"
#include "report/nvtx.hpp"
#include "report/timeline.hpp"

namespace mlc::report {

constinit Shared<bool> is_watching;

void Span::begin() {
    nvtx::push("", name_);
    if (has_timeline()) start_ = nanoseconds_now();
}

void Span::end() const {
    if (start_ != 0) add_to_timeline({name_, "hop", start_, nanoseconds_now() - start_});
    nvtx::pop();
}

}  // namespace mlc::report
