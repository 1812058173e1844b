// memlocus for C++17: owners for the handles of memlocus.h, an allocator and a memory resource.
//
// Failures throw memlocus::Error; destructors never do. The objects here may be destroyed in any
// order, also after their CUDA context or the driver has ended. A moved-from one may only be
// destroyed or assigned to.
//
// SPDX-License-Identifier: BSD-3-Clause
#ifndef MEMLOCUS_HPP
#define MEMLOCUS_HPP

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "memlocus.h"

namespace memlocus {

class Error : public std::runtime_error {
  public:
    Error(mlc_status_t status, const char* call)
        : std::runtime_error(std::string(call) + ": " + mlc_status_string(status)),
          status_(status) {}

    mlc_status_t status() const noexcept { return status_; }

  private:
    mlc_status_t status_;
};

// What allocators and resources throw when memory runs out, since their callers catch bad_alloc.
class OutOfMemory : public std::bad_alloc {
  public:
    const char* what() const noexcept override { return mlc_status_string(status()); }
    mlc_status_t status() const noexcept { return MLC_ERR_NO_MEMORY; }
};

inline void check(mlc_status_t status, const char* call) {
    if (status != MLC_OK) throw Error(status, call);
}

// One of memlocus.h's structs, with its size set and every other field at its default.
template <class Struct>
Struct sized() noexcept {
    Struct value{};
    value.struct_size = sizeof value;
    return value;
}

namespace detail {

template <class Struct, class Function, class... Inputs>
Struct fetch(const char* call, Function function, Inputs... inputs) {
    auto output = sized<Struct>();
    check(function(inputs..., &output), call);
    return output;
}

template <class Handle, mlc_status_t (*release)(Handle)>
class Owner {
  public:
    Owner() = default;
    Owner(Owner&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
    Owner& operator=(Owner&& other) noexcept {
        Owner taken(std::move(other));
        std::swap(handle_, taken.handle_);
        return *this;
    }
    ~Owner() {
        if (handle_.value != 0) release(handle_);
    }

    Handle get() const noexcept { return handle_; }
    Handle* output() noexcept { return &handle_; }

  private:
    Handle handle_{};
};

}  // namespace detail

// Keeps memlocus initialised for as long as it, or a copy of it, lives.
class Library {
  public:
    Library() { check(mlc_init(), "mlc_init"); }
    Library(const Library&) : Library() {}
    Library& operator=(const Library&) = default;
    ~Library() { mlc_finalize(); }
};

inline mlc_info_t query(const void* ptr, std::size_t length = 1) {
    return detail::fetch<mlc_info_t>("mlc_query", mlc_query, ptr, length);
}

inline mlc_route_t route(const void* ptr, std::size_t length, const mlc_peer_t& peer) {
    return detail::fetch<mlc_route_t>("mlc_route_get", mlc_route_get, ptr, length, &peer);
}

inline mlc_route_t route(const void* ptr, std::size_t length, mlc_locality_t locality) {
    auto peer = sized<mlc_peer_t>();
    peer.locality = locality;
    return route(ptr, length, peer);
}

// A handler runs inside CUDA's calls, so one that throws ends the process. It may destroy its own
// subscription.
class Subscription {
  public:
    using Handler = std::function<void(const mlc_event_t&)>;

    Subscription(std::uint32_t events, Handler handler, std::uint32_t flags = 0, int priority = 0)
        : state_(std::make_shared<State>()) {
        state_->handler = std::move(handler);
        auto attr = sized<mlc_subscription_attr_t>();
        attr.handler = dispatch;
        attr.arg = state_.get();
        attr.events = events;
        attr.flags = flags;
        attr.priority = priority;
        check(mlc_subscribe(&attr, handle_.output()), "mlc_subscribe");
    }

    Subscription(Subscription&&) = default;
    Subscription& operator=(Subscription&& other) noexcept {
        handle_ = std::move(other.handle_);  // the old handler's calls end before its state does
        state_ = std::move(other.state_);
        return *this;
    }

    mlc_subscription_t handle() const noexcept { return handle_.get(); }

  private:
    struct State : std::enable_shared_from_this<State> {
        Library library;  // the last mlc_finalize would end the subscription
        Handler handler;
    };

    // NOLINTNEXTLINE(bugprone-exception-escape): an exception must not unwind through C
    static void dispatch(const mlc_event_t* event, void* state) noexcept {
        static_cast<State*>(state)->shared_from_this()->handler(*event);
    }

    std::shared_ptr<State> state_;
    detail::Owner<mlc_subscription_t, mlc_unsubscribe> handle_;
};

// Registers memory, and does not own it.
class Region {
  public:
    Region(void* base, std::size_t length, const char* name = nullptr,
           mlc_kind_t kind = MLC_KIND_UNKNOWN, std::uint32_t flags = 0) {
        auto attr = sized<mlc_region_attr_t>();
        attr.name = name;
        attr.kind = kind;
        attr.flags = flags;
        check(mlc_register(base, length, &attr, handle_.output()), "mlc_register");
    }

