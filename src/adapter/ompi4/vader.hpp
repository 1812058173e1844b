// Sends short host messages by vader's fast boxes. smcuda outranks vader, and has none.
#pragma once

namespace mlc::adapter::ompi4 {

// Call it when the transports have started, before they connect. Returns why it changed nothing, or
// null.
const char* send_short_messages_by_vader(void* opal);

}  // namespace mlc::adapter::ompi4
