// The kernel that reads several buffers, combines them from the first to the last, and writes the
// result to several buffers, in one pass. Each thread block serves one chunk of the bytes.
#pragma once

#include "transfer/kernels/arithmetic.hpp"

namespace mlc::transfer::kernel {

constexpr unsigned kMostSources = 16;

// A thread block notes how far it has come in a word of its own: `token` once its chunk is staged,
// and one more once it is reduced. These words lie just before a staged source.
constexpr unsigned kMostChunks = 1024;
constexpr uint64_t kProgressBytes = kMostChunks * sizeof(uint64_t);

struct Reduction {
    Header header;
    uint64_t size;
    uint64_t chunk;
    uint64_t begin, end;  // only these bytes are reduced
    uint64_t progress;
    uint64_t token;    // no word of progress has held it before
    uint64_t input;    // unless zero, all of it is first copied to just behind `progress`
    uint64_t gave_up;  // in pinned memory; gets the launch's sequence number
    uint16_t awaited;  // a bit for each source that another launch is staging, in the same chunks
    uint8_t source_count;
    uint8_t target_count;
    Arithmetic arithmetic;
    uint64_t sources[kMostSources];
    uint64_t targets[kMostSources];  // one may be a source too
};

// Of up to sixteen bytes, at any address.
template <class Machine>
MLC_DEVICE inline Widest load_bytes(Machine& machine, uint64_t address, unsigned length) {
    if (length == sizeof(Widest) && address % sizeof(Widest) == 0)
        return machine.template load<Widest>(address);
    if (length == sizeof(Widest) && address % 4 == 0) {
        Lanes<uint32_t> words;
        MLC_UNROLL
        for (uint64_t at = 0; at < 4; ++at)
            words.at[at] = machine.template load<uint32_t>(address + 4 * at);
        return same_bits<Widest>(words);
    }
    Widest value{};
    MLC_KEEP_LOOP
    while (length-- != 0) {
        value = {value.low << 8 | machine.template load<uint8_t>(address + length),
                 value.high << 8 | value.low >> 56};
    }
    return value;
}

template <class Machine>
MLC_DEVICE inline void store_bytes(Machine& machine, uint64_t address, unsigned length,
                                   Widest value) {
    if (length == sizeof(Widest) && address % sizeof(Widest) == 0)
        return machine.store(address, value);
    if (length == sizeof(Widest) && address % 4 == 0) {
        const auto words = same_bits<Lanes<uint32_t>>(value);
        MLC_UNROLL
        for (uint64_t at = 0; at < 4; ++at) machine.store(address + 4 * at, words.at[at]);
        return;
    }
    MLC_KEEP_LOOP
    for (unsigned at = 0; at < length; ++at) {
        machine.store(address + at, static_cast<uint8_t>(value.low));
        value = {value.low >> 8 | value.high << 56, value.high >> 8};
    }
}

// Shares the bytes out among a thread block's threads.
template <class Machine, class Function>
MLC_DEVICE inline void for_each_unit(Machine& machine, uint64_t begin, uint64_t end,
                                     Function function) {
    for (unsigned thread = machine.first_thread(); thread < machine.end_thread(); ++thread) {
        MLC_KEEP_LOOP
        for (uint64_t at = begin + thread * sizeof(Widest); at < end;
             at += kThreads * sizeof(Widest)) {
            function(at,
                     static_cast<unsigned>(end - at < sizeof(Widest) ? end - at : sizeof(Widest)));
        }
    }
}

// Each source is on its way while the one before it is combined.
template <class Machine>
MLC_DEVICE inline void reduce_unit(Machine& machine, const Reduction& job, uint64_t at,
                                   unsigned length) {
    Widest result = load_bytes(machine, job.sources[0] + at, length);
    Widest next = load_bytes(machine, job.sources[1] + at, length);
    MLC_KEEP_LOOP
    for (unsigned index = 2; index <= job.source_count; ++index) {
        const Widest operand = next;
        if (index < job.source_count) next = load_bytes(machine, job.sources[index] + at, length);
        result = combine(job.arithmetic, result, operand);
    }
    MLC_KEEP_LOOP
    for (unsigned index = 0; index < job.target_count; ++index) {
        store_bytes(machine, job.targets[index] + at, length, result);
    }
}

// The other launches may never find room, so this gives up after about a quarter of a millisecond.
template <class Machine>
MLC_DEVICE inline bool await_sources(Machine& machine, const Reduction& job, unsigned group) {
    constexpr unsigned kLooks = 600;
    bool is_late = false;
    for (unsigned index = machine.first_thread(); index < machine.end_thread(); ++index) {
        if (index >= kMostSources || (job.awaited >> index & 1) == 0) continue;
        const uint64_t word = job.sources[index] - kProgressBytes + group * sizeof(uint64_t);
        unsigned looks = kLooks;
        while (looks != 0 && machine.watch(word) - job.token > 1) --looks;
        is_late = is_late || looks == 0;
        machine.fence(job.header.writes_beyond_gpu);
    }
    return !machine.any(is_late);
}

template <class Machine>
MLC_DEVICE inline void reduce_chunk(Machine& machine, const Reduction& job, unsigned group) {
    const uint64_t progress = job.progress + group * sizeof(uint64_t);
    uint64_t begin = group * job.chunk;
    uint64_t end = begin + job.chunk < job.size ? begin + job.chunk : job.size;
    if (job.input != 0) {
        for_each_unit(
            machine, begin, end, [&](uint64_t at, unsigned length) __attribute__((always_inline)) {
                store_bytes(machine, job.progress + kProgressBytes + at, length,
                            load_bytes(machine, job.input + at, length));
            });
        machine.meet();
        if (machine.leads()) {
            machine.fence(job.header.writes_beyond_gpu);
            machine.signal(progress, job.token);
        }
    }
    if (begin < job.begin) begin = job.begin;
    if (end > job.end) end = job.end;
    if (begin < end && job.awaited != 0 && !await_sources(machine, job, group)) {
        if (machine.leads()) {
            machine.signal(job.gave_up, job.header.sequence);
            machine.fence(true);
        }
        return;
    }
    for_each_unit(
        machine, begin, end, [&](uint64_t at, unsigned length) __attribute__((always_inline)) {
            reduce_unit(machine, job, at, length);
        });
    machine.meet();
    if (machine.leads()) machine.signal(progress, job.token + 1);
}

// The work of thread block number `group`.
template <class Machine>
MLC_DEVICE inline void run(Machine& machine, const Reduction& job, unsigned group) {
    if (may_run(machine, job.header, announce(machine, job.header)))
        reduce_chunk(machine, job, group);
    if (machine.leads()) leave(machine, job.header);
}

}  // namespace mlc::transfer::kernel
