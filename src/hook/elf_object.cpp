#include "hook/elf_object.hpp"

#include <link.h>
#include <pthread.h>

#include <cstring>

#include "base/strings.hpp"
#include "hook/arch.hpp"

namespace mlc::hook {
namespace {

constexpr unsigned kVersionIndexMask = 0x7fff;

// An older glibc's elf.h lacks these.
constexpr Elf64_Word kPropertySegment = 0x6474e553;  // PT_GNU_PROPERTY
constexpr Elf64_Word kArmFeatures = 0xc0000000;      // GNU_PROPERTY_AARCH64_FEATURE_1_AND
constexpr Elf64_Word kArmLandingPads = 1;            // GNU_PROPERTY_AARCH64_FEATURE_1_BTI

// The version tables are chains whose links are byte offsets; 0 ends one.
template <class Entry>
const Entry* linked(const void* from, std::size_t offset) {
    return offset == 0 ? nullptr : static_cast<const Entry*>(pointer_to(address_of(from) + offset));
}

Elf64_Word gnu_hash(const char* name) {
    Elf64_Word hash = 5381;
    for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
    return hash;
}

// The indices in the symbol table that could have this hash, by a DT_GNU_HASH table: a header, a
// filter of 64-bit words, buckets, then a word for each symbol whose low bit ends its bucket.
Range gnu_hash_bucket(const Elf64_Word* table, Elf64_Word hash) {
    const Elf64_Word bucket_count = table[0];
    const Elf64_Word first_symbol = table[1];
    const Elf64_Word* const buckets = table + 4 + 2 * std::size_t{table[2]};
    if (bucket_count == 0) return {};
    const std::size_t first = buckets[hash % bucket_count];
    if (first == STN_UNDEF) return {};
    std::size_t last = first;
    while ((buckets[bucket_count + last - first_symbol] & 1) == 0) ++last;
    return {first, last + 1};
}

}  // namespace

Object::Object(Address bias, std::span<const Elf64_Phdr> segments)
    : bias_(bias), segments_(segments) {
    for (const Elf64_Phdr& segment : segments) {
        const Range range = Range::at(bias + segment.p_vaddr, segment.p_memsz);
        if (segment.p_type == PT_DYNAMIC) {
            dynamic_ = static_cast<const Elf64_Dyn*>(pointer_to(range.begin));
        } else if (segment.p_type == kPropertySegment) {
            properties_ = range;
        } else if (segment.p_type == PT_LOAD) {
            extent_ = {std::min(extent_.begin, range.begin), std::max(extent_.end, range.end)};
        }
    }
}

const Elf64_Dyn* Object::find(Elf64_Sxword tag) const {
    for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry;
    }
    return nullptr;
}

std::size_t Object::number(Elf64_Sxword tag) const {
    const Elf64_Dyn* const entry = find(tag);
    return entry != nullptr ? entry->d_un.d_val : 0;
}

// The loader adds the bias to some of these entries in place, and to none in a read-only section.
template <class Entry>
const Entry* Object::table(Elf64_Sxword tag) const {
    const Address address = number(tag);
    if (address == 0) return nullptr;
    return static_cast<const Entry*>(
        pointer_to(extent_.contains(address) ? address : bias_ + address));
}

// One note, named "GNU", holds the properties: each a type, a size, and data padded to 8 bytes.
bool Object::has_landing_pads() const {
    constexpr std::size_t kHeader = 2 * sizeof(Elf64_Word);
    Address next = properties_.begin + sizeof(Elf64_Nhdr) + sizeof "GNU";
    while (next + kHeader < properties_.end) {
        const auto* const words = static_cast<const Elf64_Word*>(pointer_to(next));
        if (words[0] == kArmFeatures) {
            return (words[2] & kArmLandingPads) != 0;
        }
        next += kHeader + align_up(words[1], 8);
    }
    return false;
}

const char* Object::soname() const {
    return find(DT_SONAME) != nullptr ? table<char>(DT_STRTAB) + number(DT_SONAME) : nullptr;
}

