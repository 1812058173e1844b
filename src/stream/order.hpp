// Which work the program has ordered a stream after, as far as its event calls have been seen.
//
// This is a hint. Old facts are dropped, and a graph can record an event unseen. So whoever leans
// on an order must still queue the wait, which costs the GPU nothing if the order is there.
#pragma once

#include <array>

#include "base/text.hpp"
#include "stream/caller_stream.hpp"

namespace mlc::stream {

// Counts the records of events that have been seen.
using Moment = std::uint64_t;
Moment current_moment();

// For each of some streams, the moment before which its work comes first.
class Predecessors {
  public:
    // Whether that includes what had been queued on the stream by `moment`.
    bool include(UniqueId stream, Moment moment) const {
        const Point& point = points_[stream % points_.size()];
        return point.stream == stream && point.moment > moment;
    }

    void add(UniqueId stream, Moment moment) {
        Point& point = points_[stream % points_.size()];
        if (point.moment < moment) point = {stream, moment};
    }
    void add(const Predecessors& others) {
        for (const Point& point : others.points_) add(point.stream, point.moment);
    }

  private:
    struct Point {
        UniqueId stream;
        Moment moment;
    };
    std::array<Point, 64> points_{};  // ids are consecutive, so few streams share a place
};

Predecessors predecessors_of(UniqueId stream);

// Starts to watch the program's events, or says why not. Call it once, and with entry hooks.
std::optional<Text> follow_events();

// For an event that the program never sees, which is not worth watching.
Result record_unwatched(Handle event, Stream stream);

}  // namespace mlc::stream
