#include "tools/report/symbols.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>

#include "base/escape.hpp"
#include "base/strings.hpp"
#include "stack/owner.hpp"

namespace mlc::tools::merged {
namespace {

template <class T>
using Malloced = std::unique_ptr<T, decltype([](T* block) { std::free(block); })>;

bool is_system_object(std::string_view path) {
    return stack::owner_of_library(path) != stack::Owner::kProgram;
}

// The CUDA runtime is mostly linked into the program: as templates from its header, and as an
// archive that has no lines. A function with lines of its own is the program's, whatever its name.
bool is_system_code(const Place& place) {
    if (place.line != 0) {
        return place.file.ends_with("/cuda_runtime.h") ||
               place.file.find("/include/c++/") != std::string::npos;
    }
    for (const char* prefix : {"cuda", "__cuda", "libcudart", "MPI_", "PMPI_", "_start"}) {
        if (place.function.starts_with(prefix)) return true;
    }
    return false;
}

std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

std::string demangled(const std::string& symbol) {
    if (!symbol.starts_with("_Z")) return symbol;
    const Malloced<char> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
    return name ? name.get() : symbol;
}

Dwarf_Word attribute(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute found;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(&die, name, &found), &value);
    return value;
}

// The place into which this function was inlined, less the function there.
Place caller_of(Dwarf_Die& inlined, Dwarf_Die& unit) {
    Dwarf_Files* files = nullptr;
    if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
    const char* file = dwarf_filesrc(files, attribute(inlined, DW_AT_call_file), nullptr, nullptr);
    return {"", or_empty(file), static_cast<int>(attribute(inlined, DW_AT_call_line))};
}

// The program's own inlined functions at this address, innermost first, and then the real one.
std::vector<Place> places_in(Dwarf_Die& unit, Dwarf_Addr address, const std::string& symbol) {
    std::vector<Place> places;
    Place place;
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
        place.file = or_empty(dwarf_linesrc(line, nullptr, nullptr));
        dwarf_lineno(line, &place.line);
    }
    // The first call's scopes follow an inlined function to its definition, the second's to its
    // caller.
    Dwarf_Die* found = nullptr;
    int count = dwarf_getscopes(&unit, address, &found);
    const Malloced<Dwarf_Die> lexical(count > 0 ? found : nullptr);
    if (lexical) count = dwarf_getscopes_die(lexical.get(), &found);
    const Malloced<Dwarf_Die> scopes(count > 0 ? found : nullptr);

    for (Dwarf_Die& scope : std::span(scopes.get(), scopes ? count : 0)) {
        const int tag = dwarf_tag(&scope);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine) continue;
        place.function = or_empty(dwarf_diename(&scope));
        if (tag == DW_TAG_subprogram) break;
        if (!is_system_code(place)) places.push_back(place);
        place = caller_of(scope, unit);
    }
    if (place.function.empty() || symbol.starts_with("_Z")) place.function = demangled(symbol);
    places.push_back(place);
    return places;
}

class Object {
  public:
    Object(const std::string& path, const std::string& build_id) {
        static constexpr Dwfl_Callbacks kCallbacks = {dwfl_build_id_find_elf,
                                                      dwfl_standard_find_debuginfo,
                                                      dwfl_offline_section_address, nullptr};
        struct stat status = {};
        if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
            session_.reset(dwfl_begin(&kCallbacks));
            module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
            dwfl_report_end(session_.get(), nullptr, nullptr);
        }
        if (module_ == nullptr) {
            problem_ = "it cannot be read here";
        } else if (!build_id.empty() && build_id != own_build_id()) {
            problem_ = "it is not the build that ran";
        }
    }

    const char* problem() const { return problem_; }

    // Never empty.
    const std::vector<Place>& places_of(std::uint64_t return_address) {
        const auto [entry, is_new] = places_.try_emplace(return_address, 1);
        // The call is the instruction before, which may be on another line.
        if (is_new && problem_ == nullptr) entry->second = look_up(return_address - 1);
        return entry->second;
    }

  private:
    std::string own_build_id() const {
        const unsigned char* bytes = nullptr;
        GElf_Addr ignored = 0;
        const int length = dwfl_module_build_id(module_, &bytes, &ignored);
        std::string hex;
        for (int i = 0; i < length; ++i) {
            hex += {escape::hex_digit(bytes[i] >> 4), escape::hex_digit(bytes[i])};
        }
        return hex;
    }

    std::vector<Place> look_up(Dwarf_Addr address) const {
        const std::string symbol = or_empty(dwfl_module_addrname(module_, address));
        Dwarf_Addr bias = 0;
        Dwarf_Die* unit = dwfl_module_addrdie(module_, address, &bias);
        if (unit == nullptr || dwarf_haspc(unit, address - bias) != 1) {
            // Clang writes no index of addresses.
            unit = nullptr;
            do {
                unit = dwfl_module_nextcu(module_, unit, &bias);
            } while (unit != nullptr && dwarf_haspc(unit, address - bias) != 1);
        }
        if (unit == nullptr) return {Place{demangled(symbol), "", 0}};
        return places_in(*unit, address - bias, symbol);
    }

    std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
    Dwfl_Module* module_ = nullptr;
    const char* problem_ = nullptr;
    std::map<std::uint64_t, std::vector<Place>> places_;
};

}  // namespace

// A frame without a line may be a nameless part of the CUDA runtime, so one with a line is better.
const Frame* Site::own_frame() const {
    const Frame* first = nullptr;
    for (const Frame& frame : frames) {
        if (!frame.is_own) continue;
        if (frame.place.line != 0) return &frame;
        if (first == nullptr) first = &frame;
    }
    return first;
}

Place Site::place() const {
    if (script.line != 0) return script;
    const Frame* const own = own_frame();
    return own != nullptr ? own->place : Place();
}

void resolve(Sites& sites, std::vector<std::string>& notes) {
    unsetenv("DEBUGINFOD_URLS");  // or elfutils would send our build ids to those servers

    // By object, so that only one is open at a time.
    std::map<std::pair<std::string, std::string>, std::vector<Frame*>> users;
    for (auto& [key, site] : sites) {
        for (Frame& frame : site.frames) users[{frame.object, frame.build_id}].push_back(&frame);
    }
    for (const auto& [name, frames] : users) {
        Object object(name.first, name.second);
        const bool is_system = is_system_object(name.first);
        if (object.problem() != nullptr && !is_system && !name.first.empty()) {
            notes.push_back("no source lines for " + name.first + ": " + object.problem());
        }
        for (Frame* frame : frames) {
            const std::vector<Place>& places = object.places_of(frame->offset);
            frame->place = places.front();
            frame->inlined_into.assign(places.begin() + 1, places.end());
            if (frame->place.function.empty()) frame->place.function = demangled(frame->symbol);
            frame->is_own = !is_system && !is_system_code(frame->place);
        }
    }
}

}  // namespace mlc::tools::merged
