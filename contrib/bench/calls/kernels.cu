// nvcc builds this for a GPU. A C++ compiler builds it for the simulated driver, where the host
// does the kernels' work on copies.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "kernels.h"

namespace {

constexpr uint8_t kBlank = 0xff;

#ifdef __CUDACC__

#define EVERYWHERE __host__ __device__

template <class Work>
__global__ void run_on_gpu(uint32_t items, Work work) {
    const uint32_t step = gridDim.x * blockDim.x;
    for (uint32_t item = blockIdx.x * blockDim.x + threadIdx.x; item < items; item += step) {
        work(blockIdx.y, item);
    }
}

__global__ void spin(long long cycles) {
    const long long start = clock64();
    while (clock64() - start < cycles) continue;
}

int attribute(cudaDeviceAttr which) {
    int value = 0;
    if (cudaDeviceGetAttribute(&value, which, 0)) abort();
    return value;
}

struct Reachable {
    Reachable(const char* buffer, size_t) : data(const_cast<char*>(buffer)) {}
    void write_back() const {}
    char* data;
};

#else

#define EVERYWHERE

struct Reachable {
    Reachable(const char* buffer, size_t size)
        : original(const_cast<char*>(buffer)), copy(size), data(copy.data()) {
        cudaMemcpy(data, original, size, cudaMemcpyDefault);
    }
    void write_back() const { cudaMemcpy(original, data, copy.size(), cudaMemcpyDefault); }
    char* original;
    std::vector<char> copy;
    char* data;
};

#endif

template <class Work>
void for_each([[maybe_unused]] const layout_t& layout, int pieces, uint32_t items, Work work) {
#ifdef __CUDACC__
    if (!layout.on_cpu) {
        constexpr uint32_t kThreads = 256, kMostBlocks = 8192;
        const dim3 grid(std::min(items / kThreads + 1, kMostBlocks), pieces);
        run_on_gpu<<<grid, kThreads>>>(items, work);
        return;
    }
#endif
    for (int piece = 0; piece < pieces; ++piece) {
        for (uint32_t item = 0; item < items; ++item) work(piece, item);
    }
}

// From the piece's start to its packed byte number `byte`.
EVERYWHERE size_t offset_of(const piece_t& piece, const uint32_t* index, uint32_t byte) {
    const uint32_t block = byte / piece.block, rest = byte % piece.block;
    if (index) return index[block] + rest;
    return block / piece.rows * piece.plane_stride + block % piece.rows * piece.row_stride + rest;
}

// Seven bits, so that it is never blank.
EVERYWHERE uint8_t pattern(uint32_t seed, uint32_t sender, size_t offset) {
    const uint32_t mixed = static_cast<uint32_t>(offset) * 2654435761U;
    return ((mixed ^ mixed >> 15) * 2246822519U + ((7 * seed + sender) << 25)) >> 25;
}

// The byte at `offset` in the sum of the senders' buffers.
EVERYWHERE uint8_t byte_of_sum(bool floats, uint32_t seed, uint32_t senders, size_t offset) {
    uint32_t sum = 0;
    for (uint32_t sender = 0; senders >> sender; ++sender) {
        if (senders >> sender & 1) sum += pattern(seed, sender, floats ? offset / 4 : offset);
    }
    if (!floats) return sum;
    const auto value = static_cast<float>(sum);
    memcpy(&sum, &value, sizeof sum);
    return sum >> offset % 4 * 8;
}

struct alignas(16) Wide {
    uint64_t halves[2];
};

template <class Word>
void move_words(layout_t layout, int pieces, char* to, side_t to_side, const char* from,
                side_t from_side) {
    for_each(layout, pieces, layout.largest / sizeof(Word), [=] EVERYWHERE(int at, uint32_t word) {
        const piece_t& piece = layout.pieces[at];
        const uint32_t byte = word * sizeof(Word);
        if (byte >= piece.block * piece.blocks) return;
        const size_t offset = offset_of(piece, layout.index, byte);
        const char* source = from + piece.start[from_side] + (from_side == PACKED ? byte : offset);
        char* target = to + piece.start[to_side] + (to_side == PACKED ? byte : offset);
        *reinterpret_cast<Word*>(target) = *reinterpret_cast<const Word*>(source);
    });
}

cudaStream_t side_stream() {
    static cudaStream_t stream;
    if (!stream && cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)) abort();
    return stream;
}

}  // namespace

#ifdef __CUDACC__

void* upload(const void* data, size_t size) {
    void* copy = nullptr;
    if (cudaMalloc(&copy, size) || cudaMemcpy(copy, data, size, cudaMemcpyDefault)) abort();
    return copy;
}

