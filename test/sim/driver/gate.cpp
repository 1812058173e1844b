// The gate, and the controls with which tests watch and disturb it.

#include "gate.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "interop.hpp"
#include "module.hpp"
#include "stream.hpp"

#pragma GCC visibility push(default)
#include "../control.h"
#pragma GCC visibility pop

namespace mlc::sim {
namespace {

// Null stands for any entry.
const Entry* entry_named(const char* symbol) {
    if (!symbol) return nullptr;
    for (const Entry& entry : entries()) {
        if (std::strcmp(entry.symbol, symbol) == 0) return &entry;
    }
    die("no such entry: ", symbol);
}

// Fires for exactly one of the calls that race to be the nth.
class Trap {
  public:
    void arm(const char* symbol, unsigned nth) {
        entry_ = entry_named(symbol);
        remaining_ = nth;
    }

    bool fires(const Entry& entry) {
        for (unsigned left = remaining_; left != 0;) {
            if (entry_ && entry_ != &entry) break;
            if (remaining_.compare_exchange_weak(left, left - 1)) return left == 1;
        }
        return false;
    }

  private:
    std::atomic<const Entry*> entry_{nullptr};
    std::atomic<unsigned> remaining_{0};
};

class Callback {
  public:
    void arm(const char* symbol, mlc_sim_callback_t function, void* argument) {
        if (function) function_ = function;
        argument_ = argument;
        trap_.arm(symbol, function ? 1 : 0);
    }

    void run(const Entry& entry) {
        if (trap_.fires(entry)) function_.load()(argument_);
    }

  private:
    Trap trap_;
    std::atomic<mlc_sim_callback_t> function_{nullptr};
    std::atomic<void*> argument_{nullptr};
};

constinit Trap failure_trap;
constinit std::atomic<Result> injected_error{kSuccess};
constinit Callback before, while_locked, after;

Result admit(Entry& entry, Result (*body)(void*), void* arguments) {
    if (failure_trap.fires(entry)) return injected_error;
    if (entry.since > version()) return kNotSupported;
    if (entry.needs == Needs::kNothing) return body(arguments);
    SIM_TRY(readiness());
    const Locked locked;
    while_locked.run(entry);
    if (entry.needs == Needs::kContext) SIM_TRY(check_current());
    set_per_thread_default(entry.per_thread);
    return body(arguments);
}

uint64_t total(const char* symbol, std::atomic<uint64_t> Entry::*counter) {
    if (symbol) return entry_named(symbol)->*counter;
    uint64_t sum = 0;
    for (const Entry& entry : entries()) sum += entry.*counter;
    return sum;
}

// An older driver does not export the newer entries, so they are struck from the symbol table. A
// program that was bound to one before this ran gets kNotSupported from it.
[[gnu::constructor]] void hide_newer_entries() {
    if (!std::getenv("MLC_SIM_VERSION")) return;
    for (const Entry& entry : entries()) {
        if (entry.since <= version()) continue;
        Dl_info info;
        void* found = nullptr;
        dladdr1(reinterpret_cast<void*>(entry.address), &info, &found, RTLD_DL_SYMENT);
        if (!found) die("no symbol for ", entry.symbol);
        // Some linkers put the table on a page with code.
        void* const page = pointer_to(align_down(address_of(found), getpagesize()));
        const size_t length = address_of(found) + sizeof(Elf64_Sym) - address_of(page);
        if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
            die("cannot hide ", entry.symbol);
        }
        static_cast<Elf64_Sym*>(found)->st_shndx = SHN_UNDEF;
        static_cast<Elf64_Sym*>(found)->st_value = 0;
        mprotect(page, length, PROT_READ | PROT_EXEC);
    }
}

}  // namespace

Result pass_gate(Entry& entry, Result (*body)(void*), void* arguments) {
    entry.calls.fetch_add(1, std::memory_order_relaxed);
    before.run(entry);
    const Result result = admit(entry, body, arguments);
    if (result != kSuccess) entry.errors.fetch_add(1, std::memory_order_relaxed);
    after.run(entry);
    return result;
}

}  // namespace mlc::sim

using namespace mlc::sim;  // NOLINT(google-build-using-namespace)

uint64_t mlc_sim_calls(const char* entry) { return total(entry, &Entry::calls); }

uint64_t mlc_sim_errors(const char* entry) { return total(entry, &Entry::errors); }

uint64_t mlc_sim_context_waits() { return counters.context_waits; }

uint64_t mlc_sim_imported_bytes() { return counters.imported_bytes; }

uint64_t mlc_sim_staged_bytes() { return counters.staged_bytes; }

uint64_t mlc_sim_bus_bytes() { return counters.bus_bytes; }

void mlc_sim_fail(const char* entry, unsigned nth, int error) {
    injected_error = error;
    failure_trap.arm(entry, nth);
}

void mlc_sim_before(const char* entry, mlc_sim_callback_t callback, void* argument) {
    before.arm(entry, callback, argument);
}

void mlc_sim_while_locked(const char* entry, mlc_sim_callback_t callback, void* argument) {
    while_locked.arm(entry, callback, argument);
}

void mlc_sim_after(const char* entry, mlc_sim_callback_t callback, void* argument) {
    after.arm(entry, callback, argument);
}

void mlc_sim_hide_reservations(unsigned count) {
    const Locked locked;
    hide_reservations(count);
}

void mlc_sim_set_capacity(int device, size_t bytes) {
    if (!is_device(device)) die("no such device");
    const Locked locked;
    capacity_of(device) = bytes;
}

void mlc_sim_fill_gpu(void* stream, const uint32_t* word) {
    const Locked locked;
    std::shared_ptr<Stream> found;
    set_per_thread_default(false);
    if (find_stream(stream, found) || fill_gpu(*found, word)) die("cannot launch on that stream");
}

void* mlc_sim_variable_address(const char* name) {
    const Locked locked;
    return check_current() == kSuccess ? mlc::pointer_to(variable_address(name)) : nullptr;
}

void* mlc_sim_graphics_resource(size_t size) {
    const Locked locked;
    const auto file = File::create("simulated graphics buffer", size);
    return file ? add(GraphicsResource{{}, file, size, {}}) : nullptr;
}
