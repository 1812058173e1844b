#include "mpi/constructors.hpp"

#include <algorithm>

#include "layout/sequence.hpp"

namespace mlc::mpi {
namespace {

using layout::Layout;
using layout::Sequence;
using MaybeLayout = std::optional<Layout>;
using SubtypeAt = FunctionRef<const Subtype&(Count)>;

// It wraps round, as the MPI's does: a stride that is never taken may be anything.
Count times(std::uint64_t count, std::uint64_t stride) {
    return static_cast<Count>(count * stride);
}

MaybeLayout repeat(const MaybeLayout& layout, Count count, Count stride) {
    if (count == 0) return Layout{};
    return layout ? layout->repeated(count, stride) : std::nullopt;
}

MaybeLayout repeat(const Subtype& part, Count count) {
    return repeat(part.layout, count, part.extent);
}

bool add(Sequence& sequence, const MaybeLayout& piece, Count offset) {
    return piece && sequence.add(*piece, offset);
}

// Any gap in a predefined type lies between its value and its index.
MaybeLayout predefined(const Measures& measures, Count index_size) {
    if (measures.true_extent <= measures.size) return Layout::run(measures.size);
    Sequence sequence;
    sequence.add(Layout::run(measures.size - index_size), 0);
    sequence.add(Layout::run(index_size), measures.true_extent - index_size);
    return sequence.finish();
}

// The indexed types and structs: a count, one length or many, and the displacements.
MaybeLayout blocks(const TypeContents& contents, SubtypeAt part_at) {
    using enum Combiner;
    const Combiner combiner = contents.combiner();
    const bool one_length = combiner == kIndexedBlock || combiner == kHindexedBlock;
    const bool in_elements = combiner == kIndexed || combiner == kIndexedBlock;
    const Count count = contents.number(0);
    const Count displacements = one_length ? 2 : 1 + count;

    Sequence sequence;
    const Subtype* part = nullptr;
    Count length = 0;
    MaybeLayout block;
    for (Count index = 0; index < count; ++index) {
        const Subtype* const next_part = combiner == kStruct || index == 0 ? &part_at(index) : part;
        const Count next_length = contents.number(one_length ? 1 : 1 + index);
        if (next_part != part || next_length != length) {
            part = next_part;
            length = next_length;
            block = repeat(*part, length);
        }
        const Count displacement = contents.number(displacements + index);
        if (!add(sequence, block, times(displacement, in_elements ? part->extent : 1))) {
            return std::nullopt;
        }
    }
    return sequence.finish();
}

// The dimension that is `step` places from the one that varies fastest.
Count dimension_at(Count step, Count dimensions, Count order) {
    return order == abi.arrays.c_order ? dimensions - 1 - step : step;
}

MaybeLayout subarray(const TypeContents& contents, const Subtype& element) {
    const Count dimensions = contents.number(0);
    const Count sizes = contents.has_large_counts() ? 2 : 1;
    const Count lengths = sizes + dimensions;
    const Count starts = lengths + dimensions;
    const Count order = contents.number(contents.has_large_counts() ? 1 : starts + dimensions);

    MaybeLayout layout = element.layout;
    Count stride = element.extent;
    for (Count step = 0; step < dimensions; ++step) {
        const Count dimension = dimension_at(step, dimensions, order);
        layout = repeat(layout, contents.number(lengths + dimension), stride);
        if (layout) layout = layout->shifted(times(contents.number(starts + dimension), stride));
        stride = times(contents.number(sizes + dimension), stride);
    }
    return layout;
}

// One dimension of a distributed array, whose blocks are dealt to the processes in turn.
struct Deal {
    Count size;
    Count block;
    Count processes;
    Count process;
};

Count block_size(Count distribution, Count argument, Count size, Count processes) {
    if (distribution == abi.arrays.not_distributed) return size;
    if (argument != abi.arrays.default_argument) return argument;
    return distribution == abi.arrays.cyclic ? 1 : (size + processes - 1) / processes;
}

MaybeLayout share_of(const Deal& deal, const MaybeLayout& item, Count stride) {
    if (deal.block <= 0) return Layout{};
    const Count first = deal.process * deal.block;
    const Count round = deal.processes * deal.block;
    const Count whole =
        first + deal.block <= deal.size ? (deal.size - first - deal.block) / round + 1 : 0;
    const Count last = first + whole * round;

    Sequence sequence;
    if (!add(sequence, repeat(repeat(item, deal.block, stride), whole, times(round, stride)),
             times(first, stride)) ||
        !add(sequence, repeat(item, std::max<Count>(deal.size - last, 0), stride),
             times(last, stride))) {
        return std::nullopt;
    }
    return sequence.finish();
}

MaybeLayout distributed_array(const TypeContents& contents, const Subtype& element) {
    const Count rank = contents.number(1);
    const Count dimensions = contents.number(2);
    const Count distributions = contents.has_large_counts() ? 3 : 3 + dimensions;
    const Count arguments = distributions + dimensions;
    const Count grid = arguments + dimensions;
    const Count order = contents.number(grid + dimensions);
    const Count sizes = contents.has_large_counts() ? grid + dimensions + 1 : 3;

    MaybeLayout layout = element.layout;
    Count stride = element.extent;
    for (Count step = 0; step < dimensions; ++step) {
        const Count dimension = dimension_at(step, dimensions, order);
        const Count size = contents.number(sizes + dimension);
        const Count processes = contents.number(grid + dimension);
        Count place = rank;  // the grid of processes is in C's order, whatever the array's is
        for (Count later = dimension + 1; later < dimensions; ++later) {
            place /= contents.number(grid + later);
        }
        const Count block = block_size(contents.number(distributions + dimension),
                                       contents.number(arguments + dimension), size, processes);
        layout = share_of({size, block, processes, place % processes}, layout, stride);
        stride = times(size, stride);
    }
    return layout;
}

MaybeLayout strided(const TypeContents& contents, const Subtype& element) {
    const Count unit = contents.combiner() == Combiner::kVector ? element.extent : 1;
    return repeat(repeat(element, contents.number(1)), contents.number(0),
                  times(contents.number(2), unit));
}

}  // namespace

MaybeLayout construct(const TypeContents& contents, const Measures& measures, SubtypeAt part_at) {
    if (measures.size == 0) return Layout{};
    switch (contents.combiner()) {
        using enum Combiner;
        case kUnknown: break;
        case kNamed:
        case kFortran90: return predefined(measures, sizeof(int));
        case kValueIndex: {
            const MaybeLayout& index = part_at(1).layout;
            return index ? predefined(measures, static_cast<Count>(index->size())) : std::nullopt;
        }
        case kDup:
        case kResized: return part_at(0).layout;
        case kContiguous: return repeat(part_at(0), contents.number(0));
        case kVector:
        case kHvector: return strided(contents, part_at(0));
        case kIndexed:
        case kHindexed:
        case kIndexedBlock:
        case kHindexedBlock:
        case kStruct: return blocks(contents, part_at);
        case kSubarray: return subarray(contents, part_at(0));
        case kDarray: return distributed_array(contents, part_at(0));
    }
    return std::nullopt;
}

}  // namespace mlc::mpi
