#include "mpi/ways/library.h"

#include <unistd.h>

#include <cstdio>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "cuda/ways/host_in_place.hpp"
#include "cuda/ways/runtime_ways.hpp"

namespace mlc::test {
namespace {

using namespace tools;

struct Attempt {
    std::unique_ptr<Lease> lease;
    std::string refusal;
};

struct State {
    Gpu gpu{open_driver()};
    std::map<std::string, Attempt> attempts;
    // Kept, since UCX pins what it sends and unpins it only some time after the munmap.
    std::list<HostInPlace> successors;
};
State* state;  // outlives the driver

[[noreturn]] void die(const char* way, const char* why) {
    std::fprintf(stderr, "the way %s failed: %s\n", way, why);
    _exit(1);
}

void open_ways() { state = new State; }

const char* lasting(std::size_t index) {
    for (const Way& way : choose_ways("", false)) {
        if (way.reach == Reach::kBuffers && index-- == 0) return way.name.data();
    }
    return nullptr;
}

const char* acquire(const char* way) {
    const auto [entry, is_new] = state->attempts.try_emplace(way);
    Attempt& attempt = entry->second;
    const std::vector<Way> chosen = choose_ways(way, false);
    if (chosen.empty()) die(way, "there is no such way");
    try {
        if (is_new) attempt.lease = std::make_unique<Lease>(state->gpu, chosen.front());
    } catch (const Unsupported& reason) {
        attempt.refusal = reason.what();
    } catch (const Failure& failure) {
        die(way, failure.what());
    }
    return attempt.lease ? nullptr : attempt.refusal.c_str();
}

way_buffer_t buffer(const char* way, std::size_t index) {
    const std::span<const Buffer> buffers = state->attempts.at(way).lease->buffers();
    if (index >= buffers.size()) return {};
    const Buffer& held = buffers[index];
    return {static_cast<char*>(as_pointer(held.base)), held.length,
            held.kind == MLC_KIND_DEVICE || held.kind == MLC_KIND_MANAGED};
}

void release(const char* way) {
    try {
        if (const auto& lease = state->attempts.at(way).lease) lease->release();
    } catch (const Failure& failure) {
        die(way, failure.what());
    }
    state->attempts.erase(way);
}

bool replace(way_buffer_t former) {
    const Buffer place{as_address(former.data), former.size};
    return static_cast<bool>(state->successors.emplace_back(place));
}

}  // namespace

extern "C" const ways_t mlc_test_ways = {open_ways, lasting, acquire, buffer, release, replace};

}  // namespace mlc::test
