#pragma once

#include <optional>

#include "memlocus.h"

namespace mlc::track {

// Adds a subscription and, if it asks, replays what is live to it. Nothing when all slots are
// taken.
std::optional<mlc_subscription_t> subscribe(const mlc_subscription_attr_t& attr);

}  // namespace mlc::track
