#include "hook/interpose/exports.hpp"

#include <cstring>
#include <string_view>

#include "hook/writable_pages.hpp"

namespace mlc::hook {
namespace {

// The other exports are our own interface, and what the toolchain adds.
bool is_interposed(std::string_view name) {
    return !name.starts_with("mlc_") && !name.starts_with("_Z") && name != "__gmon_start__" &&
           name != "_init" && name != "_fini";
}

void for_each_interposer(const LoadOrder& order,
                         FunctionRef<void(const char*, const Elf64_Sym&)> visit) {
    order.self->for_each_export([&](const char* name, const Elf64_Sym& symbol) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && is_interposed(name)) visit(name, symbol);
    });
}

// The loader passes over a local symbol. The binding is in one byte, so a lookup in another thread
// finds the whole symbol or none.
void set_binding(const LoadOrder& order, unsigned binding, FunctionRef<bool(const char*)> wanted) {
    const unsigned char info = ELF64_ST_INFO(binding, STT_FUNC);
    MmapVector<unsigned char*> places;
    WritablePages pages;
    for_each_interposer(order, [&](const char* name, const Elf64_Sym& symbol) {
        if (symbol.st_info == info || !wanted(name)) return;
        places.add(const_cast<unsigned char*>(&symbol.st_info));
        pages.add(Range::at(address_of(&symbol.st_info), 1));
    });
    if (pages.open().has_value()) return;
    for (unsigned char* place : places) __atomic_store_n(place, info, __ATOMIC_RELAXED);
}

}  // namespace

Interposers::Interposers(const LoadOrder& order) {
    for_each_interposer(order, [&](const char* name, const Elf64_Sym& symbol) {
        list_.add({name, pointer_to(order.self->bias() + symbol.st_value)});
    });
}

// This runs for every import of every object, so the first character decides for most.
const void* Interposers::find(const char* name) const {
    for (const Interposer& ours : list_) {
        if (ours.name[0] == name[0] && std::strcmp(ours.name, name) == 0) return ours.function;
    }
    return nullptr;
}

bool has_fresh_originals(const LoadOrder& order) {
    bool found = false;
    for_each_interposer(order, [&](const char* name, const Elf64_Sym& /*symbol*/) {
        found = found || (LoadOrder::any_defines(order.fresh, name) && order.another_defines(name));
    });
    return found;
}

void withdraw_idle_exports(const LoadOrder& order) {
    set_binding(order, STB_LOCAL, [&](const char* name) { return !order.another_defines(name); });
}

void restore_needed_exports(const LoadOrder& order) {
    set_binding(order, STB_GLOBAL, [&](const char* name) { return order.another_defines(name); });
}

}  // namespace mlc::hook
