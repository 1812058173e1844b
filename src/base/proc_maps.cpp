#include "base/proc_maps.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>

#include "base/os.hpp"

namespace mlc {
namespace {

// Holds a line with a path of PATH_MAX. Deeper paths exist, and are cut off.
constexpr std::size_t kMaxLineLength = 4096 + 256;

// Removes the text before the next `separator`, and the separator, from `rest`.
std::string_view take_until(std::string_view& rest, char separator) {
    const std::string_view field(rest.data(), std::min(rest.find(separator), rest.size()));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
    return field;
}

std::optional<Address> parse_address(std::string_view digits) {
    Address address = 0;
    const char* const end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, address, 16);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return address;
}

// `buffer` has room for kMaxLineLength bytes.
bool for_each_line(int file, char* buffer, FunctionRef<bool(std::string_view)> visit) {
    std::size_t kept = 0;
    bool in_cut_line = false;
    for (;;) {
        const ssize_t count = read(file, buffer + kept, kMaxLineLength - kept);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return count == 0 && kept == 0;

        std::string_view rest(buffer, kept + static_cast<std::size_t>(count));
        while (rest.size() == kMaxLineLength || rest.find('\n') != std::string_view::npos) {
            const std::string_view line = take_until(rest, '\n');
            if (!in_cut_line && !visit(line)) return false;
            in_cut_line = line.size() == kMaxLineLength;
        }
        kept = rest.size();
        std::memmove(buffer, rest.data(), kept);
    }
}

}  // namespace

// begin-end rights offset device inode [path]
std::optional<Mapping> parse_mapping(std::string_view line) {
    const std::optional<Address> begin = parse_address(take_until(line, '-'));
    const std::optional<Address> end = parse_address(take_until(line, ' '));
    const std::string_view rights = take_until(line, ' ');
    const std::optional<Address> offset = parse_address(take_until(line, ' '));
    if (!begin || !end || *end <= *begin || rights.size() != 4 || !offset) return std::nullopt;
    for (int unused_fields = 2; unused_fields > 0; --unused_fields) {
        if (take_until(line, ' ').empty()) return std::nullopt;
    }
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));

    const int protection = (rights[0] == 'r' ? PROT_READ : 0) |
                           (rights[1] == 'w' ? PROT_WRITE : 0) | (rights[2] == 'x' ? PROT_EXEC : 0);
    return Mapping{{*begin, *end}, protection, rights[3] == 's', line, *offset};
}

bool read_mappings(int file, FunctionRef<void(const Mapping&)> visit) {
    // Too large for a small stack, and callers hold locks under which malloc may not be called.
    void* const buffer = os::map(0, kMaxLineLength, PROT_READ | PROT_WRITE);
    if (buffer == nullptr) return false;
    const bool complete =
        for_each_line(file, static_cast<char*>(buffer), [&](std::string_view line) {
            const std::optional<Mapping> mapping = parse_mapping(line);
            if (mapping) visit(*mapping);
            return mapping.has_value();
        });
    os::unmap(Range::at(address_of(buffer), kMaxLineLength));
    return complete;
}

bool for_each_mapping(FunctionRef<void(const Mapping&)> visit) {
    const os::KeepErrno keep_errno;
    bool any = false;
    // The process's own file is empty once its first thread has exited. A thread's never is, but
    // under an emulator it describes the emulator.
    for (const char* const path : {"/proc/self/maps", "/proc/thread-self/maps"}) {
        const int file = open(path, O_RDONLY | O_CLOEXEC);
        if (file < 0) continue;
        const bool complete = read_mappings(file, [&](const Mapping& mapping) {
            any = true;
            visit(mapping);
        });
        close(file);
        if (any) return complete;
    }
    return false;
}

}  // namespace mlc
