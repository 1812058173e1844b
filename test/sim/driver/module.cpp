#include "module.hpp"

#include <fcntl.h>

#include <cstdlib>
#include <string_view>

#include "allocation.hpp"
#include "api.hpp"
#include "stream.hpp"

namespace mlc::sim {
namespace {

using Variables = std::vector<Variable>;

// Finds each `.global [.attribute(.managed)] .align N .b8 NAME[SIZE]`.
Result parse(std::string_view ptx, Variables& variables) {
    constexpr auto kNone = std::string_view::npos;
    if (ptx.starts_with("\x50\xed\x55\xba")) return kSuccess;  // a fat binary
    if (ptx.find(".version") == kNone) return kInvalidImage;
    for (size_t start; (start = ptx.find(".global ")) != kNone;) {
        ptx.remove_prefix(start + 1);
        const std::string_view line = ptx.substr(0, ptx.find(';'));
        const size_t bracket = line.find('[');
        if (bracket == kNone || line.find(".b8 ") > bracket) continue;
        const size_t name = line.rfind(' ', bracket) + 1;
        const size_t size = std::strtoul(line.data() + bracket + 1, nullptr, 10);
        if (size == 0) return kInvalidImage;
        variables.push_back(
            {std::string(line.substr(name, bracket - name)), size, line.find(".managed") != kNone});
    }
    return kSuccess;
}

Result read_text(const char* path, std::string& text) {
    const auto file = File::adopt(open(path, O_RDONLY | O_CLOEXEC));
    if (!file) return kFileNotFound;
    text.resize(file->size());
    return file->read(0, text.data(), text.size()) ? kSuccess : kFileNotFound;
}

Heap& managed_heap() {
    struct Managed {
        std::shared_ptr<Heap> heap = std::make_shared<Heap>(shared_space(), Memory::kManaged, 0);
    };
    return *immortal<Managed>().heap;
}

void release(const Variables& variables) {
    for (const Variable& variable : variables) retract(variable.address);
}

// Gives memory to the variables of one sort: those of `context`, or with none the managed ones.
Result place(Variables& variables, const Context* context) {
    Heap& heap = context ? *context->variables : managed_heap();
    for (Variable& variable : variables) {
        if (variable.managed != (context == nullptr)) continue;
        auto piece = heap.cut(variable.size);
        if (!piece) {
            release(variables);
            return kOutOfMemory;
        }
        variable.address = publish(std::move(piece), Origin::kVariable, context).range().begin;
    }
    return kSuccess;
}

Result look_up(const Variables& variables, const char* name, Address* address, size_t* size) {
    for (const Variable& variable : variables) {
        if (variable.name != name || !variable.address) continue;
        set_optional(address, variable.address);
        set_optional(size, variable.size);
        return kSuccess;
    }
    return kNotFound;
}

// Loading waits for the current context's work, during which that context may end.
Result wait_to_load() {
    wait_for_context(current().owner());
    return check_current();
}

// In the current context, or null.
Handle module_of(const Library& library) {
    Handle found = nullptr;
    table<Module>().for_each([&](Module& module) {
        if (module.library == &library && module.context == &current().owner()) {
            found = module.handle;
        }
    });
    return found;
}

void unload(Module& module) {
    release(module.variables);
    destroy(module);
}

}  // namespace

void unload_modules_of(const Context& context) {
    table<Module>().for_each([&](Module& module) {
        if (module.context == &context) unload(module);
    });
}

Address variable_address(const char* name) {
    Address address = 0;
    table<Module>().for_each([&](Module& module) {
        if (module.context == &current().owner())
            look_up(module.variables, name, &address, nullptr);
    });
    table<Library>().for_each([&](Library& library) {
        const auto named = [&](const Variable& variable) { return variable.name == name; };
        if (!address && std::ranges::any_of(library.variables, named)) {
            library_get_global(&address, nullptr, library, *name);
        }
    });
    return address;
}

Result module_load_data(Handle& handle, const char& ptx) {
    Module module;
    SIM_TRY(parse(&ptx, module.variables));
    SIM_TRY(wait_to_load());
    module.context = &current().owner();
    SIM_TRY(place(module.variables, module.context));
    SIM_TRY(place(module.variables, nullptr));
    handle = add(std::move(module));
    return kSuccess;
}

Result module_load_file(Handle& handle, const char& path) {
    std::string ptx;
    SIM_TRY(read_text(&path, ptx));
    return module_load_data(handle, *ptx.c_str());
}

Result module_get_global(Address* address, size_t* size, Module& module, const char& name) {
    return look_up(module.variables, &name, address, size);
}

Result module_unload(Module& module) {
    if (module.library) return kNotPermitted;
    unload(module);
    return kSuccess;
}

Result library_load_data(Handle& handle, const char& ptx) {
    Library library;
    SIM_TRY(parse(&ptx, library.variables));
    if (check_current() == kSuccess) SIM_TRY(wait_to_load());
    SIM_TRY(place(library.variables, nullptr));
    handle = add(std::move(library));
    return kSuccess;
}

Result library_load_file(Handle& handle, const char& path) {
    std::string ptx;
    SIM_TRY(read_text(&path, ptx));
    return library_load_data(handle, *ptx.c_str());
}

Result library_get_module(Handle& handle, Library& library) {
    if (!module_of(library)) SIM_TRY(wait_to_load());
    if (table<Library>().find(library.handle).get() != &library) return kInvalidHandle;
    handle = module_of(library);  // another thread may have loaded it meanwhile
    if (handle) return kSuccess;
    const Context* context = &current().owner();
    Module module{{}, context, &library, library.variables};
    std::erase_if(module.variables, [](const Variable& variable) { return variable.managed; });
    SIM_TRY(place(module.variables, context));
    handle = add(std::move(module));
    return kSuccess;
}

Result library_get_global(Address* address, size_t* size, Library& library, const char& name) {
    if (library_get_managed(address, size, library, name) == kSuccess) return kSuccess;
    Handle module = nullptr;
    SIM_TRY(library_get_module(module, library));
    return module_get_global(address, size, *table<Module>().find(module), name);
}

Result library_get_managed(Address* address, size_t* size, Library& library, const char& name) {
    return look_up(library.variables, &name, address, size);
}

Result library_unload(Library& library) {
    table<Module>().for_each([&](Module& module) {
        if (module.library == &library) unload(module);
    });
    release(library.variables);
    return destroy(library);
}

}  // namespace mlc::sim