void Object::for_each_relocation(std::span<const Elf64_Rela> relocations, unsigned type, bool lazy,
                                 FunctionRef<void(const Import&)> visit) const {
    const auto* const symbols = table<Elf64_Sym>(DT_SYMTAB);
    const char* const strings = table<char>(DT_STRTAB);
    if (symbols == nullptr || strings == nullptr) return;
    for (const Elf64_Rela& relocation : relocations) {
        if (ELF64_R_TYPE(relocation.r_info) != type || relocation.r_addend != 0 ||
            relocation.r_offset % sizeof(void*) != 0) {
            continue;
        }
        const Elf64_Sym* const symbol = symbols + ELF64_R_SYM(relocation.r_info);
        visit({strings + symbol->st_name, symbol,
               static_cast<void**>(pointer_to(bias_ + relocation.r_offset)), lazy});
    }
}

// The relative relocations come first, and are most of the table: their pages stay untouched.
std::span<const Elf64_Rela> Object::data_relocations() const {
    const std::span all(table<Elf64_Rela>(DT_RELA), number(DT_RELASZ) / sizeof(Elf64_Rela));
    return all.subspan(std::min(all.size(), number(DT_RELACOUNT)));
}

void Object::for_each_import(FunctionRef<void(const Import&)> visit) const {
    // The loader fills in the table's third word, with its resolver, only if it binds lazily.
    const auto* const offsets = table<Address>(DT_PLTGOT);
    const bool lazy = number(DT_PLTRELSZ) != 0 && offsets != nullptr && offsets[2] != 0;
    for_each_relocation({table<Elf64_Rela>(DT_JMPREL), number(DT_PLTRELSZ) / sizeof(Elf64_Rela)},
                        arch::kJumpSlot, lazy, visit);
    for_each_relocation(data_relocations(), arch::kGlobalData, false, visit);
}

void Object::for_each_pointer(FunctionRef<void(const Import&)> visit) const {
    for_each_relocation(data_relocations(), arch::kAbsolute, false, visit);
}

void Object::for_each_export(FunctionRef<void(const char*, const Elf64_Sym&)> visit) const {
    const auto* const symbols = table<Elf64_Sym>(DT_SYMTAB);
    const char* const strings = table<char>(DT_STRTAB);
    const auto visit_all = [&](Range indices) {
        for (std::size_t index = indices.begin; index < indices.end; ++index) {
            const Elf64_Sym& symbol = symbols[index];
            if (symbol.st_shndx != SHN_UNDEF) visit(strings + symbol.st_name, symbol);
        }
    };
    if (const auto* const hash = table<Elf64_Word>(DT_GNU_HASH)) {
        for (Elf64_Word bucket = 0; bucket < hash[0]; ++bucket) {
            visit_all(gnu_hash_bucket(hash, bucket));
        }
    } else if (const auto* const old_hash = table<Elf64_Word>(DT_HASH)) {
        visit_all({0, old_hash[1]});
    }
}

Range Object::symbol_of(const char* name) const {
    Range indices;
    if (const auto* const hash = table<Elf64_Word>(DT_GNU_HASH)) {
        indices = gnu_hash_bucket(hash, gnu_hash(name));
    } else if (const auto* const old_hash = table<Elf64_Word>(DT_HASH)) {
        indices.end = old_hash[1];  // the number of symbols
    }
    const auto* const symbols = table<Elf64_Sym>(DT_SYMTAB);
    const char* const strings = table<char>(DT_STRTAB);
    for (std::size_t index = indices.begin; index < indices.end; ++index) {
        const Elf64_Sym& symbol = symbols[index];
        if (symbol.st_shndx != SHN_UNDEF && std::strcmp(strings + symbol.st_name, name) == 0) {
            return Range::at(bias_ + symbol.st_value, symbol.st_size);
        }
    }
    return {};
}

