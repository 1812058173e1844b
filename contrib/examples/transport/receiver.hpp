// The receiving side: it maps the sender's allocations and copies out of them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "channel.hpp"
#include "protocol.hpp"

namespace transport {

class Receiver {
  public:
    explicit Receiver(Channel channel) : channel_(std::move(channel)) {}

    // Waits for the next message and returns its length. Throws Closed after the last one.
    std::size_t receive(void* buffer, std::size_t capacity);

  private:
    // An allocation of the sender's. It undoes each step that mapped it, the last one first.
    struct Mapping {
        ~Mapping() {
            for (; !undo.empty(); undo.pop_back()) undo.back()();
        }

        CUdeviceptr base = 0;
        std::vector<std::function<void()>> undo;
    };
    using Pool = std::shared_ptr<CUmemPoolHandle_st>;

    void copy(Request& request, const Descriptor& shared, void* buffer, std::size_t capacity);
    void map(Request& request, const Descriptor& shared, Mapping& mapping);
    Pool import_pool(CUmemoryPool name, const Descriptor& shared);

    Channel channel_;
    std::map<std::uint64_t, Mapping> mappings_;  // by the sender's id
    // A pool's name can be reused, but only after its allocations, which keep it alive here, are
    // freed.
    std::map<CUmemoryPool, Pool::weak_type> pools_;
};

}  // namespace transport
