#include "track/mode.hpp"

#include <utility>

#include "base/log.hpp"
#include "cache/fast_path.hpp"
#include "event/subscriptions.hpp"

namespace mlc::track {
namespace {

using cache::Trust;

constinit bool given_up MLC_GUARDED_BY(state_lock) = false;

// Each is written once, because callers keep the strings.
constinit Text reason_at_entry;
constinit Text reason_for_giving_up;
constinit Shared<const char*> current_reason{"mlc_init has not been called"};

void publish(Mode mode) MLC_REQUIRES(state_lock) {
    current_mode.store(mode);
    if (!mode.trusts_territory() || mode.polls_loader) return cache::set_trust(Trust::kNothing);
    cache::set_trust(mode.trusts_records() && !mode.bypassed ? Trust::kRecords : Trust::kTerritory);
}

bool has_entered_mode() MLC_REQUIRES(state_lock) {
    return given_up || current_reason.load() == reason_at_entry.c_str();
}

}  // namespace

constinit Isolated<Mode> current_mode;

const char* mode_reason() { return current_reason.load(); }

void enter_mode(Mode mode, const Text& reason) {
    const Lock lock(state_lock);
    if (given_up) {
        mode.territory_proven = false;
    } else {
        reason_at_entry = reason;
        current_reason.store(reason_at_entry.c_str());
    }
    publish(mode);
}

void note_no_driver(const char* reason) {
    const Lock lock(state_lock);
    if (!has_entered_mode()) current_reason.store(reason);
}

void assume_no_driver(bool on) {
    const Lock lock(state_lock);
    if (!has_entered_mode()) cache::set_trust(on ? Trust::kTerritory : Trust::kNothing);
}

void give_up_territory(const Text& reason) {
    event::Audience audience;
    {
        const Lock lock(state_lock);
        if (given_up) return;
        given_up = true;
        reason_for_giving_up = reason;
        current_reason.store(reason_for_giving_up.c_str());
        Mode degraded = mode();
        degraded.territory_proven = false;
        publish(degraded);
        audience = event::audience_for(MLC_EVENT_TERRITORY_GAIN);
    }
    event::raise(audience, {MLC_EVENT_TERRITORY_GAIN, 0, cache::kMappable, nullptr});
    log(MLC_LOG_WARN, "%s; every lookup now asks the driver", reason.c_str());
}

bool territory_is_everything() { return given_up; }

void bypass_records(bool on) {
    Mode now = mode();
    if (std::exchange(now.bypassed, on) == on) return;
    MLC_TRACE_LOG("lookups %s", on ? "bypass the records" : "believe the records again");
    publish(now);
}

}  // namespace mlc::track
