// Calls whichever MPI the library in MLC_TEST_CONSTANTS was built for, without its header.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "mpi/datatype.hpp"

namespace mlc::mpi {

// Loads the MPI at the first call, and sets `abi` and `pmpi`.
void* find_in_mpi(const char* symbol);

// Names are without their MPI_.
std::optional<std::intptr_t> find_constant(const char* name);
std::intptr_t constant(const char* name);

template <class Argument>
Word word_of(const Argument& argument) {
    if constexpr (requires { argument.data(); }) {
        return address_of(argument.data());
    } else if constexpr (std::is_pointer_v<Argument>) {
        return address_of(argument);
    } else {
        return static_cast<Word>(argument);
    }
}

template <class... Arguments>
void call(const std::string& name, const Arguments&... arguments) {
    using Signature = int(decltype(word_of(arguments))...);
    auto* const function = reinterpret_cast<Signature*>(find_in_mpi(("MPI_" + name).c_str()));
    if (function == nullptr || function(word_of(arguments)...) != kSuccess) {
        throw std::runtime_error("MPI_" + name + " failed");
    }
}

// Calls a constructor, whose name is without its MPI_Type_.
template <class... Arguments>
Handle make(const std::string& constructor, const Arguments&... arguments) {
    Handle type = 0;
    call("Type_" + constructor, arguments..., &type);
    return type;
}

// As an array of the MPI's own handles.
std::vector<Handle> handles(const std::vector<Handle>& types);

// As the front does it.
Handle commit(Handle type);

inline void free_type(Handle type) { call("Type_free", &type); }

// Throws if there is none.
Datatype flattened(Handle type);

// For tests between MPI_Init and MPI_Finalize, so one process takes one fixture.
class InWorld : public testing::Test {
  public:
    static void SetUpTestSuite();
    static void TearDownTestSuite();
};

}  // namespace mlc::mpi
