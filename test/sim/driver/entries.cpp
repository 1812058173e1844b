// From the list of entries: their table, the typed gate of each, and cuGetProcAddress.

#include <cstring>

#include "api.hpp"
#include "gate.hpp"
#include "graph.hpp"
#include "interop.hpp"
#include "module.hpp"
#include "pool.hpp"
#include "vmm.hpp"

#define SIM_ENTRY(symbol, ...) extern "C" void symbol();
#include "entries.def"
#undef SIM_ENTRY

namespace mlc::sim {
namespace {

enum Index {
#define SIM_ENTRY(symbol, ...) k_##symbol,
#include "entries.def"
#undef SIM_ENTRY
};

constinit Entry entry_table[] = {
#define SIM_ENTRY(symbol, name, since, needs, per_thread, function) \
    {#symbol, #name, symbol, since, Needs::k##needs, per_thread},
#include "entries.def"
#undef SIM_ENTRY
};

template <class T>
Result find(Handle handle, std::shared_ptr<T>& object) {
    if constexpr (std::is_same_v<T, Stream>) return find_stream(handle, object);
    object = table<T>().find(handle);
    if constexpr (std::is_same_v<T, Pool>) {
        if (object && object->destroyed) return kInvalidValue;
    }
    if (object) return kSuccess;
    if (std::is_same_v<T, Context>) return kInvalidContext;
    const bool by_value = std::is_same_v<T, Pool> || std::is_same_v<T, Physical> ||
                          std::is_same_v<T, Graph> || std::is_same_v<T, GraphExecutable>;
    return by_value ? kInvalidValue : kInvalidHandle;
}

// Turns what the caller passed, `raw`, into a parameter of type T, by the rules in api.hpp.
template <class T>
struct Argument {
    Result check() const {
        if constexpr (std::is_same_v<T, Ordinal>) return is_device(raw) ? kSuccess : kInvalidDevice;
        return kSuccess;
    }
    T get() const { return raw; }

    T raw;
};

template <class T>
struct Argument<T&> {
    Result check() const { return raw ? kSuccess : kInvalidValue; }
    T& get() const { return *raw; }

    T* raw;
};

// Holds the object, which another thread may destroy while this call waits.
template <class T>
requires std::is_base_of_v<Object, T>
struct Argument<T&> {
    Result check() { return find(raw, object); }
    T& get() const { return *object; }

    Handle raw;
    std::shared_ptr<T> object = nullptr;
};

template <>
struct Argument<OrCurrent> {
    Result check() {
        if (!raw) SIM_TRY(check_current());
        SIM_TRY(find(raw ? raw : current().handle, context));
        return context->owner().active ? kSuccess : kContextIsDestroyed;
    }
    OrCurrent get() const { return {*context}; }

    Handle raw;
    std::shared_ptr<Context> context = nullptr;
};

template <class T>
using Raw = decltype(Argument<T>::raw);

template <class... Parameters>
[[gnu::noinline]] Result call(Entry& entry, Result (*function)(Parameters...),
                              Raw<Parameters>... raw) {
    auto body = [&] {
        return [&](Argument<Parameters>... arguments) {
            Result result = kSuccess;
            ((result = result ? result : arguments.check()), ...);
            return result ? result : function(arguments.get()...);
        }({raw}...);
    };
    const auto run = [](void* closure) { return (*static_cast<decltype(body)*>(closure))(); };
    return pass_gate(entry, run, &body);
}

template <Index kIndex, auto kFunction, class... Parameters>
constexpr auto gate_for(Result (*)(Parameters...)) {
    return +[](Raw<Parameters>... raw) { return call(entry_table[kIndex], kFunction, raw...); };
}

}  // namespace

using enum Side;

extern "C" {
#define SIM_ENTRY(symbol, name, since, needs, per_thread, function) \
    constinit auto sim_gate_##symbol = gate_for<k_##symbol, +function>(+function);
#include "entries.def"
#undef SIM_ENTRY
}

std::span<Entry> entries() { return entry_table; }

Result get_entry(const char& name, void*& function, int wanted_version, uint64_t flags) {
    SIM_TRY(get_entry_v2(name, function, wanted_version, flags, nullptr));
    return function ? kSuccess : kNotFound;
}

Result get_entry_v2(const char& name, void*& function, int wanted_version, uint64_t flags,
                    int* status) {
    enum Status { kFound, kNoSuchSymbol, kVersionTooLow };
    constexpr uint64_t kPerThreadStream = 2;
    if (flags > kPerThreadStream) return kInvalidValue;

    function = nullptr;
    Status outcome = kNoSuchSymbol;
    // The list has older forms first, and each per-thread variant after its plain one.
    for (const Entry& entry : entry_table) {
        if (std::strcmp(entry.name, &name) != 0 || entry.since > version()) continue;
        if (entry.per_thread && flags != kPerThreadStream) continue;
        if (entry.since <= wanted_version) function = reinterpret_cast<void*>(entry.address);
        outcome = function ? kFound : kVersionTooLow;
    }
    set_optional(status, outcome);
    return kSuccess;
}

}  // namespace mlc::sim
