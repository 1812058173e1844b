#include "adapter/mpi/jobs.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace mlc::test {
namespace {

void run(const Messenger& mpi, std::string_view job, std::string_view way) {
    // Whether the buffers are made before or after MPI starts.
    if (job == "before" || job == "after") return deliver(mpi, job == "before", way);
    if (job == "check-addr") return compare_check_addr(mpi);
    if (job == "warm") return count_warm_queries(mpi);
    if (job == "sync-memops") return watch_sync_memops(mpi);
    if (job == "churn") return churn(mpi);
    throw tools::Failure("there is no such job");
}

}  // namespace

Bytes make_payload(std::size_t length, std::size_t seed) {
    Bytes payload(length);
    for (std::size_t i = 0; i < length; ++i) payload[i] = (i + seed) % 251;
    return payload;
}

void write(const tools::Driver& cuda, tools::DevicePointer address, const Bytes& bytes,
           bool on_gpu) {
    if (!on_gpu) {
        std::memcpy(tools::as_pointer(address), bytes.data(), bytes.size());
        return;
    }
    cuda.cuMemcpyHtoD_v2(address, bytes.data(), bytes.size());
    cuda.cuCtxSynchronize();
}

Bytes read(const tools::Driver& cuda, tools::DevicePointer address, std::size_t length,
           bool on_gpu) {
    Bytes bytes(length);
    if (on_gpu) {
        cuda.cuMemcpyDtoH_v2(bytes.data(), address, length);
    } else {
        std::memcpy(bytes.data(), tools::as_pointer(address), length);
    }
    return bytes;
}

}  // namespace mlc::test

int run_job(const Messenger* mpi, const char* job, const char* way) {
    try {
        mlc::test::run(*mpi, job, way);
    } catch (const mlc::tools::Failure& failure) {
        std::fprintf(stderr, "%s: %s\n", job, failure.what());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
