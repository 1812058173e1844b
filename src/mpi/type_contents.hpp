// Asks the MPI how a datatype was made.
#pragma once

#include <optional>

#include "base/malloc_ptr.hpp"
#include "mpi/abi.hpp"

namespace mlc::mpi {

struct TypeEnvelope {
    // The MPI's own: it needs no commit, and is never freed.
    bool is_predefined() const {
        return combiner == Combiner::kNamed || combiner == Combiner::kFortran90 ||
               combiner == Combiner::kValueIndex;
    }

    Combiner combiner = Combiner::kUnknown;
    Count integers = 0;
    Count addresses = 0;
    Count large_counts = 0;
    Count types = 0;
};

// Its combiner is unknown if the MPI refuses.
TypeEnvelope envelope_of(Handle type);

struct Measures {
    Count size = 0;
    Count extent = 0;
    Count true_low = 0;
    Count true_extent = 0;
};

std::optional<Measures> measures_of(Handle type);

// The arguments of a type's constructor. The types among them last as long as this does.
class TypeContents {
  public:
    TypeContents() = default;
    TypeContents(const TypeContents&) = delete;
    TypeContents& operator=(const TypeContents&) = delete;
    ~TypeContents();

    // Call it once. After a failure there are no arguments.
    [[nodiscard]] bool read(Handle type);

    Combiner combiner() const { return envelope_.combiner; }
    bool has_large_counts() const { return envelope_.large_counts != 0; }

    // Counts through the integers, the addresses and the large counts. Except for the two kinds of
    // array, that is the order of the constructor's parameters.
    Count number(Count index) const {
        return index < envelope_.integers ? integers_[index]
                                          : wide_.get()[index - envelope_.integers];
    }

    Count type_count() const { return envelope_.types; }
    Handle type(Count index) const { return abi.handle_at(types_, index); }

  private:
    TypeEnvelope envelope_;
    MallocPtr<Count> wide_;  // the addresses and large counts; the other two arrays follow
    void* types_ = nullptr;
    int* integers_ = nullptr;
};

}  // namespace mlc::mpi
