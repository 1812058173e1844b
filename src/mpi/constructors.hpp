// What each of MPI's datatype constructors makes of the types that it is given.
#pragma once

#include <optional>

#include "layout/layout.hpp"
#include "mpi/type_contents.hpp"

namespace mlc::mpi {

// A type that another is made of.
struct Subtype {
    std::optional<layout::Layout> layout;  // nothing if it cannot be flattened
    Count extent = 0;
};

// `part_at` gives the flattened form of contents.type(index).
std::optional<layout::Layout> construct(const TypeContents& contents, const Measures& measures,
                                        FunctionRef<const Subtype&(Count index)> part_at);

}  // namespace mlc::mpi
