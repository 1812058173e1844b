// The input is a maps file, in which each * stands for a long stretch of path.
#include "base/proc_maps.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "fuzz/fuzz.hpp"

namespace mlc::fuzz {
namespace {

constexpr std::size_t kStretch = 1400;
constexpr std::size_t kUncut = 4096;

bool agree(const Mapping& one, const Mapping& other) {
    return one.range == other.range && one.protection == other.protection &&
           one.shared == other.shared && one.offset == other.offset &&
           one.path.substr(0, kUncut / 2) == other.path.substr(0, kUncut / 2);
}

void check_printing(const Mapping& mapping) {
    require(!mapping.range.empty(), "a mapping has a length");
    const auto right = [&](int bit, char letter) {
        return mapping.protection & bit ? letter : '-';
    };
    char head[128];
    std::snprintf(head, sizeof head, "%08lx-%08lx %c%c%c%c %08lx 00:00 0    ", mapping.range.begin,
                  mapping.range.end, right(PROT_READ, 'r'), right(PROT_WRITE, 'w'),
                  right(PROT_EXEC, 'x'), mapping.shared ? 's' : 'p', mapping.offset);
    const std::string line = head + std::string(mapping.path);
    const std::optional<Mapping> again = parse_mapping(line);
    require(again && agree(*again, mapping), "what the kernel would print is read back");
}

void check(std::string_view text) {
    static const int file = memfd_create("maps", 0);
    require(ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0 &&
                pwrite(file, text.data(), text.size(), 0) == static_cast<ssize_t>(text.size()),
            "the file can be written");

    std::vector<Mapping> expected;
    bool well_formed = text.empty() || text.back() == '\n';
    for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
        end = std::min(text.find('\n', begin), text.size());
        const std::string_view line = text.substr(begin, end - begin);
        const std::optional<Mapping> mapping = parse_mapping(line);
        // Only paths are ever long, and only they may be cut.
        if (mapping && line.size() - mapping->path.size() > kUncut / 2) return;
        if (line.size() > kUncut && end == text.size()) return;
        well_formed = well_formed && mapping;
        if (!mapping) break;
        check_printing(*mapping);
        if (end < text.size()) expected.push_back(*mapping);
    }

    std::size_t seen = 0;
    const bool complete = read_mappings(file, [&](const Mapping& mapping) {
        require(seen < expected.size() && agree(mapping, expected[seen]),
                "reading in pieces gives what reading whole lines does");
        ++seen;
    });
    require(seen == expected.size(), "no mapping is skipped");
    require(complete == well_formed, "a faulty file, and no other, is reported");
}

}  // namespace
}  // namespace mlc::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    std::string text;
    for (std::size_t index = 0; index < size; ++index) {
        text.append(data[index] == '*' ? mlc::fuzz::kStretch : 1, static_cast<char>(data[index]));
    }
    mlc::fuzz::check(text);
    return 0;
}
