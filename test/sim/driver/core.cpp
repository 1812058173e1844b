#include "core.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "api.hpp"
#include "context.hpp"

// Every entry's prologue compares this word with kShutDown, as the real ones do.
extern "C" {
constinit std::atomic<unsigned> sim_shutdown_word{0};
}

namespace mlc::sim {
namespace {

constexpr unsigned kShutDown = 0x321cba00;

constinit std::mutex driver_mutex;
constinit thread_local bool holds_lock = false;
constinit std::atomic<Result> state{kNotInitialized};
constinit std::atomic<bool> forked{false};

void shut_down() {
    if (forked) return;
    state = kDeinitialized;
    sim_shutdown_word = kShutDown;
}

void disown_in_child() {
    forked = true;
    state = kNotInitialized;
}

void stay_loaded() {
    Dl_info self;
    if (dladdr(&state, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

// The real driver opens helper libraries, and keeps their handles.
void open_injected_library() {
    static constinit std::atomic<void*> handle{nullptr};
    const char* path = std::getenv("CUDA_INJECTION64_PATH");
    if (path && !handle) handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

bool devices_are_hidden() {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return visible && (*visible == '\0' || std::string_view(visible) == "-1");
}

}  // namespace

void die(const char* problem, const char* subject) {
    std::fprintf(stderr, "simulated driver: %s%s\n", problem, subject);
    std::abort();
}

std::optional<int> only_card() {
    static const std::optional<int> card = []() -> std::optional<int> {
        const char* text = std::getenv("CUDA_VISIBLE_DEVICES");
        const std::string_view visible = text ? text : "";
        return visible == "0" || visible == "1" ? std::optional(visible[0] - '0') : std::nullopt;
    }();
    return card;
}

int version() {
    static const int selected = [] {
        const char* text = std::getenv("MLC_SIM_VERSION");
        if (!text || !*text) return 13000;
        char* end = nullptr;
        const long number = std::strtol(text, &end, 10);
        if (*end || number < 10020 || number > 99999) die("bad MLC_SIM_VERSION: ", text);
        return static_cast<int>(number);
    }();
    return selected;
}

Result readiness() { return state; }

uint64_t next_id() {
    static constinit uint64_t last = 0;
    return ++last;
}

void lock() {
    if (holds_lock) die("called by a thread that holds its lock; a real driver would hang");
    driver_mutex.lock();
    holds_lock = true;
}

void unlock() {
    holds_lock = false;
    driver_mutex.unlock();
}

Result init(unsigned flags) {
    if (flags != 0) return kInvalidValue;
    if (forked || state != kNotInitialized) return state;
    if (devices_are_hidden()) return kNoDevice;
    stay_loaded();
    open_injected_library();

    const Locked locked;
    if (state != kNotInitialized) return state;
    if (!shared_space()->prime()) return kOutOfMemory;
    // The real driver keeps this device open from here on, which shows in /proc/self/fd.
    if (memfd_create("/dev/nvidia-uvm", MFD_CLOEXEC) < 0) return kOperatingSystem;
    set_up_accounting();
    create_primary_contexts();
    if (pthread_atfork(nullptr, nullptr, disown_in_child) || std::atexit(shut_down)) {
        return kOperatingSystem;
    }
    return state = kSuccess;
}

Result driver_get_version(int& result) {
    result = version();
    return kSuccess;
}

}  // namespace mlc::sim
