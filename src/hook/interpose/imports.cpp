#include "hook/interpose/imports.hpp"

#include <array>
#include <string_view>

#include "hook/interpose/exports.hpp"
#include "hook/slots.hpp"

namespace mlc::hook {
namespace {

// Under RTLD_DEEPBIND an object reaches its own copy of a library although another is global, and
// only its slots tell. Guarded by the loader's list lock. When it is full, dlsym has to do.
struct Redirected {
    void** slot;  // null if the entry is free
    const void* ours;
    void* former;
};
constinit std::array<Redirected, 256> redirected{};

void remember(const Redirected& entry) {
    auto* place = std::ranges::find(redirected, entry.slot, &Redirected::slot);
    if (place == redirected.end())
        place = std::ranges::find(redirected, nullptr, &Redirected::slot);
    if (place != redirected.end()) *place = entry;
}

const Object* object_at(LoadOrder::Objects objects, const void* address) {
    const auto found = std::ranges::find_if(
        objects, [&](const Object& object) { return object.contains(address); });
    return found != objects.end() ? &*found : nullptr;
}

// A fresh object may lie where an unloaded one did, so its slot must also still lead to us.
void forget_unloaded(const LoadOrder& order) {
    for (Redirected& entry : redirected) {
        if (entry.slot == nullptr) continue;
        const Object* const importer = object_at(order.all, static_cast<void*>(entry.slot));
        bool is_kept = importer != nullptr && importer < order.fresh.data();
        if (importer != nullptr && !is_kept) {
            importer->for_each_import([&](const Import& import) {
                is_kept = is_kept || (import.slot == entry.slot && *entry.slot == entry.ours);
            });
        }
        if (!is_kept || object_at(order.all, entry.former) == nullptr) entry = {};
    }
}

// What is to be stored in the slot, if anything. An object ahead of us keeps its callers: it may be
// a tool that forwards to us, or a library that has run without us. So does another patcher's hook.
std::optional<Redirected> plan(const LoadOrder& order, const Object& importer, const Import& import,
                               const void* ours) {
    void* const value = __atomic_load_n(import.slot, __ATOMIC_RELAXED);

    if (value == ours) {
        // It was bound before we could withdraw the export, and its object tests it for null.
        const bool is_probe = ELF64_ST_BIND(import.symbol->st_info) == STB_WEAK &&
                              !import.may_be_lazy && !order.another_defines(import.name);
        return is_probe ? std::optional(Redirected{import.slot, nullptr, nullptr}) : std::nullopt;
    }
    if (import.may_be_lazy && importer.contains(value) &&
        value != importer.definition_of(import.name)) {
        if (LoadOrder::any_defines(order.ahead(), import.name)) return std::nullopt;
        return Redirected{import.slot, ours, nullptr};
    }
    const Object* const definer = object_at(order.behind(), value);
    if (definer == nullptr || definer->definition_of(import.name) == nullptr) return std::nullopt;
    return Redirected{import.slot, ours, value};
}

}  // namespace

std::optional<Text> redirect_imports(const LoadOrder& order) {
    forget_unloaded(order);
    const Interposers interposers(order);
    MmapVector<Redirected> planned;
    MmapVector<SlotStore> stores;
    for (const Object& importer : order.fresh) {
        if (&importer == order.self) continue;
        const auto visit = [&](const Import& import) {
            const void* const ours = interposers.find(import.name);
            if (ours == nullptr) return;
            if (const std::optional<Redirected> store = plan(order, importer, import, ours)) {
                planned.add(*store);
                stores.add({store->slot, store->ours});
            }
        };
        importer.for_each_import(visit);
        importer.for_each_pointer(visit);
    }
    if (!interposers.complete() || !planned.complete() || !stores.complete()) {
        return Text::format("out of memory");
    }
    if (std::optional<Text> why_not = store_in_slots(stores)) return why_not;
    for (const Redirected& entry : planned) {
        if (entry.former != nullptr) remember(entry);
    }
    return std::nullopt;
}

void* former_destination(const char* name, const void* caller) {
    void* former = nullptr;
    for_each_object([&](const Object& object, const char* /*path*/) {
        if (!object.contains(caller)) return;
        object.for_each_import([&](const Import& import) {
            if (std::string_view(import.name) != name) return;
            const auto* entry = std::ranges::find(redirected, import.slot, &Redirected::slot);
            if (entry != redirected.end()) former = entry->former;
        });
    });
    return former;
}

}  // namespace mlc::hook
