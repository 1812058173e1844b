#include "mpi/type_contents.hpp"

#include "mpi/pmpi.hpp"

namespace mlc::mpi {

TypeEnvelope envelope_of(Handle type) {
    TypeEnvelope envelope;
    int combiner = 0;
    if (pmpi.Type_get_envelope_c) {
        if (pmpi.Type_get_envelope_c(type, &envelope.integers, &envelope.addresses,
                                     &envelope.large_counts, &envelope.types,
                                     &combiner) != kSuccess) {
            return {};
        }
    } else {
        int integers = 0;
        int addresses = 0;
        int types = 0;
        if (pmpi.Type_get_envelope(type, &integers, &addresses, &types, &combiner) != kSuccess) {
            return {};
        }
        envelope = {.integers = integers, .addresses = addresses, .types = types};
    }
    envelope.combiner = abi.combiner(combiner);
    return envelope;
}

std::optional<Measures> measures_of(Handle type) {
    Measures measures;
    Count low = 0;
    if (pmpi.Type_size_x(type, &measures.size) != kSuccess ||
        pmpi.Type_get_extent_x(type, &low, &measures.extent) != kSuccess ||
        pmpi.Type_get_true_extent_x(type, &measures.true_low, &measures.true_extent) != kSuccess) {
        return std::nullopt;
    }
    return measures;
}

bool TypeContents::read(Handle type) {
    const TypeEnvelope envelope = envelope_of(type);
    if (envelope.combiner == Combiner::kUnknown) return false;
    if (envelope.combiner == Combiner::kNamed || envelope.combiner == Combiner::kFortran90) {
        envelope_.combiner = envelope.combiner;
        return true;
    }

    const Count wide = envelope.addresses + envelope.large_counts;
    wide_.reset(malloc_array<Count>(wide + envelope.types + envelope.integers / 2 + 1));
    if (!wide_) return false;
    Count* const addresses = wide_.get();
    types_ = addresses + wide;
    integers_ = reinterpret_cast<int*>(addresses + wide + envelope.types);

    int integer_count = static_cast<int>(envelope.integers);
    int address_count = static_cast<int>(envelope.addresses);
    int type_count = static_cast<int>(envelope.types);
    int result = kSuccess;
    if (pmpi.Type_get_contents_c) {
        result = pmpi.Type_get_contents_c(type, envelope.integers, envelope.addresses,
                                          envelope.large_counts, envelope.types, integers_,
                                          addresses, addresses + envelope.addresses, types_);
    } else if (pmpi.ompi_datatype_get_args) {
        // The public call would give a new copy of a type for each time that it is named.
        constexpr int kContents = 1;
        result =
            pmpi.ompi_datatype_get_args(type, kContents, &integer_count, integers_, &address_count,
                                        addresses, &type_count, types_, nullptr);
    } else {
        result = pmpi.Type_get_contents(type, integer_count, address_count, type_count, integers_,
                                        addresses, types_);
    }
    if (result == kSuccess) envelope_ = envelope;
    return result == kSuccess;
}

TypeContents::~TypeContents() {
    if (pmpi.ompi_datatype_get_args) return;
    for (Count index = 0; index < type_count(); ++index) {
        Handle part = type(index);
        if (!envelope_of(part).is_predefined()) pmpi.Type_free(&part);
    }
}

}  // namespace mlc::mpi
