#include "tools/elf_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace mlc::tools {

ElfFile::ElfFile(const std::string& path) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return;
    struct stat status {};
    if (fstat(file, &status) == 0) {
        const auto size = static_cast<std::size_t>(status.st_size);
        const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
        if (start != MAP_FAILED) bytes_ = {static_cast<const char*>(start), size};
    }
    close(file);
}

ElfFile::~ElfFile() {
    if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

std::optional<ElfFile::Symbol> ElfFile::symbol(std::string_view name) const {
    const Elf64_Ehdr header = this->header();
    const auto section = [&](std::size_t index) {
        return at<Elf64_Shdr>(header.e_shoff + index * sizeof(Elf64_Shdr));
    };
    for (unsigned index = 0; index < header.e_shnum; ++index) {
        const Elf64_Shdr table = section(index);
        if (table.sh_type != SHT_DYNSYM || table.sh_size > bytes_.size()) continue;
        const std::size_t names = section(table.sh_link).sh_offset;
        for (std::size_t offset = 0; offset < table.sh_size; offset += sizeof(Elf64_Sym)) {
            const auto entry = at<Elf64_Sym>(table.sh_offset + offset);
            if (text_at(names + entry.st_name) != name) continue;
            const Elf64_Shdr home = section(entry.st_shndx);
            const char first = at<char>(home.sh_offset + (entry.st_value - home.sh_addr));
            return Symbol{entry.st_shndx != SHN_UNDEF, home.sh_type == SHT_PROGBITS ? first : '\0'};
        }
    }
    return std::nullopt;
}

bool ElfFile::defines(std::string_view name) const {
    const std::optional<Symbol> found = symbol(name);
    return found && found->is_defined;
}

bool ElfFile::imports(std::string_view name) const {
    const std::optional<Symbol> found = symbol(name);
    return found && !found->is_defined;
}

bool ElfFile::starts_as_true(std::string_view flag) const {
    const std::optional<Symbol> found = symbol(flag);
    return found && found->first_byte != '\0';
}

Elf64_Ehdr ElfFile::header() const {
    const auto header = at<Elf64_Ehdr>(0);
    const bool is_elf = bytes_.starts_with(ELFMAG) && header.e_ident[EI_CLASS] == ELFCLASS64;
    return is_elf ? header : Elf64_Ehdr{};
}

std::string_view ElfFile::text_at(std::size_t offset) const {
    const std::string_view rest = bytes_.substr(std::min(offset, bytes_.size()));
    return rest.substr(0, rest.find('\0'));
}

// By its segments, since a program needs no sections.
std::vector<std::string> ElfFile::needed_libraries() const {
    const Elf64_Ehdr header = this->header();
    std::vector<Elf64_Phdr> loaded;
    Elf64_Off dynamic = bytes_.size();
    for (unsigned index = 0; index < header.e_phnum; ++index) {
        const auto segment = at<Elf64_Phdr>(header.e_phoff + index * sizeof(Elf64_Phdr));
        if (segment.p_type == PT_LOAD) loaded.push_back(segment);
        if (segment.p_type == PT_DYNAMIC) dynamic = segment.p_offset;
    }

    Elf64_Addr strings = 0;
    std::vector<Elf64_Xword> needed;
    for (Elf64_Dyn entry; (entry = at<Elf64_Dyn>(dynamic)).d_tag != DT_NULL;
         dynamic += sizeof entry) {
        if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
        if (entry.d_tag == DT_NEEDED) needed.push_back(entry.d_un.d_val);
    }

    std::vector<std::string> names;
    for (const Elf64_Phdr& segment : loaded) {
        if (strings - segment.p_vaddr >= segment.p_filesz) continue;
        for (const Elf64_Xword name : needed) {
            names.emplace_back(text_at(segment.p_offset + (strings - segment.p_vaddr) + name));
        }
    }
    return names;
}

std::string find_program(const std::string& program) {
    const auto is_executable = [](const std::filesystem::path& path) {
        std::error_code ignored;
        return is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
    };
    if (program.find('/') != std::string::npos) return is_executable(program) ? program : "";
    const char* path = std::getenv("PATH");
    std::istringstream directories(std::string(path != nullptr ? path : "/bin:/usr/bin") + ":");
    for (std::string directory; std::getline(directories, directory, ':');) {
        const std::filesystem::path candidate = std::filesystem::path(directory) / program;
        if (is_executable(candidate)) return candidate;
    }
    return {};
}

}  // namespace mlc::tools
