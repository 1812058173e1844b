// What can be learnt of installed libraries without running any of their code.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlc::tools {

bool exists(const std::string& path);
std::string real_path(const std::string& path);  // or the path as it is, if it leads nowhere
std::string directory_of(const std::string& path);
std::string name_of(const std::string& path);

// "/opt/x" for /opt/x/lib/libmpi.so, /opt/x/lib/x86_64-linux-gnu/libmpi.so or /opt/x/bin/mpirun.
std::string prefix_of(const std::string& path);

// The quoted value of a macro in a header, or "".
std::string defined_in(const std::string& header, const std::string& macro);

struct Dependencies {
    std::vector<std::string> found;    // paths, in the order of loading
    std::vector<std::string> missing;  // names
    bool is_listed = false;

    // The first whose file name starts so, or "".
    std::string find(std::string_view start) const;
};

// What the loader would load with this program or library, in this environment.
Dependencies dependencies_of(const std::string& path);

// A 64-bit ELF file. Anything else has no symbols.
class Library {
  public:
    explicit Library(const std::string& path);
    Library(const Library&) = delete;
    Library& operator=(const Library&) = delete;
    ~Library();

    std::string_view bytes() const { return bytes_; }
    bool defines(std::string_view name) const;
    bool imports(std::string_view name) const;
    bool starts_as_true(std::string_view flag) const;  // an exported bool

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

    std::string_view bytes_;
};

}  // namespace mlc::tools