void discard(const void* uploaded) { cudaFree(const_cast<void*>(uploaded)); }

// Without MPS a small upload waits for the process's turn on the GPU, unless it has two rows.
void copy_from_pinned(char* to, const char* from, size_t size) {
    static int mps = -1;
    if (mps < 0) mps = attribute(cudaDevAttrMpsEnabled);
    if (mps || size >= 65536 || size % 2) {
        cudaMemcpyAsync(to, from, size, cudaMemcpyDefault);
    } else {
        cudaMemcpy2DAsync(to, size / 2, from, size / 2, size / 2, 2, cudaMemcpyDefault);
    }
}

void start_long_kernel() {
    constexpr int kThreads = 256, kWaves = 100, kMilliseconds = 2;
    static int blocks, cycles;
    if (!blocks) {
        blocks = kWaves * attribute(cudaDevAttrMultiProcessorCount) *
                 (attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / kThreads);
        cycles = kMilliseconds * attribute(cudaDevAttrClockRate) / kWaves;
    }
    spin<<<blocks, kThreads, 0, side_stream()>>>(cycles);
}

#else

void start_long_kernel() { side_stream(); }

void* upload(const void* data, size_t size) { return memcpy(malloc(size), data, size); }

void discard(const void* uploaded) { free(const_cast<void*>(uploaded)); }

void copy_from_pinned(char* to, const char* from, size_t size) {
    cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, nullptr);
}

#endif

void move_pieces(const layout_t* layout, int pieces, char* to, side_t to_side, const char* from,
                 side_t from_side) {
    const Reachable target(to, layout->span[to_side]), source(from, layout->span[from_side]);
    auto* move = move_words<uint8_t>;
    if (layout->width == 4) move = move_words<uint32_t>;
    if (layout->width == 8) move = move_words<uint64_t>;
    if (layout->width >= 16) move = move_words<Wide>;
    move(*layout, pieces, target.data, to_side, source.data, from_side);
    target.write_back();
}

void touch(const layout_t* layout, char* data) {
    constexpr size_t kPage = 4096;
    const Reachable buffer(data, layout->span[OUT]);
    volatile char* bytes = buffer.data;
    for_each(*layout, 1, (layout->span[OUT] + kPage - 1) / kPage,
             [=] EVERYWHERE(int, uint32_t page) { bytes[page * kPage] = +bytes[page * kPage]; });
}

void wait_for_long_kernel() {
    if (cudaStreamSynchronize(side_stream())) abort();
}

void write_pattern(const layout_t* layout, char* out, uint32_t seed, int sender) {
    const Reachable buffer(out, layout->span[OUT]);
    char* bytes = buffer.data;
    const bool floats = layout->floats;
    for_each(*layout, 1, layout->span[OUT], [=] EVERYWHERE(int, uint32_t at) {
        bytes[at] = byte_of_sum(floats, seed, 1U << sender, at);
    });
    buffer.write_back();
}

void write_blanks(const layout_t* layout, char* in) {
    if (layout->on_cpu) {
        memset(in, kBlank, layout->span[IN]);
    } else {
        cudaMemsetAsync(in, kBlank, layout->span[IN], nullptr);
    }
}

bool arrived_whole(const layout_t* given, char* in, uint32_t seed) {
    static void* flag;
    if (!flag && cudaMallocHost(&flag, sizeof(bool))) abort();
    bool* whole = static_cast<bool*>(flag);
    *whole = true;
    const layout_t layout = *given;
    const Reachable buffer(in, layout.span[IN]);
    auto* bytes = reinterpret_cast<uint8_t*>(buffer.data);
    for_each(layout, layout.count, layout.largest, [=] EVERYWHERE(int at, uint32_t byte) {
        const piece_t& piece = layout.pieces[at];
        if (!piece.senders || byte >= piece.block * piece.blocks) return;
        const size_t offset = offset_of(piece, layout.index, byte);
        const uint8_t expected =
            byte_of_sum(layout.floats, seed, piece.senders, piece.origin + offset);
        if (bytes[piece.start[IN] + offset] != expected) *whole = false;
        bytes[piece.start[IN] + offset] = kBlank;
    });
    for_each(layout, 1, layout.span[IN], [=] EVERYWHERE(int, uint32_t at) {
        if (bytes[at] != kBlank) *whole = false;
    });
    return cudaStreamSynchronize(nullptr) == cudaSuccess && cudaGetLastError() == cudaSuccess &&
           *whole;
}
