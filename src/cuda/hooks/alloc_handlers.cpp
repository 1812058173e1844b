// The handlers of the calls that hand out an address.
#include "cuda/hooks/captures.hpp"
#include "cuda/hooks/handlers.hpp"
#include "track/alloc.hpp"

namespace mlc::cuda::handler {
namespace {

// For a call that does not tell the size. The driver is asked for the true bounds in any case.
constexpr Size kUnknownSize = 1;

// `range` reads the call's outputs, so it runs only after a success.
template <class RangeOf>
Result on_success(Forward forward, mlc_origin_t origin, const RangeOf& range_of,
                  track::Owner owner = {}) {
    const Result result = forward();
    if (result != kSuccess) return result;
    const Range range = range_of();
    if (range.begin != 0 && !range.empty()) {
        track::note_allocation({range, origin, owner, captures_listed.load() != 0});
    }
    return result;
}

// Some calls take a null `out` from a caller who wants only the size.
template <class Word>
Result gives(Forward forward, mlc_origin_t origin, const Word* out, Size size,
             track::Owner owner = {}) {
    return on_success(
        forward, origin, [&] { return Range::at(out != nullptr ? *out : 0, size); }, owner);
}

template <class Word>
Result gives_rows(Forward forward, const Word* out, const Word* pitch, Size height) {
    return on_success(forward, MLC_ORIGIN_PLAIN, [&] { return Range::at(*out, *pitch * height); });
}

}  // namespace

Result allocate(Forward forward, Address* out, Size size) {
    return gives(forward, MLC_ORIGIN_PLAIN, out, size);
}

Result allocate_with_flags(Forward forward, Address* out, Size size, unsigned /*flags*/) {
    return allocate(forward, out, size);
}

Result allocate_pitched(Forward forward, Address* out, Size* pitch, Size /*width*/, Size height) {
    return gives_rows(forward, out, pitch, height);
}

Result allocate_pitched_elements(Forward forward, Address* out, Size* pitch, Size /*width*/,
                                 Size height, unsigned /*element_size*/) {
    return gives_rows(forward, out, pitch, height);
}

Result allocate_3d(Forward forward, PitchedPointer* out, Extent extent) {
    return on_success(forward, MLC_ORIGIN_PLAIN, [&] {
        return Range::at(address_of(out->pointer), out->pitch * extent.height * extent.depth);
    });
}

Result register_host(Forward forward, Address base, Size size, unsigned /*flags*/) {
    return gives(forward, MLC_ORIGIN_REGISTERED, &base, size);
}

Result allocate_async(Forward forward, Address* out, Size size, Stream /*stream*/) {
    return gives(forward, MLC_ORIGIN_POOL, out, size);
}

Result allocate_from_pool(Forward forward, Address* out, Size size, Handle /*pool*/,
                          Stream /*stream*/) {
    return gives(forward, MLC_ORIGIN_POOL, out, size);
}

Result map(Forward forward, Address base, Size size, Size /*offset*/, AllocationHandle /*handle*/,
           unsigned long long /*flags*/) {
    return gives(forward, MLC_ORIGIN_VMM, &base, size);
}

Result open_ipc(Forward forward, Address* out, IpcHandle /*handle*/, unsigned /*flags*/) {
    return gives(forward, MLC_ORIGIN_IPC_IMPORT, out, kUnknownSize);
}

Result import_from_pool(Forward forward, Address* out, Handle pool, void* /*export_data*/) {
    return gives(forward, MLC_ORIGIN_POOL_IMPORT, out, kUnknownSize, {pool});
}

Result add_allocation_node(Forward forward, Handle* /*node*/, Handle /*graph*/,
                           const Handle* /*dependencies*/, Size /*dependency_count*/,
                           AllocationNode* parameters) {
    return on_success(forward, MLC_ORIGIN_GRAPH,
                      [&] { return Range::at(parameters->pointer, parameters->size); });
}

Result map_external(Forward forward, Address* out, Handle /*memory*/,
                    const ExternalBuffer* buffer) {
    return on_success(forward, MLC_ORIGIN_EXTERNAL, [&] { return Range::at(*out, buffer->size); });
}

Result get_graphics_pointer(Forward forward, Address* out, Size* /*size*/, Handle resource) {
    return gives(forward, MLC_ORIGIN_EXTERNAL, out, kUnknownSize, {resource});
}

Result get_module_variable(Forward forward, Address* out, Size* /*size*/, Handle module,
                           const char* /*name*/) {
    return gives(forward, MLC_ORIGIN_VARIABLE, out, kUnknownSize,
                 {.handle = module, .is_module = true});
}

Result get_library_variable(Forward forward, Address* out, Size* /*size*/, Handle library,
                            const char* /*name*/) {
    return gives(forward, MLC_ORIGIN_VARIABLE, out, kUnknownSize, {library});
}

Result get_symbol(Forward forward, Address* out, const void* /*symbol*/) {
    return gives(forward, MLC_ORIGIN_VARIABLE, out, kUnknownSize);
}

Result legacy::allocate(Forward forward, unsigned* out, unsigned size) {
    return gives(forward, MLC_ORIGIN_PLAIN, out, size);
}

Result legacy::allocate_pitched(Forward forward, unsigned* out, unsigned* pitch, unsigned /*width*/,
                                unsigned height, unsigned /*element_size*/) {
    return gives_rows(forward, out, pitch, height);
}

Result legacy::allocate_host(Forward forward, Address* out, unsigned size) {
    return gives(forward, MLC_ORIGIN_PLAIN, out, size);
}

Result legacy::get_graphics_pointer(Forward forward, unsigned* out, unsigned* /*size*/,
                                    Handle resource) {
    return gives(forward, MLC_ORIGIN_EXTERNAL, out, kUnknownSize, {resource});
}

Result legacy::get_module_variable(Forward forward, unsigned* out, unsigned* /*size*/,
                                   Handle module, const char* /*name*/) {
    return gives(forward, MLC_ORIGIN_VARIABLE, out, kUnknownSize,
                 {.handle = module, .is_module = true});
}

}  // namespace mlc::cuda::handler
