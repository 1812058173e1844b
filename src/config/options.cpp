#include "config/options.hpp"

#include <sched.h>
#include <sys/mman.h>

#include <atomic>
#include <new>

#include "base/log.hpp"
#include "base/os.hpp"
#include "config/settings.hpp"
#include "config/sources.hpp"

namespace mlc {
namespace {

using config::Settings;

// Reading calls the loader, whose lock a second caller may hold (in a constructor), and the reading
// thread does not exist in a forked child. So no thread waits for another: each one that finds
// nothing published reads into a copy of its own, and the first to finish publishes and warns.
constinit std::atomic<const Settings*> published{nullptr};

// The first copy is static, so that having settings never depends on free memory.
constinit std::atomic<bool> first_copy_taken{false};
alignas(Settings) constinit std::byte first_copy[sizeof(Settings)] = {};

void try_to_publish() {
    const os::KeepErrno keep_errno;
    void* memory = first_copy_taken.exchange(true)
                       ? os::map(0, sizeof(Settings), PROT_READ | PROT_WRITE)
                       : first_copy;
    if (memory == nullptr) {
        sched_yield();
        return;
    }
    auto* copy = new (memory) Settings;
    config::read_sources(*copy);
    log_level.store(copy->options().log_level, std::memory_order_relaxed);

    const Settings* nothing = nullptr;
    if (published.compare_exchange_strong(nothing, copy)) {
        if (const char* directory = setting_text("MEMLOCUS_LOG_DIR"); *directory != '\0')
            log_to_directory(directory);
        copy->for_each_warning([](const char* warning) { log(MLC_LOG_WARN, "%s", warning); });
    } else if (memory != first_copy) {
        os::unmap(Range::at(address_of(memory), sizeof(Settings)));
    }
}

const Settings& settings() {
    for (;; try_to_publish()) {
        if (const Settings* ready = published.load(std::memory_order_acquire)) return *ready;
    }
}

}  // namespace

const Options& options() { return settings().options(); }

std::optional<mlc_setting_t> setting(std::size_t index) { return settings().setting(index); }

const char* setting_text(const char* name) {
    for (std::size_t index = 0; const auto row = setting(index); ++index) {
        if (std::string_view(row->name) == name) return row->value;
    }
    return "";
}

}  // namespace mlc
