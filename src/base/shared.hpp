#pragma once

#include <atomic>
#include <cstddef>

// For the declaration of a variable that lookups read. -fvisibility covers only definitions, so
// other files would first have to load its address.
#define MLC_HIDDEN [[gnu::visibility("hidden")]]

namespace mlc {

constexpr std::size_t kCacheLine = 64;

// A word that lock-free readers share with one writer at a time. Every store releases and every
// load acquires, so a reader that sees a store also sees all that the writer did before it.
template <class T>
class Shared {
  public:
    constexpr Shared() = default;
    constexpr explicit Shared(T value) : value_(value) {}

    T load() const { return value_.load(std::memory_order_acquire); }
    void store(T value) { value_.store(value, std::memory_order_release); }

  private:
    static_assert(std::atomic<T>::is_always_lock_free);
    std::atomic<T> value_{};
};

// For what every lookup reads: a write to a neighbour would evict it from all the readers' caches.
template <class T>
struct alignas(kCacheLine) Isolated : Shared<T> {
    using Shared<T>::Shared;
};

}  // namespace mlc
