// Reads the dynamic sections of loaded objects.
#pragma once

#include <elf.h>

#include <span>

#include "base/function_ref.hpp"
#include "base/private.hpp"
#include "base/range.hpp"

namespace mlc::hook {

// A slot of the global offset table, through which an object reaches a symbol.
struct Import {
    const char* name;
    const Elf64_Sym* symbol;
    void** slot;
    bool may_be_lazy;
};

// Its tables may be read only during for_each_object's visit, or while ObjectRefs holds it.
class MLC_PRIVATE Object {
  public:
    Object(Address bias, std::span<const Elf64_Phdr> segments);

    Address bias() const { return bias_; }
    const Elf64_Dyn* dynamic_section() const { return dynamic_; }
    Range extent() const { return extent_; }
    bool contains(const void* address) const { return extent_.contains(address_of(address)); }

    // Whether it was linked for aarch64's branch target identification.
    bool has_landing_pads() const;

    const char* soname() const;  // null if it has none
    void for_each_import(FunctionRef<void(const Import&)> visit) const;

    // Each word of its data, such as a table of functions, that the loader set to a symbol's
    // address.
    void for_each_pointer(FunctionRef<void(const Import&)> visit) const;

    // Each symbol that it defines and exports.
    void for_each_export(FunctionRef<void(const char* name, const Elf64_Sym&)> visit) const;

    // Where it defines and exports a symbol; null if it does not. Does not call the loader.
    const void* definition_of(const char* name) const { return pointer_to(symbol_of(name).begin); }
    Range symbol_of(const char* name) const;

    bool imports(const char* name) const;

    // The exported function that holds `code`; null if there is none.
    const char* function_at(Address code) const;

    // Whether it names `other`, which was loaded from `path`, as a direct dependency.
    bool depends_on(const Object& other, const char* path) const;

    // Each aligned word of its data that stays writable. Other threads may be changing them.
    void for_each_writable_word(
        FunctionRef<void(const std::uint64_t* place, std::uint64_t value)> visit) const;

    // For an entry of this object's symbol table.
    bool is_versioned(const Elf64_Sym* symbol) const;
    const char* version_of(const Elf64_Sym* symbol) const;  // null if it has none

  private:
    const Elf64_Dyn* find(Elf64_Sxword tag) const;
    std::size_t number(Elf64_Sxword tag) const;  // 0 if absent
    template <class Entry>
    const Entry* table(Elf64_Sxword tag) const;  // null if absent
    void for_each_relocation(std::span<const Elf64_Rela> relocations, unsigned type, bool lazy,
                             FunctionRef<void(const Import&)> visit) const;
    std::span<const Elf64_Rela> data_relocations() const;
    unsigned version_index(const Elf64_Sym* symbol) const;

    Address bias_;
    std::span<const Elf64_Phdr> segments_;
    Range extent_ = {UINTPTR_MAX, 0};
    const Elf64_Dyn* dynamic_ = nullptr;
    Range properties_;
};

// In the order of loading, so the main program, whose path is empty, comes first. The visit runs
// under the loader's list lock: it may not call the loader, nor write to the object, which may be
// only half relocated.
MLC_PRIVATE void for_each_object(FunctionRef<void(const Object&, const char* path)> visit);

// Runs `work` under that lock, and with cancellation off. It is the one lock that all copies of
// memlocus in a process share: without it, one could write to a page that another has just made
// read-only, or overwrite a patch that it has not seen.
MLC_PRIVATE void with_loader_lock(FunctionRef<void()> work);

}  // namespace mlc::hook
