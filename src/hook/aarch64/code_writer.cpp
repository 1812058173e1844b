#include "hook/aarch64/code_writer.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/os.hpp"
#include "base/proc_maps.hpp"
#include "hook/elf_object.hpp"

namespace mlc::hook::arch {
namespace {

constexpr int kGuarded = 0x10;                // PROT_BTI
constexpr unsigned long kHasBti = 1UL << 17;  // HWCAP2_BTI

// The maps file does not show which pages are guarded, so this decides as the loader did.
bool is_guarded(Address code) {
    bool guarded = false;
    for_each_object([&](const Object& object, const char*) {
        guarded = guarded || (object.contains(pointer_to(code)) && object.has_landing_pads());
    });
    return guarded && (getauxval(AT_HWCAP2) & kHasBti) != 0;
}

// Where some pages come from.
class Source {
  public:
    explicit Source(Range pages) : pages_(pages) {
        const bool listed = for_each_mapping([&](const Mapping& mapping) {
            if (mapping.shared || !mapping.range.contains(pages.begin)) return;
            protection_ = mapping.protection;
            offset_ = mapping.offset + (pages.begin - mapping.range.begin);
            open_file(mapping.path);
        });
        if (!listed) protection_ = PROT_NONE;
        if (is_private() && is_guarded(pages.begin)) protection_ |= kGuarded;
    }
    ~Source() {
        if (file_ >= 0) close(file_);
    }
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;

    bool is_private() const { return protection_ != PROT_NONE; }

    // The pages with the edits made, ready to run; null on failure, with errno set.
    void* copy(std::span<const Edit> edits) const {
        char* const copy = static_cast<char*>(map_writable());
        if (copy == nullptr) return nullptr;
        std::memcpy(copy, pointer_to(pages_.begin), pages_.length());
        for (const Edit& edit : edits) {
            if (!pages_.contains(edit.range)) continue;
            std::memcpy(copy + (edit.range.begin - pages_.begin), edit.bytes.data(),
                        edit.range.length());
        }
        __builtin___clear_cache(copy, copy + pages_.length());

        const Range range = Range::at(address_of(copy), pages_.length());
        if (os::protect(range, protection_)) return copy;
        const os::KeepErrno keep_errno;
        os::unmap(range);
        return nullptr;
    }

  private:
    void open_file(std::string_view path) {
        if (file_ >= 0 || !path.starts_with('/')) return;
        MmapVector<char> terminated;
        for (const char character : path) terminated.add(character);
        terminated.add('\0');
        if (!terminated.complete()) return;
        // A page past the file's end cannot be written.
        struct stat status {};
        if (stat(terminated.begin(), &status) != 0 || !S_ISREG(status.st_mode) ||
            align_up(status.st_size, os::page_size()) < offset_ + pages_.length()) {
            return;
        }
        file_ = open(terminated.begin(), O_RDONLY | O_CLOEXEC);
    }

    // A private mapping of the same file, if it is still there, so that profilers can name the
    // code.
    void* map_writable() const {
        constexpr long kWritable = PROT_READ | PROT_WRITE;
        const long mapped = syscall(SYS_mmap, 0L, pages_.length(), kWritable, long{MAP_PRIVATE},
                                    long{file_}, offset_);
        return mapped != -1 ? pointer_to(mapped) : os::map(0, pages_.length(), kWritable);
    }

    Range pages_;
    int protection_ = PROT_NONE;
    int file_ = -1;
    std::size_t offset_ = 0;
};

// A thread that runs the pages meanwhile faults, and waits in the kernel until they are back.
bool put_in_place(void*& copy, Range pages) {
    if (copy == nullptr || syscall(SYS_mremap, copy, pages.length(), pages.length(),
                                   long{MREMAP_MAYMOVE | MREMAP_FIXED}, pages.begin) == -1) {
        return false;
    }
    copy = nullptr;
    // Instruction caches may be indexed by virtual address.
    __builtin___clear_cache(static_cast<char*>(pointer_to(pages.begin)),
                            static_cast<char*>(pointer_to(pages.end)));
    return true;
}

Text failure(Range pages) {
    return Text::format("the page at %p cannot be replaced: %m", pointer_to(pages.begin));
}

}  // namespace

CodeWriter::~CodeWriter() {
    for (const Swap& swap : swaps_) {
        if (swap.copy != nullptr) os::unmap(Range::at(address_of(swap.copy), swap.pages.length()));
    }
}

std::optional<Text> CodeWriter::prepare() {
    std::ranges::sort(edits_, {}, [](const Edit& edit) { return edit.range.begin; });
    for (const Edit& edit : edits_) {
        const Range pages = {align_down(edit.range.begin, os::page_size()),
                             align_up(edit.range.end, os::page_size())};
        Swap* const last = swaps_.size() != 0 ? swaps_.end() - 1 : nullptr;
        if (last != nullptr && last->pages.overlaps(pages)) {
            last->pages.end = pages.end;
        } else {
            swaps_.add({pages});
        }
    }
    if (!edits_.complete() || !swaps_.complete()) return Text::format("out of memory");

    for (Swap& swap : swaps_) {
        if (std::optional<Text> why_not = prepare(swap)) return why_not;
    }
    return std::nullopt;
}

// A trial with an unchanged copy shows that the system allows the swap, and splits the mapping.
std::optional<Text> CodeWriter::prepare(Swap& swap) {
    const Source source(swap.pages);
    if (!source.is_private()) {
        return Text::format("the page at %p is not mapped privately", pointer_to(swap.pages.begin));
    }
    swap.copy = source.copy({});
    if (!put_in_place(swap.copy, swap.pages)) return failure(swap.pages);
    swap.copy = source.copy({edits_.begin(), edits_.end()});
    return swap.copy != nullptr ? std::nullopt : std::optional(failure(swap.pages));
}

std::optional<Text> CodeWriter::commit() {
    for (Swap& swap : swaps_) {
        if (!put_in_place(swap.copy, swap.pages)) return failure(swap.pages);
    }
    return std::nullopt;
}

}  // namespace mlc::hook::arch
