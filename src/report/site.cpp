#include "report/site.hpp"

#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <climits>
#include <cstring>
#include <string_view>

#include "base/hash.hpp"
#include "base/os.hpp"
#include "base/strings.hpp"
#include "base/text.hpp"
#include "hook/elf_object.hpp"
#include "stack/owner.hpp"

namespace mlc::report {
namespace {

using stack::Owner, stack::owner_of;

constinit std::array<Site, kMostSites> sites;  // an open hash table; a row never changes once set
constinit std::array<char, 256 << 10> script_texts MLC_GUARDED_BY(state_lock) = {};
constinit std::size_t script_texts_length MLC_GUARDED_BY(state_lock) = 0;

constinit std::array<char, PATH_MAX> program_path{};
constinit std::array<char, PATH_MAX> first_directory{};

// Null if there is no room.
const char* keep(const char* text) MLC_REQUIRES(state_lock) {
    const std::size_t size = std::strlen(text) + 1;
    if (size > script_texts.size() - script_texts_length) return nullptr;
    char* const place = &script_texts[script_texts_length];
    script_texts_length += size;
    return static_cast<char*>(std::memcpy(place, text, size));
}

bool are_equal(const Site& one, const Site& other) {
    return one.frames == other.frames && one.script.line == other.script.line &&
           (one.script.file == other.script.file ||
            (one.script.file != nullptr && other.script.file != nullptr &&
             std::strcmp(one.script.file, other.script.file) == 0));
}

// Valid while its object stays loaded.
struct Frame {
    const char* path = "";
    Address offset = 0;
    const char* symbol = "";
    std::span<const unsigned char> build_id;
};

std::span<const unsigned char> build_id_in(Range notes, std::size_t alignment) {
    for (Address at = notes.begin; at + sizeof(Elf64_Nhdr) <= notes.end;) {
        const auto& note = *static_cast<const Elf64_Nhdr*>(pointer_to(at));
        const Address name = at + sizeof note;
        const Address value = align_up(name + note.n_namesz, alignment);
        at = align_up(value + note.n_descsz, alignment);
        if (at <= notes.end && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            std::memcmp(pointer_to(name), "GNU", sizeof "GNU") == 0) {
            return {static_cast<const unsigned char*>(pointer_to(value)), note.n_descsz};
        }
    }
    return {};
}

int describe_in(dl_phdr_info* loaded, std::size_t /*size*/, void* arg) {
    Frame& frame = *static_cast<Frame*>(arg);
    const std::span segments(loaded->dlpi_phdr, loaded->dlpi_phnum);
    const hook::Object object(loaded->dlpi_addr, segments);
    if (!object.contains(pointer_to(frame.offset))) return 0;
    frame.path = *loaded->dlpi_name != '\0' ? loaded->dlpi_name : program_path.data();
    if (const char* function = object.function_at(frame.offset - 1)) frame.symbol = function;
    frame.offset -= object.bias();
    for (const Elf64_Phdr& segment : segments) {
        if (segment.p_type != PT_NOTE || !frame.build_id.empty()) continue;
        frame.build_id = build_id_in(Range::at(object.bias() + segment.p_vaddr, segment.p_memsz),
                                     segment.p_align == 8 ? 8 : 4);
    }
    return 1;
}

Frame describe(Address code) {
    Frame frame;
    frame.offset = code;
    dl_iterate_phdr(describe_in, &frame);
    return frame;
}

void write_frame(JsonWriter<OutputBuffer>& json, const Frame& frame) {
    constexpr std::size_t kLongestId = 32;
    std::array<char, 2 * kLongestId + 1> id{};
    for (std::size_t at = 0; at < std::min(frame.build_id.size(), kLongestId); ++at) {
        std::snprintf(&id[2 * at], 3, "%02x", frame.build_id[at]);
    }
    const bool is_relative = *frame.path != '/' && *frame.path != '\0';
    json.key("object").string(
        is_relative ? Text::format("%s/%s", first_directory.data(), frame.path).c_str()
                    : frame.path);
    json.key("offset").string(Text::format("0x%" PRIxPTR, frame.offset).c_str());
    json.key("build_id").string(id.data());
    json.key("symbol").string(frame.symbol);
}

}  // namespace

const Site& site_of(SiteId id) { return sites[id]; }

SiteId intern(const Site& site) {
    constexpr std::size_t kMostProbes = 32;
    if (site.empty()) return 0;
    std::uint64_t hash = site.script.line;
    for (const Address frame : site.frames) hash = (hash ^ frame) * kGoldenRatio;
    for (std::size_t probe = 0; probe < kMostProbes; ++probe) {
        const auto id = static_cast<SiteId>(1 + ((hash >> 32) + probe) % (kMostSites - 1));
        if (sites[id].empty()) {
            Site kept = site;
            if (site.script.file != nullptr) {
                kept.script = {keep(site.script.file), keep(site.script.function),
                               site.script.line};
                if (kept.script.file == nullptr || kept.script.function == nullptr) return 0;
            }
            sites[id] = kept;
        }
        if (are_equal(sites[id], site)) return id;
    }
    return 0;
}

void start_sites() {
    const os::KeepErrno keep_errno;
    if (readlink("/proc/self/exe", program_path.data(), program_path.size() - 1) < 0) {
        program_path[0] = '\0';
    }
    if (getcwd(first_directory.data(), first_directory.size()) == nullptr)
        first_directory[0] = '\0';
    look_for_python();
    current_site();  // the first backtrace loads the unwinder
}

Site current_site() {
    std::array<void*, 48> stack{};
    const int depth = backtrace(stack.data(), stack.size());
    Site site;
    std::size_t count = 0;
    for (int at = 0; at < depth && count < site.frames.size(); ++at) {
        const Address frame = address_of(stack[at]);
        const Owner owner = owner_of(frame);
        // A sanitizer's wrapper of backtrace comes before our own frames.
        if (at == 0 || owner == Owner::kMemlocus || owner == Owner::kDriver) continue;
        site.frames[count++] = frame;
    }
    return site;
}

void write_site(JsonWriter<OutputBuffer>& json, const Site& site) {
    json.object([&] {
        if (site.script.file != nullptr) {
            json.key("function").string(site.script.function);
            json.key("file").string(site.script.file);
            json.key("line").number(site.script.line);
        }
        json.key("frames").array([&] {
            for (const Address code : site.frames) {
                if (code != 0) json.object([&] { write_frame(json, describe(code)); });
            }
        });
    });
}

void print_site(const Site& site, OutputBuffer& out) {
    constexpr int kMostShown = 5;  // a static CUDA runtime takes the first three or so
    if (site.script.file != nullptr) {
        out.printable(site.script.function);
        out.append(" (");
        out.printable(site.script.file);
        return out.print(":%d)", site.script.line);
    }
    int shown = 0;
    for (const Address code : site.frames) {
        if (code == 0 || shown == kMostShown) break;
        if (owner_of(code) == Owner::kRuntime) continue;
        const Frame frame = describe(code);
        const std::string_view object = file_name(frame.path);
        if (shown != 0 && object.starts_with("libc.so")) break;  // what lies beyond main
        if (shown++ != 0) out.append(" < ");
        if (*frame.symbol != '\0') {
            out.printable(frame.symbol);
            out.append(" in ");
        }
        out.printable(object);
        if (*frame.symbol == '\0') out.print("+0x%" PRIxPTR, frame.offset);
    }
    if (shown == 0) out.append("an unknown place");
}

}  // namespace mlc::report
