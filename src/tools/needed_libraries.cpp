#include "tools/needed_libraries.hpp"

#include <elf.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

namespace mlc::tools {
namespace {

namespace fs = std::filesystem;

bool is_executable(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::optional<fs::path> locate(const std::string& program) {
    if (program.find('/') != std::string::npos) {
        return is_executable(program) ? std::optional<fs::path>(program) : std::nullopt;
    }
    const char* path = std::getenv("PATH");
    std::istringstream directories(std::string(path != nullptr ? path : "/bin:/usr/bin") + ":");
    for (std::string directory; std::getline(directories, directory, ':');) {
        if (is_executable(fs::path(directory) / program)) return fs::path(directory) / program;
    }
    return std::nullopt;
}

// What lies beyond the file reads as zeros, which end every list below.
template <class Item>
Item read_at(std::istream& file, Elf64_Off offset) {
    Item item{};
    file.clear();
    file.seekg(static_cast<std::streamoff>(offset));
    file.read(reinterpret_cast<char*>(&item), sizeof item);
    return item;
}

}  // namespace

std::string find_program(const std::string& program) { return locate(program).value_or(""); }

std::vector<std::string> needed_libraries(const std::string& program) {
    return libraries_named_in(find_program(program));
}

std::vector<std::string> libraries_named_in(const std::string& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return {};
    std::ifstream file(path, std::ios::binary);
    const auto header = read_at<Elf64_Ehdr>(file, 0);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
    if (header.e_ident[EI_CLASS] != ELFCLASS64) return {};

    std::vector<Elf64_Phdr> loaded;
    std::optional<Elf64_Off> dynamic;
    for (unsigned index = 0; index < header.e_phnum; ++index) {
        const auto segment = read_at<Elf64_Phdr>(file, header.e_phoff + index * sizeof(Elf64_Phdr));
        if (segment.p_type == PT_LOAD) loaded.push_back(segment);
        if (segment.p_type == PT_DYNAMIC) dynamic = segment.p_offset;
    }
    if (!dynamic) return {};

    Elf64_Addr strings = 0;
    std::vector<Elf64_Xword> needed;
    for (Elf64_Off offset = *dynamic;; offset += sizeof(Elf64_Dyn)) {
        const auto entry = read_at<Elf64_Dyn>(file, offset);
        if (entry.d_tag == DT_NULL) break;
        if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
        if (entry.d_tag == DT_NEEDED) needed.push_back(entry.d_un.d_val);
    }

    std::vector<std::string> names;
    for (const Elf64_Phdr& segment : loaded) {
        if (strings - segment.p_vaddr >= segment.p_filesz) continue;
        for (const Elf64_Xword name : needed) {
            const Elf64_Off offset = segment.p_offset + (strings - segment.p_vaddr) + name;
            const auto text = read_at<std::array<char, 256>>(file, offset);
            names.emplace_back(text.data(), strnlen(text.data(), text.size()));
        }
    }
    return names;
}

}  // namespace mlc::tools
