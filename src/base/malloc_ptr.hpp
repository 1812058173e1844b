// Objects from malloc, because operator new needs libstdc++. Release them with std::free.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <type_traits>

namespace mlc {

// Value-initialised, or null.
template <class T>
T* malloc_array(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    auto* objects = static_cast<T*>(std::malloc(count * sizeof(T)));
    if (objects != nullptr) std::uninitialized_value_construct_n(objects, count);
    return objects;
}

template <class T>
T* malloc_object() {
    return malloc_array<T>(1);
}

// Declare it before the Lock, so that it is freed after the lock is released.
struct FreeDeleter {
    void operator()(void* memory) const { std::free(memory); }
};
template <class T>
using MallocPtr = std::unique_ptr<T, FreeDeleter>;

}  // namespace mlc
