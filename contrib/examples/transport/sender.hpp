// The sending side: it asks memlocus how a buffer can travel, and when its mapping must go.
#pragma once

#include <memlocus.hpp>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "channel.hpp"
#include "protocol.hpp"

namespace transport {

struct Delivery {
    mlc_path_t path;
    bool was_mapped;  // the receiver still had the allocation from an earlier message
};

// CUDA wants an allocation unmapped everywhere before it is freed. So freeing a buffer that has
// been sent waits for the receiver, which must keep calling receive.
class Sender {
  public:
    explicit Sender(Channel channel);

    static mlc_route_t route(const void* data, std::size_t length);

    // Each returns once the receiver has the data. The first takes the best path.
    Delivery send(const void* data, std::size_t length);
    Delivery send(const void* data, std::size_t length, mlc_path_t path);

  private:
    void send_staged(const void* data, std::size_t length);
    bool send_mapped(const void* data, std::size_t length, mlc_path_t path);
    void forget(std::uint64_t id) noexcept;
    void await_reply() const;

    memlocus::Library library_;
    std::mutex mutex_;  // for the next two: any thread may free a buffer
    Channel channel_;
    std::unordered_map<std::uint64_t, mlc_path_t> mapped_;  // by id, because addresses are reused
    std::optional<memlocus::Subscription> frees_;
};

}  // namespace transport
