// Reads a program or a library from its file, without loading it.
#pragma once

#include <elf.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlc::tools {

// Anything but a readable 64-bit ELF file has no symbols, and needs no library.
class ElfFile {
  public:
    explicit ElfFile(const std::string& path);
    ElfFile(const ElfFile&) = delete;
    ElfFile& operator=(const ElfFile&) = delete;
    ~ElfFile();

    std::string_view bytes() const { return bytes_; }
    bool defines(std::string_view name) const;
    bool imports(std::string_view name) const;
    bool starts_as_true(std::string_view flag) const;  // an exported bool

    // The shared libraries that it names itself.
    std::vector<std::string> needed_libraries() const;

    // What lies beyond the file reads as zeros.
    template <class Item>
    Item at(std::size_t offset) const {
        Item item{};
        if (offset < bytes_.size()) {
            bytes_.copy(reinterpret_cast<char*>(&item), sizeof item, offset);
        }
        return item;
    }

  private:
    struct Symbol {
        bool is_defined;
        char first_byte;
    };
    std::optional<Symbol> symbol(std::string_view name) const;
    Elf64_Ehdr header() const;  // of an empty file, if this is not ELF
    std::string_view text_at(std::size_t offset) const;

    std::string_view bytes_;
};

// Where execvp would find it, or "".
std::string find_program(const std::string& program);

}  // namespace mlc::tools
