// Every step that can fail comes first, and changes no slot: holding the objects, and finding where
// each slot leads. Only then are originals published and slots stored.
#include "hook/import_patch.hpp"

#include <algorithm>
#include <cstring>

#include "base/assert.hpp"
#include "base/log.hpp"
#include "base/os.hpp"
#include "hook/arch.hpp"
#include "hook/mmap_vector.hpp"
#include "hook/object_refs.hpp"
#include "hook/slot_destination.hpp"
#include "hook/slots.hpp"

namespace mlc::hook {
namespace {

const ImportPatch* patch_for(const Import& import, std::span<const ImportPatch> patches) {
    for (const ImportPatch& patch : patches) {
        if (std::strcmp(patch.name, import.name) == 0) return &patch;
    }
    return nullptr;
}

bool imports_any(const Object& object, std::span<const ImportPatch> patches) {
    bool found = false;
    object.for_each_import(
        [&](const Import& import) { found = found || patch_for(import, patches) != nullptr; });
    return found;
}

// The slot's destination, in an object that will never be unloaded. That object could be unloaded
// before we hold it, so the slot is read again afterwards.
void* permanent_destination_of(const ObjectRef& importer, const Import& import) {
    for (void* destination = destination_of(importer, import);;) {
        ObjectRefs definer = ObjectRefs::containing(destination);
        void* const again = destination_of(importer, import);
        if (again == destination) {
            definer.keep_first();
            return definer.complete() ? destination : nullptr;
        }
        destination = again;
    }
}

const char* name_of(const Object& object) {
    return object.soname() != nullptr ? object.soname() : "an object without a soname";
}

class Installation {
  public:
    explicit Installation(std::span<ImportPatch> patches) : patches_(patches) {}

    std::optional<Text> prepare(const ObjectRefs& importers) {
        for (const ImportPatch& patch : patches_) outcomes_.add({patch.original->load()});
        if (!importers.complete() || !outcomes_.complete()) return Text::format("out of memory");

        for (const ObjectRef& importer : importers) {
            importer.object.for_each_import([&](const Import& import) {
                if (const ImportPatch* patch = patch_for(import, patches_)) {
                    plan(importer, import, *patch);
                }
            });
        }
        if (!stores_.complete()) return Text::format("out of memory");
        return std::nullopt;
    }

    // False once the loader or another patcher has changed a slot that the plan depends on.
    bool is_current() const {
        return std::all_of(stores_.begin(), stores_.end(), [](const Store& store) {
            return __atomic_load_n(store.slot, __ATOMIC_RELAXED) == store.seen;
        });
    }

    std::optional<Text> commit() {
        MLC_ASSERT(outcomes_.size() == patches_.size() && stores_.complete());
        MmapVector<SlotStore> stores;
        for (const Store& store : stores_) stores.add({store.slot, store.patch->hook});
        if (!stores.complete()) return Text::format("out of memory");

        for (std::size_t index = 0; index < patches_.size(); ++index) {
            void* const original = outcomes_[index].original;
            if (original != nullptr) patches_[index].original->store(original);
        }
        if (std::optional<Text> why_not = store_in_slots(stores)) return why_not;
        for (std::size_t index = 0; index < patches_.size(); ++index) {
            patches_[index].redirected = outcomes_[index].redirected;
            patches_[index].left_alone = outcomes_[index].left_alone;
        }
        return std::nullopt;
    }

    void log_stores() const {
        for (const Store& store : stores_) {
            MLC_DEBUG_LOG("redirected %s in %s: slot %p, hook %p, original %p", store.patch->name,
                          name_of(*store.importer), static_cast<void*>(store.slot),
                          store.patch->hook, store.patch->original->load());
        }
    }

  private:
    struct Outcome {
        void* original = nullptr;
        unsigned redirected = 0;
        unsigned left_alone = 0;
    };
    struct Store {
        void** slot;
        const void* seen;
        const ImportPatch* patch;
        const Object* importer;
    };

    void plan(const ObjectRef& importer, const Import& import, const ImportPatch& patch) {
        MLC_ASSERT(patch.hook != nullptr);
        Outcome& outcome = outcomes_[static_cast<std::size_t>(&patch - patches_.data())];
        const void* const value = __atomic_load_n(import.slot, __ATOMIC_RELAXED);
        // A weak import that nothing defines: its object tests it for null.
        if (value == nullptr) return;
        if (value == patch.hook) {
            ++outcome.redirected;
            return;
        }

        if ((import.symbol->st_other & arch::kVariantCallingConvention) != 0) {
            MLC_DEBUG_LOG("left %s in %s alone: it has its own calling convention", patch.name,
                          name_of(importer.object));
            ++outcome.left_alone;
            return;
        }

        void* const destination = outcome.original == nullptr
                                      ? permanent_destination_of(importer, import)
                                      : destination_of(importer, import);
        if (outcome.original == nullptr && destination != patch.hook)
            outcome.original = destination;
        if (destination == nullptr ||
            (destination != outcome.original && destination != patch.hook)) {
            MLC_DEBUG_LOG("left %s in %s alone: it leads to %p, not to the original %p", patch.name,
                          name_of(importer.object), destination, outcome.original);
            ++outcome.left_alone;
            return;
        }
        ++outcome.redirected;
        stores_.add({import.slot, value, &patch, &importer.object});
    }

    std::span<ImportPatch> patches_;
    MmapVector<Outcome> outcomes_;  // one for each patch
    MmapVector<Store> stores_;
};

std::optional<Text> patch_imports_in(const ObjectRefs& importers, std::span<ImportPatch> patches) {
    for (;;) {
        Installation installation(patches);
        std::optional<Text> why_not = installation.prepare(importers);
        if (why_not) return why_not;
        bool current = false;
        with_loader_lock([&] {
            current = installation.is_current();
            if (current) why_not = installation.commit();
        });
        if (current && !why_not) installation.log_stores();
        if (current) return why_not;
        MLC_TRACE_LOG("an import slot changed while its patch was prepared; starting again");
    }
}

}  // namespace

std::optional<Text> patch_imports_of(const void* address, std::span<ImportPatch> patches) {
    const os::KeepErrno keep_errno;
    const ObjectRefs importer = ObjectRefs::containing(address);
    if (importer.complete() && importer.empty()) {
        return Text::format("no loaded object contains %p", address);
    }
    return patch_imports_in(importer, patches);
}

std::optional<Text> patch_imports_everywhere(std::span<ImportPatch> patches,
                                             std::span<const void* const> except) {
    const os::KeepErrno keep_errno;
    const ObjectRefs importers([&](const Object& object, const char*) {
        const auto is_inside = [&](const void* address) { return object.contains(address); };
        return std::none_of(except.begin(), except.end(), is_inside) &&
               imports_any(object, patches);
    });
    return patch_imports_in(importers, patches);
}

}  // namespace mlc::hook