bool Object::imports(const char* name) const {
    bool found = false;
    for_each_import([&](const Import& import) { found |= std::strcmp(import.name, name) == 0; });
    return found;
}

const char* Object::function_at(Address code) const {
    const char* found = nullptr;
    for_each_export([&](const char* name, const Elf64_Sym& symbol) {
        const Range range = Range::at(bias_ + symbol.st_value, symbol.st_size);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && range.contains(code)) found = name;
    });
    return found;
}

bool Object::depends_on(const Object& other, const char* path) const {
    const std::string_view name = file_name(other.soname() != nullptr ? other.soname() : path);
    for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_NEEDED &&
            file_name(table<char>(DT_STRTAB) + entry->d_un.d_val) == name) {
            return true;
        }
    }
    return false;
}

// A sanitizer would object to the padding between variables, and to the races.
__attribute__((no_sanitize("address", "thread"))) void Object::for_each_writable_word(
    FunctionRef<void(const std::uint64_t*, std::uint64_t)> visit) const {
    constexpr std::size_t kWord = sizeof(std::uint64_t);
    Range read_only;  // after relocation
    for (const Elf64_Phdr& segment : segments_) {
        if (segment.p_type != PT_GNU_RELRO) continue;
        read_only = Range::at(bias_ + segment.p_vaddr, segment.p_memsz);
    }
    for (const Elf64_Phdr& segment : segments_) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
        const Range range = Range::at(bias_ + segment.p_vaddr, segment.p_memsz);
        for (Address at = align_up(range.begin, kWord); at + kWord <= range.end; at += kWord) {
            if (read_only.contains(at)) continue;
            const auto* const place = static_cast<const std::uint64_t*>(pointer_to(at));
            visit(place, *static_cast<const volatile std::uint64_t*>(place));
        }
    }
}

unsigned Object::version_index(const Elf64_Sym* symbol) const {
    const auto* const indices = table<Elf64_Half>(DT_VERSYM);
    if (indices == nullptr) return VER_NDX_GLOBAL;
    return indices[symbol - table<Elf64_Sym>(DT_SYMTAB)] & kVersionIndexMask;
}

bool Object::is_versioned(const Elf64_Sym* symbol) const {
    return version_index(symbol) > VER_NDX_GLOBAL;
}

const char* Object::version_of(const Elf64_Sym* symbol) const {
    if (!is_versioned(symbol)) return nullptr;
    const unsigned index = version_index(symbol);
    const char* const strings = table<char>(DT_STRTAB);

    for (const auto* file = table<Elf64_Verneed>(DT_VERNEED); file != nullptr;
         file = linked<Elf64_Verneed>(file, file->vn_next)) {
        for (const auto* needed = linked<Elf64_Vernaux>(file, file->vn_aux); needed != nullptr;
             needed = linked<Elf64_Vernaux>(needed, needed->vna_next)) {
            if ((needed->vna_other & kVersionIndexMask) == index) return strings + needed->vna_name;
        }
    }
    for (const auto* defined = table<Elf64_Verdef>(DT_VERDEF); defined != nullptr;
         defined = linked<Elf64_Verdef>(defined, defined->vd_next)) {
        const auto* const name = linked<Elf64_Verdaux>(defined, defined->vd_aux);
        if (defined->vd_ndx == index && name != nullptr) return strings + name->vda_name;
    }
    return nullptr;
}

void for_each_object(FunctionRef<void(const Object&, const char*)> visit) {
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* erased) {
            const Object object(info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum});
            (*static_cast<decltype(visit)*>(erased))(object, info->dlpi_name);
            return 0;
        },
        &visit);
}

void with_loader_lock(FunctionRef<void()> work) {
    int before = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    dl_iterate_phdr(
        [](dl_phdr_info*, std::size_t, void* erased) {
            (*static_cast<decltype(work)*>(erased))();
            return 1;
        },
        &work);
    pthread_setcancelstate(before, nullptr);
}

}  // namespace mlc::hook
