// The hooks of each part of the front.
#pragma once

#include <atomic>

#include "base/function_ref.hpp"
#include "base/literal.hpp"
#include "mpi/pmpi.hpp"

namespace mlc::mpi {

// For a function that only its hook calls.
template <Literal kName, class... Parameters>
constinit inline Function<Parameters...> original;

// Is given each hook, with its function's name after PMPI_, and the place for the original.
class HookList {
  public:
    using Add = FunctionRef<void(const char* name, void* hook, std::atomic<void*>& place)>;

    explicit HookList(Add add) : add_(add) {}

    template <class... Parameters>
    void add(const char* name, int (*hook)(Parameters...), std::atomic<void*>& place) const {
        add_(name, reinterpret_cast<void*>(hook), place);
    }

    template <class... Parameters>
    void add(const char* name, int (*hook)(Parameters...),
             Function<Parameters...>& function) const {
        add(name, hook, function.address);
    }

    template <Literal kName, class... Parameters>
    void add(int (*hook)(Parameters...)) const {
        add(kName.text, hook, original<kName, Parameters...>);
    }

  private:
    Add add_;
};

void list_attachment_hooks(const HookList& hooks);
void list_buffer_hooks(const HookList& hooks);
void list_completion_hooks(const HookList& hooks);
void list_epoch_hooks(const HookList& hooks);

// The MPI calls its own functions, with buffers whose way has been chosen. While one of these
// lives, such calls on its thread pass through.
class Inside {
  public:
    Inside() { ++depth; }
    ~Inside() { --depth; }
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;

    static bool is_so() { return depth != 0; }

  private:
    [[gnu::tls_model("initial-exec")]] static constinit inline thread_local int depth = 0;
};

}  // namespace mlc::mpi
