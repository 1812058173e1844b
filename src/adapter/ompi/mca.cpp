#include "adapter/ompi/mca.hpp"

#include <string_view>

#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ompi {

void* storage_of(void* opal, const char* setting) {
    int (*find)(const char*, int*) = nullptr;
    int (*get)(int, void*, void*, void*) = nullptr;
    int index = 0;
    void* storage = nullptr;
    if (hook::bind(opal, "mca_base_var_find_by_name", find) &&
        hook::bind(opal, "mca_base_var_get_value", get) && find(setting, &index) == kSuccess) {
        get(index, static_cast<void*>(&storage), nullptr, nullptr);
    }
    return storage;
}

const char* version_of(void* opal) {
    const auto* version =
        static_cast<const char*>(hook::find_variable(opal, "opal_version_string"));
    return version != nullptr ? version : "of unknown version";
}

Transport* started_transport(void* opal, const char* name) {
    struct Entry {
        Object object;
        Entry* next;
        std::array<void*, 3> unused;
        Transport* transport;
    };
    struct List {
        Object object;
        Entry end;
    };
    const auto* list =
        static_cast<List*>(hook::find_variable(opal, "mca_btl_base_modules_initialized"));
    if (list == nullptr) return nullptr;
    for (const Entry* entry = list->end.next; entry != &list->end; entry = entry->next) {
        if (std::string_view(entry->transport->component->name.data()) == name) {
            return entry->transport;
        }
    }
    return nullptr;
}

}  // namespace mlc::adapter::ompi
