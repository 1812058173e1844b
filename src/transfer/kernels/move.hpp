// The kernel that packs and unpacks, and its parameters.
#pragma once

#include "transfer/kernels/launch.hpp"

namespace mlc::transfer::kernel {

constexpr unsigned kDepth = 4;  // the loads that a thread has in flight

// A number under kNarrow is divided by a multiplication and a shift.
constexpr uint64_t kNarrow = uint64_t{1} << 31;
struct Divisor {
    uint64_t value;
    uint32_t multiplier;
    uint32_t shift;
};

struct Level {
    Divisor count;
    int64_t stride;
};

enum class Form : uint8_t {
    kRuns,     // `inner` is a run
    kOffsets,  // `inner` is one of a list's equal blocks, and the first level counts them. `table`
               // has a 32-bit offset for each
    kBlocks,   // `inner` is a whole list. `table` has its layout::Blocks, and `guide` the index of
               // the block at each 2^guide_shift packed bytes
};

// Part of a piece, counted in units of 2^unit_shift bytes.
struct Move {
    uint64_t spread;  // the address that the layout's offsets are counted from
    uint64_t packed;  // the address of unit `first`
    uint64_t first;
    uint64_t units;
    uint64_t table;
    uint64_t guide;
    Divisor inner;
    uint32_t first_group;  // of the thread blocks that serve it
    uint16_t groups;
    uint16_t tile;         // the units that a thread block takes at a time
    uint16_t first_level;  // levels are counted backwards from the end of the parameters
    uint8_t level_count;
    uint8_t unit_shift;
    uint8_t guide_shift;
    Form form;
    bool is_mirrored;  // nothing is packed: each unit goes `packed` bytes further
};

template <unsigned kBytes>
struct Moves {
    Header header;
    uint32_t count;
    bool packs;
    uint64_t words[(kBytes - sizeof(Header)) / sizeof(uint64_t) - 1];  // the moves, and the levels
};

// Leaves the quotient in `number`, and returns the remainder.
MLC_DEVICE inline uint32_t divide(uint32_t& number, const Divisor& by) {
    const uint32_t whole = number;
    number = (static_cast<uint32_t>(uint64_t{whole} * by.multiplier >> 32) + whole) >> by.shift;
    return whole - number * static_cast<uint32_t>(by.value);
}
MLC_DEVICE inline uint64_t divide(uint64_t& number, const Divisor& by) {
    const uint64_t whole = number;
    number = whole / by.value;
    return whole - number * by.value;
}

template <class Machine>
MLC_DEVICE inline uint64_t offset_in_list(Machine& machine, const Move& move, uint64_t byte) {
    const uint64_t hint = move.guide + (byte >> move.guide_shift) * sizeof(uint32_t);
    uint64_t low = machine.template look_up<uint32_t>(hint);
    uint64_t high = machine.template look_up<uint32_t>(hint + sizeof(uint32_t));
    while (low < high) {
        const uint64_t middle = (low + high + 1) / 2;
        if (machine.template look_up<Widest>(move.table + middle * sizeof(Widest)).high <= byte) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    const Widest block = machine.template look_up<Widest>(move.table + low * sizeof(Widest));
    return block.low + (byte - block.high);
}

// Turns the numbers of units into their addresses in the buffer.
template <class Index, class Machine>
MLC_DEVICE inline void locate(Machine& machine, const Move& move, const Level* levels_end,
                              uint64_t (&places)[kDepth]) {
    const Level* const inmost = levels_end - 1 - move.first_level;
    Index rest[kDepth];
    MLC_UNROLL
    for (unsigned k = 0; k < kDepth; ++k) {
        rest[k] = static_cast<Index>(places[k]);
        places[k] = uint64_t{divide(rest[k], move.inner)} << move.unit_shift;
    }
    if (move.form == Form::kBlocks) {
        MLC_UNROLL
        for (uint64_t& place : places) place = offset_in_list(machine, move, place);
    } else if (move.form == Form::kOffsets) {
        MLC_UNROLL
        for (unsigned k = 0; k < kDepth; ++k) {
            const uint64_t block = divide(rest[k], inmost->count);
            places[k] += machine.template look_up<uint32_t>(move.table + block * sizeof(uint32_t));
        }
    }
    MLC_KEEP_LOOP
    for (int index = move.form == Form::kOffsets ? 1 : 0; index < move.level_count; ++index) {
        const Level& level = inmost[-index];
        MLC_UNROLL
        for (unsigned k = 0; k < kDepth; ++k) {
            places[k] += divide(rest[k], level.count) * static_cast<uint64_t>(level.stride);
        }
    }
    MLC_UNROLL
    for (uint64_t& place : places) place += move.spread;
}

template <class Unit, class Machine>
MLC_DEVICE inline void move_units(Machine& machine, const uint64_t (&from)[kDepth],
                                  const uint64_t (&to)[kDepth], unsigned count) {
    Unit units[kDepth] = {};
    MLC_UNROLL
    for (unsigned k = 0; k < kDepth; ++k) {
        if (k < count) units[k] = machine.template load<Unit>(from[k]);
    }
    MLC_UNROLL
    for (unsigned k = 0; k < kDepth; ++k) {
        if (k < count) machine.store(to[k], units[k]);
    }
}

// One thread's share of a tile: every kThreads-th unit from `unit` up to `end`.
template <class Machine>
MLC_DEVICE inline void move_share(Machine& machine, bool packs, const Move& move,
                                  const Level* levels_end, uint64_t unit, uint64_t end) {
    const unsigned count = (static_cast<unsigned>(end - unit) + kThreads - 1) / kThreads;
    uint64_t places[kDepth];
    MLC_UNROLL
    for (unsigned k = 0; k < kDepth; ++k) {
        places[k] = move.first + unit + (k < count ? k * kThreads : 0);
    }
    if (move.form == Form::kRuns && move.level_count == 0) {
        MLC_UNROLL
        for (uint64_t& place : places) place = move.spread + (place << move.unit_shift);
    } else if (move.first + move.units <= kNarrow) {
        locate<uint32_t>(machine, move, levels_end, places);
    } else {
        locate<uint64_t>(machine, move, levels_end, places);
    }
    uint64_t from[kDepth];
    uint64_t to[kDepth];
    MLC_UNROLL
    for (unsigned k = 0; k < kDepth; ++k) {
        const uint64_t other =
            move.packed + (move.is_mirrored ? places[k] : (unit + k * kThreads) << move.unit_shift);
        from[k] = packs ? places[k] : other;
        to[k] = packs ? other : places[k];
    }
    if (move.unit_shift == 4) return move_units<Widest>(machine, from, to, count);
    if (move.unit_shift == 3) return move_units<uint64_t>(machine, from, to, count);
    if (move.unit_shift == 2) return move_units<uint32_t>(machine, from, to, count);
    if (move.unit_shift == 1) return move_units<uint16_t>(machine, from, to, count);
    move_units<uint8_t>(machine, from, to, count);
}

// The work of thread block number `group`.
template <class Machine, unsigned kBytes>
MLC_DEVICE inline void run(Machine& machine, const Moves<kBytes>& parameters, unsigned group) {
    const Header& header = parameters.header;
    const auto* const moves = reinterpret_cast<const Move*>(parameters.words);
    const auto* const levels_end = reinterpret_cast<const Level*>(&parameters + 1);

    const uint64_t answer = announce(machine, header);
    unsigned index = 0;
    for (unsigned past = parameters.count; past - index > 1;) {
        const unsigned middle = (index + past) / 2;
        if (moves[middle].first_group <= group) {
            index = middle;
        } else {
            past = middle;
        }
    }
    const Move& move = moves[index];
    const uint64_t step = uint64_t{move.groups} * move.tile;
    uint64_t start = uint64_t{group - move.first_group} * move.tile;

    if (may_run(machine, header, answer)) {
        for (; start < move.units; start += step) {
            const uint64_t end = start + move.tile < move.units ? start + move.tile : move.units;
            for (unsigned thread = machine.first_thread(); thread < machine.end_thread();
                 ++thread) {
                if (start + thread >= end) break;
                move_share(machine, parameters.packs, move, levels_end, start + thread, end);
            }
        }
    }
    machine.meet();
    if (machine.leads()) leave(machine, header);
}

}  // namespace mlc::transfer::kernel
