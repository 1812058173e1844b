// Says what routing did to a job's calls. Header-only, because `memlocus report` says it too.
#pragma once

#include <cinttypes>
#include <string_view>

#include "base/function_ref.hpp"
#include "base/text.hpp"

namespace mlc {

inline void describe_changes(std::uint64_t changed_calls, std::uint64_t spared_turns,
                             FunctionRef<void(std::string_view)> append) {
    if (changed_calls == 0 && spared_turns == 0)
        return append("memlocus changed nothing: every buffer went to the MPI as it was");
    append(Text::format("memlocus changed the way of %" PRIu64, changed_calls).c_str());
    if (spared_turns == 0) return;
    append(
        Text::format(", and spared %" PRIu64 " of the MPI's copies a turn", spared_turns).c_str());
}

}  // namespace mlc
