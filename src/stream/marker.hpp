// Completion markers. Each holds an event, or nothing if the work was waited for when it was made.
#pragma once

#include <cstdint>

#include "stream/context.hpp"

namespace mlc::stream {

mlc_status_t record_stream_marker(Stream stream, std::uint64_t& handle);
mlc_status_t record_context_marker(Context context, std::uint64_t& handle);
mlc_status_t poll_marker(std::uint64_t handle, bool& reached);
mlc_status_t wait_for_marker(std::uint64_t handle);
mlc_status_t make_stream_wait(std::uint64_t handle, Stream stream);
mlc_status_t destroy_marker(std::uint64_t handle);

}  // namespace mlc::stream
