// Runs a fuzz target on each file named, with any compiler.
#include <fstream>
#include <iterator>
#include <span>
#include <vector>

#include "fuzz/fuzz.hpp"

int main(int argc, char** argv) {
    for (const char* const path : std::span(argv + 1, argv + argc)) {
        std::puts(path);
        std::fflush(stdout);
        std::ifstream file(path, std::ios::binary);
        mlc::fuzz::require(file.is_open(), "the input can be read");
        const std::vector<std::uint8_t> input(std::istreambuf_iterator<char>(file), {});
        LLVMFuzzerTestOneInput(input.data(), input.size());
    }
}
