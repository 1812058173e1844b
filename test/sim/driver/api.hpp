// The functions behind the entries. A signature also tells the gate what to check:
//
//   T&, where T is an Object    a handle, which must be live
//   any other reference         a pointer, which must not be null
//   Ordinal                     a device that exists
//   OrCurrent                   a context, or null for the current one
//
// A function may leave out trailing arguments that it has no use for.
#pragma once

#include "types.hpp"

namespace mlc::sim {

struct Context;
struct Event;
struct ExternalMemory;
struct Function;
struct Graph;
struct GraphExecutable;
struct GraphicsResource;
struct Library;
struct Module;
struct Physical;
struct Pool;
struct Stream;
struct UserObject;

struct Ordinal {
    operator Device() const { return device; }  // NOLINT(google-explicit-constructor)
    Device device;
};

struct OrCurrent {
    Context& context;
};

enum class Side { kAny, kHost, kDevice };  // where a copy says that an address lies

using StreamCallback = void (*)(Handle stream, Result status, void* argument);

// entries.cpp
Result get_entry(const char& name, void*& function, int wanted_version, uint64_t flags);
Result get_entry_v2(const char& name, void*& function, int wanted_version, uint64_t flags,
                    int* status);

// core.cpp
Result init(unsigned flags);
Result driver_get_version(int& result);

// errors.cpp
Result error_name(Result code, const char*& name);
Result error_text(Result code, const char*& text);

// device.cpp
Result device_get(Device& result, Ordinal device);
Result device_get_count(int& count);
Result device_get_name(char& name, int size, Ordinal);
Result device_get_uuid(char (&uuid)[16], Ordinal device);
Result device_get_bus_id(char& text, int size, Ordinal device);
Result device_total_memory(size_t& bytes, Ordinal device);
Result device_get_attribute(int& value, int number, Ordinal device);
Result device_can_access_peer(int& can, Ordinal device, Ordinal peer);

// context.cpp
Result primary_retain(Handle& handle, Ordinal device);
Result primary_release(Ordinal device);
Result primary_reset(Ordinal device);
Result primary_get_state(Ordinal device, unsigned& flags, int& active);
Result primary_set_flags(Ordinal device, unsigned flags);
Result context_create(Handle& handle, unsigned flags, Ordinal device);
Result context_create_v3(Handle& handle, void*, int, unsigned flags, Ordinal device);
Result context_create_v4(Handle& handle, void*, unsigned flags, Ordinal device);
Result context_destroy(Context& context);
Result context_attach(Handle& handle, unsigned);
Result context_detach(Context& context);
Result context_push(Context& context);
Result context_pop(Handle* handle);
Result context_set_current(Handle handle);
Result context_get_current(Handle& handle);
Result context_get_device(Device& device);
Result context_get_device_v2(Device& device, OrCurrent context);
Result context_get_id(OrCurrent context, uint64_t& id);
Result context_get_api_version(OrCurrent, unsigned& api_version);
Result context_get_flags(unsigned& flags);
Result context_set_flags(unsigned flags);
Result context_enable_peer(Context& peer);
Result context_disable_peer(Context& peer);
Result device_get_resource(Ordinal, DeviceResource& resource, int type);
Result resource_describe(Handle& description, DeviceResource& resources, unsigned);
Result green_create(Handle& handle, Handle description, Ordinal device, unsigned);
Result green_destroy(Context& green);
Result green_to_context(Handle& handle, Context& green);

// memory.cpp
Result memory_allocate(Address& address, size_t size);
Result memory_allocate_pitch(Address& address, size_t& pitch, size_t width, size_t height,
                             unsigned element_size);
Result memory_allocate_managed(Address& address, size_t size, unsigned flags);
Result memory_free(Address base);
Result memory_free_async(Address base, Stream& stream);
Result memory_get_info(size_t* available, size_t* total);
Result host_allocate(Address& address, size_t size);
Result host_allocate_legacy(Address& address, unsigned size);
Result host_allocate_with_flags(Address& address, size_t size, unsigned flags);
Result host_free(Address base);
Result host_register(Address base, size_t size, unsigned flags);
Result host_unregister(Address base);
Result host_get_device_pointer(Address& result, Address address, unsigned);
Result host_get_flags(unsigned& flags, Address address);
Result refuse_32_bit_call();
Result refuse_unsimulated();

// pointer.cpp
Result pointer_get_attribute(void* output, PointerAttribute attribute, Address address);
Result pointer_get_attributes(unsigned count, const PointerAttribute* attributes, void** outputs,
                              Address address);
Result pointer_set_attribute(const unsigned& value, PointerAttribute attribute, Address address);
Result memory_get_range(Address* base, size_t* size, Address address);
Result memory_get_dma_buf(int& fd, Address address, size_t size, int, uint64_t);
Result managed_get_attribute(int& value, size_t size, int attribute, Address address, size_t);
Result managed_hint(Address address);

// pool.cpp
Result pool_create(Handle& handle, const PoolProperties& properties);
Result pool_destroy(Pool& pool);
Result pool_get_default(Handle& handle, Ordinal device);
Result pool_get_chosen(Handle& handle, Ordinal device);
Result pool_choose(Ordinal device, Pool& pool);
Result pool_allocate(Address& address, size_t size, Pool& pool, Stream& stream);
Result memory_allocate_async(Address& address, size_t size, Stream& stream);
Result pool_trim(Pool& pool, size_t bytes);
Result pool_get_attribute(Pool& pool, int attribute, void* value);
Result pool_set_attribute(Pool& pool, int attribute, const void* value);
Result pool_get_access(unsigned& flags, Pool& pool, const Location& location);
Result pool_set_access(Pool& pool, const AccessDescription* descriptions, size_t count);

// vmm.cpp
Result address_reserve(Address& address, size_t size, size_t alignment, Address, uint64_t flags);
Result address_free(Address address, size_t size);
Result physical_granularity(size_t& granularity, const PhysicalProperties&, int);
Result physical_create(Handle& handle, size_t size, const PhysicalProperties& properties,
                       uint64_t flags);
Result physical_release(Physical& physical);
Result physical_retain(Handle& handle, Address address);
Result physical_get_properties(PhysicalProperties& properties, Physical& physical);
Result physical_export(int& fd, Physical& physical, unsigned type, uint64_t);
Result physical_import(Handle& handle, std::intptr_t fd, unsigned type);
Result memory_map(Address address, size_t size, size_t offset, Physical& physical, uint64_t flags);
Result memory_unmap(Address address, size_t size);
Result memory_set_access(Address address, size_t size, const AccessDescription* descriptions,
                         size_t count);
Result memory_get_access(uint64_t& flags, const Location& location, Address address);

// sharing.cpp
Result ipc_get_handle(IpcHandle& handle, Address address);
Result ipc_open(Address& address, IpcHandle handle, unsigned);
Result ipc_close(Address base);
Result ipc_get_event_handle(IpcHandle& handle, Event& event);
Result ipc_open_event(Handle& event, IpcHandle handle);
Result pool_export(int& fd, Pool& pool, unsigned type, uint64_t);
Result pool_import(Handle& handle, std::intptr_t fd, unsigned type, uint64_t);
Result pool_export_pointer(IpcHandle& data, Address base);
Result pool_import_pointer(Address& address, Pool& pool, const IpcHandle& data);

// interop.cpp
Result external_import(Handle& handle, const ExternalMemoryDescription& description);
Result external_map(Address& address, ExternalMemory& memory,
                    const ExternalBufferDescription& description);
Result external_destroy(ExternalMemory& memory);
Result graphics_map(unsigned count, const Handle& first, Stream&);
Result graphics_unmap(unsigned count, const Handle& first, Stream&);
Result graphics_get_pointer(Address* address, size_t* size, GraphicsResource& resource);
Result graphics_unregister(GraphicsResource& resource);

// kernel.cpp
Result module_get_function(Handle& handle, Module& module, const char& name);
Result launch_kernel(Function& function, unsigned groups, unsigned groups_y, unsigned groups_z,
                     unsigned threads, unsigned threads_y, unsigned threads_z, unsigned,
                     Stream& stream, void*& argument);

// module.cpp
Result module_load_data(Handle& handle, const char& ptx);
Result module_load_file(Handle& handle, const char& path);
Result module_get_global(Address* address, size_t* size, Module& module, const char& name);
Result module_unload(Module& module);
Result library_load_data(Handle& handle, const char& ptx);
Result library_load_file(Handle& handle, const char& path);
Result library_get_module(Handle& handle, Library& library);
Result library_get_global(Address* address, size_t* size, Library& library, const char& name);
Result library_get_managed(Address* address, size_t* size, Library& library, const char& name);
Result library_unload(Library& library);

// graph.cpp
Result graph_create(Handle& handle, unsigned);
Result graph_destroy(Graph& graph);
Result graph_add_allocation(Handle& node, Graph& graph, const Handle*, size_t,
                            AllocationNodeParameters& parameters);
Result graph_add_free(Handle& node, Graph& graph, const Handle*, size_t, Address address);
Result graph_add_node(Handle& node, Graph& graph, const Handle* after, size_t count,
                      NodeParameters& parameters);
Result graph_add_node_v2(Handle& node, Graph& graph, const Handle* after, const void*, size_t count,
                         NodeParameters& parameters);
Result graph_instantiate(Handle& handle, Graph& graph);
Result graph_instantiate_with_flags(Handle& handle, Graph& graph, uint64_t flags);
Result graph_executable_destroy(GraphExecutable& executable);
Result graph_launch(GraphExecutable& executable, Stream& stream);
Result graph_memory_trim(Ordinal device);
Result user_object_create(Handle& handle, void* argument, void (*destructor)(void*), unsigned count,
                          unsigned flags);
Result graph_retain_user_object(Graph& graph, UserObject& object, unsigned count, unsigned flags);

// capture.cpp
Result capture_begin(Stream& stream);
Result capture_begin_v2(Stream& stream, int mode);
Result capture_end(Stream& stream, Handle& handle);
Result capture_status(Stream& stream, int& status);
Result capture_info(Stream& stream, int& status, uint64_t* id, Handle* graph);
Result capture_exchange_mode(int& mode);

// stream.cpp
Result stream_create(Handle& handle, unsigned flags);
Result stream_create_in(Handle& handle, Context& context, unsigned flags);
Result stream_destroy(Stream& stream);
Result stream_get_id(Stream& stream, uint64_t& id);
Result stream_get_flags(Stream& stream, unsigned& flags);
Result stream_get_device(Stream& stream, Device& device);
Result stream_get_context(Stream& stream, Handle& context);
Result stream_get_context_v2(Stream& stream, Handle* context, Handle* green);
Result stream_query(Stream& stream);
Result stream_synchronize(Stream& stream);
Result stream_wait_event(Stream& stream, Event& event, unsigned);
Result stream_wait_value(Stream& stream, Address address, std::uint32_t value, unsigned flags);
Result stream_write_value(Stream& stream, Address address, std::uint32_t value, unsigned);
Result stream_add_callback(Stream& stream, StreamCallback callback, void* argument, unsigned);
Result launch_host_function(Stream& stream, void (*function)(void*), void* argument);
Result context_synchronize();
Result context_synchronize_v2(OrCurrent context);
Result context_record_event(OrCurrent context, Event& event);
Result event_create(Handle& handle, unsigned flags);
Result event_destroy(Event& event);
Result event_record(Event& event, Stream& stream);
Result event_query(Event& event);
Result event_synchronize(Event& event);

// copy.cpp
Result submit_copy(Address to, Side to_side, Address from, Side from_side, size_t size,
                   Stream& stream);
Result copy_now(Address to, Side to_side, Address from, Side from_side, size_t size);
Result copy_peer(Address to, Context&, Address from, Context&, size_t size);
Result copy_peer_async(Address to, Context&, Address from, Context&, size_t size, Stream& stream);
Result copy_2d_async(const Copy2D& shape, Stream& stream);
Result copy_2d(const Copy2D& shape);
Result submit_fill(Address to, std::uint32_t pattern, size_t size, Stream& stream);
Result fill_now(Address to, std::uint32_t pattern, size_t size);

template <Side kTo, Side kFrom>
Result copy(Address to, Address from, size_t size) {
    return copy_now(to, kTo, from, kFrom, size);
}

template <Side kTo, Side kFrom>
Result copy_async(Address to, Address from, size_t size, Stream& stream) {
    return submit_copy(to, kTo, from, kFrom, size, stream);
}

template <class Element>
constexpr std::uint32_t repeated(Element value) {
    return value * (UINT32_MAX / static_cast<Element>(UINT32_MAX));
}

template <class Element>
Result fill(Address to, Element value, size_t count) {
    return fill_now(to, repeated(value), count * sizeof value);
}

template <class Element>
Result fill_async(Address to, Element value, size_t count, Stream& stream) {
    return submit_fill(to, repeated(value), count * sizeof value, stream);
}

}  // namespace mlc::sim
