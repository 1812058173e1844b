// Other processes, which hold nothing of the launcher's and are never waited for without a limit.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace mlc::tools::mps {

using Clock = std::chrono::steady_clock;

// False if the deadline came first.
bool wait_until(Clock::time_point deadline, const std::function<bool()>& is_done);

// A message may be empty.
void send_text(int socket, const std::string& text);

// The next message on a socket. Nothing if its peer has gone, or the deadline came first.
std::optional<std::string> receive(int socket, Clock::time_point deadline);

// Runs `work` in a process that has a session of its own, is not our child, and blocks all signals.
// It gets a copy of `socket`, and no other descriptor of ours.
void detach(int socket, const std::function<void(int)>& work);

// What `work` returns in a detached process. Nothing if it crashes, or is killed at the deadline.
std::optional<std::string> ask(Clock::time_point deadline,
                               const std::function<std::string()>& work);

}  // namespace mlc::tools::mps
