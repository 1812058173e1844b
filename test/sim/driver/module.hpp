// Modules and libraries, which here are no more than the variables that their PTX declares.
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

void unload_modules_of(const Context& context);
Address variable_address(const char* name);

}  // namespace mlc::sim
