// The test's own process never uses CUDA. It directs peers, and checks what they return.
#pragma once

#include <cstring>
#include <list>
#include <ostream>

#include "share/peer.hpp"
#include "stream/gate.hpp"

namespace mlc::test {

constexpr std::size_t kChunk = Reservation::kChunk;
constexpr std::size_t kPage = 4096;

// What a call gave.
struct Outcome {
    mlc_status_t status = MLC_OK;
    int error = 0;  // errno, with MLC_ERR_IO

    bool operator==(const Outcome&) const = default;
    friend std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
        return out << mlc_status_string(outcome.status) << ", errno " << outcome.error;
    }
};
constexpr Outcome kOpens{};
constexpr Outcome kRevoked{MLC_ERR_STALE_HANDLE};
constexpr Outcome kNoToken{MLC_ERR_INVALID_ARGUMENT};
constexpr Outcome kUnreachable{MLC_ERR_IO, ECONNREFUSED};

inline bool eventually(const std::function<bool()>& holds) {
    for (int tries = 0; tries < 10'000; ++tries) {
        if (holds()) return true;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return false;
}

// What runs in a peer.
namespace there {

inline const tools::Driver& cuda() {
    static const tools::Driver driver = tools::open_driver();
    return driver;
}

inline void require_ok(mlc_status_t status) {
    if (status != MLC_OK) throw std::runtime_error(mlc_status_string(status));
}

inline void use_device(int device = 0) {
    Context context = nullptr;
    cuda().cuInit(0);
    cuda().cuDevicePrimaryCtxRetain(&context, device);
    cuda().cuCtxSetCurrent(context);
}

// Waits for no other stream.
inline void fill(DevicePointer address, std::size_t length, std::uint32_t value) {
    drive("cuMemsetD32Async", address, value, length / sizeof value, Stream{});
    drive("cuStreamSynchronize", Stream{});
}

// The value of every word of the range, or 0 if they differ.
inline std::uint32_t contents(DevicePointer address, std::size_t length) {
    std::vector<std::uint32_t> words(length / sizeof(std::uint32_t));
    cuda().cuMemcpyDtoH_v2(words.data(), address, length);
    return std::memcmp(words.data(), &words[1], length - sizeof words[0]) == 0 ? words[0] : 0;
}

inline DevicePointer allocate(std::size_t length, std::uint32_t value) {
    DevicePointer base = 0;
    cuda().cuMemAlloc_v2(&base, length);
    fill(base, length, value);
    return base;
}

inline DevicePointer reserve(std::size_t chunks) {
    DevicePointer base = 0;
    cuda().cuMemAddressReserve(&base, chunks * kChunk, 0, 0, 0);
    return base;
}

inline void map_chunk(DevicePointer address, std::uint32_t value,
                      unsigned handle_types = tools::kHandleTypeFd) {
    const tools::ChunkProperties properties{.handle_types = handle_types};
    const tools::Access access;
    tools::AllocationHandle chunk = 0;
    cuda().cuMemCreate(&chunk, kChunk, &properties, 0);
    cuda().cuMemMap(address, kChunk, 0, chunk, 0);
    cuda().cuMemRelease(chunk);
    cuda().cuMemSetAccess(address, kChunk, &access, 1);
    fill(address, kChunk, value);
}

inline bool is_mapped(DevicePointer address) { return kind(address) == MLC_KIND_DEVICE; }

inline mlc_token_t share(DevicePointer address, std::size_t length) {
    mlc_token_t token{};
    require_ok(mlc_share_export(as_pointer(address), length, &token));
    return token;
}

inline DevicePointer open(const mlc_token_t& token) {
    void* data = nullptr;
    require_ok(mlc_share_open(&token, &data));
    return tools::as_address(data);
}

inline void close(DevicePointer address) { require_ok(mlc_share_close(as_pointer(address))); }

// Opens and closes.
inline Outcome try_open(const mlc_token_t& token) {
    void* data = nullptr;
    const mlc_status_t status = mlc_share_open(&token, &data);
    const Outcome outcome{status, status == MLC_ERR_IO ? errno : 0};
    if (status == MLC_OK) require_ok(mlc_share_close(data));
    return outcome;
}

}  // namespace there

enum class Memory { kPlain, kVmm };
constexpr Memory kBothKinds[] = {Memory::kPlain, Memory::kVmm};

// A chunk's worth of memory in an exporter.
struct Exported {
    Memory memory;
    DevicePointer base;
    mlc_token_t token;
};

class Share : public testing::Test {
  protected:
    explicit Share(const std::string& importer_setting = {}) : importer(importer_setting) {
        for (Peer* peer : {&exporter, &importer}) (*peer)([] { there::use_device(); });
    }

    Exported make_plain(std::size_t length, std::uint32_t value) {
        return exporter([=] {
            const DevicePointer base = there::allocate(length, value);
            return Exported{Memory::kPlain, base, there::share(base, length)};
        });
    }

    Exported make(Memory memory, std::uint32_t value) {
        if (memory == Memory::kPlain) return make_plain(kChunk, value);
        return exporter([=] {
            const DevicePointer base = there::reserve(1);
            there::map_chunk(base, value);
            return Exported{memory, base, there::share(base, kChunk)};
        });
    }

    void free(const Exported& buffer) {
        exporter([=] {
            if (buffer.memory == Memory::kVmm) there::cuda().cuMemUnmap(buffer.base, kChunk);
            if (buffer.memory == Memory::kPlain) there::cuda().cuMemFree_v2(buffer.base);
        });
    }

    // These act in the importer.

    DevicePointer open(const mlc_token_t& token) {
        return importer([=] { return there::open(token); });
    }
    void close(DevicePointer address) {
        importer([=] { there::close(address); });
    }
    Outcome try_open(const mlc_token_t& token) {
        return importer([=] { return there::try_open(token); });
    }

    std::uint32_t contents(DevicePointer address, std::size_t length = kChunk) {
        return importer([=] { return there::contents(address, length); });
    }

    std::uint32_t read(const mlc_token_t& token, std::size_t length = kChunk) {
        const DevicePointer address = open(token);
        const std::uint32_t value = contents(address, length);
        close(address);
        return value;
    }

    // Leaves it mapped, and not open.
    DevicePointer keep(const mlc_token_t& token) {
        close(open(token));
        const DevicePointer address = open(token);
        close(address);
        return address;
    }

    bool is_mapped(DevicePointer address) {
        return importer([=] { return there::is_mapped(address); });
    }
    bool gets_unmapped(DevicePointer address) {
        return eventually([&] { return !is_mapped(address); });
    }

    // A kept allocation goes only at such a close.
    void close_another_allocation() { close(open(make(Memory::kPlain, 1).token)); }

    // It runs until it is opened.
    const Gate* start_kernel() {
        return importer([] {
            Stream stream = nullptr;
            there::cuda().cuStreamCreate(&stream, tools::kStreamNonBlocking);
            return static_cast<const Gate*>(&kernels().emplace_back(stream));
        });
    }
    void end_kernel(const Gate* kernel) {
        importer([=] {
            kernel->open();
            drive("cuCtxSynchronize");
        });
    }
    static std::list<Gate>& kernels() {
        static auto* const all = new std::list<Gate>;  // outlasts the driver
        return *all;
    }

    // A link keeps its order, so by the answer to a fetch the importer has acted on an earlier
    // free.
    void let_importer_catch_up() { open(make(Memory::kVmm, 1).token); }

    Peer exporter;
    Peer importer;
};

}  // namespace mlc::test
