// Modules and libraries, which here are the variables that their PTX declares, and our kernels.
#pragma once

#include <string>

#include "context.hpp"

namespace mlc::sim {

struct Variable {
    std::string name;
    size_t size = 0;
    bool managed = false;
    Address address = 0;  // 0 where another object holds it
};

struct Module : Object {
    const Context* context = nullptr;
    const Object* library = nullptr;  // of which this is one context's instance
    std::vector<Variable> variables;
};

// Holds its managed variables. The others are created per context, on first use.
struct Library : Object {
    std::vector<Variable> variables;
};

struct Function : Object {
    uint64_t context_id = 0;
    Result (*launch)(Stream& stream, unsigned groups, const void* argument) = nullptr;
};

// A kernel that leaves no room for another, until the word is set.
Result fill_gpu(Stream& stream, const std::uint32_t* word);

void unload_modules_of(const Context& context);
Address variable_address(const char* name);

}  // namespace mlc::sim