    mlc_region_t handle() const noexcept { return handle_.get(); }

    mlc_region_info_t info() const {
        return detail::fetch<mlc_region_info_t>("mlc_region_get", mlc_region_get, handle());
    }

  private:
    detail::Owner<mlc_region_t, mlc_deregister> handle_;
};

class Marker {
  public:
    static Marker of_stream(void* stream = nullptr) {
        return {"mlc_marker_record_stream", mlc_marker_record_stream, stream};
    }
    static Marker of_context(void* context = nullptr) {
        return {"mlc_marker_record_context", mlc_marker_record_context, context};
    }

    mlc_marker_t handle() const noexcept { return handle_.get(); }

    bool reached() const {
        int result = 0;
        check(mlc_marker_poll(handle(), &result), "mlc_marker_poll");
        return result != 0;
    }

    void wait() const { check(mlc_marker_wait(handle()), "mlc_marker_wait"); }
    void hold_back(void* stream) const {
        check(mlc_marker_wait_stream(handle(), stream), "mlc_marker_wait_stream");
    }

  private:
    Marker(const char* call, mlc_status_t (*record)(void*, mlc_marker_t*), void* where) {
        check(record(where, handle_.output()), call);
    }

    detail::Owner<mlc_marker_t, mlc_marker_destroy> handle_;
};

// Copies share the pool, and the last one destroys it.
class Pool {
  public:
    explicit Pool(mlc_kind_t kind = MLC_KIND_DEVICE) : Pool(attr_of(kind)) {}

    explicit Pool(const mlc_pool_attr_t& attr) : owner_(std::make_shared<Owner>()) {
        check(mlc_pool_create(&attr, owner_->output()), "mlc_pool_create");
        handle_ = owner_->get();
    }

    // The pool that mlc_pool_default names, which nobody owns.
    static Pool shared(mlc_kind_t kind = MLC_KIND_DEVICE, int device = MLC_CURRENT_DEVICE) {
        mlc_pool_t handle{};
        check(mlc_pool_default(kind, device, &handle), "mlc_pool_default");
        return Pool(handle);
    }

    // Moving copies, because a container may go on using an allocator that it has moved from.
    Pool(const Pool&) = default;
    Pool& operator=(const Pool&) = default;

    mlc_pool_t handle() const noexcept { return handle_; }

    mlc_pool_info_t info() const {
        return detail::fetch<mlc_pool_info_t>("mlc_pool_get", mlc_pool_get, handle_);
    }

    void trim(std::size_t keep = 0) const { check(mlc_pool_trim(handle_, keep), "mlc_pool_trim"); }

    bool operator==(const Pool& that) const noexcept { return handle_.value == that.handle_.value; }
    bool operator!=(const Pool& that) const noexcept { return !(*this == that); }

  private:
    using Owner = detail::Owner<mlc_pool_t, mlc_pool_destroy>;

    explicit Pool(mlc_pool_t handle) : handle_(handle) {}

    static mlc_pool_attr_t attr_of(mlc_kind_t kind) noexcept {
        auto attr = sized<mlc_pool_attr_t>();
        attr.kind = kind;
        return attr;
    }

    std::shared_ptr<Owner> owner_;
    mlc_pool_t handle_{};
};

// Memory for work on a stream. It is freed on that stream, which must still exist by then.
class Block {
  public:
    Block(const Pool& pool, std::size_t size, void* stream = nullptr)
        : data_(nullptr, Free{stream}), size_(size) {
        void* ptr = nullptr;
        check(mlc_pool_alloc(pool.handle(), size, stream, &ptr), "mlc_pool_alloc");
        data_.reset(ptr);
    }

    void* data() const noexcept { return data_.get(); }
    std::size_t size() const noexcept { return size_; }

    // Frees it on another stream instead. First order that stream after the block's uses so far.
    void set_stream(void* stream) noexcept { data_.get_deleter().stream = stream; }

  private:
    struct Free {
        void* stream;
        void operator()(void* ptr) const noexcept { mlc_pool_free(ptr, stream); }
    };

    std::unique_ptr<void, Free> data_;
    std::size_t size_;
};

inline mlc_token_t share(const void* ptr, std::size_t length) {
    mlc_token_t token{};
    check(mlc_share_export(ptr, length, &token), "mlc_share_export");
    return token;
}

// The range of a token, open in the current context. Finish the work on it before this ends.
class Mapping {
  public:
    explicit Mapping(const mlc_token_t& token) {
        void* ptr = nullptr;
        check(mlc_share_open(&token, &ptr), "mlc_share_open");
        data_.reset(ptr);
    }

    void* data() const noexcept { return data_.get(); }

  private:
    struct Close {
        void operator()(void* ptr) const noexcept { mlc_share_close(ptr); }
    };

