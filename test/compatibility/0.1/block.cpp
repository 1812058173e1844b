#include <memlocus.hpp>

void launch_kernels(void* data, std::size_t size, void* stream);

void produce(void* stream) {
    const memlocus::Library library;
    const memlocus::Pool pool;                         // device memory, in the current context
    const memlocus::Block block(pool, 1 << 20, stream);
    launch_kernels(block.data(), block.size(), stream);
    memlocus::Marker::of_stream(stream).wait();        // now a transport may read it
}