    std::unique_ptr<void, Close> data_;
};

namespace detail {

inline void* allocate(const Pool& pool, std::size_t size, std::size_t alignment, void* stream) {
    if (alignment > MLC_POOL_ALIGNMENT) throw Error(MLC_ERR_LIMIT, "a block's alignment");
    void* ptr = nullptr;
    const mlc_status_t status = mlc_pool_alloc(pool.handle(), size, stream, &ptr);
    if (status == MLC_ERR_NO_MEMORY) throw OutOfMemory();
    check(status, "mlc_pool_alloc");
    return ptr;
}

inline const Pool& for_the_cpu(const Pool& pool, const char* user) {
    if (pool.info().kind == MLC_KIND_DEVICE) throw Error(MLC_ERR_WRONG_KIND, user);
    return pool;  // NOLINT(bugprone-return-const-ref-from-parameter): callers copy it at once
}

// CCCL declares its properties in a namespace whose name changes with the version, so this header
// cannot name them. The compiler can.
template <class Property>
constexpr bool promises_cpu_access() {
    return std::string_view(__PRETTY_FUNCTION__).find("host_accessible") != std::string_view::npos;
}

template <class Property>
struct Has {
    friend constexpr void get_property(const Has&, Property) noexcept {}
};

}  // namespace detail

// For standard containers. The CPU touches their elements, so a device pool throws Error.
template <class T>
class Allocator {
  public:
    using value_type = T;
    using propagate_on_container_move_assignment = std::true_type;
    using propagate_on_container_swap = std::true_type;

    explicit Allocator(const Pool& pool)
        : pool_(detail::for_the_cpu(pool, "memlocus::Allocator")) {}
    template <class U>
    // NOLINTNEXTLINE(google-explicit-constructor): implicit, as in std::allocator
    Allocator(const Allocator<U>& other) noexcept : pool_(other.pool()) {}

    const Pool& pool() const noexcept { return pool_; }

    [[nodiscard]] T* allocate(std::size_t count) {
        if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length();
        return static_cast<T*>(
            detail::allocate(pool_, count * sizeof(T), alignof(T), MLC_ANY_STREAM));
    }

    void deallocate(T* ptr, std::size_t) noexcept { mlc_pool_free(ptr, MLC_ANY_STREAM); }

    template <class U>
    bool operator==(const Allocator<U>& other) const noexcept {
        return pool_ == other.pool();
    }
    template <class U>
    bool operator!=(const Allocator<U>& other) const noexcept {
        return pool_ != other.pool();
    }

  private:
    Pool pool_;
};

// A pool as a cuda::mr resource. You name the properties that its kind has, as in
// Resource<cuda::mr::device_accessible>, and a Stream is a cuda::stream_ref. So this header needs
// none of CCCL's, and is the same for every version of them.
template <class... Properties>
class Resource : public detail::Has<Properties>... {
    template <class Stream>
    using IfStream = decltype(static_cast<void*>(std::declval<Stream>().get()));
    static constexpr std::size_t kAlignment = MLC_POOL_ALIGNMENT;

  public:
    // Throws Error if it is to be host_accessible, and the pool is of device memory.
    explicit Resource(const Pool& pool) : pool_(pool) {
        if constexpr ((detail::promises_cpu_access<Properties>() || ...)) {
            detail::for_the_cpu(pool, "a host_accessible memlocus::Resource");
        }
    }

    const Pool& pool() const noexcept { return pool_; }

    // The names in CCCL 3.1 and later.
    template <class Stream, class = IfStream<Stream>>
    [[nodiscard]] void* allocate(Stream stream, std::size_t size,
                                 std::size_t alignment = kAlignment) {
        return detail::allocate(pool_, size, alignment, stream.get());
    }
    template <class Stream, class = IfStream<Stream>>
    void deallocate(Stream stream, void* ptr, std::size_t, std::size_t = kAlignment) noexcept {
        mlc_pool_free(ptr, stream.get());
    }
    [[nodiscard]] void* allocate_sync(std::size_t size, std::size_t alignment = kAlignment) {
        return detail::allocate(pool_, size, alignment, MLC_ANY_STREAM);
    }
    void deallocate_sync(void* ptr, std::size_t, std::size_t = kAlignment) noexcept {
        mlc_pool_free(ptr, MLC_ANY_STREAM);
    }

    // The names in CCCL 2 and 3.0.
    template <class Stream, class = IfStream<Stream>>
    [[nodiscard]] void* allocate_async(std::size_t size, std::size_t alignment, Stream stream) {
        return allocate(stream, size, alignment);
    }
    template <class Stream, class = IfStream<Stream>>
    void deallocate_async(void* ptr, std::size_t size, std::size_t, Stream stream) noexcept {
        deallocate(stream, ptr, size);
    }
    [[nodiscard]] void* allocate(std::size_t size, std::size_t alignment = kAlignment) {
        return allocate_sync(size, alignment);
    }
    void deallocate(void* ptr, std::size_t size, std::size_t = kAlignment) noexcept {
        deallocate_sync(ptr, size);
    }

    bool operator==(const Resource& other) const noexcept { return pool_ == other.pool_; }
    bool operator!=(const Resource& other) const noexcept { return pool_ != other.pool_; }

  private:
    Pool pool_;
};

}  // namespace memlocus

#endif
